import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def loopback(child_environment):
    return child_environment | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}


def test_ddp_fsdp2_and_distributed_checkpoints_on_two_ranks(tmp_path, loopback):
    worker = HERE / "distributed_worker.py"
    ranks = [subprocess.Popen([sys.executable, worker, n, tmp_path], env=loopback) for n in "01"]
    try:
        assert [rank.wait(timeout=600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_the_torchrun_example_learns(loopback):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    example = HERE.parents[1] / "python" / "examples" / "distributed.py"
    output = subprocess.check_output(
        [*torchrun, *address, example, "--shard"], env=loopback, text=True, timeout=600
    )
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < losses[0] / 10
