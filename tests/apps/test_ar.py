import numpy as np
import pandas as pd
import pytest
from apps.ar_harness import least_squares, simulate
from apps.mnist_harness import memory_of

# Median errors of an independent NumPy prototype over 1,000 series, after 100 and 5,000 steps.
MEDIANS = {
    "frac-sgd": [(1.225, 0.682), (0.917, 0.104), (0.620, 0.022), (0.430, 0.035), (0.340, 0.056)],
    "frac-adagrad": [(1.183, 0.104), (1.117, 0.055), (1.077, 0.042), (1.065, 0.051), (1.094, 0.15)],
    "frac-momentum": [
        (1.226, 0.681),
        (0.913, 0.105),
        (0.617, 0.022),
        (0.426, 0.035),
        (0.334, 0.056),
    ],
}


def coefficients_of(runs):
    return runs.filter(regex=r"^a\d+$").to_numpy()


def test_the_papers_experiment_has_the_expected_medians(ar):
    runs = ar.runs("--order", "0.6:1.4:0.2", "--seeds", 1000, "--curve-points", 1)
    errors = ar.curves().fillna({"error": np.inf}).groupby(["optimizer", "step", "order"])["error"]
    for optimizer, expected in MEDIANS.items():
        measured = np.array([errors.median()[optimizer, step] for step in (100, 5000)]).T
        assert measured == pytest.approx(np.array(expected), rel=0.2)
    assert (
        (runs["status"] == "diverged") == ~(1 + runs["error"] ** 2 <= 4 * (1 + 1.5**2 + 0.7**2))
    ).all()
    lowest = runs[(runs["optimizer"] == "frac-sgd") & (runs["order"] == 0.6)]
    assert 0.02 < (lowest["status"] == "diverged").mean() < 0.06


def test_the_rate_search_goes_by_the_median_unless_many_runs_diverge(ar):
    runs = ar.runs(
        "--optimizer",
        "frac-sgd",
        "--order",
        0.6,
        "--lr",
        "auto",
        "--steps",
        500,
        "--schedule",
        "paper",
    )
    search = pd.read_csv(ar.out / "search.csv")
    errors = search["error"].where(search["status"] == "ok", np.inf).groupby(search["lr"])
    diverged = errors.apply(lambda values: np.isinf(values).mean())
    assert set(runs["lr"]) == {errors.median()[diverged <= 0.1].idxmin()}
    assert diverged[runs["lr"][0]] > 0
    assert diverged[errors.median().idxmin()] > 0.1


def test_other_coefficients_and_noise_are_identified(ar):
    flags = ["--coefficients", "0.5,0.2,-0.3", "--order", 1, "--steps", 20000]
    runs = ar.runs(*flags, "--optimizer", "frac-sgd", "--noise", 4)
    errors = np.linalg.norm(coefficients_of(runs) - [0.5, 0.2, -0.3], axis=1)
    assert runs["error"].to_numpy() == pytest.approx(errors)
    assert np.median(errors) < 0.1


def test_noise_is_a_variance_and_regret_is_the_excess_loss(ar):
    # Weights that stay at zero lose half of var(y) − var(noise) a step.
    flags = ["--optimizer", "sgd", "--lr", 0, "--steps", 1000, "--seeds", 100]
    runs = ar.runs(*flags, "--coefficients", 0.6, "--noise", 4)
    assert runs["regret"].mean() / 1000 == pytest.approx((4 / (1 - 0.36) - 4) / 2, rel=0.05)


def test_the_accumulator_sums_squared_gradients(ar):
    flags = [
        "--optimizer",
        "frac-adagrad",
        "--order",
        1,
        "--seeds",
        1,
        "--steps",
        4,
        "--curve-points",
        10,
    ]
    ar.runs(*flags, "--coefficients", 0.5, "--schedule", "constant", "--lr", 0.1)
    curve = ar.curves()
    gradients = np.diff(curve["a1"], prepend=0) / 0.1 * np.sqrt(curve["accumulator"])
    assert list(curve["accumulator"]) == pytest.approx(list(np.cumsum(gradients**2)), rel=1e-6)
    assert list(curve["peak_gradient"]) == pytest.approx(list(gradients.abs().cummax()), rel=1e-6)


def test_delta_in_the_accumulator_changes_fractional_orders_only(ar):
    flags = ["--optimizer", "frac-adagrad", "--order", "1,1.4", "--seeds", 1]
    without, with_delta = ar.runs(*flags), ar.runs(*flags, "--delta-in-accumulator")
    assert with_delta["accumulator"][0] == pytest.approx(without["accumulator"][0])
    assert with_delta["accumulator"][1] < without["accumulator"][1] / 2


def test_a_run_depends_neither_on_its_batch_nor_on_a_diverging_neighbour(ar):
    flags = ["--optimizer", "frac-sgd", "--steps", 700, "--schedule", "paper"]
    crowd = ar.runs(*flags, "--order", "0.6,1.2", "--lr", "0.1,1000", "--seeds", 9)
    alone = ar.runs(*flags, "--order", 1.2, "--lr", 0.1, "--seeds", 1, "--first-seed", 5)
    assert (crowd.query("order == 0.6 and lr == 1000")["status"] == "diverged").all()
    same = crowd.query("order == 1.2 and lr == 0.1 and seed == 5")
    assert coefficients_of(same) == pytest.approx(coefficients_of(alone), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sunspots-yearly.csv", [1.391812, -0.690282]),
        ("melbourne-min-temp.csv", [0.700037, -0.059399, 0.190182]),
        ("airline.csv", [1.279307, -0.332588]),
        ("airline-footer.csv", [1.279307, -0.332588]),
    ],
)
def test_real_series_land_near_least_squares(ar, real_data, name, expected):
    # The Melbourne series lacks the last day of both its leap years.
    flags = ["--lags", len(expected), *["--allow-gaps"] * name.startswith("melbourne")]
    runs = ar.runs("--input", real_data / "series" / name, *flags)
    assert np.abs(coefficients_of(runs) - expected).max() < 0.05
    assert f"Least squares: a1 = {expected[0]}, a2 = {expected[1]}" in ar.printed


def test_the_damaged_real_series_is_refused_with_its_line(ar, real_data):
    path = real_data / "series" / "melbourne-messy-semicolon.csv"
    assert "line 567: '?0.2'" in ar.refusal("--input", path)


HARD_SERIES = {
    "huge": (simulate([1.5, -0.7], 500), 2, lambda y: 1e300 * y),
    "tiny": (simulate([1.5, -0.7], 500), 2, lambda y: 1e-300 * y),
    "offset": (simulate([1.5, -0.7], 500), 2, lambda y: y - 1e12),
    "outlier": (simulate([0.5], 50_000) + 1e4 * (np.arange(50_000) == 777), 2, lambda y: y),
    "random walk": (simulate([1], 100_000), 3, lambda y: y),
    "smooth": (simulate([2.7, -2.43, 0.729], 50_000), 3, lambda y: y),
    "shortest": (np.array([1, 4, 2, 8, 5.0]), 2, lambda y: y),
}


@pytest.mark.parametrize("name", HARD_SERIES)
def test_defaults_land_near_least_squares_on_hard_series(ar, name):
    series, lags, saved = HARD_SERIES[name]
    runs = ar.runs("--input", ar.file(saved(series)), "--lags", lags, "--seeds", 3)
    assert ar.least_squares() == pytest.approx(least_squares(series, lags), abs=1e-4)
    assert np.abs(coefficients_of(runs) - ar.least_squares()).max() < 0.05


def test_without_whitening_correlated_lags_learn_slowly(ar):
    flags = ["--input", ar.file(simulate([1.8, -0.81], 2000)), "--steps", 3000, "--seeds", 3]
    white, raw = ar.runs(*flags), ar.runs(*flags, "--no-whiten")
    assert raw["least_squares_distance"].min() > 3 * white["least_squares_distance"].median()
    distances = np.linalg.norm(coefficients_of(raw) - ar.least_squares(), axis=1)
    assert raw["least_squares_distance"].to_numpy() == pytest.approx(distances)


@pytest.mark.parametrize(
    ("series", "lags", "message"),
    [
        ([3] * 50, 2, "constant"),
        ([1, 4, 2, 8], 2, "too few"),
        ([1, -1] * 50, 2, "cannot determine 2"),
        (np.sin(np.arange(200) / 3), 4, "cannot determine 4"),
    ],
)
def test_a_series_that_cannot_determine_the_coefficients_is_refused(ar, series, lags, message):
    assert message in ar.refusal("--input", ar.file(series), "--lags", lags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--coefficients", "1.5,0.7"], "explodes"),
        (["--optimizer", "adam", "--delta-in-accumulator"], "needs --optimizer frac-adagrad"),
        (
            ["--optimizer", "adam", "--order-schedule", "linear:1"],
            "does not apply to --optimizer adam",
        ),
        (["--allow-gaps"], "--allow-gaps needs --input"),
        (["--lags", "3"], "--lags needs --input"),
        (["--input", "missing.csv"], "cannot read missing.csv"),
        (["--input", "missing.csv", "--noise", "1"], "--noise does not apply"),
        (["--schedule", "linear", "--warmup", "5000"], "--warmup"),
    ],
)
def test_bad_flags_are_refused(ar, flags, message):
    assert message in ar.refusal(*flags)


def test_flags_without_effect_are_named(ar):
    said = ar.start("--optimizer", "adam", "--order", 1.4, "--search-seeds", 3, "--steps", 5).stderr
    assert "--order has no effect on --optimizer adam" in said
    assert "--search-seeds has no effect without --lr auto" in said


def test_a_lack_of_memory_names_the_job(ar):
    path = ar.file(simulate([0.5], 499_000))
    message = ar.refusal(
        "--input", path, "--lags", 400, "--threads", 1, preexec_fn=memory_of(1 << 30)
    )
    assert "not enough memory for 499000 values at --lags 400" in message
