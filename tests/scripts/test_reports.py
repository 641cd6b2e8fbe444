import base64
import json
import subprocess
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest
from apps.linear_harness import libsvm_text, two_classes

from fracopt_tools import project
from fracopt_tools.papers.paper import Check, Claim


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def script(name, *arguments, succeeds=True):
    program = [sys.executable] if name.endswith(".py") else []
    command = [*program, project.ROOT / "scripts" / name, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode == 0) == succeeds, process.stderr
    assert "Warning" not in process.stderr
    return process


def test_a_sweep_ends_with_a_report_that_can_be_redrawn(tmp_path):
    flags = ["--order", "0.6,1,1.4", "--steps", 100, "--seeds=60", "--schedule", "linear"]
    printed = script("sweep.py", "ar", *flags, "--out", tmp_path).stdout
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert len(runs) == 4 * 60
    page = Page(tmp_path / "report.html")
    for words in ("Against tuned Adam", "60 paired fresh seeds", "Chosen by error on 50 seeds"):
        assert words in printed
        assert words in page.text
    assert "betas[0] 0.9" in page.text and "schedule linear" in page.text
    runs.loc[runs["status"] == "diverged", "error"] = float("inf")
    for error in runs.groupby(["optimizer", "order"])["error"].median():
        assert f"{error:#.3g}" in page.text

    names = ("order", "rates", "curves")
    images = [(tmp_path / "figures" / f"{name}.png").read_bytes() for name in names]
    assert [link for link in page.links if not link.startswith("#")] == [
        "data:image/png;base64," + base64.b64encode(image).decode() for image in images
    ]
    for name in names:
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")

    script("sweep.py", "--redraw", tmp_path, "--out", tmp_path / "again")
    assert Page(tmp_path / "again" / "report.html").text == page.text
    (tmp_path / "report.html").write_text("mine")
    assert "not a report of ours" in script("sweep.py", "--redraw", tmp_path, succeeds=False).stderr


def test_names_in_any_runs_file_stay_text(tmp_path):
    folder, optimizer, column = tmp_path / "<i>&amp;", "_<b>$\\frac{$", "<script>$x^$</script>"
    folder.mkdir()
    rows = [
        (optimizer, order, 0.1, seed, "ok", order + seed) for order in (1, 1.5) for seed in range(3)
    ]
    runs = pd.DataFrame(rows, columns=["method", "order", "lr", "seed", "status", column])
    runs.to_csv(folder / "runs.csv", index=False)
    config = {"data": {"name": "<u>my.csv</u>"}, "command": ["mine", "<svg>"]}
    (folder / "config.json").write_text(json.dumps(config))
    script("sweep.py", "--redraw", folder, "--maximize", column)
    page = Page(folder / "report.html")
    assert not page.tags & {"i", "b", "script", "u", "svg"}
    for name in (folder.name, optimizer, column, "<u>my.csv</u>", "<svg>"):
        assert name in page.text


def test_a_sweep_in_which_every_run_diverges_is_reported(tmp_path):
    flags = ["--optimizer", "frac-sgd", "--order", "0.6,0.8", "--lr", 1000, "--seeds", 8]
    script("sweep.py", "ar", *flags, "--out", tmp_path)
    assert "16 of all 16 runs diverged" in Page(tmp_path / "report.html").text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep.py"], "name an experiment"),
        (["sweep.py", "--redraw", "nowhere"], "nowhere has no runs.csv"),
        (["sweep.py", "ar", "--order", "2"], "--order"),
        (["quickstart.sh", "--ful"], "--ful"),
    ],
)
def test_bad_arguments_get_one_line(arguments, message):
    complaint = script(*arguments, succeeds=False).stderr
    assert message in complaint
    assert complaint.count("\n") == 1


@pytest.mark.parametrize(
    ("passed", "standing"),
    [([True, True], "holds"), ([True, False], "holds in part"), ([False], "does not hold")],
)
def test_a_claim_stands_by_its_checks(passed, standing):
    assert Claim("", [Check(each, "", "") for each in passed]).standing == standing


def test_the_reproduction_has_nine_figures_and_seven_claims(tmp_path):
    printed = script("reproduce.py", "--paper", "yang2023", "--quick", "--out", tmp_path).stdout
    for suffix in ("png", "pdf"):
        assert len(list(tmp_path.glob(f"yang2023/figures/figure-[1-9]-*.{suffix}"))) == 9
    page = Page(tmp_path / "report.html")
    assert len(page.links) == 9
    assert sum(map(page.text.count, ("Holds.", "Holds in part.", "Does not hold."))) == 7
    assert "growth of Adagrad's accumulator. [does not hold]" in printed
    assert "largest gradient smaller above order 1? Yes" in printed


def test_the_second_reproduction_has_three_claims(tmp_path):
    printed = script("reproduce.py", "--paper", "he2018", "--quick", "--out", tmp_path).stdout
    page = Page(tmp_path / "report.html")
    assert len(page.links) == 1
    assert sum(map(page.text.count, ("Holds.", "Holds in part.", "Does not hold."))) == 3
    assert "Does SGDE, uniform beat SGDER, uniform?" in printed


def test_a_linear_sweep_sets_the_orders_beside_asg(linear):
    train = linear.write("train", libsvm_text(*two_classes()))
    flags = "--order 1,1.2 --seeds 3 --passes 2"
    script("sweep.py", "linear", "--train", train, *flags.split(), "--out", linear.folder / "out")
    text = Page(linear.folder / "out/report.html").text
    assert all(word in text for word in ("asg", "frac-sgd", "Against tuned Adam", "train accuracy"))
