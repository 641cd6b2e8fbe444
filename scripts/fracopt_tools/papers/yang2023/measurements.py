"""The sweeps that the paper's figures and claims rest on."""

import math
from dataclasses import dataclass

import pandas as pd

from fracopt.report.results import Metric, Results, by_setting
from fracopt_tools import mnist_data, project
from fracopt_tools.papers.paper import Workspace

OPTIMIZERS = {"frac-sgd": "SGD", "frac-adagrad": "Adagrad", "frac-momentum": "momentum"}
AR_ORDERS = [0.6, 0.8, 1.0, 1.2, 1.4]
EARLY_STEP = 100
LAST_STEP = 5000
EXPLOSIVE_RATE = 1
PAPER_ACCURACY = {0.8: 0.9055, 1.0: 0.933, 1.2: 0.944}
TRAIN_ACCURACY = Metric("train_accuracy", True)
TEST_ACCURACY = Metric("test_accuracy", True)


@dataclass(frozen=True)
class Measurements:
    ar: Results
    ar_with_delta: Results
    ar_explosive: Results
    mnist: Results
    mnist_tuned: Results
    full_mnist: bool


def measure(workspace: Workspace) -> Measurements:
    digits = mnist_data.obtain(project.DATA_CACHE)
    series, seeds = (50, 2) if workspace.quick else (1000, 10)
    ar = f"ar --order {','.join(map(str, AR_ORDERS))} --steps {LAST_STEP} --seeds {series}"
    mnist = f"mnist --optimizer frac-sgd --schedule paper --seeds {seeds}"
    tuning = "--order 1,1.2 --search-seeds 1" if workspace.quick else "--order 0.6:1.4:0.2"
    suffix = "" if digits.is_full else "-sample"
    data = ("--data", str(digits.folder))
    return Measurements(
        workspace.sweep(
            "ar", f"{ar} --optimizer {','.join(OPTIMIZERS)} --lr 0.1 --curve-points 10"
        ),
        workspace.sweep(
            "ar-with-delta", f"{ar} --optimizer frac-adagrad --lr 0.1 --delta-in-accumulator"
        ),
        workspace.sweep("ar-explosive", f"{ar} --optimizer frac-sgd --lr {EXPLOSIVE_RATE}"),
        workspace.sweep(f"mnist{suffix}", f"{mnist} --order 0.6:1.4:0.1 --lr 3", *data),
        workspace.sweep(f"mnist{suffix}-tuned", f"{mnist} {tuning} --lr auto", *data),
        digits.is_full,
    )


def curves_of(results: Results, optimizer: str, order: float) -> pd.DataFrame:
    curves = results.curves
    assert curves is not None  # both experiments record curves
    return curves[(curves["optimizer"] == optimizer) & (curves["order"] == order)]


def at_step(results: Results, optimizer: str, order: float, column: str, step: int) -> pd.Series:
    """A curve's values by seed. One that has overflowed counts as infinite."""
    curves = curves_of(results, optimizer, order)
    return curves[curves["step"] == step].set_index("seed")[column].fillna(math.inf)


def by_order(results: Results, metric: Metric) -> dict[float, pd.Series]:
    return {setting.order: values for setting, values in by_setting(results.runs, metric).items()}
