#!/usr/bin/env bash
# Builds for the card present against the PyTorch of `python3`, with no network. Then it runs the
# GPU tests, compute-sanitizer where that works, and the benchmarks.
#
#   scripts/gpu_check.sh [FOLDER]    # the folder that scripts/gpu_pack.sh made; default: .deps
#
# Figures go to $FRACOPT_RESULTS/gpu (default: results/gpu). Without a GPU it builds, then fails.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${FRACOPT_BUILD_DIR:-$root/build-gpu}
out=${FRACOPT_RESULTS:-$root/results}/gpu

fail() {
  echo "gpu_check.sh: $1" >&2
  exit 1
}
stage() { printf '\n=== %s (at %d s)\n' "$1" "$SECONDS"; }

deps=$(cd "${1:-$root/.deps}" 2>/dev/null && pwd) || fail "no such folder; make it with scripts/gpu_pack.sh"
facts=$(python3 -c '
import torch
gpu = torch.cuda.is_available()
print(torch.utils.cmake_prefix_path)
print("%d%d" % torch.cuda.get_device_capability() if gpu else "86")
print(torch.cuda.get_device_name() if gpu else "")') || fail "python3 has no PyTorch"
{ read -r torch && read -r architecture && read -r card || true; } <<<"$facts"

stage "Building for ${card:-no card}, sm_$architecture"
cmake -S "$root" -B "$build" "-DCMAKE_PREFIX_PATH=$torch;$deps" -DCMAKE_BUILD_TYPE=Release \
  -DFRACOPT_CUDA=ON "-DFRACOPT_CUDA_ARCHITECTURES=$architecture" -DFRACOPT_BUILD_PYTHON=OFF \
  -DFRACOPT_PYTEST=pytest "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags,-rpath-link,$deps/lib $deps/lib/libstdc++.so.6"
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  --target fracopt_app library_tests app_tests
ctest --test-dir "$build" --output-on-failure --no-tests=error -R kernel_code
[[ -n $card ]] || fail "the build works, but PyTorch sees no GPU"

stage "Tests"
mkdir -p "$out"
echo "$card" >"$out/card.txt"
# Run directly, since ctest would pass them if they were all skipped.
"$build/bin/library_tests" --gtest_brief=1 --gtest_filter='*on_gpu'
"$build/bin/app_tests" --gtest_filter='*OnGpu'

stage "compute-sanitizer"
memcheck() {
  # With PyTorch's caching allocator, an overrun would land in memory that the process owns.
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --error-exitcode 1 \
    "$build/bin/library_tests" --gtest_brief=1 "--gtest_filter=$1" 2>&1
}
if ! command -v compute-sanitizer >/dev/null; then
  echo "Not run: it is not installed."
elif [[ $(memcheck '*OrderOneIsExactly*on_gpu') == *"not supported"* ]]; then
  echo "Not run: it does not support this machine."
else
  memcheck '*EveryShortLength*on_gpu:*NeighboursOfAView*on_gpu:*Thousands*Adam_on_gpu:*AveragesWeigh*on_gpu'
fi

stage "Benchmark"
"$build/bin/fracopt" bench --device cuda --model mnist,tiny,gpt2,8x100000000 --seconds 0.3 \
  --dtype float32,bfloat16 --json "$out/bench.json" | tee "$out/bench.txt"

stage "The MNIST sweep"
data=${FRACOPT_DATA:-$deps}/mnist
if [[ -d $data ]]; then
  sweep=$(mktemp -d)
  trap 'rm -rf "$sweep"' EXIT
  TIMEFORMAT='fracopt, whole process: %R s'
  {
    time "$build/bin/fracopt" mnist --data "$data" --device cuda --order 0.6:1.4:0.1 --seeds 5 --out "$sweep"
    python3 "$root/scripts/rivals/mnist_sweep.py" --data "$data" --device cuda
  } 2>&1 | tee "$out/sweep.txt"
else
  echo "Not run: there is no $data."
fi
stage "Passed on $card"
