#!/usr/bin/env -S sh -c 'd=$(dirname "$0")/..; PYTHONPATH=$d exec "$d/env.sh" python "$0" "$@"'
"""Times `fracopt linear` beside scikit-learn: reading a LIBSVM file, and a pass of an averaged SVM.

Both run on one thread, in float64, with an intercept and a new shuffle for each pass. They take
turns, and the medians are printed.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDClassifier

from fracopt.report import results
from fracopt.report.errors import UserError, run_script
from fracopt_tools import command, project, sparse_data


class Timing(NamedTuple):
    reading: float
    one_pass: float
    accuracy: float


def time_fracopt(path: Path, passes: int, flags: list[str]) -> Timing:
    """Its time for the passes also holds the curve and the final scores."""
    with tempfile.TemporaryDirectory() as out:
        words = [str(command.fracopt_binary()), "linear", "--train", str(path), "--out", out]
        words += ["--passes", str(passes), "--threads", "1", *flags]
        done = subprocess.run(words, capture_output=True, text=True)
        reading = re.search(r"^Reading took (\S+) s", done.stdout, re.MULTILINE)
        if not reading:
            raise UserError(done.stderr.strip())
        run = results.load(Path(out)).runs.iloc[0]
    return Timing(float(reading[1]), run["seconds"] / passes, run["train_accuracy"])


def time_scikit_learn(path: Path, passes: int) -> Timing:
    start = time.perf_counter()
    rows, labels = load_svmlight_file(str(path))
    reading = time.perf_counter() - start
    # The classifier refuses the 64-bit indices that the reader gives.
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    model = SGDClassifier(average=True, max_iter=passes, tol=None, random_state=0)
    start = time.perf_counter()
    model.fit(rows, labels)
    return Timing(reading, (time.perf_counter() - start) / passes, model.score(rows, labels))


def compare(path: Path, passes: int, repeats: int, flags: list[str]) -> None:
    turns = [
        (time_fracopt(path, passes, flags), time_scikit_learn(path, passes)) for _ in range(repeats)
    ]
    ours, theirs = (
        Timing(*map(median, zip(*side, strict=True))) for side in zip(*turns, strict=True)
    )
    print(f"\n{path.name}\n{'':16}{'fracopt':>10}{'scikit-learn':>14}{'ratio':>8}")
    for name, our, their in (
        ("reading, ms", ours.reading, theirs.reading),
        ("a pass, ms", ours.one_pass, theirs.one_pass),
    ):
        print(f"{name:16}{1000 * our:10.2f}{1000 * their:14.2f}{their / our:8.1f}")
    print(f"{'train accuracy':16}{ours.accuracy:10.4f}{theirs.accuracy:14.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="(default: a generated file)")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the generated file")
    parser.add_argument("--features", type=int, default=1_000_000, help="of the generated file")
    parser.add_argument("--method", default="asg")
    parser.add_argument("--lr", default="auto", help="the search is not timed")
    parser.add_argument("--passes", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    flags = ["--method", arguments.method, "--lr", arguments.lr]
    for path in arguments.files or [
        sparse_data.generated_file(project.DATA_CACHE, arguments.rows, arguments.features)
    ]:
        compare(path, arguments.passes, arguments.repeats, flags)


if __name__ == "__main__":
    run_script(main)
