"""Fractional-order optimizers for PyTorch, on fused kernels."""

from . import _extension  # first, since it checks PyTorch's version
from ._build import VERSION as __version__
from ._convex import ASG, SGDE, SGDER
from ._fractional import FracAdagrad, FracAdam, FracMomentum, FracSGD
from ._optimizer import Optimizer, StateSnapshot

backend_name = _extension.backend_name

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
