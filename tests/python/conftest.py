"""Tests the installed fracopt if there is one, and otherwise the one in the build folder."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest


def is_built():
    spec = importlib.util.find_spec("fracopt")
    return spec is not None and Path(spec.origin).with_name("_build.py").exists()


if not is_built():
    build = Path(os.environ.get("FRACOPT_BUILD_DIR", Path(__file__).parents[2] / "build"))
    sys.path.insert(0, str(build.absolute() / "python"))


class NeedsThePackage(pytest.Module):
    def collect(self):
        if importlib.util.find_spec("torch") is None or not is_built():
            pytest.skip("this Python lacks torch or the built fracopt package")
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return NeedsThePackage.from_parent(parent, path=module_path)


@pytest.fixture
def child_environment():
    """Lets another process import the same fracopt."""
    import fracopt

    paths = [str(Path(fracopt.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OMP_NUM_THREADS": "1"}
