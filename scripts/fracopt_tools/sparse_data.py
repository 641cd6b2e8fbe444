"""Generates LIBSVM files of two classes."""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

NON_ZEROS = 20
NOISE = 0.5


def generated_file(folder: Path, rows: int, features: int, part: int = 0) -> Path:
    """Writes it unless it is there. All parts follow one linear rule, with noise on the margin."""
    path = folder / f"generated-{rows}x{features}-{part}.libsvm"
    if path.exists():
        return path
    truth = np.random.default_rng(0).normal(size=features)
    random = np.random.default_rng([1, part])
    # One column from each of a row's blocks, so that none comes twice.
    block = features // NON_ZEROS
    columns = random.integers(block, size=(rows, NON_ZEROS)) + block * np.arange(NON_ZEROS)
    values = random.integers(1, 1001, size=columns.shape) / 1000
    margins = (values * truth[columns]).sum(axis=1)
    margins += NOISE * margins.std() * random.normal(size=rows)
    starts = NON_ZEROS * np.arange(rows + 1, dtype=np.int32)
    matrix = sparse.csr_matrix((values.ravel(), columns.ravel().astype(np.int32), starts))

    folder.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    dump_svmlight_file(matrix, np.where(margins > 0, 1, -1), str(partial), zero_based=False)
    return partial.rename(path)
