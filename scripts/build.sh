#!/usr/bin/env bash
# Builds the library and the app, or the given targets, in the project's environment.
#
#   scripts/build.sh [-DOPTION=VALUE...] [TARGET...]
#
# FRACOPT_BUILD_DIR names the folder (default: build); the app is bin/fracopt inside it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${FRACOPT_BUILD_DIR:-$root/build}
FRACOPT_ENV=$("$root/scripts/choose_env.sh")
export FRACOPT_ENV
options=()
targets=()
for argument in "$@"; do
  if [[ $argument == -D* ]]; then options+=("$argument"); else targets+=("$argument"); fi
done

# CMake cannot move a build folder to another compiler and LibTorch, so it starts afresh.
prefix=$("$root/scripts/env.sh" printenv CONDA_PREFIX)
environment=$(echo "$prefix" && cat "$prefix/conda-meta/fracopt-packages")
[[ $(cat "$build/environment" 2>/dev/null) == "$environment" ]] || options+=(--fresh)
if [[ ${#options[@]} -gt 0 ]]; then
  "$root/scripts/env.sh" cmake -S "$root" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${options[@]}"
  echo "$environment" >"$build/environment"
fi

# A compiler that reads LibTorch's headers can take 2 GiB.
jobs=$(awk -v cores="$(nproc)" '/^MemAvailable/ { n = int($2 / 2097152); print (n < 1 ? 1 : n < cores ? n : cores) }' /proc/meminfo)
"$root/scripts/env.sh" cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" \
  --target "${targets[@]:-fracopt_app}"
