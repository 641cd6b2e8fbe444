"""Starts sweeps."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from fracopt.report.errors import UserError
from fracopt_tools import project


def fracopt_binary() -> Path:
    build = Path(os.environ.get("FRACOPT_BUILD_DIR", project.ROOT / "build"))
    binary = Path(os.environ.get("FRACOPT_BIN", build / "bin" / "fracopt"))
    if not binary.is_file():
        raise UserError(f"{binary} does not exist; run scripts/build.sh first")
    return binary.absolute()


def run_sweep(command: Sequence[str], out: Path, quiet: bool = False) -> None:
    """Runs a sweep into `out`, or carries it on. A failure ends the script with the same status."""
    words = [*command, "--out", str(out)]
    print("$", shlex.join([Path(words[0]).name, *words[1:]]), flush=True)
    status = subprocess.run(words, stdout=subprocess.DEVNULL if quiet else None).returncode
    if status < 0:
        raise UserError(f"{words[0]} was ended by signal {-status}; the same command carries on")
    if status > 0:
        sys.exit(status)  # it has said why
