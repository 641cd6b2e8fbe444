"""The report on one sweep, or on several."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fracopt_tools import page, verdict
from fracopt_tools.estimates import Estimate
from fracopt_tools.results import Metric, Results, Setting
from fracopt_tools.selection import Selection
from fracopt_tools.sweep_charts import sweep_charts


@dataclass(frozen=True)
class Section:
    title: str
    data: str
    verdict: verdict.Verdict
    images: list[page.Image]
    tables: list[page.Table]
    method: str
    command: str


def write_report(sweeps: Sequence[Results], out: Path) -> Path:
    """Prints each sweep's verdict, and returns the page's path."""
    sections = []
    for number, results in enumerate(sweeps, start=1):
        selection = Selection(results)
        prefix = f"{number}-" if len(sweeps) > 1 else ""
        section = Section(
            title=results.folder.resolve().name,
            data=results.config.get("data", {}).get("name", ""),
            verdict=verdict.judge(selection),
            images=page.save_charts(sweep_charts(selection), out / "figures", prefix),
            tables=tables(selection),
            method=method(selection),
            command=shlex.join(results.config.get("command", [])),
        )
        print(f"\n{section.title}: {section.verdict}")
        sections.append(section)
    return page.write_page(out / "report.html", "report.html", sections=sections)


def tables(selection: Selection) -> list[page.Table]:
    optimizers = selection.results.fractional_optimizers
    best = [setting for name in optimizers for setting in selection.best_by_order(name)]
    best += selection.best_baselines()
    found = [settings_table(selection, best, "Each optimizer and order, at its chosen rate.")]
    if len(selection.scores) > len(best):
        found.append(settings_table(selection, list(selection.scores), "Every setting."))
    return found + coefficient_tables(selection, best)


def settings_table(selection: Selection, settings: list[Setting], caption: str) -> page.Table:
    results, score = selection.results, selection.results.score
    optimizers = results.fractional_optimizers
    order_one = {name: selection.best_of(name, order=1) for name in optimizers}
    rows = []
    for setting in settings:
        summary, rival = selection.summary(setting), order_one.get(setting.optimizer)
        gain = selection.gain(setting, rival) if rival and rival != setting else None
        rows.append(
            [
                setting.optimizer,
                "" if results.is_baseline(setting.optimizer) else f"{setting.order:g}",
                f"{setting.delta:g}" if setting.delta else "",
                f"{setting.lr:.3g}",
                score.show(summary.value),
                value_interval(summary, score),
                f"{score.show_gain(gain.value)} ({verdict.interval(gain, score)})"
                if gain and gain.has_interval and math.isfinite(gain.value)
                else "",
                f"{selection.diverged(setting)} of {len(selection.scores[setting])}",
            ]
        )
    header = ["optimizer", "order", "delta", "rate", score.label, "95 % interval"]
    header += ["gain over order 1 (95 %)", "diverged"]
    winner = selection.best(setting for setting in settings if setting.optimizer in optimizers)
    return page.Table(caption, header, rows, [settings.index(winner)] if winner else [])


def value_interval(summary: Estimate, metric: Metric) -> str:
    if not summary.has_interval or not math.isfinite(summary.value):
        return ""
    return f"{metric.show(summary.low).removesuffix(' %')} to {metric.show(summary.high)}"


def coefficient_tables(selection: Selection, settings: list[Setting]) -> list[page.Table]:
    """For an AR sweep: the fitted coefficients below the true or the least-squares ones."""
    runs, facts = selection.results.runs, selection.results.config.get("facts", {})
    found = []
    for fact in {"true_coefficients", "least_squares"} & set(facts):
        names = [f"a{lag + 1}" for lag in range(len(facts[fact]))]
        medians = runs.groupby(list(Setting._fields))[names].median()
        rows = [[fact.replace("_", " "), "", *(f"{a:.4f}" for a in facts[fact])]]
        rows += [
            [s.optimizer, f"{s.order:g}", *(f"{a:.4f}" for a in medians.loc[tuple(s)])]
            for s in settings
        ]
        found.append(page.Table("Median coefficients.", ["", "order", *names], rows, [0]))
    return found


def method(selection: Selection) -> str:
    results = selection.results
    chosen = verdict.count(len(selection.choosing_seeds), "seed")
    fresh = verdict.count(len(selection.fresh_seeds), "other seed")
    intervals = (
        "Summaries are medians, with intervals from order statistics, which need six seeds."
        if results.medians
        else "Summaries are means, with Student's t intervals."
    )
    return (
        f"Rates and the best order were chosen by {selection.criterion.label} on {chosen}. Gains "
        f"in {results.score.label} are measured on {fresh}, from the differences between runs that "
        f"share a seed; a positive gain is better. {intervals} They cover the noise between seeds, "
        "not the choice of data, and are not widened for the number of rows in a table."
    )
