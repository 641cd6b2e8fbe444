"""Options that a group may bring from torch.optim or from another library."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

# They choose how torch computes a step, not which step.
_HINTS = {"foreach", "fused", "capturable"}
# OneCycleLR and CyclicLR add these, which are spelt much like our options.
_OF_SCHEDULERS = {"base_momentum", "max_momentum"}
# An optimizer that lacks one of these honours it only at this value. None stands for no value.
_NEUTRAL: dict[str, object] = {
    **dict.fromkeys(["amsgrad", "nesterov", "centered", "differentiable"], False),
    **dict.fromkeys(
        ["weight_decay", "momentum", "dampening", "lr_decay", "initial_accumulator_value"], 0
    ),
    **dict.fromkeys(["betas", "eps"]),
    "order": 1,
}


def is_harmless(name: str, value: object) -> bool:
    return name in _HINTS or (name in _NEUTRAL and value == _NEUTRAL[name])


def describe_unknown(optimizer: str, names: Iterable[str], own: Iterable[str]) -> str:
    return f"{optimizer} has no option {', '.join(map(repr, names))}; it has {', '.join(own)}"


def check_group(optimizer: str, group: Mapping[Any, object], own: Mapping[str, object]) -> None:
    """Other keys are the user's, unless they ask for what we would not do, or look misspelt."""
    for name, value in group.items():
        if name in own or not isinstance(name, str) or is_harmless(name, value):
            continue
        near = [] if name in _OF_SCHEDULERS else get_close_matches(name.lower(), own, cutoff=0.8)
        if (
            name in _NEUTRAL
            or name == "learning_rate"
            or any(abs(len(each) - len(name)) <= 2 for each in near)
        ):
            raise ValueError(describe_unknown(optimizer, [name], own))
