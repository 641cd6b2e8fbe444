import json

import numpy as np
import pandas as pd
import pytest
from apps.linear_harness import CONVEX, RAW, libsvm_text, two_classes
from apps.mnist_harness import memory_of

# From an independent NumPy prototype, for sgde, sgde-decay, sgder and asg.
HEART_LOSSES = {
    "last": [0.3947123292, 0.3988425170, 0.4502723980, 0.3953241809],
    "uniform": [0.3895275450, 0.3750434471, 0.4541752339, 0.3983813642],
    "suffix:0.5": [0.3728277681, 0.3637728537, 0.4343660606, 0.3836871098],
    "poly:3": [0.3741166055, 0.3640112017, 0.4369638656, 0.3838125934],
}


@pytest.mark.parametrize("average", HEART_LOSSES)
def test_heart_scale_gives_the_reference_losses(linear, real_data, average):
    flags = f"{CONVEX} {RAW} --lr 2 --gradient-norm 4 --passes 1 --no-shuffle --average {average}"
    runs = linear.runs(f"{flags} --train", real_data / "libsvm/heart_scale")
    assert list(runs["train_loss"]) == pytest.approx(HEART_LOSSES[average], abs=1e-9, rel=0)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_defaults_on_a9a(linear, real_data, loss):
    files = real_data / "libsvm/a9a", "--test", real_data / "libsvm/a9a.t"
    runs = linear.runs(f"{CONVEX} --loss {loss} --seeds 5 --train", *files)
    assert (runs["test_accuracy"] >= 0.848).all()


def test_defaults_on_abalone(linear, real_data):
    path = real_data / "libsvm/abalone_scale"
    runs = linear.runs(f"{CONVEX} --loss squared --seeds 5 --train", path)
    assert runs["train_rmse"].between(2.195966, 1.02 * 2.195966).all()


def test_defaults_on_mushrooms(linear, real_data):
    assert linear.runs("--train", real_data / "libsvm/mushrooms")["train_accuracy"][0] > 0.999


@pytest.mark.parametrize(
    ("methods", "average", "factors"),
    [("sgde,sgde-decay,asg", "uniform", [1, 8**0.5, 2**0.5]), ("sgder", "poly:1", [4])],
)
def test_each_method_is_within_its_bound(linear, methods, average, factors):
    # Each of 16 unit vectors has its sign as its label 4 times in 5. The hinge loss is least, at
    # 0.4, where each weight is that sign; so B is 4 and G is 1.
    rows = [f"{(-1) ** j * y} {j + 1}:1\n" for j in range(16) for y in (1, 1, 1, 1, -1)]
    linear.write("train", "".join(rows) * 500)
    runs = linear.runs(
        f"--train train {RAW} --method {methods} --average {average} --lr 4 --passes 1 --seeds 5"
    )
    excess = (runs["train_loss"] - 0.4).groupby(runs["method"], sort=False).mean()
    assert (excess > 0).all()
    assert (excess <= np.array(factors) * 4 / np.sqrt(40_000)).all()


@pytest.mark.parametrize(
    ("loss", "names"), [("hinge", (1, 2)), ("logistic", (0, 1)), ("hinge", (-7.5, 100_000))]
)
def test_defaults_suit_a_file_as_it_comes(linear, loss, names):
    for name, seed in ("train", 0), ("test", 1):
        features, signs = two_classes(1000, seed)
        features = features * [1e6, 1e-6, 1, 1e3, 1, 1] + [0, 0, 0, 0, 1.7e9, 0]
        order = np.argsort(signs)
        labels = np.where(signs > 0, names[1], names[0])
        linear.write(name, libsvm_text(features[order], labels[order]))
    runs = linear.runs(f"--train train --test test {CONVEX} --loss {loss}")
    assert (runs["test_accuracy"] > 0.98).all()


def test_many_classes(linear):
    random = np.random.RandomState(0)
    for name in "train", "test":
        classes = np.arange(4).repeat(100)
        features = 5 * np.eye(4)[classes] + random.normal(size=(400, 4))
        labels = np.array([-3, 0, 8, 100_000])[classes]
        linear.write(name, libsvm_text(features, labels))
    accuracy = linear.runs("--train train --test test --save model.json")["test_accuracy"][0]
    assert accuracy > 0.98
    printed = linear.run("--model model.json --predict test").stdout.split()
    assert np.mean(np.array(printed) == labels.astype(str)) == pytest.approx(accuracy)


def test_regression_reaches_least_squares(linear):
    random = np.random.RandomState(0)
    features = random.lognormal(size=(500, 3)) * [1e4, 1e-3, 1] + [0, 0, 2000]
    labels = features @ [3, -2e7, 1e4] + 1e4 * random.normal(size=500)
    linear.write("train", libsvm_text(features, labels))
    design = np.c_[(features - features.mean(0)) / features.std(0), np.ones(500)]
    best = np.sqrt(np.linalg.lstsq(design, labels)[1][0] / 500)
    runs = linear.runs(f"--train train --test train --loss squared {CONVEX} --seeds 3")
    assert runs["train_rmse"].between(best, 1.02 * best).all()
    assert list(runs["test_rmse"]) == pytest.approx(list(runs["train_rmse"]))
    assert list(runs["test_loss"]) == pytest.approx(list(runs["test_rmse"] ** 2 / 2))


def test_two_rows_are_enough(linear):
    linear.write("train", "0 1:5\n1 1:6\n")
    assert linear.runs("--train train")["train_accuracy"][0] == 1


def test_fractional_optimizers_run_beside_the_convex_methods(linear):
    linear.write("train", libsvm_text(*two_classes(1000)))
    methods = "asg,frac-sgd,frac-adagrad,frac-momentum,adam"
    runs = linear.runs(f"--train train --method {methods} --order 0.8,1.2 --passes 5")
    assert len(runs) == 8 and (runs["train_accuracy"] > 0.96).all()
    assert list(runs.columns[:6]) == ["method", "order", "delta", "lr", "seed", "status"]
    curves = pd.read_csv(linear.out / "curves.csv")
    assert list(curves[curves["step"] == 5000]["train_loss"]) == list(runs["train_loss"])


def test_an_optimizer_class_of_order_one_is_sgde(linear):
    linear.write("train", libsvm_text(*two_classes(100)))
    common = "--train train --passes 4 --loss logistic --gradient-norm 5 --average suffix:0.3"
    sparse = linear.model(f"{common} --method sgde --lr 10")
    dense = linear.model(
        f"{common} --method frac-sgd --order 1 --schedule constant --batch-size 1 --lr 0.1"
    )
    assert dense["weights"][0] == pytest.approx(sparse["weights"][0], rel=1e-9)


def test_the_test_file_never_affects_training(linear):
    linear.write("train", libsvm_text(*two_classes()))
    linear.write("test", "1 1:1e9 50:1\n")
    assert linear.model("--train train") == linear.model("--train train --test test --threads 1")


def test_results_of_other_data_are_kept(linear):
    linear.write("train", libsvm_text(*two_classes()))
    linear.run("--train train --lr 1 --out out")
    linear.write("train", libsvm_text(*two_classes(seed=1)))
    assert "data checksum" in linear.refused("--train train --lr 1 --out out")


def test_a_diverged_run_says_so_and_saves_nothing(linear):
    linear.write("train", libsvm_text(*two_classes()))
    flags = "--train train --method sgd --lr 1e30 --weight-decay 1 --passes 5"
    assert linear.runs(flags)["status"][0] == "diverged"
    assert "diverged" in linear.refused(f"{flags} --save model.json")
    assert not (linear.folder / "model.json").exists()


def test_a_run_that_ends_far_worse_has_diverged_and_replaces_no_model(linear):
    features, _ = two_classes()
    linear.write("train", libsvm_text(features, features.sum(1)))
    good = linear.model("--train train --loss squared --lr 8")
    flags = "--train train --loss squared --method sgd --lr 1000"
    run = linear.runs(flags).iloc[0]
    assert run["status"] == "diverged" and np.isfinite(run["train_rmse"])
    assert "diverged" in linear.refused(f"{flags} --save model.json")
    assert json.loads((linear.folder / "model.json").read_text()) == good


@pytest.mark.parametrize("labels", [np.arange(200) * 50, np.arange(200) % 20 * 50])
def test_prices_are_not_taken_for_classes(linear, labels):
    linear.write("train", libsvm_text(two_classes()[0], labels))
    assert "give --loss squared for a regression" in linear.refused("--train train")
    assert "train_accuracy" in linear.runs("--train train --loss hinge --lr 1 --passes 1")


def test_a_lack_of_memory_names_the_job(linear):
    linear.write("train", "".join(f"{i % 10_000} {i + 1}:1\n" for i in range(20_000)))
    message = linear.refused(
        "--train train --loss hinge --lr 1 --threads 1", preexec_fn=memory_of(1 << 30)
    )
    assert "not enough memory for 200010000 weights" in message


def test_the_config_has_the_chosen_defaults(linear):
    linear.write("train", libsvm_text(*two_classes()))
    linear.runs("--train train")
    settings = json.loads((linear.out / "config.json").read_text())["settings"]
    assert (settings["passes"], settings["average"], settings["lr"]) == (1000, "poly:3", "auto")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--average poly", "--average: 'poly' is not one of last, uniform"),
        ("--average suffix:2", "--average: fraction is 2"),
        ("--average poly:-1", "--average: eta is -1"),
        ("--weight-decay 0.1", "--weight-decay does not apply to --method asg"),
        ("--order-schedule linear:1", "--order-schedule does not apply to --method asg"),
        ("--assumed-steps 5", "--assumed-steps does not apply to --method asg"),
        ("--lr 0,1", "--lr"),
        ("--seeds 2 --save model.json", "--save needs a single run"),
        ("--model model.json", "--model and --predict go together"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(linear, flags, cause):
    linear.write("train", libsvm_text(*two_classes()))
    assert cause in linear.refused(f"--train train {flags}")
    assert [path.name for path in linear.folder.iterdir()] == ["train"]
