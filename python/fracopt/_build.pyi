# CMake writes _build.py.

VERSION: str
TORCH_VERSION: str
