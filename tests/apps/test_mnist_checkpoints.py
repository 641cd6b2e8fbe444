import shutil
from pathlib import Path

import pytest
from apps.mnist_harness import disk_full_after, image_files, wait_until, write_files

FIXTURES = Path(__file__).parent / "fixtures/format1"


def evaluate(mnist, path):
    lines = mnist.run(f"--evaluate {path}").stdout.splitlines()[1:]
    return {name: float(value) for name, value in map(str.split, lines)}


@pytest.mark.parametrize("optimizer", ["frac-sgd", "frac-momentum", "momentum", "adagrad", "adam"])
def test_a_lengthened_run_equals_an_unbroken_one(mnist, optimizer):
    flags = f"--optimizer {optimizer} --steps"
    mnist.run(f"{flags} 27 --checkpoint model", "first")
    assert mnist.tables(f"{flags} 70 --checkpoint model") == mnist.tables(f"{flags} 70", "unbroken")


def test_a_kill_while_saving_loses_nothing(mnist):
    flags = "--optimizer frac-adagrad --schedule cosine --warmup 5 --steps 2000"
    with mnist.start(f"{flags} --checkpoint model --checkpoint-every 1") as process:
        model = mnist.folder / "model"
        wait_until(model.exists, process)
        untrained = model.read_bytes()
        wait_until(lambda: model.read_bytes() != untrained, process)
        wait_until(lambda: any(mnist.folder.glob("model.*.partial")), process)
        process.kill()
    assert 0 < evaluate(mnist, "model")["steps"] < 2000

    resumed = mnist.tables(f"{flags} --checkpoint model")
    assert resumed == mnist.tables(flags, "unbroken")
    scores = evaluate(mnist, "model")
    assert scores["steps"] == 2000
    for column in "test_accuracy", "test_loss":
        assert scores[column] == pytest.approx(float(resumed["runs.csv"][0][column]), rel=1e-5)


def test_a_refusal_or_a_full_disk_leaves_the_checkpoint_whole(mnist):
    mnist.run("--steps 20 --checkpoint model")
    saved = (mnist.folder / "model").read_bytes()
    write_files(mnist.folder / "other", image_files(seed=5))
    for i, (flags, message) in enumerate(
        [
            ("--order 0.9", "its run has --order 1.2, not 0.9"),
            ("--data other", "its run has data checksum"),
            ("--steps 10", "its run is at step 20, past --steps 10"),
        ]
    ):
        assert message in mnist.refused(f"{flags} --checkpoint model", f"out{i}")
    full = disk_full_after(len(saved) // 2)
    assert "cannot write model" in mnist.refused("--checkpoint model", "full", preexec_fn=full)
    assert [path.read_bytes() for path in mnist.folder.glob("model*")] == [saved]


def test_a_finished_run_writes_a_missing_checkpoint(mnist):
    mnist.run("--steps 20")
    mnist.run("--steps 20 --checkpoint model")
    assert evaluate(mnist, "model")["steps"] == 20


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved[:-100], "it is cut short or damaged"),
        (lambda saved: saved[:500] + b"?" + saved[501:], "it is cut short or damaged"),
        (lambda saved: saved.replace(b"mnist 1 ", b"mnist 2 ", 1), "it has format 2"),
        (lambda saved: b"my notes", "it is not a checkpoint"),
    ],
)
def test_a_bad_file_is_refused_and_kept(mnist, damage, message):
    contents = damage((FIXTURES / "model.ckpt").read_bytes())
    (mnist.folder / "model").write_bytes(contents)
    assert f"model: {message}" in mnist.refused("--checkpoint model")
    assert (mnist.folder / "model").read_bytes() == contents


def test_files_of_format_1_still_open(mnist):
    """The fixtures come from this command with 20 steps, and are never to be made again."""
    shutil.copytree(FIXTURES, mnist.folder, dirs_exist_ok=True)
    flags = "--optimizer frac-momentum --steps"
    assert "kept 1 from before" in mnist.run(f"{flags} 20", "sweep").stderr

    assert evaluate(mnist, "model.ckpt")["steps"] == 20
    (resumed,) = mnist.tables(f"{flags} 40 --checkpoint model.ckpt")["runs.csv"]
    (unbroken,) = mnist.tables(f"{flags} 40", "unbroken")["runs.csv"]
    assert float(resumed["test_loss"]) == pytest.approx(float(unbroken["test_loss"]), rel=1e-3)
