"""Tests the installed fracopt if there is one, and otherwise the one in the build folder."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

if importlib.util.find_spec("torch") is None:
    collect_ignore_glob = ["test_*.py"]
elif importlib.util.find_spec("fracopt") is None:
    build = Path(os.environ.get("FRACOPT_BUILD_DIR", Path(__file__).parents[2] / "build"))
    sys.path.insert(0, str(build.absolute() / "python"))


@pytest.fixture
def child_environment():
    """Lets another process import the same fracopt."""
    import fracopt

    paths = [str(Path(fracopt.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OMP_NUM_THREADS": "1"}
