"""Our numbers beside the paper's."""

from fracopt.report.page import Table
from fracopt.report.results import Results
from fracopt_tools.papers.yang2023.measurements import (
    AR_ORDERS,
    EARLY_STEP,
    LAST_STEP,
    OPTIMIZERS,
    PAPER_ACCURACY,
    TEST_ACCURACY,
    Measurements,
    at_step,
    by_order,
)


def tables(measured: Measurements) -> list[Table]:
    return [mnist_table(measured), ar_table(measured.ar)]


def mnist_table(measured: Measurements) -> Table:
    orders = sorted({*PAPER_ACCURACY, *measured.mnist_tuned.runs["order"]})

    def row(name: str, cells: dict[float, str]) -> list[str]:
        return [name, *(cells.get(order, "") for order in orders)]

    def ours(results: Results) -> dict[float, str]:
        accuracies = by_order(results, TEST_ACCURACY).items()
        return {order: f"{100 * a.mean():.2f} ± {100 * a.std():.2f}" for order, a in accuracies}

    rates = measured.mnist_tuned.runs.groupby("order")["lr"].first()
    return Table(
        "MNIST test accuracy in %, with the standard deviation over seeds.",
        ["order", *(f"{order:g}" for order in orders)],
        [
            row("the paper", {order: f"{100 * a:g}" for order, a in PAPER_ACCURACY.items()}),
            row("ours, at the paper's rate of 3", ours(measured.mnist)),
            row("ours, with the rate tuned", ours(measured.mnist_tuned)),
            row("the tuned rate", {order: f"{rate:.3g}" for order, rate in rates.items()}),
        ],
    )


def ar_table(ar: Results) -> Table:
    columns = [(name, step) for name in OPTIMIZERS for step in (EARLY_STEP, LAST_STEP)]
    diverged = (ar.runs["status"] == "diverged").groupby([ar.runs["order"], ar.runs["optimizer"]])
    counts = diverged.sum()
    return Table(
        "Median AR error after so many steps, and each optimizer's diverged runs.",
        ["order", *(f"{OPTIMIZERS[name]}, {step}" for name, step in columns), "diverged"],
        [
            [
                f"{order:g}",
                *(
                    f"{at_step(ar, name, order, 'error', step).median():.3f}"
                    for name, step in columns
                ),
                ", ".join(str(counts[order, name]) for name in OPTIMIZERS),
            ]
            for order in AR_ORDERS
        ],
    )
