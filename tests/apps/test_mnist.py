import json
import statistics
import subprocess

import pytest
from apps.mnist_harness import read_rows, refusal

OPTIMIZERS = "frac-sgd,frac-adagrad,frac-momentum,sgd,momentum,adagrad,adam,adamw"


def run_on_mnist(fracopt_bin, real_data, out, flags):
    command = [fracopt_bin, "mnist", "--data", real_data, "--out", out, *flags.split()]
    subprocess.run(command, check=True)
    return read_rows(out / "runs.csv")


def test_defaults_reach_the_papers_accuracy(fracopt_bin, real_data, tmp_path):
    runs = run_on_mnist(fracopt_bin, real_data, tmp_path, "--order 0.8,1,1.2 --seeds 5")
    for order, paper in {"0.8": 0.9055, "1": 0.933, "1.2": 0.944}.items():
        scores = [float(run["test_accuracy"]) for run in runs if run["order"] == order]
        assert len(scores) == 5
        assert statistics.mean(scores) == pytest.approx(paper, abs=0.01)


@pytest.mark.parametrize(
    "flags", ["", "--activation relu --loss cross-entropy --schedule cosine --warmup 30"]
)
def test_every_optimizer_learns_at_its_default_rate(fracopt_bin, real_data, tmp_path, flags):
    runs = run_on_mnist(fracopt_bin, real_data, tmp_path, f"--optimizer {OPTIMIZERS} {flags}")
    assert [run["optimizer"] for run in runs] == OPTIMIZERS.split(",")
    assert [run for run in runs if float(run["test_accuracy"]) < 0.94] == []


def test_results_cover_the_grid(mnist):
    output = mnist.run(
        "--optimizer adam,frac-sgd --order 0.6:0.8:0.1,0.7 --lr 1,0.01 --delta 1e-3,1e-2 "
        "--seeds 2 --first-seed 7 --epochs 11"
    ).stdout
    runs = read_rows(mnist.folder / "out/runs.csv")
    settings = [("frac-sgd", o, d) for o in ("0.6", "0.7", "0.8") for d in ("0.001", "0.01")]
    assert [tuple(run.values())[:5] for run in runs] == [
        (*setting, lr, seed)
        for setting in [*settings, ("adam", "1", "")]
        for lr in ("0.01", "1")
        for seed in "78"
    ]
    assert len({run["test_loss"] for run in runs}) == len(runs)
    pair = [float(run["test_accuracy"]) for run in runs[:2]]
    assert f"{statistics.mean(pair):.4f} ({statistics.stdev(pair):.4f})" in output

    curve = [
        row
        for row in read_rows(mnist.folder / "out/curves.csv")
        if (row["optimizer"], row["lr"], row["seed"]) == ("adam", "0.01", "7")
    ]
    assert [int(row["step"]) for row in curve] == [*range(3, 220, 3), 220]
    assert float(curve[0]["train_accuracy"]) < 0.6 < 0.9 < float(curve[-2]["train_accuracy"])

    config = json.loads((mnist.folder / "out/config.json").read_text())
    assert config["format"] == 1
    assert config["command"][:2] == ["fracopt", "mnist"]
    assert config["settings"]["steps"] == 220
    assert config["score"] == {"column": "test_accuracy", "higher_is_better": True}


@pytest.mark.parametrize("schedule", ["constant", "linear --warmup 5"])
def test_runs_with_one_seed_are_paired(mnist, schedule):
    """At order 1 ours are LibTorch's optimizers, so equal weights and batches give equal ends."""
    runs = mnist.tables(
        "--optimizer frac-sgd,frac-adagrad,sgd,adagrad --order 1 --lr 0.01,0.1 --seeds 2 "
        f"--steps 50 --schedule {schedule}"
    )["runs.csv"]
    losses = [float(run["test_loss"]) for run in runs]
    assert losses[:8] == pytest.approx(losses[8:], rel=1e-4)
    assert len({round(loss, 5) for loss in losses[:8]}) == 8


def test_a_loss_that_ends_far_above_its_start_has_diverged(mnist):
    runs = mnist.tables("--optimizer adam --loss cross-entropy --lr 0.01,1000 --steps 5")[
        "runs.csv"
    ]
    assert [run["status"] for run in runs] == ["ok", "diverged"]
    assert 10 < float(runs[1]["test_loss"]) < 1e9


def test_every_training_flag_has_an_effect(mnist):
    variants = [
        "",
        "--schedule cosine",
        "--activation sigmoid",
        "--loss cross-entropy",
        "--layers 8,4",
        "--batch-size 30",
        "--weight-decay 0.1",
        "--validation 0.5",
    ]
    losses = {
        mnist.tables(f"--lr 0.3 --steps 20 {flags}", f"out{i}")["runs.csv"][0]["test_loss"]
        for i, flags in enumerate(variants)
    }
    assert len(losses) == len(variants)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--order 1,2", "--order: 2 is not strictly between 0 and 2"),
        ("--lr -1", "--lr: -1 is not finite and at least 0"),
        ("--optimizer lion", "'lion' is not one of frac-sgd,"),
        ("--orders 1", "unknown argument '--orders'"),
        ("--device tpu", "--device: 'tpu' is not one of"),
        ("--steps 10 --epochs 1", "not both"),
        ("--batch-size 401", "more than the 400 training images"),
        ("--layers 1e6,1e6", "GiB a run"),
        ("--warmup 5", "--warmup needs --schedule"),
        ("--lr auto --validation 0", "--lr auto needs validation data"),
        ("--seeds 2 --checkpoint file", "--checkpoint needs a single run"),
        ("--data missing --order 0.1:1.9:0.001 --seeds 1000", "the grid needs 1801000 runs"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(mnist, flags, message):
    assert message in mnist.refused(flags)
    assert not (mnist.folder / "out").exists()


def test_help_and_unknown_commands(fracopt_bin):
    def run(*words):
        return subprocess.run([fracopt_bin, *words], capture_output=True, text=True)

    assert "mnist" in run("--help").stdout
    assert "Examples:\n  fracopt mnist" in run("mnist", "--help").stdout
    assert "unknown command 'train'" in refusal(run("train"))
