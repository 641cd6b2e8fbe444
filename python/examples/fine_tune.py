#!/usr/bin/env python3
"""Fine-tunes a small pretrained language model on a text file, with Hugging Face's transformers.

It stops halfway, and goes on from a checkpoint with a new optimizer.
"""

import argparse
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import fracopt

TOKENS_PER_ROW = 64
HELD_OUT_ROWS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--steps", type=int, default=36)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    args = parser.parse_args()

    torch.manual_seed(0)
    tokens = torch.tensor(AutoTokenizer.from_pretrained(args.model).encode(args.text.read_text()))
    if len(tokens) < 2 * HELD_OUT_ROWS * TOKENS_PER_ROW:
        parser.error(f"the text needs at least {2 * HELD_OUT_ROWS * TOKENS_PER_ROW} tokens")
    rows = tokens.unfold(0, TOKENS_PER_ROW, TOKENS_PER_ROW)
    rows = rows[torch.randperm(len(rows))]
    held_out, rows = rows[:HELD_OUT_ROWS], rows[HELD_OUT_ROWS:]
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=getattr(torch, args.dtype))

    def make_optimizer() -> fracopt.Optimizer:
        return fracopt.FracMomentum(model.named_parameters(), lr=1e-4, order=1.4, delta=1e-5)

    def report(step: int) -> None:
        with torch.no_grad():
            loss = model.train(False)(held_out, labels=held_out).loss
        print(f"step {step:3} held-out loss {loss:.3f}")
        model.train()

    optimizer = make_optimizer()
    report(0)
    for step in range(1, args.steps + 1):
        batch = rows[torch.randint(len(rows), (2,))]
        model(batch, labels=batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step == args.steps // 2:
            report(step)
            with tempfile.TemporaryFile() as file:
                torch.save(optimizer.state_dict(), file)
                file.seek(0)
                optimizer = make_optimizer()
                optimizer.load_state_dict(torch.load(file, weights_only=True))
    report(args.steps)


if __name__ == "__main__":
    main()
