#!/usr/bin/env bash
# Makes or extends a conda-forge environment with whichever conda tool is on the PATH. If there is
# none, it fetches micromamba from its makers into the checkout.
#
#   scripts/conda.sh create|install PREFIX PACKAGE...
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
action=$1 prefix=$2
shift 2

fail() {
  echo "conda.sh: $1" >&2
  exit 2
}

if ! tool=$(command -v micromamba || command -v mamba || command -v conda); then
  tool=$root/.envs/micromamba
  if [[ ! -x $tool ]]; then
    [[ $(uname -m) == aarch64 ]] && platform=linux-aarch64 || platform=linux-64
    curl -fsSL --create-dirs -o "$tool.part" \
      "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" ||
      fail "could not download micromamba; put micromamba, mamba or conda on the PATH"
    chmod +x "$tool.part"
    mv "$tool.part" "$tool"
  fi
fi

log=$("$tool" "$action" --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" 2>&1) || {
  tail -n 30 <<<"$log" >&2
  fail "could not set up $prefix"
}
