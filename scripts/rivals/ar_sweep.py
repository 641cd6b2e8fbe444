#!/usr/bin/env python3
"""The AR sweep in NumPy, vectorized over seeds: the rival that `fracopt ar` is timed against.

It runs the paper's three algorithms at each order, keeps curves of error and loss in memory, and
prints the median errors and the seconds taken, without Python's start-up.
"""

import argparse
import math
import time

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

TRUTH = np.array([1.5, -0.7])
NOISE_VARIANCE = 0.5
BURN_IN = 200
RATE = 0.1
DELTA = 1e-3
CURVE_POINTS_PER_DECADE = 5


def generate(steps: int, seeds: int) -> Array:
    """One series a column, with the two values that come before the first target."""
    shape = (BURN_IN + steps + 2, seeds)
    series = np.random.default_rng(0).normal(0, math.sqrt(NOISE_VARIANCE), shape)
    for k in range(2, len(series)):
        series[k] += TRUTH[0] * series[k - 1] + TRUTH[1] * series[k - 2]
    return series[BURN_IN:]


def identify(series: Array, optimizer: str, order: float) -> list[tuple[Array, Array]]:
    """The error and the summed loss of every seed, at each point of the curve."""
    steps, seeds = len(series) - 2, series.shape[1]
    decades = np.arange(0, math.log10(steps), 1 / CURVE_POINTS_PER_DECADE)
    recorded = {round(10**decade) for decade in decades} | {steps}
    theta, last_step, buffer = np.zeros((3, 2, seeds))
    summed_loss = np.zeros(seeds)
    gamma, beta_product = math.gamma(2 - order), 1.0
    curve = []
    for k in range(steps):
        lags = series[k : k + 2][::-1]
        residual = theta[0] * lags[0] + theta[1] * lags[1] - series[k + 2]
        summed_loss += residual * residual
        gradient = residual * lags
        scaled = gradient if order == 1 else gradient * (last_step + DELTA) ** (1 - order)
        if k == 0:
            step = RATE * gradient
        elif optimizer == "frac-sgd":
            step = RATE / (math.sqrt(k) * gamma) * scaled
        elif optimizer == "frac-adagrad":
            buffer += (gradient if order == 1 else gradient * last_step ** (1 - order)) ** 2
            step = RATE * scaled / (np.sqrt(buffer) + 1e-10)
        else:
            beta = 0.1 / math.sqrt(k)
            beta_product *= beta
            buffer = beta * buffer + (1 - beta) / gamma * scaled
            step = RATE / (math.sqrt(k) * (1 - beta_product)) * buffer
        theta -= step
        last_step = np.abs(step)
        if k + 1 in recorded:
            curve.append((np.linalg.norm(theta - TRUTH[:, None], axis=0), summed_loss / 2))
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--order", type=float, nargs="+", default=[0.8, 1, 1.2])
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()

    start = time.perf_counter()
    series = generate(arguments.steps, arguments.seeds)
    for optimizer in ("frac-sgd", "frac-adagrad", "frac-momentum"):
        for order in arguments.order:
            with np.errstate(all="ignore"):  # a few seeds diverge at low orders
                errors, _ = identify(series, optimizer, order)[-1]
            print(f"{optimizer:14} order {order:<4g} median error {np.nanmedian(errors):.4f}")
    print(f"{time.perf_counter() - start:.3f} seconds")


if __name__ == "__main__":
    main()
