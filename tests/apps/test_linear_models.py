import json
from pathlib import Path

import numpy as np
import pytest
from apps.linear_harness import libsvm_text, two_classes

FORMAT_1 = Path(__file__).parent / "fixtures/linear-format1.json"
QUICK = "--lr 4 --passes 2"


def test_a_saved_model_is_in_the_units_of_the_file(linear):
    features, _ = two_classes()
    features += [0, 0, 0, 0, 0, 100]
    linear.write("train", libsvm_text(features, features @ [1, 2, 3, 4, 5, 6] + 7))
    model = linear.model("--train train --loss squared")
    assert model["weights"][0] == pytest.approx(model["indices"], rel=1e-3)
    weights = np.array(model["weights"][0])[np.argsort(model["indices"])]
    expected = features @ weights + model["intercepts"][0]
    assert linear.predictions("train") == pytest.approx(expected, rel=1e-12)


def test_predicting_repeats_the_test_scores(linear):
    linear.write("train", libsvm_text(*two_classes()))
    linear.write("test", libsvm_text(*two_classes(seed=1)))
    run = linear.runs(f"--train train --test test {QUICK} --save new/model.json").iloc[0]
    scores = linear.run("--model new/model.json --predict test").stderr
    assert scores == f"accuracy {run['test_accuracy']:.6g}\nloss {run['test_loss']:.6g}\n"


def test_a_finished_sweep_still_saves(linear):
    linear.write("train", libsvm_text(*two_classes()))
    linear.run(f"--train train {QUICK} --out out")
    linear.run(f"--train train {QUICK} --out out --save model.json")
    assert len(linear.predictions("train")) == 200


def test_format_1_opens_and_rows_need_no_label(linear):
    linear.write("rows", "3:1\n10:1 11:5\n0 0:1\n")
    assert list(linear.predictions("rows", FORMAT_1)) == [2, 7, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "it has format 2, and this release reads format 1"),
        ({"kind": "other"}, "it is not a whole fracopt linear model"),
        ({"loss": "huber"}, "there is no loss 'huber'"),
        ({"indices": [0, 3]}, "do not fit together"),
        ({"indices": [0, 3, 3]}, "do not fit together"),
        ({"classes": [1, 2]}, "do not fit together"),
    ],
)
def test_a_damaged_model_is_refused(linear, change, cause):
    linear.write("rows", "1 0:1\n")
    linear.write("model.json", json.dumps(json.loads(FORMAT_1.read_text()) | change))
    assert cause in linear.refused("--model model.json --predict rows")


def test_saving_never_replaces_another_kind_of_file(linear):
    text = libsvm_text(*two_classes())
    train = linear.write("train", text)
    assert "--save will not replace train" in linear.refused("--train train --save train")
    assert train.read_text() == text
