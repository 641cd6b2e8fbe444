import collections
import json
import os
import pty
import re
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from apps.mnist_harness import (
    Mnist,
    disk_full_after,
    image_files,
    read_tables,
    snapshot,
    wait_until,
    write_files,
)

ROOT = Path(__file__).parents[2]
TUNED = "--optimizer frac-sgd,adam --order 0.8,1.2 --lr auto --seeds 3 --search-seeds 2 --steps 100"


@pytest.fixture(scope="module")
def unbroken(fracopt_bin, tmp_path_factory):
    return Mnist(fracopt_bin, tmp_path_factory.mktemp("unbroken")).tables(f"{TUNED} --threads 3")


def count(word, log):
    return sum(map(int, re.findall(rf"{word} (\d+)", log)))


def test_the_search_is_fair_and_its_verdict_has_fresh_seeds(unbroken):
    trials = collections.defaultdict(lambda: collections.defaultdict(list))
    for row in unbroken["search.csv"]:
        trials[row["optimizer"], row["order"]][row["lr"]].append(float(row["validation_accuracy"]))
    assert len(trials) == 3
    assert len({len(rates) for rates in trials.values()}) == 1
    for run in unbroken["runs.csv"]:
        means = {
            float(lr): statistics.mean(scores)
            for lr, scores in trials[run["optimizer"], run["order"]].items()
        }
        assert means[float(run["lr"])] == pytest.approx(max(means.values()))
        assert min(means) < float(run["lr"]) < max(means)
    search_seeds = {row["seed"] for row in unbroken["search.csv"]}
    assert len(search_seeds) == 2
    assert not search_seeds & {run["seed"] for run in unbroken["runs.csv"]}


def test_the_search_ignores_the_test_images(mnist, unbroken):
    write_files(mnist.data, image_files(test_seed=2))
    tables = mnist.tables(TUNED)
    assert tables["search.csv"] == unbroken["search.csv"]
    assert tables["runs.csv"] != unbroken["runs.csv"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_carries_on(mnist, unbroken, stop):
    with mnist.start(f"{TUNED} --threads 1") as process:
        wait_until((mnist.folder / "out/batches/2").exists, process)
        process.send_signal(stop)
    assert process.returncode == -stop
    assert not (mnist.folder / "out/runs.csv").exists()

    log = mnist.run(TUNED).stderr
    assert count("kept", log) >= 15
    total = len(unbroken["search.csv"]) + len(unbroken["runs.csv"])
    assert count("kept", log) + count("trained", log) == total
    assert read_tables(mnist.folder / "out") == unbroken


def test_a_full_disk_or_a_damaged_batch_costs_only_that_batch(mnist, unbroken):
    result = mnist.attempt(TUNED, preexec_fn=disk_full_after(2500))
    assert result.returncode == 1
    assert "fracopt: cannot write out/batches/" in result.stderr
    assert not list(mnist.folder.rglob("*.partial"))

    first = mnist.folder / "out/batches/0"
    first.write_bytes(first.read_bytes()[:-1] + b"?")
    assert count("trained", mnist.run(TUNED).stderr) == 5 + len(unbroken["runs.csv"])
    assert read_tables(mnist.folder / "out") == unbroken


def torchrun(command, ranks, folder):
    """Returns the runs that each rank trained, and what was printed."""
    pytest.importorskip("torch", reason="torchrun needs Python's torch")
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    result = subprocess.run(
        [*launcher, *loopback, "--no-python", *command], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return [count(f"rank {rank}: trained", result.stderr) for rank in range(ranks)], result.stdout


def test_torchrun_shares_the_grid(mnist, unbroken):
    shares, printed = torchrun(mnist.command(TUNED), 2, mnist.folder)
    assert min(shares) > 0
    assert sum(shares) == len(unbroken["search.csv"]) + len(unbroken["runs.csv"])
    assert printed.count("Results: out") == 1
    assert read_tables(mnist.folder / "out") == unbroken


def test_four_ranks_share_the_documented_sweep_evenly(mnist):
    assert torchrun(mnist.command("--seeds 100 --steps 5"), 4, mnist.folder)[0] == [25] * 4


def test_ranks_cut_up_what_is_one_batch_and_any_number_carries_on(fracopt_bin, tmp_path):
    command = [fracopt_bin, "ar", "--optimizer=frac-sgd", "--seeds=60", "--steps=200", "--out"]
    subprocess.run([*command, tmp_path / "one"], check=True)
    assert len(list(tmp_path.glob("one/batches/*"))) == 1
    assert torchrun([*command, "four"], 4, tmp_path)[0] == [45] * 4
    assert torchrun([*command, "one"], 2, tmp_path)[0] == [0, 0]

    (tmp_path / "four/batches/2").unlink()
    log = subprocess.run([*command, tmp_path / "four"], capture_output=True, text=True).stderr
    assert (count("kept", log), count("trained", log)) == (135, 45)
    assert read_tables(tmp_path / "four") == read_tables(tmp_path / "one")


def test_the_share_of_a_process_that_never_ran_is_taken_over(mnist):
    flags = "--seeds 4 --steps 10"
    log = mnist.run(flags, env=os.environ | {"RANK": "0", "WORLD_SIZE": "2"}).stderr
    assert re.findall(r"trained (\d+)", log) == ["2", "2"]
    assert read_tables(mnist.folder / "out") == mnist.tables(flags, "alone")


def test_other_results_are_never_overwritten(mnist):
    mnist.run("--steps 5 --lr 3")
    out = mnist.folder / "out"
    before = snapshot(out)
    write_files(mnist.folder / "other", image_files(seed=5))
    assert "have --steps 5, not 6" in mnist.refused("--steps 6 --lr 3")
    assert "have data checksum" in mnist.refused("--steps 5 --lr 3 --data other")
    mnist.data = mnist.data.rename(mnist.folder / "moved")
    assert "trained" not in mnist.run("--steps 5 --lr 3.0 --threads 1").stderr
    assert snapshot(out) == before

    config = json.loads((out / "config.json").read_text())
    (out / "config.json").write_text(json.dumps(config | {"format": 2}))
    assert "it has format 2" in mnist.refused("--steps 5 --lr 3")
    (out / "config.json").unlink()
    assert "has runs.csv but no config.json" in mnist.refused("--steps 5 --lr 3")


def test_a_folder_without_results_is_free_once_its_sweep_has_stopped(mnist):
    with mnist.start("--steps 1e7") as process:
        try:
            wait_until((mnist.folder / "out/batches").exists, process)
            assert "have --steps 10000000, not 5" in mnist.refused("--steps 5")
        finally:
            process.kill()
    assert len(mnist.tables("--steps 5")["runs.csv"]) == 1


def test_without_out_each_setting_gets_its_own_folder(mnist):
    for steps in 5, 6, 5:
        mnist.run(f"--steps {steps}", out=None)
    assert len(list(mnist.folder.glob("results/mnist-*/runs.csv"))) == 2


def test_a_diverged_run_disturbs_no_other(mnist):
    flags = "--optimizer frac-sgd,momentum --activation relu --schedule paper --steps 30 --lr 0.1"
    output = mnist.run(f"{flags},1e30").stdout
    assert "2 of 4 runs diverged" in output
    runs = read_tables(mnist.folder / "out")["runs.csv"]
    assert [(run["status"], run["test_accuracy"]) for run in runs[1::2]] == [("diverged", "")] * 2
    for run, alone in zip(runs[::2], mnist.tables(flags, "alone")["runs.csv"], strict=True):
        assert float(run["test_loss"]) == pytest.approx(float(alone["test_loss"]), rel=1e-5)


def test_progress_is_a_bar_only_on_a_terminal(mnist):
    assert re.fullmatch(r"runs: trained 1 in [\d.]+ s\n", mnist.run("--steps 5", "log").stderr)
    screen, terminal = pty.openpty()
    with mnist.start("--steps 5", stderr=terminal):
        shown = b""
        os.close(terminal)
        while b"trained" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert re.search(rb"runs \[.*\] 0% \[\d\dm:\d\ds<\d\dm:\d\ds\]", shown)


def test_the_worked_example_sweeps_and_is_the_one_in_the_docs(fracopt_bin, tmp_path):
    flags = ["--optimizer=frac-sgd,sgd,adam", "--order=1", "--seeds=2", "--out", tmp_path]
    subprocess.run([fracopt_bin.parent / "spirals", *flags], check=True)
    losses = [float(run["test_loss"]) for run in read_tables(tmp_path)["runs.csv"]]
    assert losses[:2] == pytest.approx(losses[2:4], rel=1e-3)
    assert losses[0] != losses[1]
    assert max(losses[4:]) < 0.3
    source = (ROOT / "apps/examples/spirals.cpp").read_text()
    assert source in (ROOT / "docs/sweeps.md").read_text()
