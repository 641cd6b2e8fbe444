"""The paper's nine figures."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from fracopt.report import plotting
from fracopt.report.estimates import estimate
from fracopt.report.plotting import Chart
from fracopt.report.results import Metric, Results
from fracopt_tools.papers.yang2023.measurements import (
    AR_ORDERS,
    OPTIMIZERS,
    PAPER_ACCURACY,
    TEST_ACCURACY,
    TRAIN_ACCURACY,
    Measurements,
    by_order,
    curves_of,
)

DELTA = 1e-3
RATE = 0.1
DIAMETERS = (0.5, 1, 2, 5)

Bound = Callable[[np.ndarray, float], np.ndarray]


def charts(measured: Measurements) -> list[Chart]:
    unnumbered = [
        bound_chart(
            sgd_coefficient,
            "coefficient of the gradient term",
            "The coefficient q^(1−a) / Γ(2−a) in Algorithm 1's regret bound, which above order 1 "
            "is the same for every D",
        ),
        bound_chart(
            adagrad_bound,
            "regret bound / √T",
            f"Algorithm 2's regret bound for one weight, with G = 1 and rate {RATE}",
        ),
        *(coefficient_chart(measured.ar, optimizer) for optimizer in OPTIMIZERS),
        accumulator_chart(measured.ar),
        training_chart(measured.mnist),
        accuracy_chart(measured, TRAIN_ACCURACY),
        accuracy_chart(measured, TEST_ACCURACY),
    ]
    return [
        Chart(f"figure-{number}-{chart.name}", chart.figure, f"Figure {number}. {chart.caption}")
        for number, chart in enumerate(unnumbered, start=1)
    ]


def step_limits(order: np.ndarray, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    """The paper's p and q: the ends of the range of `d + delta` that loosen its bounds most."""
    far = diameter + DELTA
    return np.where(order <= 1, DELTA, far), np.where(order <= 1, far, DELTA)


def sgd_coefficient(order: np.ndarray, diameter: float) -> np.ndarray:
    _, q = step_limits(order, diameter)
    return np.asarray(q ** (1 - order) / special.gamma(2 - order))


def adagrad_bound(order: np.ndarray, diameter: float) -> np.ndarray:
    p, q = step_limits(order, diameter)
    distance_term = diameter**2 * p ** (order - 1) * q ** (1 - order) / (2 * RATE)
    return np.asarray(distance_term + RATE * q ** (2 - 2 * order))


def bound_chart(bound: Bound, label: str, caption: str) -> Chart:
    figure, (axes,) = plotting.panels(1)
    orders = np.linspace(0.05, 1.95, 191)
    for index, diameter in enumerate(DIAMETERS):
        style = plotting.series_style(index)
        style.update(markevery=(5 * index, 20), markersize=4)
        axes.plot(orders, bound(orders, diameter), label=f"D = {diameter:g}", **style)
    axes.set(xlabel="order", ylabel=label, xlim=(0, 2))
    plotting.make_logarithmic(axes, "y")
    plotting.legend_beside(figure)
    return Chart("bound", figure, f"{caption}, at delta = {DELTA:g} and diameter D.")


def draw_orders(
    axes: Axes, results: Results, optimizer: str, column: str, orders: Sequence[float]
) -> str:
    """Returns a sentence for the caption."""
    for order in orders:
        curves, color = curves_of(results, optimizer, order), plotting.order_color(order, orders)
        plotting.draw_band(axes, curves, column, color=color, label=f"order {order:g}")
    axes.set_xlabel("step")
    return plotting.explain_bands(curves)


def coefficient_chart(ar: Results, optimizer: str) -> Chart:
    truth = ar.config["facts"]["true_coefficients"]
    figure, all_axes = plotting.panels(len(truth), sharey=False)
    for lag, (axes, true_value) in enumerate(zip(all_axes, truth, strict=True), start=1):
        bands = draw_orders(axes, ar, optimizer, f"a{lag}", AR_ORDERS)
        axes.axhline(true_value, label="true value", linewidth=1, **plotting.baseline_style(0))
        axes.set_ylabel(f"coefficient a{lag}")
        plotting.make_logarithmic(axes, "x")
    plotting.legend_beside(figure)
    figure.suptitle(f"fractional {OPTIMIZERS[optimizer]}", fontsize=10)
    caption = f"The AR coefficients under fractional {OPTIMIZERS[optimizer]}. {bands}"
    return Chart(optimizer, figure, caption)


def accumulator_chart(ar: Results) -> Chart:
    figure, (axes,) = plotting.panels(1)
    bands = draw_orders(axes, ar, "frac-adagrad", "accumulator", AR_ORDERS)
    axes.set_ylabel("accumulator")
    plotting.make_logarithmic(axes, "x")
    plotting.make_logarithmic(axes, "y")
    axes.set_xlim(left=2)  # the plain first step adds nothing to it
    plotting.legend_beside(figure)
    caption = f"Adagrad's accumulator, summed over both coefficients. {bands}"
    return Chart("accumulator", figure, caption)


def training_chart(mnist: Results) -> Chart:
    figure, (axes,) = plotting.panels(1)
    bands = draw_orders(axes, mnist, "frac-sgd", TRAIN_ACCURACY.column, list(PAPER_ACCURACY))
    plotting.label_values(axes, TRAIN_ACCURACY)
    axes.set_ylim(0.6, 1)
    plotting.legend_beside(figure)
    return Chart("mnist-training", figure, f"MNIST training accuracy at rate 3. {bands}")


def accuracy_chart(measured: Measurements, metric: Metric) -> Chart:
    figure, (axes,) = plotting.panels(1)
    sweeps = {"rate 3, the paper's": measured.mnist, "rate tuned": measured.mnist_tuned}
    for index, (label, results) in enumerate(sweeps.items()):
        accuracies = by_order(results, metric)
        estimates = [estimate(values, medians=False) for values in accuracies.values()]
        style = plotting.series_style(index)
        plotting.draw_intervals(axes, list(accuracies), estimates, label=label, **style)
    if metric == TEST_ACCURACY:
        reported = list(PAPER_ACCURACY), list(PAPER_ACCURACY.values())
        axes.plot(*reported, "x", color="black", markersize=6, label="the paper reports")
    axes.set_xlabel("order")
    plotting.label_values(axes, metric)
    axes.legend(loc="lower right")
    caption = (
        f"Mean MNIST {metric.label} against the order, with 95 % confidence intervals. The tuned "
        "runs hold a tenth of the training images out, to choose their rates by."
    )
    return Chart(f"mnist-{metric.column.replace('_', '-')}", figure, caption)
