"""Means, medians and paired gains over seeds, with 95 % confidence intervals."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are NaN where there are too few seeds for an interval."""

    value: float
    low: float
    high: float
    seeds: int

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)


def estimate(values: pd.Series, medians: bool) -> Estimate:
    """A diverged run is an infinity, which only a median can count. See apps/sweep/standing.h."""
    sample = values.to_numpy(dtype=float)
    return median_of(sample) if medians or np.isinf(sample).any() else mean_of(sample)


def paired_gain(ours: pd.Series, theirs: pd.Series, sign: int, medians: bool) -> Estimate:
    """Over the seeds that both have. It is positive where `ours` is better."""
    ours, theirs = ours.align(theirs, join="inner")
    any_diverged = bool(np.isinf(ours).any() or np.isinf(theirs).any())
    # Two diverged runs tie.
    return estimate((sign * (ours - theirs)).fillna(0), medians or any_diverged)


def mean_of(sample: np.ndarray) -> Estimate:
    """With Student's t interval."""
    count = len(sample)
    mean = float(sample.mean()) if count else math.nan
    if count < 2:
        return Estimate(mean, math.nan, math.nan, count)
    margin = float(special.stdtrit(count - 1, 1 - TAIL) * sample.std(ddof=1) / math.sqrt(count))
    return Estimate(mean, mean - margin, mean + margin, count)


def median_of(sample: np.ndarray) -> Estimate:
    """With the interval between two order statistics, which assumes no distribution."""
    count = len(sample)
    if count == 0:
        return Estimate(math.nan, math.nan, math.nan, 0)
    ordered = [float(value) for value in np.sort(sample)]
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    rank = int(np.sum(special.bdtr(np.arange(count), count, 0.5) <= TAIL))
    if rank == 0:
        return Estimate(median, math.nan, math.nan, count)
    return Estimate(median, ordered[rank - 1], ordered[count - rank], count)
