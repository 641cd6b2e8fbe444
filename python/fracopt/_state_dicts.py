"""Converts between `optimizer.state`, what is stored, and the state dicts of torch.optim."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import StateDict

from . import _torch_options
from ._shards import sharded_like
from ._step import Step

_NUMBERS = ("steps", "rule_steps", "carried0", "carried1", "carried2", "carried3")
_RESIDUALS = ("residual_float16", "residual_bfloat16")
_STOCK_BUFFERS = {
    "exp_avg": "momentum",
    "momentum_buffer": "momentum",
    "exp_avg_sq": "accumulator",
    "sum": "accumulator",
}
# For each of ours that has a counterpart: a key that only that counterpart's groups have.
_STOCK_MARKS = {
    "FracSGD": "dampening",
    "FracMomentum": "dampening",
    "FracAdagrad": "lr_decay",
    "FracAdam": "amsgrad",
    "FracAdamW": "amsgrad",
}


def has_state(entry: object) -> bool:
    return isinstance(entry, dict) and ("step" in entry or "steps" in entry)


def to_stored(entry: Any) -> Any:
    """Plain values for `weights_only`, and no int16, which neither Gloo nor NCCL can send."""
    if not isinstance(entry, dict) or not isinstance(step := entry.get("step"), Step):
        return entry
    residuals = {name: entry[name].int() for name in _RESIDUALS if name in entry}
    return entry | residuals | {"step": dict(step.fields)}


def is_stored(entry: object) -> bool:
    return isinstance(entry, dict) and (
        "rule_steps" in entry or isinstance(entry.get("step"), dict)
    )


def revive(entry: Any) -> None:
    """Undoes `to_stored` in place, also for format 1, whose numbers were entries of their own."""
    if not isinstance(entry, dict):
        return
    if "rule_steps" in entry:
        entry["step"] = {name: entry.pop(name) for name in _NUMBERS if name in entry}
    if isinstance(fields := entry.get("step"), dict):
        # The extension checks the fields.
        entry["step"] = Step(steps if isinstance(steps := fields.get("steps"), int) else 0)
        entry["step"].fields = dict(fields)
    entry.update(
        {name: entry[name].short() for name in _RESIDUALS if torch.is_tensor(entry.get(name))}
    )


def copy_to(param: Tensor, entry: dict[str, Any]) -> dict[str, Any]:
    def copy(value: Tensor) -> Tensor:
        return sharded_like(param, value.detach()).to(param.device, copy=True)

    return {name: copy(each) if isinstance(each, Tensor) else each for name, each in entry.items()}


def is_stock(loaded: StateDict, optimizer: str) -> bool:
    """ZeroRedundancyOptimizer merges a stock dict into ours, so that it has our stamp as well."""
    groups = [
        each for each in loaded.get("param_groups", []) if _STOCK_MARKS.get(optimizer) in each
    ]
    entries = (loaded["state"].get(key, {}) for group in groups for key in group["params"])
    return any("fracopt" not in group for group in groups) or any(
        _STOCK_BUFFERS.keys() & entry.keys() for entry in entries
    )


def group_from_stock(
    stock: dict[str, Any], ours: Mapping[str, Any], optimizer: str, options: Mapping[str, object]
) -> dict[str, Any]:
    """The stock group's options and other keys, and ours for the options that it lacks."""
    stock = {key: value for key, value in stock.items() if key != "initial_accumulator_value"}
    _torch_options.check_group(optimizer, stock, options)
    kept = {
        key: value
        for key, value in stock.items()
        if key in options or not _torch_options.is_harmless(key, value)
    }
    # Before PyTorch 2.6, Adam's groups do not say whether their decay is decoupled.
    implied = {} if "betas" in stock else {"decoupled_weight_decay": False}
    implied |= {"sum_momentum": True} if "sum_momentum" in options else {}
    return {key: ours[key] for key in [*options, "fracopt"] if key in ours} | kept | implied


def entry_from_stock(stock: dict[str, Any]) -> dict[str, Any]:
    """Ready for the extension's adopt_stock_state. SGD counts no steps."""
    entry = {name: value for name, value in stock.items() if name not in _STOCK_BUFFERS}
    buffers = {
        ours: stock[name] for name, ours in _STOCK_BUFFERS.items() if stock.get(name) is not None
    }
    for name, buffer in buffers.items():
        real = torch.view_as_real(buffer) if buffer.is_complex() else buffer
        entry[name] = real.to(torch.promote_types(real.dtype, torch.float32))
    if "sum" in stock:
        entry["last_step"] = torch.zeros_like(entry["accumulator"])
    if buffers:
        steps = 1 if "momentum_buffer" in stock else int(stock["step"])
        entry["step"] = dict.fromkeys(_NUMBERS, 0) | {"steps": steps}
    return entry
