import os
import sys
from pathlib import Path

import pytest
from apps.ar_harness import Ar
from apps.linear_harness import Linear
from apps.mnist_harness import Mnist

ROOT = Path(__file__).resolve().parent.parent
# Last, so that a built fracopt comes before the link to its source there.
sys.path.append(str(ROOT / "scripts"))


@pytest.fixture(scope="session")
def fracopt_bin():
    path = Path(os.environ.get("FRACOPT_BIN", ROOT / "build/bin/fracopt")).resolve()
    assert path.is_file(), f"{path} is missing; run scripts/build.sh"
    return path


@pytest.fixture(scope="session")
def real_data():
    """The folder that FRACOPT_DATA names. Tests that need it are skipped without it."""
    if not os.environ.get("FRACOPT_DATA"):
        pytest.skip("FRACOPT_DATA is not set")
    return Path(os.environ["FRACOPT_DATA"]).resolve()


@pytest.fixture
def mnist(fracopt_bin, tmp_path):
    return Mnist(fracopt_bin, tmp_path)


@pytest.fixture
def linear(fracopt_bin, tmp_path):
    return Linear(fracopt_bin, tmp_path)


@pytest.fixture
def ar(fracopt_bin, tmp_path):
    return Ar(fracopt_bin, tmp_path)
