import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fracopt.report import estimates, results
from fracopt.report.errors import UserError
from fracopt.report.selection import Selection
from fracopt.report.verdict import judge

HEADER = "optimizer,order,lr,seed,status,test_accuracy\n"
# Seeds differ far more than settings do, so only a paired comparison sees a gain.
LUCK = np.array([0, 5, -4, 3, -2, 6, -5, 1, -3]) / 100
JITTER = np.array([1, -1, 2, -2, 1, -1, 2, -2, 1]) / 10_000


def table(settings, column="test_accuracy", first_seed=0):
    rows = [
        (*setting, first_seed + seed, "ok" if np.isfinite(value) else "diverged", value)
        for setting, values in settings.items()
        for seed, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["optimizer", "order", "lr", "seed", "status", column])


def verdict_on(folder, settings, column="test_accuracy"):
    table(settings, column).to_csv(folder / "runs.csv", index=False)
    return judge(Selection(results.load(folder)))


def with_worse_rates(settings):
    return {
        (optimizer, order, rate * factor): values - (0 if factor == 1 else 0.1)
        for (optimizer, order, rate), values in settings.items()
        for factor in (0.5, 1, 2)
    }


def test_the_interval_of_a_mean_is_students():
    mean = estimates.mean_of(LUCK)
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(LUCK, 0).confidence_interval())


@pytest.mark.parametrize("count", [6, 25, 1000])
def test_the_interval_of_a_median_is_the_sign_tests(count):
    sample = np.random.default_rng(count).exponential(size=count)
    median = estimates.median_of(sample)
    assert median.value == np.median(sample)
    assert (median.low, median.high) == tuple(stats.quantile_test(sample).confidence_interval())


def test_five_seeds_give_a_median_no_interval():
    assert not estimates.median_of(LUCK[:5]).has_interval


def test_a_small_paired_gain_is_found_and_so_is_a_loss(tmp_path):
    settings = {
        ("frac-sgd", 1, 1): 0.9 + LUCK,
        ("frac-sgd", 1.2, 0.5): 0.902 + LUCK + JITTER,
        ("adam", 1, 0.01): 0.91 + LUCK,
    }
    verdict = verdict_on(tmp_path, with_worse_rates(settings))
    assert verdict.headline == "Order 1.2 beats tuned order 1, and loses to tuned Adam."
    assert "order 1.2 and rate 0.5" in verdict.findings[0]
    assert (
        "90.20 % to 90.00 %. On average it is better by 0.20 points, which is more"
        in verdict.findings[1]
    )
    assert "it is worse by 0.80 points" in verdict.findings[2]
    assert verdict.cautions == []


def test_order_one_of_another_optimizer_is_a_rival_too(tmp_path):
    lucky = np.array([0.02] * 3 + [0] * 6)
    settings = {
        ("frac-adagrad", 1, 1): 0.89 + LUCK,
        ("frac-adagrad", 1.4, 1): 0.9 + LUCK + JITTER + lucky,
        ("frac-sgd", 1, 1): 0.91 + LUCK,
    }
    assert verdict_on(tmp_path, with_worse_rates(settings)).headline == (
        "Order 1.4 of frac-adagrad beats tuned order 1 of frac-adagrad, "
        "and loses to tuned order 1 of frac-sgd."
    )


def test_luck_on_the_choosing_seeds_is_no_gain(tmp_path):
    lucky = np.array([0.02] * 3 + [0] * 6)
    settings = {("frac-sgd", 1, 1): 0.9 + LUCK, ("frac-sgd", 1.2, 1): 0.9 + LUCK + JITTER + lucky}
    verdict = verdict_on(tmp_path, with_worse_rates(settings))
    assert verdict.headline == "Order 1.2 is within the noise of tuned order 1."
    assert "6 paired fresh seeds" in verdict.findings[1]


def test_a_search_chooses_and_the_test_set_only_judges(tmp_path):
    orders = [("frac-sgd", order, 1) for order in (1, 1.2, 1.4)]
    trials = dict(zip(orders, np.array([[0.90], [0.92], [0.91]]), strict=True))
    search = table(with_worse_rates(trials), "validation_accuracy", first_seed=100)
    search.to_csv(tmp_path / "search.csv", index=False)
    validation = {"column": "validation_accuracy", "higher_is_better": True}
    (tmp_path / "config.json").write_text(json.dumps({"validation": validation}))
    finals = [0.9 + LUCK, 0.89 + LUCK + JITTER, 0.93 + LUCK]
    verdict = verdict_on(tmp_path, dict(zip(orders, finals, strict=True)))
    assert verdict.headline == "Order 1.2 loses to tuned order 1."
    assert verdict.findings[0].startswith("Chosen by validation accuracy on 1 seed")
    assert verdict.findings[2].startswith("In hindsight, order 1.4 did better")
    assert "9 paired fresh seeds" in verdict.findings[1]


def test_a_fixed_rate_and_a_rate_at_the_edge_are_called_out(tmp_path):
    settings = {("frac-sgd", 1, 1): 0.9 + LUCK, ("frac-sgd", 1.2, 1): 0.92 + LUCK + JITTER}
    verdict = verdict_on(tmp_path, settings)
    assert verdict.headline == (
        "The rate was not tuned, so this cannot show that an order helps. "
        "As run, order 1.2 beats order 1."
    )
    assert "--lr auto" in verdict.cautions[0]
    settings |= {(name, order, 0.5): v - 0.1 for (name, order, _), v in settings.items()}
    assert "edge" in verdict_on(tmp_path, settings).cautions[0]


def test_the_headline_is_about_another_order_even_if_order_one_led_the_choice(tmp_path):
    unlucky = np.array([-0.02] * 3 + [0] * 6)
    settings = {
        ("frac-sgd", 1, 1): 0.9 + LUCK,
        ("frac-sgd", 1.4, 1): 0.903 + LUCK + JITTER + unlucky,
    }
    assert (
        verdict_on(tmp_path, with_worse_rates(settings)).headline
        == "Order 1.4 beats tuned order 1."
    )


def test_a_setting_that_diverges_does_not_win(tmp_path):
    fragile = np.where(np.arange(9) % 2, np.nan, 0.99)
    settings = {("frac-sgd", 0.8, 1): 0.9 + LUCK, ("frac-sgd", 1, 1): 0.9 + LUCK}
    verdict = verdict_on(tmp_path, settings | {("frac-sgd", 1.8, 1): fragile})
    assert verdict.headline.endswith("order 0.8 is within the noise of order 1.")
    assert "4 of all 27 runs diverged" in verdict.cautions[-1]


@pytest.mark.parametrize(
    ("column", "usual", "best"), [("error", 0.5, 0.01), ("test_accuracy", 0.5, 0.99)]
)
def test_diverged_runs_count_as_the_worst(tmp_path, column, usual, best):
    mostly_lost = np.where(np.arange(60) % 5, np.nan, best)
    settings = {("frac-sgd", 1, 1): np.full(60, usual), ("frac-sgd", 0.6, 1): mostly_lost}
    assert verdict_on(tmp_path, settings, column).headline.endswith("order 0.6 loses to order 1.")


@pytest.mark.parametrize(
    ("validation", "adam"), [("validation_loss", "Adam"), ("val_error", "torch.optim.AdamW")]
)
def test_a_bare_table_is_chosen_on_validation_and_has_its_baseline(tmp_path, validation, adam):
    scores = {
        ("frac-sgd", 1, 1): 0.5,
        ("frac-sgd", 1.2, 1): 0.4,
        ("frac-sgd", 1.4, 1): 0.3,
        (adam, None, 1): 0.2,
    }
    runs = table({setting: score + LUCK for setting, score in scores.items()}, "test_loss")
    runs[validation] = np.where(runs["order"] == 1.2, 0.1, 0.9)
    runs.to_csv(tmp_path / "runs.csv", index=False)
    loaded = results.load(tmp_path)
    assert loaded.fractional_optimizers == ["frac-sgd"]
    assert "order 1.2 beats order 1, and loses to Adam" in judge(Selection(loaded)).headline


def test_one_seed_proves_nothing(tmp_path):
    verdict = verdict_on(tmp_path, {("frac-sgd", 1, 1): [0.5], ("frac-sgd", 1.2, 1): [0.9]})
    assert "too few seeds" in verdict.headline


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not comma-separated"),
        (HEADER + "sgd,1,1,0,ok,0,5\n", "not comma-separated"),
        (HEADER, "no runs"),
        ("optimizer,order,seed\nsgd,1,0\n", "lacks .*lr, status"),
        (HEADER + "sgd,1,1,0,ok,high\n", "test_accuracy.*high"),
        (HEADER + "sgd,1,1,0,ok,0.5\nsgd,1,1,0,ok,0.6\n", "row 2 repeats"),
        (HEADER + "sgd,1,1,0,fine,0.5\n", "row 1 needs"),
        (HEADER.replace("test_accuracy", "bleu") + "sgd,1,1,0,ok,0.5\n", "--maximize"),
    ],
)
def test_bad_results_are_refused(tmp_path, text, message):
    (tmp_path / "runs.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        results.load(tmp_path)
