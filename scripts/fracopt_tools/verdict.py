"""Says in plain words whether a fractional order helped."""

import math
from collections import defaultdict
from dataclasses import dataclass

from fracopt_tools.estimates import Estimate
from fracopt_tools.results import Metric, Setting
from fracopt_tools.selection import Selection


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]
    cautions: list[str]

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"  {line}" for line in self.findings + self.cautions)])


def judge(selection: Selection) -> Verdict:
    results = selection.results
    fractional = results.fractional_optimizers
    candidates = [s for s in selection.scores if not fractional or s.optimizer in fractional]
    best = selection.best(candidates)
    assert best is not None  # a results table is never empty
    if selection.diverged(best) == len(selection.scores[best]):
        return Verdict("No setting is best: the runs diverged.", [], cautions(selection, []))

    summary = selection.summary(best)
    findings = [
        f"Best: {describe(selection, best)}, with a {'median' if results.medians else 'mean'} "
        f"{results.score.label} of {results.score.show(summary.value)} over "
        f"{count(summary.seeds, 'seed')}."
    ]
    if not fractional:
        return Verdict("This sweep has no fractional optimizer.", findings, cautions(selection, []))

    order_one = selection.best_of(best.optimizer, order=1)
    baselines = selection.best_baselines()
    adam = selection.best_of("adam") or selection.best_of("adamw")
    # An order may beat order 1 of its own optimizer and still lose to order 1 of another.
    any_order_one = selection.best(s for s in candidates if s.order == 1)
    rivals = [order_one, any_order_one, adam, selection.best(baselines)]
    compared = [rival for rival in dict.fromkeys(rivals) if rival and rival != best]
    findings += [comparison(selection, best, rival) for rival in compared]
    if order_one is None:
        findings.append("Order 1 is not in this sweep, so there is nothing to say against it.")
    if adam is None:
        flag = results.config.get("optimizer_column", "optimizer")
        findings.append(f"Adam is not in this sweep; add it to --{flag} to compare.")

    notes = cautions(selection, [best, *compared])
    if adam and results.config.get("settings", {}).get("schedule") == "paper":
        notes.append(
            "Under the paper's schedule Adam keeps a constant rate, while fractional SGD and "
            "momentum lower theirs. --schedule linear treats all alike."
        )
    return Verdict(headline(selection, best, compared), findings, notes)


def headline(selection: Selection, best: Setting, rivals: list[Setting]) -> str:
    names_by_outcome = defaultdict(list)
    for rival in rivals:
        names_by_outcome[outcome(selection.gain(best, rival))].append(rival_name(selection, rival))
    clauses = [f"{verb} {' and '.join(names)}" for verb, names in names_by_outcome.items()]
    subject = order_name(selection, best).replace("order", "Order", 1)
    standing = f"{subject} {', and '.join(clauses)}." if clauses else ""
    if len(selection.best_by_order(best.optimizer)) == 1:
        return standing or f"Only order {best.order:g} was tried."
    if best.order == 1:
        return f"Order 1 did best. {standing}".strip()
    return standing or f"{subject} is the best of those tried."


def outcome(gain: Estimate) -> str:
    if not gain.has_interval:
        return "has too few seeds to judge against"
    if gain.low > 0:
        return "beats"
    return "loses to" if gain.high < 0 else "is within the noise of"


def comparison(selection: Selection, best: Setting, rival: Setting) -> str:
    gain, score = selection.gain(best, rival), selection.results.score
    opening = f"Against {rival_name(selection, rival)} (rate {rival.lr:.3g})"
    if not gain.has_interval:
        seeds = count(gain.seeds, "fresh seed")
        return f"{opening}: with {seeds} to compare on, a gain cannot be told from noise."
    size = "larger than the noise" if gain.low > 0 or gain.high < 0 else "within the noise"
    return (
        f"{opening}: a {'gain' if gain.value >= 0 else 'loss'} of "
        f"{score.show_gain(abs(gain.value)).lstrip('+')}{score.gain_unit}, {size} "
        f"(95 % interval {interval(gain, score)}, {gain.seeds} paired fresh seeds)."
    )


def cautions(selection: Selection, judged: list[Setting]) -> list[str]:
    notes = []
    if any(not is_tuned(selection, setting) for setting in judged):
        notes.append(
            "The rate was not tuned. At a fixed rate the order acts mostly as a change of rate, so "
            "this does not show that an order helps: run again with --lr auto."
        )
    for setting in judged:
        rates = selection.rates_tried(setting)
        if len(rates) > 1 and setting.lr in (rates[0], rates[-1]):
            notes.append(
                f"For {describe(selection, setting)}, the rate is at the edge of those tried, so a "
                "better one may lie beyond."
            )
        if diverged := selection.diverged(setting):
            notes.append(f"For {describe(selection, setting)}, {count(diverged, 'run')} diverged.")
    if diverged := sum(map(selection.diverged, selection.scores)):
        treatment = "count as the worst" if selection.results.medians else "are left out of means"
        notes.append(
            f"{diverged} of all {len(selection.results.runs)} runs diverged; they {treatment}."
        )
    return notes


def is_tuned(selection: Selection, setting: Setting) -> bool:
    return len(selection.rates_tried(setting)) > 1


def order_name(selection: Selection, setting: Setting) -> str:
    several = len(selection.results.fractional_optimizers) > 1
    return f"order {setting.order:g}" + (f" of {setting.optimizer}" if several else "")


def rival_name(selection: Selection, rival: Setting) -> str:
    is_baseline = selection.results.is_baseline(rival.optimizer)
    name = rival.optimizer if is_baseline else order_name(selection, rival)
    name = {"adam": "Adam", "adamw": "AdamW"}.get(name, name)
    return f"{'tuned' if is_tuned(selection, rival) else 'untuned'} {name}"


def describe(selection: Selection, setting: Setting) -> str:
    if selection.results.is_baseline(setting.optimizer):
        return f"{setting.optimizer} at rate {setting.lr:.3g}"
    deltas = {other.delta for other in selection.scores} - {0}
    delta = f", delta {setting.delta:g}" if len(deltas) > 1 else ""
    return f"{setting.optimizer} at order {setting.order:g}{delta} and rate {setting.lr:.3g}"


def interval(gain: Estimate, metric: Metric) -> str:
    ends = (metric.show_gain(x) if math.isfinite(x) else "unbounded" for x in (gain.low, gain.high))
    return " to ".join(ends)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
