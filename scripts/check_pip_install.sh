#!/usr/bin/env bash
# Installs the last commit with pip from a local git URL, as a user would, and tests that copy.
#
#   scripts/env.sh scripts/check_pip_install.sh [PIP-OPTION...]
#
# PYTHON names an interpreter that has torch (default: python3). Its environment stays as it is.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m pip install --quiet --target "$work/tools" scikit-build-core cmake ninja pytest
export PYTHONPATH=$work/tools:$work/package
"$python" -m pip install --no-build-isolation --no-deps --no-cache-dir --target "$work/package" \
  "$@" "git+file://$root@$(git -C "$root" rev-parse HEAD)"
test -f "$work/package/fracopt/py.typed"
"$python" -c 'import fracopt; print("CUDA tensors take", fracopt.backend_name("cuda"))'
"$python" -m pytest --quiet -p no:cacheprovider --confcutdir "$root/tests/python" "$root/tests/python"
