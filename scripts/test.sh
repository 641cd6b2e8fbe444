#!/usr/bin/env bash
# Sets up, builds everything and runs every test. Arguments, such as -DFRACOPT_SANITIZE=ON, go to
# CMake. Tests on real data need FRACOPT_DATA, and are skipped without it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/build.sh" "$@" all
"$root/scripts/env.sh" ctest --test-dir "${FRACOPT_BUILD_DIR:-$root/build}" --output-on-failure \
  --no-tests=error
