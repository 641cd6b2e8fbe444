import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RTX_5090 = ("NVIDIA GeForce RTX 5090", "12.0")
RTX_2060 = ("NVIDIA GeForce RTX 2060", "7.5")
GTX_1080 = ("NVIDIA GeForce GTX 1080", "6.1")


class Machine:
    """A copy of the scripts, with stand-ins for nvidia-smi and for conda."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        (folder / "bin").mkdir()
        record = f'echo "${{CONDA_OVERRIDE_CUDA-unset}} $*" >{folder}/solved'
        self.install("micromamba", f'mkdir -p "$4/conda-meta"; {record}')
        self.install("nvidia-smi", "echo 'No devices were found'; exit 6")

    def install(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def plug_in(self, driver, cards):
        drivers = "\n".join(driver for _ in cards)
        described = "\n".join(f"{capability}, {name}" for name, capability in cards)
        self.install(
            "nvidia-smi",
            f"""case $1 in
              --query-gpu=driver_version) echo '{drivers}' ;;
              --query-gpu=compute_cap,name) [ {driver[:3]} -ge 510 ] && echo '{described}' ;;
              *) exit 2 ;;
            esac""",
        )

    def run(self, *command, **variables):
        command = command or ["env.sh", "printenv", "FRACOPT_ENV"]
        return subprocess.run(
            [self.folder / "scripts" / command[0], *command[1:]],
            env={"PATH": f"{self.folder}/bin:{os.environ['PATH']}", **variables},
            capture_output=True,
            text=True,
            check=True,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("driver", "cards", "environment", "reason"),
    [
        ("580.65.06", [RTX_5090], "cuda", None),
        ("530.30.02", [RTX_2060], "cuda", None),
        ("570.86.16", [GTX_1080, RTX_5090], "cuda", None),
        ("525.147.05", [RTX_2060], "cpu", "driver is 525, and the CUDA one needs 530"),
        ("470.256.02", [RTX_2060], "cpu", "driver is 470"),
        ("535.183.01", [GTX_1080], "cpu", "GTX 1080 has compute capability 6.1"),
        (None, [], "cpu", None),
    ],
)
def test_the_environment_suits_the_card(machine, driver, cards, environment, reason):
    if cards:
        machine.plug_in(driver, cards)
    result = machine.run()
    assert result.stdout == f"{environment}\n"
    assert f"={environment}*" in (machine.folder / "solved").read_text()
    said = [line for line in result.stderr.splitlines() if not line.startswith("Setting up")]
    assert [reason in line for line in said] == ([True] if reason else [])


def test_the_reason_is_given_once(machine):
    machine.plug_in("535.183.01", [GTX_1080])
    machine.install("cmake", f"mkdir -p {machine.folder}/build")
    assert machine.run("build.sh").stderr.count("Using the CPU environment") == 1


@pytest.mark.parametrize(
    ("variables", "solved_for"), [({}, "12.9"), ({"CONDA_OVERRIDE_CUDA": "12.4"}, "12.4")]
)
def test_a_login_node_builds_for_other_nodes(machine, variables, solved_for):
    assert machine.run(FRACOPT_ENV="cuda", **variables).stdout == "cuda\n"
    assert (machine.folder / "solved").read_text().split()[0] == solved_for


@pytest.mark.parametrize("has_it", [True, False])
def test_a_runtime_that_lacks_what_libtorch_calls_is_refused(tmp_path, has_it):
    def library(name, source):
        command = [
            os.environ.get("CC", "cc"),
            "-shared",
            "-fPIC",
            "-xc",
            "-",
            "-o",
            tmp_path / name,
        ]
        subprocess.run(command, input=source, text=True, check=True)

    (tmp_path / "lib").mkdir()
    newer = "void cudaGetDriverEntryPointByVersion(void)"
    library(
        "lib/libc10_cuda.so", f"{newer}; void f(void) {{ cudaGetDriverEntryPointByVersion(); }}"
    )
    library(
        "libcudart.so",
        "void cudaGetDriverEntryPoint(void) {}" + (f"{newer} {{}}" if has_it else ""),
    )
    script = tmp_path / "check.cmake"
    script.write_text(
        f"""include("{ROOT}/cmake/FracoptRuntime.cmake")
        set(CMAKE_NM "{os.environ.get("NM", "nm")}")
        fracopt_runtime_obstacle(obstacle "{tmp_path}/libcudart.so" "{tmp_path}")
        message("${{obstacle}}")"""
    )
    said = subprocess.run(
        ["cmake", "-P", script], capture_output=True, text=True, check=True
    ).stderr
    assert said == "\n" if has_it else "calls cudaGetDriverEntryPointByVersion, which" in said
