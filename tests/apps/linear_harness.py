"""Runs `fracopt linear` on small generated files."""

import json
import subprocess

import numpy as np
import pandas as pd
from apps.mnist_harness import refusal

CONVEX = "--method sgde,sgde-decay,sgder,asg"
RAW = "--no-intercept --no-scale"


def libsvm_text(features, labels, first_index=1):
    def line(row, label):
        entries = (f"{i + first_index}:{x!r}" for i, x in enumerate(row) if x != 0)
        return " ".join([f"{label:.17g}", *entries]) + "\n"

    return "".join(map(line, features.tolist(), labels))


def two_classes(rows=200, seed=0):
    """Sparse rows whose class is the sign of a linear rule."""
    random = np.random.RandomState(seed)
    features = random.normal(size=(rows, 6)).round(2) * (random.rand(rows, 6) < 0.7)
    return features, np.where(features @ [1, -2, 1, 0, 3, -1] > 0.5, 1, -1)


class Linear:
    """Flags are one string of words. Each sweep goes into a new folder."""

    def __init__(self, binary, folder):
        self.binary, self.folder, self.calls = binary, folder, 0

    def write(self, name, contents):
        path = self.folder / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def attempt(self, flags, *paths, **options):
        command = [self.binary, "linear", *flags.split(), *paths]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)

    def run(self, flags, *paths):
        result = self.attempt(flags, *paths)
        assert result.returncode == 0, result.stderr
        return result

    def runs(self, flags, *paths):
        self.calls += 1
        self.out = self.folder / f"out-{self.calls}"
        self.printed = self.run(f"--out {self.out.name} {flags}", *paths).stdout
        return pd.read_csv(self.out / "runs.csv").drop(columns="seconds")

    def model(self, flags):
        self.runs(f"{flags} --save model.json")
        return json.loads((self.folder / "model.json").read_text())

    def predictions(self, rows, model="model.json"):
        return np.array(self.run(f"--predict {rows} --model", model).stdout.split(), dtype=float)

    def refused(self, flags, **options):
        return refusal(self.attempt(flags, **options))
