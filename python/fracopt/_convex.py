"""SGDE, SGDER and ASG, as we reconstruct them from He and Liu (2018).

`distance` bounds how far the optimum lies from the starting weights `w₁`, and `gradient_norm` the
norm of a group's gradient. Steps t count from 1.
"""

from typing import Any

from torch import Tensor
from torch.optim.optimizer import ParamsT
from typing_extensions import Self, Unpack

from ._extension import native
from ._optimizer import Optimizer
from ._option_types import SGDEOptions, SGDEROptions, StepOptions


class SGDE(Optimizer):
    """`w ← w − lr / t^lr_power · g`, then, given a `radius`, a projection on that ball."""

    def __init__(self, params: ParamsT, lr: float | Tensor, **options: Unpack[SGDEOptions]) -> None:
        super().__init__(params, lr, options)

    @classmethod
    def from_bounds(
        cls,
        params: ParamsT,
        distance: float,
        gradient_norm: float,
        total_steps: int | None = None,
        **options: Any,
    ) -> Self:
        """A constant step for a known number of steps; otherwise a falling one, with projection."""
        if total_steps is None:
            preset = native.sgde_from_bounds(distance, gradient_norm)
        else:
            preset = native.sgde_from_bounds(distance, gradient_norm, total_steps)
        return cls(params, **preset | options)


class SGDER(Optimizer):
    """`w ← w − 2·lr / (t + 1) · (g + regularization · (w − w₁))`."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor, **options: Unpack[SGDEROptions]
    ) -> None:
        super().__init__(params, lr, options)

    @classmethod
    def from_bounds(
        cls,
        params: ParamsT,
        distance: float,
        gradient_norm: float,
        total_steps: int,
        **options: Any,
    ) -> Self:
        """The rate and regularization for which the method's bound holds."""
        preset = native.sgder_from_bounds(distance, gradient_norm, total_steps)
        return cls(params, **preset | options)


class ASG(Optimizer):
    """`w ← w₁ − (lr·g₁ + … + lr·g_t) / √t`."""

    def __init__(self, params: ParamsT, lr: float | Tensor, **options: Unpack[StepOptions]) -> None:
        super().__init__(params, lr, options)

    @classmethod
    def from_bounds(
        cls, params: ParamsT, distance: float, gradient_norm: float, **options: Any
    ) -> Self:
        """The rate for which the method's bound holds."""
        return cls(params, **native.asg_from_bounds(distance, gradient_norm) | options)
