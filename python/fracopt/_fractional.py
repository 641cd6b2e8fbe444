"""The fractional optimizers. In their formulas, `d` is the size of an element's previous step."""

from typing import Any

from torch import Tensor
from torch.optim.optimizer import ParamsT
from typing_extensions import Self, Unpack

from ._extension import native
from ._optimizer import Optimizer
from ._option_types import FracAdagradOptions, FracAdamOptions, FracMomentumOptions, FracSGDOptions


class FracSGD(Optimizer):
    """Fractional SGD: `θ ← θ − lr · g · (d + delta)^(1 − order) / Γ(2 − order)`."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor, **options: Unpack[FracSGDOptions]
    ) -> None:
        super().__init__(params, lr, options)

    @classmethod
    def paper(cls, params: ParamsT, lr: float, order: float, **options: Any) -> Self:
        """Algorithm 1 of Yang et al. (2023) with the paper's settings, and `options` on top."""
        return cls(params, **native.frac_sgd_paper(lr, order) | options)


class FracAdagrad(Optimizer):
    """Adagrad on the fractional gradient `g · (d + delta)^(1 − order)`."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor, **options: Unpack[FracAdagradOptions]
    ) -> None:
        super().__init__(params, lr, options)

    @classmethod
    def paper(cls, params: ParamsT, lr: float, order: float, **options: Any) -> Self:
        """Algorithm 2 of Yang et al. (2023) with the paper's settings, and `options` on top."""
        return cls(params, **native.frac_adagrad_paper(lr, order) | options)


class FracMomentum(Optimizer):
    """Fractional SGD with a bias-corrected moving average, in one buffer."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor, **options: Unpack[FracMomentumOptions]
    ) -> None:
        super().__init__(params, lr, options)

    @classmethod
    def paper(cls, params: ParamsT, lr: float, order: float, **options: Any) -> Self:
        """Algorithm 3 of Yang et al. (2023) with the paper's settings, and `options` on top."""
        return cls(params, **native.frac_momentum_paper(lr, order) | options)


class FracAdam(Optimizer):
    """Adam, or AdamW with `decoupled_weight_decay`, on the fractional gradient."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor, **options: Unpack[FracAdamOptions]
    ) -> None:
        super().__init__(params, lr, options)
