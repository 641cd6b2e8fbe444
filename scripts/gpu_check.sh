#!/usr/bin/env bash
# Builds for the card present against the PyTorch of `python3`, with no network. Then it runs the
# GPU tests, the benchmarks and, where it works, compute-sanitizer.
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
print(torch.cuda.mem_get_info()[0] >> 30 if gpu else 0)
print(torch.cuda.get_device_name() if gpu else "")') || fail "python3 has no PyTorch"
{ read -r torch && read -r architecture && read -r free_gib && read -r card || true; } <<<"$facts"

stage "Building for ${card:-no card}, sm_$architecture"
cmake -S "$root" -B "$build" "-DCMAKE_PREFIX_PATH=$torch;$deps" -DCMAKE_BUILD_TYPE=Release \
  -DFRACOPT_CUDA=ON "-DFRACOPT_CUDA_ARCHITECTURES=$architecture" -DFRACOPT_BUILD_PYTHON=OFF \
  -DFRACOPT_PYTEST=pytest \
  "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags,--push-state,--no-as-needed,$deps/lib/libstdc++.so.6,--pop-state"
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
if ((free_gib >= 30)); then
  "$build/bin/library_tests" --gtest_also_run_disabled_tests --gtest_filter='*DISABLED_*FracSGD_on_gpu'
fi

stage "Benchmark"
# All contenders are in memory at once, which takes up to 90 bytes an element.
models=mnist,tiny,resnet50
if ((free_gib >= 11)); then models+=,gpt2; fi
if ((free_gib >= 40)); then models+=,4x100000000; fi
"$build/bin/fracopt" bench --device cuda --model "$models" --seconds 0.3 \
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

stage "compute-sanitizer"
memcheck() {
  # With PyTorch's caching allocator, an overrun would land in memory that the process owns.
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 timeout 150 compute-sanitizer --error-exitcode 1 \
    "$build/bin/library_tests" --gtest_brief=1 "--gtest_filter=$1"
}
# This test starts CUDA but launches none of our kernels, so its failure is the tool's own.
if memcheck '*RefusesACheckpointWithOtherTies/FracSGD_on_gpu'; then
  memcheck '*EveryShortLength*Adam_on_gpu:*NeighboursOfAView*on_gpu:*ALargeStep*on_gpu:*AveragesWeigh*on_gpu'
else
  echo "Not run: it does not work on this machine."
fi
stage "Passed on $card"
