"""The paper's seven claims, each cut into parts that a measurement can answer."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from fracopt.report.estimates import paired_gain
from fracopt.report.results import Results
from fracopt_tools.papers.paper import Check, Claim
from fracopt_tools.papers.yang2023.measurements import (
    AR_ORDERS,
    EARLY_STEP,
    EXPLOSIVE_RATE,
    LAST_STEP,
    OPTIMIZERS,
    PAPER_ACCURACY,
    TEST_ACCURACY,
    TRAIN_ACCURACY,
    Measurements,
    at_step,
    by_order,
    curves_of,
)

# With 1,000 series, a difference too small to see in any figure is still significant.
MARGIN = 0.05
ACCURACY_TOLERANCE = 0.005
ORDERS_TEXT = f"at orders {', '.join(f'{order:g}' for order in AR_ORDERS)}"


def judge(measured: Measurements) -> list[Claim]:
    return [
        regret(measured.ar),
        speed_and_noise(measured.ar),
        momentum_is_fastest(measured.ar),
        accumulator_growth(measured.ar),
        delta_harms(measured.ar, measured.ar_with_delta),
        exploding_gradients(measured.ar_explosive),
        mnist_accuracy(measured.mnist, measured.mnist_tuned),
    ]


def is_smaller(ours: pd.Series, theirs: pd.Series) -> bool:
    by_margin = ours.median() <= (1 - MARGIN) * theirs.median()
    return bool(by_margin and paired_gain(ours, theirs, sign=-1, medians=True).low > 0)


def medians(samples: Iterable[pd.Series]) -> str:
    values = (sample.median() for sample in samples)
    return ", ".join(f"{value:.3g}" if np.isfinite(value) else "overflow" for value in values)


def by_orders(results: Results, optimizer: str, column: str, step: int) -> dict[float, pd.Series]:
    return {order: at_step(results, optimizer, order, column, step) for order in AR_ORDERS}


def regret(ar: Results) -> Claim:
    def slope(optimizer: str, order: float) -> float:
        summed = curves_of(ar, optimizer, order).groupby("step")["regret"].median()
        late = summed[summed.index >= LAST_STEP / 10]
        return float(np.polyfit(np.log(late.index), np.log(late / late.index), 1)[0])

    checks = []
    for optimizer, name in OPTIMIZERS.items():
        slopes = {order: slope(optimizer, order) for order in AR_ORDERS}
        for side, orders in (("below 1", AR_ORDERS[:2]), ("of 1 and above", AR_ORDERS[2:])):
            checks.append(
                Check(
                    all(slopes[order] <= -0.5 * (1 - MARGIN) for order in orders),
                    f"At least that fast for {name} at orders {side}?",
                    f"from {LAST_STEP // 10} steps on it goes as T to the power "
                    + ", ".join(f"{slopes[order]:.2f} ({order:g})" for order in orders),
                )
            )
    return Claim("Average regret falls as 1/√T for all three algorithms.", checks)


def speed_and_noise(ar: Results) -> Claim:
    checks = []
    for optimizer, name in OPTIMIZERS.items():
        early = by_orders(ar, optimizer, "error", EARLY_STEP).values()
        last = by_orders(ar, optimizer, "error", LAST_STEP)
        checks += [
            Check(
                all(is_smaller(higher, lower) for lower, higher in pairwise(early)),
                f"Is each larger order faster for {name}?",
                f"the error after {EARLY_STEP} steps is {medians(early)} {ORDERS_TEXT}",
            ),
            Check(
                not any(is_smaller(last[order], last[1]) for order in AR_ORDERS if order > 1),
                f"Do orders above 1 end no more accurate for {name}?",
                f"the final error is {medians(last.values())}",
            ),
        ]
    return Claim(
        "On AR, a larger order converges faster, and noise keeps it from ending more accurate.",
        checks,
    )


def momentum_is_fastest(ar: Results) -> Claim:
    momentum = by_orders(ar, "frac-momentum", "error", EARLY_STEP)
    checks = []
    for optimizer in ("frac-sgd", "frac-adagrad"):
        rival = by_orders(ar, optimizer, "error", EARLY_STEP)
        wins = sum(is_smaller(momentum[order], rival[order]) for order in AR_ORDERS)
        checks.append(
            Check(
                2 * wins > len(AR_ORDERS),
                f"Is it faster than {OPTIMIZERS[optimizer]} at most orders?",
                f"at {wins} of {len(AR_ORDERS)}; the error after {EARLY_STEP} steps is "
                f"{medians(momentum.values())} against {medians(rival.values())}",
            )
        )
    return Claim("Of the three, momentum converges fastest.", checks)


def accumulator_growth(ar: Results) -> Claim:
    sums = by_orders(ar, "frac-adagrad", "accumulator", LAST_STEP).values()
    check = Check(
        all(is_smaller(higher, lower) for lower, higher in pairwise(sums)),
        "Does it end smaller at each larger order?",
        f"it ends at {medians(sums)} {ORDERS_TEXT}",
    )
    return Claim("A larger order relieves the growth of Adagrad's accumulator.", [check])


def delta_harms(ar: Results, ar_with_delta: Results) -> Claim:
    without = by_orders(ar, "frac-adagrad", "error", LAST_STEP)
    with_delta = by_orders(ar_with_delta, "frac-adagrad", "error", LAST_STEP)
    checks = [
        Check(
            is_smaller(without[order], with_delta[order]),
            f"Is the final error larger with it at order {order:g}?",
            f"{medians([with_delta[order]])} with it, {medians([without[order]])} without",
        )
        for order in AR_ORDERS
        if order != 1
    ]
    return Claim(
        "Adding delta in that accumulator harms convergence, above all beyond order 1.", checks
    )


def exploding_gradients(explosive: Results) -> Claim:
    peaks = by_orders(explosive, "frac-sgd", "peak_gradient", LAST_STEP)
    checks = [
        Check(
            all(is_smaller(peaks[order], peaks[1]) for order in orders),
            f"At a rate of {EXPLOSIVE_RATE}, is SGD's largest gradient smaller {side} order 1?",
            ", ".join(f"{medians([peaks[order]])} at {order:g}" for order in sorted([*orders, 1])),
        )
        for side, orders in (("above", AR_ORDERS[3:]), ("below", AR_ORDERS[:2]))
    ]
    return Claim("The fractional factor relieves exploding gradients.", checks)


def mnist_accuracy(mnist: Results, mnist_tuned: Results) -> Claim:
    def beats(ours: pd.Series, theirs: pd.Series) -> bool:
        return paired_gain(ours, theirs, sign=1, medians=False).low > 0

    def mean(values: pd.Series) -> str:
        return TEST_ACCURACY.show(values.mean())

    test, train = by_order(mnist, TEST_ACCURACY), by_order(mnist, TRAIN_ACCURACY)
    sweeps = {"At the paper's rate": test, "With tuned rates": by_order(mnist_tuned, TEST_ACCURACY)}
    # The mean of a run's curve is the area under it, which rewards getting there early.
    area = {
        order: curves_of(mnist, "frac-sgd", order).groupby("seed")["train_accuracy"].mean()
        for order in (1, 1.2)
    }
    peak = max(train, key=lambda order: train[order].mean())
    checks = [
        Check(
            all(beats(scores[order], scores[1]) for order in scores if order > 1),
            f"{rates}, does every order above 1 beat order 1?",
            ", ".join(f"{mean(scores[order])} at {order:g}" for order in scores if order >= 1),
        )
        for rates, scores in sweeps.items()
    ]
    checks += [
        Check(
            beats(area[1.2], area[1]),
            "Does order 1.2 converge faster?",
            f"its training accuracy averages {mean(area[1.2])} along the way, against "
            f"{mean(area[1])}",
        ),
        Check(
            test[1.2].mean() >= PAPER_ACCURACY[1.2] - ACCURACY_TOLERANCE,
            "Does it reach 94.4 %, to half a point?",
            mean(test[1.2]),
        ),
        Check(
            not beats(train[peak], train[1.1]),
            "Is order 1.1 the most accurate in training?",
            f"{mean(train[1.1])}, and the peak is {mean(train[peak])} at {peak:g}",
        ),
    ]
    return Claim(
        "On MNIST, orders above 1 beat order 1; order 1.2 converges faster and reaches 94.4 %; in "
        "Figure 8, order 1.1 is the most accurate.",
        checks,
    )
