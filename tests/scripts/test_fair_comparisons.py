"""The terminal, the rate search and the report, on real sweeps."""

import json
import re
import shutil

import pytest

from fracopt.report import results
from fracopt.report.errors import UserError
from fracopt.report.selection import Selection
from fracopt.report.verdict import judge

TUNED = "--optimizer frac-sgd,frac-momentum,momentum,adam --order 1,1.2 --lr auto --steps 300"


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.mark.parametrize("rates", ["auto", "0.01,0.1"])
def test_tuned_contenders_share_a_schedule_and_a_momentum(ar, rates):
    ar.runs(*TUNED.split(), "--lr", rates)
    config = config_of(ar.out)
    assert config["settings"]["schedule"] == "linear"
    options = config["options"]
    assert [own["lr_power"] for own in options.values()] == [0] * 4
    assert options["frac-momentum"]["momentum"] == options["momentum"]["momentum"] == 0.9
    assert options["adam"]["betas[1]"] == 0.999


def test_a_folder_with_the_papers_settings_carries_on_and_its_headline_says_so(ar):
    before = ar.runs(*TUNED.split(), "--schedule", "paper").drop(columns="seconds")
    assert config_of(ar.out)["options"]["frac-momentum"]["momentum"] == 0.1
    (ar.out / "batches/1").unlink()
    ar.calls = 0
    assert ar.runs(*TUNED.split()).drop(columns="seconds").equals(before)
    assert judge(Selection(results.load(ar.out))).headline.startswith("Under the paper's settings")


def test_a_small_set_holds_out_more_unless_its_folder_began_with_a_tenth(mnist):
    flags, out = "--lr auto --steps 5", mnist.folder / "out"
    assert "300 training, 100 validation" in mnist.run(flags).stdout
    shutil.rmtree(out)
    mnist.run(f"{flags} --validation 0.1")
    as_released = {key: value for key, value in config_of(out).items() if key != "runs"}
    (out / "config.json").write_text(json.dumps(as_released))
    for _ in range(2):
        assert "360 training, 40 validation" in mnist.run(flags).stdout


def test_the_terminal_and_the_report_count_diverged_runs_alike(ar):
    runs = ar.runs("--noise", 2, "--optimizer", "frac-sgd")
    errors = runs["error"].where(runs["status"] == "ok", float("inf")).groupby(runs["order"])
    assert 0 < (errors.get_group(0.8) == float("inf")).sum() < 20
    printed = re.findall(r"^frac-sgd .* (\S+)$", ar.printed, re.MULTILINE)
    assert printed == [f"{error:.4f}".replace("inf", "diverged") for error in errors.median()]


def test_the_search_and_the_report_choose_the_same_rates(mnist):
    flags = "--optimizer frac-sgd,adam --order 1,1.6 --lr auto --search-seeds 10 --steps 10"
    mnist.run(f"{flags} --activation relu --loss cross-entropy")
    selection = Selection(results.load(mnist.folder / "out"))
    assert "diverged" in set(selection.results.search["status"])
    for setting in selection.scores:
        best = selection.best(trial for trial in selection.trials if trial[:3] == setting[:3])
        assert selection.merit(setting) == pytest.approx(selection.merit(best))


@pytest.mark.parametrize(
    ("name", "cut"), [("runs.csv", 3000), ("runs.csv", 30), ("search.csv", 3000)]
)
def test_a_table_that_was_cut_short_is_refused(ar, name, cut):
    ar.runs(*TUNED.split())
    kept = (ar.out / name).read_text()[:-cut]
    (ar.out / name).write_text(kept if cut < 100 else kept.rpartition("\n")[0])
    with pytest.raises(UserError, match=f"{name} (has .* that config.json lists|lacks some)"):
        results.load(ar.out)
