"""The entry of each parameter group that says whose state dict it is, and of which format.

It lives in the groups because torch.distributed.checkpoint carries nothing but groups and state.
"""

from collections.abc import Callable
from typing import Any

from ._extension import native
from ._state_dicts import has_state

KEY = "fracopt"


def make(optimizer: str, with_state: bool = False) -> dict[str, Any]:
    return {
        "optimizer": optimizer,
        "format_version": native.FORMAT_VERSION,
        "has_state": with_state,
    }


def upgrade(stored: dict[str, Any], add_options: Callable[[dict[str, Any], int], None]) -> None:
    """Brings the groups and any defaults to the present format, or refuses a newer one."""
    for group in stored["param_groups"]:
        stamp = group.get(KEY, {"format_version": 1})
        for options in group, stored.get("defaults", {}):
            add_options(options, stamp["format_version"])
        group[KEY] = stamp | {"format_version": native.FORMAT_VERSION}


def check(state_dict: dict[str, Any], optimizer: str) -> None:
    if not {"state", "param_groups"} <= state_dict.keys():
        raise ValueError("the state dict is not an optimizer's; it may be a model's")
    for group in state_dict["param_groups"]:
        stamp = group.get(KEY)
        if not isinstance(stamp, dict) or "format_version" not in stamp:
            raise ValueError(f"the state dict is of another library's optimizer, not {optimizer}")
        if stamp["optimizer"] != optimizer:
            raise ValueError(f"the state dict is of {stamp['optimizer']}, not {optimizer}")
        if stamp["has_state"] and not any(map(has_state, state_dict["state"].values())):
            raise ValueError(
                "the state dict has lost the state that it was saved with. "
                "torch.distributed.checkpoint loads only entries that exist already, so load into "
                "get_optimizer_state_dict(model, optimizer), called while no gradient is set"
            )
