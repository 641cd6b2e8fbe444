"""Runs `fracopt ar`, and makes series for it."""

import json
import subprocess

import numpy as np
import pandas as pd
from scipy import signal


class Ar:
    """Runs `fracopt ar`, each time into a new folder."""

    def __init__(self, binary, folder):
        self.binary, self.folder, self.calls = binary, folder, 0

    def start(self, *flags, **options):
        self.calls += 1
        self.out = self.folder / f"out-{self.calls}"
        command = [self.binary, "ar", *map(str, flags), "--out", self.out]
        return subprocess.run(command, capture_output=True, text=True, **options)

    def runs(self, *flags):
        process = self.start(*flags)
        assert process.returncode == 0, process.stderr
        self.printed = process.stdout
        return pd.read_csv(self.out / "runs.csv")

    def refusal(self, *flags, **options):
        process = self.start(*flags, **options)
        assert process.returncode != 0
        assert process.stderr.count("\n") == 1, process.stderr
        assert not self.out.exists()
        return process.stderr

    def file(self, content):
        path = self.folder / "series.csv"
        text = content if isinstance(content, str) else "\n".join(map(str, content))
        path.write_bytes(text.encode())
        return path

    def curves(self):
        return pd.read_csv(self.out / "curves.csv")

    def least_squares(self):
        return json.loads((self.out / "config.json").read_text())["facts"]["least_squares"]


def least_squares(series, lags):
    centred = np.asarray(series, dtype=float) - np.mean(series)
    windows = np.lib.stride_tricks.sliding_window_view(centred, lags + 1)
    return np.linalg.lstsq(windows[:, -2::-1], windows[:, -1])[0]


def simulate(coefficients, length, noise=None):
    noise = np.random.default_rng(1).normal(size=length) if noise is None else noise
    return signal.lfilter([1], [1, *-np.asarray(coefficients)], noise)
