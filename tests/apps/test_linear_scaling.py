"""Default scaling on raw tables: missing-value codes, a few enormous values, columns far from 0."""

import json

import numpy as np
import pytest
from apps.linear_harness import libsvm_text

ROWS = 1000


def coded_table(kind):
    """Features as a file has them, and the quantity that they determine."""
    random = np.random.RandomState(0)
    year, size = random.randint(2000, 2025, ROWS).astype(float), random.normal(50, 10, ROWS)
    missing = random.rand(ROWS) < 0.05
    quantity = np.where(missing, 0, year - 2012) + 0.3 * (size - 50)
    if kind == "zeros and a marker":
        return np.c_[np.where(missing, 0, year), size, missing], quantity
    if kind == "a code and a marker":
        return np.c_[np.where(missing, 99999999, year), size, ~missing], quantity
    if kind == "a code in two columns":
        coded = np.where(missing[:, None], [-999, 9999], np.c_[year, size])
        return np.c_[coded, missing], np.where(missing, 1, quantity)
    if kind == "mostly missing":
        missing = random.rand(ROWS) < 0.7
        return np.c_[np.where(missing, 0, year), size, missing], np.where(
            missing, 0, year - 2012
        ) + 0.3 * (size - 50)
    quantity = year - 2012 + 0.3 * (size - 50)
    year[7] = 0
    return np.c_[year, size], {
        "one zero": quantity,
        "one true zero": year - 2012 + 0.3 * (size - 50),
    }[kind]


KINDS = [
    "zeros and a marker",
    "a code and a marker",
    "a code in two columns",
    "mostly missing",
    "one zero",
    "one true zero",
]


@pytest.mark.parametrize("kind", KINDS)
def test_regression_on_a_coded_table_reaches_least_squares(linear, kind):
    features, quantity = coded_table(kind)
    labels = quantity + np.random.RandomState(1).normal(0, 0.1, ROWS)
    linear.write("train", libsvm_text(features, labels))
    design = np.c_[(features - features.mean(0)) / features.std(0), np.ones(ROWS)]
    best = np.sqrt(np.linalg.lstsq(design, labels)[1][0] / ROWS)
    run = linear.runs("--train train --test train --loss squared").iloc[0]
    assert best <= run["train_rmse"] <= 1.05 * best
    assert run["test_rmse"] == pytest.approx(run["train_rmse"], rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_classifier_learns_a_coded_table(linear, kind):
    features, quantity = coded_table(kind)
    linear.write("train", libsvm_text(features, np.where(quantity > 0.1, 1, -1)))
    assert linear.runs("--train train --test train")["test_accuracy"][0] >= 0.99


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize(("label", "share_of_zeros"), [(1, 0), (-1, 0), (1, 0.7)])
def test_one_huge_value_does_not_set_the_scale(linear, loss, label, share_of_zeros):
    random = np.random.RandomState(0)
    income = random.lognormal(10, 1, ROWS).round() * (random.rand(ROWS) >= share_of_zeros)
    labels = np.where(income > 22_000, 1, -1)
    income[448], labels[448] = 99999999, label
    linear.write("train", libsvm_text(income[:, None], labels))
    run = linear.runs(f"--train train --test train --loss {loss}").iloc[0]
    assert run["status"] == "ok" and run["test_accuracy"] >= 0.99


def test_a_code_in_most_rows_does_not_cost_the_other_features(linear):
    random = np.random.RandomState(0)
    features = random.normal(size=(ROWS, 4))
    labels = np.where(features @ [2, 0.3, -2, 1] > 0, 1, -1)
    features[random.rand(ROWS) < 0.6, 1] = 99999
    linear.write("train", libsvm_text(features, labels))
    assert linear.runs("--train train")["train_accuracy"][0] > 0.95


def test_a_folder_from_before_robust_scaling_carries_on_without_it(linear):
    features, quantity = coded_table("zeros and a marker")
    linear.write("train", libsvm_text(features, quantity))
    flags = "--train train --loss squared --lr 8 --passes 2 --seeds 2"
    plain = linear.runs(f"{flags} --scaling plain")
    config = json.loads((linear.out / "config.json").read_text())
    del config["settings"]["scaling"]
    (linear.out / "config.json").write_text(json.dumps(config))
    (linear.out / "batches/1").unlink()
    assert '--scaling "plain", not "robust"' in linear.refused(
        f"{flags} --scaling robust --out out-1"
    )
    linear.calls = 0
    assert linear.runs(flags).equals(plain)
