#!/usr/bin/env python3
"""Tuned momentum SGD, AdamW and FracMomentum on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017).

Each gets the same number of quasi-random trials, judged on 10,000 held-out training images. Its
best setting is then trained from fresh seeds, and only those runs see the test images.
"""

import argparse
import gzip
import math
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import fracopt

Images = tuple[Tensor, Tensor]
Setting = dict[str, Any]

BATCH = 128
HELD_OUT = 10_000
WARMUP_SHARE = 0.1
TYPICAL_GRADIENT = 3e-3
PIXEL_MEAN, PIXEL_DEVIATION = 0.286, 0.353


def between(low: float, high: float, share: float) -> float:
    """On a logarithmic scale, to three digits."""
    return float(f"{low * (high / low) ** share:.3g}")


def sgd_setting(point: list[float]) -> Setting:
    rest = between(0.03, 0.3, point[1])
    lr = between(0.2 * rest, 5 * rest, point[0])
    return {"lr": lr, "momentum": 1 - rest, "weight_decay": between(1e-5, 1e-3, point[2])}


def adamw_setting(point: list[float]) -> Setting:
    betas = (1 - between(0.03, 0.3, point[1]), 1 - between(1e-3, 0.05, point[3]))
    lr = between(1e-3, 2.5e-2, point[0])
    return {"lr": lr, "betas": betas, "weight_decay": between(1e-3, 0.1, point[2])}


def fractional_setting(point: list[float]) -> Setting:
    # The order rescales the rate, so this searches the step that a typical gradient settles at.
    step = between(4e-4, 1e-2, point[0])
    order, delta = round(1.1 + 0.8 * point[1], 2), between(1e-5, 1e-3, point[3])
    lr = step * (step + delta) ** (order - 1) * math.gamma(2 - order) / TYPICAL_GRADIENT
    decay = between(1e-5, 1e-3, point[2])
    return {"lr": float(f"{lr:.3g}"), "order": order, "delta": delta, "weight_decay": decay}


CONTENDERS: dict[str, tuple[Any, Callable[[list[float]], Setting]]] = {
    "SGD": (torch.optim.SGD, sgd_setting),
    "AdamW": (torch.optim.AdamW, adamw_setting),
    "FracMomentum": (fracopt.FracMomentum, fractional_setting),
}


def read(folder: Path, split: str) -> Images:
    def content(name: str, header_bytes: int) -> Tensor:
        data = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header_bytes)

    pixels = content("images-idx3", 16).view(-1, 1, 28, 28)
    return (pixels / 255 - PIXEL_MEAN) / PIXEL_DEVIATION, content("labels-idx1", 8).long()


def network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 64), nn.ReLU(), nn.Linear(64, 10)),
    )


def run(
    kind: Any, setting: Setting, seed: int, passes: int, train: Images, judge: Images
) -> tuple[float, float]:
    """The accuracy in percent, and the bytes of state per parameter."""
    torch.manual_seed(seed)
    model = network()
    optimizer = kind(model.parameters(), **setting)
    batches = [
        rows for _ in range(passes) for rows in torch.split(torch.randperm(len(train[1])), BATCH)
    ]
    steps, warmup = len(batches), WARMUP_SHARE * len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup, (steps - step) / (steps - warmup))
    )
    for rows in batches:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(train[0][rows]), train[1][rows])
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        guesses = torch.cat([model(images).argmax(1) for images in torch.split(judge[0], 500)])
    values = [value for entry in optimizer.state.values() for value in entry.values()]
    state_bytes = sum(value.nbytes for value in values if isinstance(value, Tensor))
    size = sum(param.numel() for param in model.parameters())
    return 100 * (guesses == judge[1]).double().mean().item(), state_bytes / size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--optimizer", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--passes", type=int, default=2)
    args = parser.parse_args()
    if min(args.trials, args.passes) < 1 or args.seeds < 2:
        parser.error("it takes at least 1 trial, 1 pass and 2 seeds")
    try:
        (images, labels), test = read(args.data, "train"), read(args.data, "t10k")
    except OSError as error:
        parser.error(f"{error}; install Debian's dataset-fashion-mnist, or pass --data")
    train, held_out = (images[HELD_OUT:], labels[HELD_OUT:]), (images[:HELD_OUT], labels[:HELD_OUT])
    torch.set_num_threads(1)
    sobol = torch.quasirandom.SobolEngine(4, scramble=True, seed=0)  # type: ignore[no-untyped-call]
    points = sobol.draw(args.trials).tolist()

    for name in args.optimizer:
        kind, setting_at = CONTENDERS[name]
        trials = []
        for setting in map(setting_at, points):
            accuracy, _ = run(kind, setting, 0, args.passes, train, held_out)
            print(f"  trial {accuracy:5.2f} % {setting}", flush=True)
            trials.append((accuracy, setting))
        _, best = max(trials, key=lambda trial: trial[0])
        seeds = range(1, args.seeds + 1)
        results = [run(kind, best, seed, args.passes, train, test) for seed in seeds]
        accuracies = [accuracy for accuracy, _ in results]
        print(
            f"{name}: test accuracy {statistics.mean(accuracies):.2f} % "
            f"(sd {statistics.stdev(accuracies):.2f}), {results[0][1]:.0f} bytes of state per "
            f"parameter, {best}",
            flush=True,
        )


if __name__ == "__main__":
    main()
