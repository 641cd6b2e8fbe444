"""`--average` and `--order-schedule`."""

import numpy as np
import pytest
from apps.test_mnist_checkpoints import evaluate


def coefficients(ar, flags):
    runs = ar.runs("--optimizer", "frac-sgd", "--seeds", 3, *flags.split())
    return runs[["a1", "a2"]].to_numpy()


def test_an_average_is_of_the_weights_that_the_steps_start_from(ar):
    iterates = [coefficients(ar, f"--order 1.2 --steps {steps}") for steps in (1, 2)]
    averaged = coefficients(ar, "--order 1.2 --steps 3 --average uniform")
    np.testing.assert_allclose(averaged, sum(iterates) / 3, rtol=1e-5)


def test_an_order_schedule_keeps_the_rate_of_small_steps_unless_told(ar):
    flags = "--order 1.6 --lr 1e-9 --schedule constant --steps 50"
    constant = coefficients(ar, flags)
    flags += " --order-schedule step:1:0"
    np.testing.assert_allclose(coefficients(ar, flags), constant, rtol=1e-2)
    assert np.abs(coefficients(ar, flags + " --rate-follows-order") / constant).max() < 0.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--order-schedule linear", "is not one of"),
        ("--order-schedule cosine:2", "final_order is 2"),
        ("--rate-follows-order", "needs --order-schedule"),
        ("--average suffix:2", "fraction is 2"),
    ],
)
def test_a_bad_value_is_refused(ar, flags, message):
    assert message in ar.refusal(*flags.split())


def test_a_checkpoint_keeps_the_average_and_the_order(mnist):
    flags = "--optimizer frac-adam --order 1.5 --order-schedule step:9:0.5 --average poly:3"
    mnist.run(f"{flags} --steps 27 --checkpoint model", "first")
    resumed = mnist.tables(f"{flags} --steps 70 --checkpoint model")
    assert resumed == mnist.tables(f"{flags} --steps 70", "unbroken")
    averaged = float(resumed["runs.csv"][0]["test_loss"])
    assert evaluate(mnist, "model")["test_loss"] == pytest.approx(averaged, rel=1e-5)

    last = mnist.tables(f"{flags} --steps 70 --checkpoint plain".replace("poly:3", "last"), "last")
    assert last["curves.csv"] == resumed["curves.csv"]
    assert float(last["runs.csv"][0]["test_loss"]) != pytest.approx(averaged, rel=1e-2)
    assert "--average none, not poly:3" in mnist.refused(f"{flags} --checkpoint plain", "other")
