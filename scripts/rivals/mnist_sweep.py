#!/usr/bin/env python3
"""The default MNIST order sweep in plain PyTorch, to time `fracopt mnist` against.

It does the same work: 300 steps of FracSGD for each order and seed, a training curve, and the
accuracy on the training and test images. On the CPU it uses one single-threaded process per core.
The seconds that it prints leave out starting Python and loading the data.
"""

import argparse
import gzip
import math
import multiprocessing
import os
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

WIDTHS = (784, 64, 64, 64, 10)
ORDERS = tuple(tenths / 10 for tenths in range(6, 15))
BATCH = 200
RATE = 3.0
DELTA = 1e-3
WEIGHT_DECAY = 1e-4
EVALUATED_AT_ONCE = {"cpu": 1000, "cuda": 60_000}

# Images and labels by part. Forked workers inherit them.
data: dict[str, tuple[Tensor, Tensor]] = {}


def read_idx(folder: Path, name: str, header_bytes: int) -> Tensor:
    plain = folder / name
    packed = folder / f"{name}.gz"
    contents = plain.read_bytes() if plain.is_file() else gzip.decompress(packed.read_bytes())
    return torch.from_numpy(np.frombuffer(contents, np.uint8, offset=header_bytes).copy())


def load(folder: Path, device: torch.device) -> None:
    def read(part: str) -> tuple[Tensor, Tensor]:
        images = read_idx(folder, f"{part}-images-idx3-ubyte", 16).view(-1, WIDTHS[0]).float()
        return images, read_idx(folder, f"{part}-labels-idx1-ubyte", 8).long()

    parts = {"train": read("train"), "test": read("t10k")}
    mean = parts["train"][0].mean(0)
    deviation = (parts["train"][0] - mean).std()
    for name, (pixels, answers) in parts.items():
        data[name] = (((pixels - mean) / deviation).to(device), answers.to(device))


def forward(layers: list[Tensor], images: Tensor) -> Tensor:
    values = images
    for weight, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        values = functional.linear(values, weight, bias).tanh_()
    return functional.linear(values, layers[-2], layers[-1])


def make_network(device: torch.device) -> tuple[Tensor, list[Tensor]]:
    """One flat tensor, so that a step is a few operations, and its layers as views."""
    parts = []
    for inputs, outputs in zip(WIDTHS[:-1], WIDTHS[1:], strict=True):
        parts += [torch.randn(outputs, inputs) / math.sqrt(inputs), torch.zeros(outputs)]
    flat = torch.cat([part.flatten() for part in parts]).to(device)
    pieces = torch.split(flat, [part.numel() for part in parts])
    return flat, [
        piece.view_as(part).detach().requires_grad_()
        for piece, part in zip(pieces, parts, strict=True)
    ]


@torch.no_grad()
def accuracy(layers: list[Tensor], part: str) -> float:
    images, labels = data[part]
    chunks = torch.split(images, EVALUATED_AT_ONCE[images.device.type])
    answers = torch.cat([forward(layers, chunk).argmax(1) for chunk in chunks])
    return answers.eq(labels).float().mean().item()


def train(order: float, seed: int, steps: int) -> dict[str, float]:
    images, labels = data["train"]
    torch.manual_seed(seed)
    weights, layers = make_network(images.device)
    last_step = torch.zeros_like(weights)
    one_hot = torch.eye(WIDTHS[-1], device=images.device)
    curve = []
    steps_per_epoch = len(labels) // BATCH
    for step in range(steps):
        if step % steps_per_epoch == 0:
            batches = torch.split(torch.randperm(len(labels)).to(images.device), BATCH)
        rows = batches[step % steps_per_epoch]
        truth = labels[rows]
        logits = forward(layers, images.index_select(0, rows))
        loss = functional.mse_loss(logits.softmax(1), one_hot[truth], reduction="sum") / (2 * BATCH)
        curve.append((logits.argmax(1).eq(truth).sum(), loss.detach()))

        update = torch.cat([part.flatten() for part in torch.autograd.grad(loss, layers)])
        update.add_(weights, alpha=WEIGHT_DECAY)
        rate = RATE if step == 0 else RATE / math.sqrt(step) / math.gamma(2 - order)
        if step > 0 and order != 1:
            # Faster than pow on the CPU.
            update.mul_(last_step.add_(DELTA).log_().mul_(1 - order).exp_())
        weights.sub_(update.mul_(rate))
        torch.abs(update, out=last_step)
    return {part: accuracy(layers, part) for part in data}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of MNIST's files")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    load(arguments.data, arguments.device)
    runs = [(order, seed, arguments.steps) for order in ORDERS for seed in range(arguments.seeds)]
    train(ORDERS[0], 0, 2)  # LibTorch sets itself up on first use.
    if arguments.device.type == "cpu":
        cores = len(os.sched_getaffinity(0))
        # OpenMP forgets its thread count in a fork.
        with multiprocessing.get_context("fork").Pool(cores, torch.set_num_threads, [1]) as pool:
            start = time.perf_counter()
            results = pool.starmap(train, runs, chunksize=1)
    else:
        start = time.perf_counter()
        results = [train(*run) for run in runs]
    seconds = time.perf_counter() - start

    for order in ORDERS:
        scores = [
            result["test"] for run, result in zip(runs, results, strict=True) if run[0] == order
        ]
        print(f"order {order} test_accuracy {statistics.mean(scores):.4f}")
    print(f"seconds {seconds:.2f}")


if __name__ == "__main__":
    main()
