"""He and Liu (2018), the paper of SGDE, SGDER, ASG and tunable averaging."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fracopt.report import plotting
from fracopt.report.estimates import estimate, paired_gain
from fracopt.report.page import Table
from fracopt.report.results import Metric, by_setting
from fracopt_tools import project, sparse_data
from fracopt_tools.papers.paper import Check, Claim, Reproduction, Workspace

CITATION = (
    "He and Liu, “To regularize or not: Revisiting SGD with simple algorithms and experimental "
    "studies”, Expert Systems with Applications 112, 2018"
)
METHODS = {"sgde": "SGDE", "sgde-decay": "SGDE without T", "sgder": "SGDER", "asg": "ASG"}
TUNABLE = "poly:3"
AVERAGES = ["last", "uniform", "suffix:0.5", TUNABLE]
WRONG_STEPS = 300
TEST_LOSS = Metric("test_loss", False)


@dataclass(frozen=True)
class Cell:
    """A method under one average, with its tuned B and its test losses by seed."""

    name: str
    distance: float
    losses: pd.Series


@dataclass(frozen=True)
class Measurements:
    data: str
    cells: dict[tuple[str, str], Cell]
    misinformed: Cell


def data_files() -> tuple[Path, Path]:
    """a9a where it can be found, and otherwise generated rows of about its shape."""
    train = Path(os.environ.get("FRACOPT_DATA", project.DATA_CACHE), "libsvm", "a9a")
    if train.is_file():
        return train, train.with_suffix(".t")
    return (
        sparse_data.generated_file(project.DATA_CACHE, 32_000, 120, part=0),
        sparse_data.generated_file(project.DATA_CACHE, 16_000, 120, part=1),
    )


def measure(workspace: Workspace) -> Measurements:
    train, test = data_files()
    files = ("--train", str(train), "--test", str(test))
    seeds, search_seeds = (3, 1) if workspace.quick else (30, 10)
    common = f"linear --passes 1 --seeds {seeds} --search-seeds {search_seeds}"
    cells = {}
    for average in AVERAGES:
        flags = f"{common} --method {','.join(METHODS)} --average {average}"
        results = workspace.sweep(f"{train.stem}-{average.partition(':')[0]}", flags, *files)
        for setting, losses in by_setting(results.runs, TEST_LOSS).items():
            name = f"{METHODS[setting.optimizer]}, {average}"
            cells[setting.optimizer, average] = Cell(name, setting.lr, losses)

    # Tuning B again would only undo the wrong T.
    distance = cells["sgde", TUNABLE].distance
    flags = f"{common} --method sgde --average {TUNABLE} --lr {distance}"
    wrong = workspace.sweep(
        f"{train.stem}-wrong-t", f"{flags} --assumed-steps {WRONG_STEPS}", *files
    )
    (losses,) = by_setting(wrong.runs, TEST_LOSS).values()
    misinformed = Cell(f"SGDE told T = {WRONG_STEPS}, {TUNABLE}", distance, losses)
    return Measurements(wrong.config["data"]["name"], cells, misinformed)


def beats(ours: Cell, *rivals: Cell) -> Check:
    return Check(
        all(paired_gain(ours.losses, r.losses, sign=-1, medians=False).low > 0 for r in rivals),
        f"Does {ours.name} beat {' and '.join(rival.name for rival in rivals)}?",
        f"{ours.losses.mean():.4f} against "
        + " and ".join(f"{rival.losses.mean():.4f}" for rival in rivals),
    )


def judge(measured: Measurements) -> list[Claim]:
    cells = measured.cells
    return [
        Claim(
            "SGD needs no explicit regularizer: SGDE beats SGDER.",
            [beats(cells["sgde", a], cells["sgder", a]) for a in AVERAGES],
        ),
        Claim(
            "ASG beats both, above all when the number of steps T is unknown.",
            [beats(cells["asg", a], cells["sgde", a], cells["sgder", a]) for a in AVERAGES]
            + [beats(cells["asg", a], cells["sgde-decay", a]) for a in AVERAGES]
            + [beats(cells["asg", TUNABLE], measured.misinformed)],
        ),
        Claim(
            "Tunable averaging beats both the last iterate and the uniform average.",
            [beats(cells[m, TUNABLE], cells[m, a]) for a in ("last", "uniform") for m in METHODS],
        ),
    ]


def loss_table(cells: dict[tuple[str, str], Cell]) -> Table:
    def show(cell: Cell) -> str:
        return f"{cell.losses.mean():.4f} ± {cell.losses.std():.4f} (B {cell.distance:g})"

    return Table(
        "Test hinge loss after one pass, with the standard deviation over seeds and the tuned B.",
        ["method", *AVERAGES],
        [[name, *(show(cells[m, a]) for a in AVERAGES)] for m, name in METHODS.items()],
    )


def loss_chart(cells: dict[tuple[str, str], Cell]) -> plotting.Chart:
    figure, (axes,) = plotting.panels(1)
    for index, (method, name) in enumerate(METHODS.items()):
        plotting.draw_intervals(
            axes,
            [place + 0.12 * (index - 1.5) for place in range(len(AVERAGES))],
            [estimate(cells[method, average].losses, medians=False) for average in AVERAGES],
            label=name,
            linestyle="none",
            **plotting.series_style(index),
        )
    axes.set_xticks(range(len(AVERAGES)), AVERAGES)
    plotting.label_values(axes, TEST_LOSS)
    plotting.legend_beside(figure)
    caption = "Test hinge loss by method and average: means over seeds, with 95 % intervals."
    return plotting.Chart("loss-by-average", figure, caption)


def reproduce(workspace: Workspace) -> Reproduction:
    measured = measure(workspace)
    method = (
        f"The methods are our reconstruction. Figures are mean test hinge losses over "
        f"{len(measured.misinformed.losses)} seeds after one pass over {measured.data}, with B "
        "tuned on validation rows for each method and average. One setting beats another when the "
        "95 % interval of their paired difference leaves out zero."
    )
    if not measured.data.startswith("a9a"):
        method += " For real data, put LIBSVM's a9a and a9a.t in $FRACOPT_DATA/libsvm."
    cells = measured.cells
    return Reproduction(CITATION, method, judge(measured), [loss_table(cells)], [loss_chart(cells)])
