"""Loads the compiled extension, which works only with the PyTorch that it was built for."""

import torch

from ._build import TORCH_VERSION

__all__ = ["backend_name", "native"]

_REMEDY = (
    "Build it again: repeat the pip install with "
    "--no-build-isolation --force-reinstall --no-deps --no-cache-dir"
)

if str(torch.__version__) != TORCH_VERSION:
    raise ImportError(
        f"fracopt was built for PyTorch {TORCH_VERSION}, but this is {torch.__version__}. {_REMEDY}"
    )
try:
    import fracopt._native as native
except ImportError as error:
    raise ImportError(
        f"fracopt's extension does not load with the PyTorch in {torch.__path__[0]}, which may be "
        f"another build of {TORCH_VERSION} ({error}). {_REMEDY}"
    ) from error


def backend_name(device: torch.device | str) -> str:
    """The code that steps parameters on `device`: AVX-512, AVX2, baseline, CUDA or ATen."""
    return native.backend_name(str(device))
