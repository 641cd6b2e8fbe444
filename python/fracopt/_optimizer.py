"""The torch.optim.Optimizer that all of fracopt's optimizers are."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, overload

import torch
from torch import Tensor
from torch._C._autograd import _profiler_enabled
from torch._compile import _disable_dynamo
from torch.optim.optimizer import (
    ParamsT,
    StateDict,
    _global_optimizer_post_hooks,
    _global_optimizer_pre_hooks,
)

from . import _stamp
from ._extension import native
from ._shards import LocalView, gatherable, is_distributed

Loss = TypeVar("Loss")

# What a new group may hold beside options: labels, and the notes of torch's rate schedulers.
_OTHER_GROUP_KEYS = {"params", "param_names", "name", _stamp.KEY}
_OTHER_GROUP_KEYS |= {"initial_lr", "max_lr", "min_lr", "swa_lr", "base_momentum", "max_momentum"}


@dataclass(frozen=True)
class StateSnapshot:
    """A copy of one parameter's state, or of this rank's shard of it."""

    steps: int
    last_step: Tensor | None
    """The size of each element's last step, if the optimizer is fractional."""
    buffers: dict[str, Tensor]


@dataclass(frozen=True)
class _Sealed:
    """Hides state from torch's load_state_dict, which would cast it to its parameter's type."""

    entry: dict[str, Any]


class Optimizer(torch.optim.Optimizer):
    """`param_groups` and `state` hold everything, as in torch.optim, and each step reads them anew.

    A call that is refused leaves weights and state as they were.
    """

    _name: ClassVar[str]
    _is_built = True
    _is_distributed = False

    def __init__(
        self, params: ParamsT, lr: float | Tensor | None = None, **options: object
    ) -> None:
        self._bind()
        defaults = self._stepper.defaults(lr)
        if unknown := self._describe_unknown(options, defaults):
            raise TypeError(unknown)
        # One check of all groups at the end; one for each group would take quadratic time.
        self._is_built = False
        super().__init__(params, self._stepper.checked_options({**defaults, **options}))
        self._is_built = True
        self._check()

    def _bind(self) -> None:
        self._stepper = native.STEPPERS[self._name]()

    def _describe_unknown(self, names: Iterable[str], options: Mapping[str, object]) -> str | None:
        unknown = ", ".join(repr(name) for name in names if name not in options)
        return (
            f"{self._name} has no option {unknown}; it has {', '.join(options)}"
            if unknown
            else None
        )

    def _params(self) -> Iterable[Tensor]:
        return (param for group in self.param_groups for param in group["params"])

    def _view(self, with_gradients: bool = False) -> LocalView:
        return LocalView(self.param_groups, self.state, self._stepper.reduction, with_gradients)

    def _check(self) -> None:
        view = self._view()
        self._stepper.check(view.groups, view.state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Takes a pickle, and for torch's load_state_dict a state dict."""
        self._bind()
        _stamp.upgrade(state, self._stepper.upgrade)
        super().__setstate__(state)
        del self.defaults["differentiable"]  # which torch adds, but is no option here
        self._is_distributed = any(map(is_distributed, self._params()))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        try:
            names = (name for name in param_group if name not in _OTHER_GROUP_KEYS)
            if unknown := self._describe_unknown(names, self.defaults):
                raise ValueError(f"{unknown}. Put data of your own in the group after adding it")
            param_group.update(self._stepper.checked_options(param_group))
            if self._is_built:
                self._check()
        except BaseException:
            self.param_groups.pop()
            raise
        param_group[_stamp.KEY] = _stamp.make(self._name)
        self._is_distributed |= any(map(is_distributed, param_group["params"]))

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    def step(self, *args: Any, **kwargs: Any) -> Any:
        """Steps each parameter that has a gradient, after calling `closure` for the loss."""
        # torch's wrapper for hooks and profilers takes as long as a small model's whole step.
        if (
            torch.compiler.is_compiling()
            or self._optimizer_step_pre_hooks
            or self._optimizer_step_post_hooks
            or _global_optimizer_pre_hooks
            or _global_optimizer_post_hooks
            or _profiler_enabled()
        ):
            return self._watched_step(*args, **kwargs)
        return self._step(*args, **kwargs)

    step.hooked = True  # type: ignore[attr-defined]  # so torch does not wrap it again

    def _step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if self._is_distributed:
            with torch.no_grad():
                view = self._view(with_gradients=True)
                self._stepper.step(view.groups, view.state)
                view.write_back()
        else:
            self._stepper.step(self.param_groups, self.state)
        return loss

    _watched_step = _disable_dynamo(torch.optim.Optimizer.profile_hook_step(_step))

    def state_dict(self) -> StateDict:
        """As in torch.optim, it shares the state's tensors; `copy.deepcopy` it to keep a copy."""

        def finish(_: torch.optim.Optimizer, state_dict: StateDict) -> None:
            state_dict["state"] = {key: gatherable(e) for key, e in state_dict["state"].items()}
            for group in state_dict["param_groups"]:
                group.update(self._stepper.checked_options(group))
                group[_stamp.KEY] = _stamp.make(self._name, any(self.state.values()))

        with self.register_state_dict_post_hook(finish, prepend=True):
            return super().state_dict()

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Copies the state to its parameters' devices, and keeps its precision."""
        before = {"param_groups": self.param_groups, "state": self.state}

        def seal(_: torch.optim.Optimizer, loaded: StateDict) -> StateDict:
            _stamp.check(loaded, self._name)
            return loaded | {"state": {key: _Sealed(e) for key, e in loaded["state"].items()}}

        def unseal(_: torch.optim.Optimizer) -> None:
            try:
                for param, sealed in self.state.items():
                    self.state[param] = _copy_for(param, sealed.entry)
                self._check()
            except BaseException:
                self.__dict__.update(before)
                raise

        # As the innermost hooks, so that the user's own see ordinary state.
        with (
            torch.inference_mode(False),
            self.register_load_state_dict_pre_hook(seal),
            self.register_load_state_dict_post_hook(unseal, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def reset_state(self, param: Tensor | None = None) -> None:
        """Forgets all state, or one parameter's. The options stay."""
        if param is None:
            self.state.clear()
        elif any(param is own for own in self._params()):
            self.state.pop(param, None)
        else:
            raise ValueError("the tensor is not one of this optimizer's parameters")

    def inspect(self, param: Tensor) -> StateSnapshot:
        """A copy of a parameter's state. Before its first step the tensors are zeros."""
        view = self._view()
        shard = view.shards.get(param, param)
        return StateSnapshot(*self._stepper.inspect(view.groups, view.state, shard))

    def mean_fractional_factor(self, group: int = 0) -> float:
        """The mean of `(last_step + delta)^(1 - order)` over a group's elements on this rank."""
        view = self._view()
        return self._stepper.mean_fractional_factor(view.groups, view.state, group)


def _copy_for(param: object, entry: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(param, Tensor):
        raise ValueError(f"the state dict has state for {param!r}, which none of its groups lists")
    return {
        name: value.detach().to(param.device, copy=True) if isinstance(value, Tensor) else value
        for name, value in entry.items()
    }
