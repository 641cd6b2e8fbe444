"""Fractional-order optimizers for PyTorch, on fused kernels."""

from ._build import VERSION as __version__
from ._convex import ASG, SGDE, SGDER
from ._extension import backend_name
from ._fractional import FracAdagrad, FracAdam, FracMomentum, FracSGD
from ._optimizer import Optimizer, StateSnapshot

__all__ = [
    "ASG",
    "SGDE",
    "SGDER",
    "FracAdagrad",
    "FracAdam",
    "FracMomentum",
    "FracSGD",
    "Optimizer",
    "StateSnapshot",
    "__version__",
    "backend_name",
]
