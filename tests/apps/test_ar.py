import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import signal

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
ONE_STEP = ["--optimizer", "frac-sgd", "--order", "1", "--seeds", "1", "--steps", "1"]


class Ar:
    """Runs `fracopt ar`, each time into a new folder."""

    def __init__(self, binary, folder):
        self.binary, self.folder, self.calls = binary, folder, 0

    def start(self, *flags):
        self.calls += 1
        self.out = self.folder / f"out-{self.calls}"
        command = [self.binary, "ar", *map(str, flags), "--out", self.out]
        return subprocess.run(command, capture_output=True, text=True)

    def runs(self, *flags):
        process = self.start(*flags)
        assert process.returncode == 0, process.stderr
        self.printed = process.stdout
        return pd.read_csv(self.out / "runs.csv")

    def refusal(self, *flags):
        process = self.start(*flags)
        assert process.returncode != 0
        assert process.stderr.count("\n") == 1, process.stderr
        assert not self.out.exists()
        return process.stderr

    def file(self, content):
        path = self.folder / "series.csv"
        text = content if isinstance(content, str) else "\n".join(map(str, content))
        path.write_bytes(text.encode())
        return path

    def curves(self):
        return pd.read_csv(self.out / "curves.csv")

    def least_squares(self):
        return json.loads((self.out / "config.json").read_text())["facts"]["least_squares"]


@pytest.fixture
def ar(fracopt_bin, tmp_path):
    return Ar(fracopt_bin, tmp_path)


def least_squares(series, lags):
    centred = np.asarray(series, dtype=float) - np.mean(series)
    windows = np.lib.stride_tricks.sliding_window_view(centred, lags + 1)
    return np.linalg.lstsq(windows[:, -2::-1], windows[:, -1])[0]


def simulate(coefficients, length, noise=None):
    noise = np.random.default_rng(1).normal(size=length) if noise is None else noise
    return signal.lfilter([1], [1, *-np.asarray(coefficients)], noise)


def coefficients_of(runs):
    return runs.filter(regex=r"^a\d+$").to_numpy()


def test_the_papers_experiment_has_the_expected_medians(ar):
    runs = ar.runs("--order", "0.6:1.4:0.2", "--seeds", 1000, "--curve-points", 1)
    errors = ar.curves().fillna({"error": np.inf}).groupby(["optimizer", "step", "order"])["error"]
    for optimizer, expected in MEDIANS.items():
        measured = np.array([errors.median()[optimizer, step] for step in (100, 5000)]).T
        assert measured == pytest.approx(np.array(expected), rel=0.2)
    assert ((runs["status"] == "diverged") == ~(runs["error"] <= 10)).all()
    lowest = runs[(runs["optimizer"] == "frac-sgd") & (runs["order"] == 0.6)]
    assert 0.02 < (lowest["status"] == "diverged").mean() < 0.06


def test_the_rate_search_goes_by_the_median_unless_many_runs_diverge(ar):
    runs = ar.runs("--optimizer", "frac-sgd", "--order", 0.6, "--lr", "auto", "--steps", 500)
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
    flags = ["--optimizer", "frac-sgd", "--steps", 700]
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
    runs = ar.runs("--input", real_data / "series" / name, "--lags", len(expected))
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
        (["--lags", "3"], "--lags needs --input"),
        (["--input", "missing.csv"], "cannot read missing.csv"),
        (["--input", "missing.csv", "--noise", "1"], "--noise does not apply"),
        (["--schedule", "linear", "--warmup", "5000"], "--warmup"),
    ],
)
def test_bad_flags_are_refused(ar, flags, message):
    assert message in ar.refusal(*flags)


VALUES = [12.5, 980, 1250.25, -7, 43.75, 2100, 0.5, 66, 310.5, -1400]
HEADER = "Month,Sales\n"
ROWS = "".join(f"2020-{month:02},{value}\n" for month, value in enumerate(VALUES, start=1))
CLEAN = HEADER + ROWS
COLUMN = "".join(f"{value}\n" for value in VALUES)
TWO_SERIES = "Cost,Sales\n" + "".join(f"{value**2},{value}\n" for value in VALUES)
SAVED_AS = {
    "BOM and CRLF": ["\ufeff" + CLEAN.replace("\n", "\r\n")],
    "BOM, one column and no header": ["\ufeff" + COLUMN],
    "old Mac line ends": [CLEAN.replace("\n", "\r")],
    "quotes and thousands": ['"Sales, ""net"""\n' + "".join(f'"{v:,}"\n' for v in VALUES)],
    "a quoted line break": [CLEAN.replace("2020-04", '"2020-04\n(7,1)"')],
    "semicolons and decimal commas": [CLEAN.replace(",", ";").replace(".", ",")],
    "one column of decimal commas": [COLUMN.replace(".", ","), "--separator", "semicolon"],
    "French thousands": [CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1\xa0250")],
    "tabs": [CLEAN.replace(",", "\t")],
    "title, details and units": ["2020 sales, net\nRows,10\n\n" + HEADER + ",(EUR)\n" + ROWS],
    "blank rows": [CLEAN.replace("2020-05", "\n,\n  \n2020-05") + ",\n,\n"],
    "totals and a footer": [CLEAN + "Total,3356.5\n\n1) From the shop's books\n"],
    "a column of years": ["".join(f"{1990 + i},{value}\n" for i, value in enumerate(VALUES))],
    "pandas' unnamed series": [",0\n" + "".join(f"{i},{v}\n" for i, v in enumerate(VALUES))],
    "a named column": [TWO_SERIES, "--column", "sales"],
    "a numbered column": [TWO_SERIES, "--column", "2"],
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(ar, name):
    text, *flags = SAVED_AS[name]
    ar.runs("--input", ar.file(text), *flags, *ONE_STEP)
    assert ar.least_squares() == pytest.approx(least_squares(VALUES, 2), abs=1e-12)


REFUSED = {
    "line 5: the series has a gap in column 'Sales'": CLEAN.replace(",-7", ","),
    "line 4: the series has a gap in column 1": COLUMN.replace("-7", '""'),
    "line 2: 'NaN'": CLEAN.replace("12.5", "NaN"),
    "line 11: '?1400'": CLEAN.replace("-1400", "?1400"),
    "line 6: 'n/a'": CLEAN.replace("43.75", "n/a").replace("\n", "\r\n"),
    "line 7: has 3 cells": CLEAN.replace("2100", "2,100"),
    "line 3: a quote is never closed": CLEAN.replace("980", '"980'),
    "--column: 'Cost', 'Sales'": TWO_SERIES,
    "--separator semicolon": "Sales\n" + COLUMN.replace(".", ","),
    "'1,200' could have decimals or thousands": "1;950\n2;1,200\n3;870\n4;1,020\n5;640\n",
    "constant or count up evenly": "".join(f"{1990 + i},x\n" for i in range(9)),
    "give --column: 'Year'": "Year\n" + "".join(f"{1990 + i}\n" for i in range(9)),
    "line 2: '#DIV/0!'": "Sales\n#DIV/0!\n" + COLUMN,
    "no column of numbers": HEADER,
    "not UTF-8": CLEAN.encode("utf-16-le").decode(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_damaged_or_ambiguous_file_is_refused(ar, message):
    assert message in ar.refusal("--input", ar.file(REFUSED[message]))


def test_an_unknown_column_is_refused_with_those_there_are(ar):
    message = ar.refusal("--input", ar.file(TWO_SERIES), "--column", "Profit")
    assert "no column 'Profit'" in message
    assert "'Cost', 'Sales'" in message
