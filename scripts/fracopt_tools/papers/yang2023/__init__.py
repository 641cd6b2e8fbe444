"""Yang, Mo, Hu and Long (2023), the paper of the three fractional optimizers."""

from fracopt_tools.papers.paper import Reproduction, Workspace
from fracopt_tools.papers.yang2023 import charts, claims, measurements, tables

CITATION = (
    "Yang, Mo, Hu and Long, “The Improved Stochastic Fractional Order Gradient Descent "
    "Algorithm”, Fractal and Fractional 7(8):631, 2023"
)


def reproduce(workspace: Workspace) -> Reproduction:
    measured = measurements.measure(workspace)
    method = (
        f"AR figures are medians over {measured.ar.runs['seed'].nunique()} series. MNIST figures "
        f"are means over {measured.mnist.runs['seed'].nunique()} seeds, on "
        f"{measured.mnist.config['data']['name']}. One setting beats another when the 95 % "
        "interval of their paired difference leaves out zero and, on AR, the medians differ by "
        f"{100 * claims.MARGIN:g} % or more."
    )
    if not measured.full_mnist:
        method += " The paper used all of MNIST; scripts/fetch_mnist.py --full downloads it."
    return Reproduction(
        CITATION, method, claims.judge(measured), tables.tables(measured), charts.charts(measured)
    )
