#!/usr/bin/env bash
# Runs a command in the project's conda-forge environment, making it first if it is missing.
#
#   scripts/env.sh COMMAND...
#
# FRACOPT_ENV picks cpu, cuda or lint. Without it, scripts/choose_env.sh picks by the card.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
envs=$root/.envs
# conda's compilers break in a path with a space.
[[ $envs == *[[:space:]]* ]] && envs=${XDG_CACHE_HOME:-$HOME/.cache}/fracopt/$(cksum <<<"$root" | cut -d' ' -f1)

fail() {
  echo "env.sh: $1" >&2
  exit 2
}

[[ $# -gt 0 ]] || fail "usage: scripts/env.sh COMMAND..."
FRACOPT_ENV=$("$root/scripts/choose_env.sh")
case $FRACOPT_ENV in
  cpu | cuda) lists=(common "$FRACOPT_ENV") ;;
  lint) lists=(lint) ;;
  *) fail "FRACOPT_ENV is '$FRACOPT_ENV'; it must be cpu, cuda or lint" ;;
esac
export FRACOPT_ENV

mkdir -p "$envs"
prefix=$(cd "$envs" && pwd -P)/$FRACOPT_ENV
wanted=$(for list in "${lists[@]}"; do grep -v '^#' "$root/scripts/environments/$list.txt"; done)
# Written last, so that an interrupted set-up or a changed list is noticed.
stamp=$prefix/conda-meta/fracopt-packages

exec {lock}>"$prefix.lock"
flock "$lock"
if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
  echo "Setting up the $FRACOPT_ENV environment in $prefix" >&2
  mapfile -t packages <<<"$wanted"
  if [[ -f $stamp ]]; then action=install; else action=create && rm -rf "$prefix"; fi
  # Lets a machine without a driver build for CUDA.
  [[ $FRACOPT_ENV != cuda ]] || export CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9}
  "$root/scripts/conda.sh" "$action" "$prefix" "${packages[@]}"
  echo "$wanted" >"$stamp"
fi
exec {lock}>&-

if [[ ${FRACOPT_ACTIVE_ENV:-} != "$prefix" ]]; then
  export FRACOPT_ACTIVE_ENV=$prefix CONDA_PREFIX=$prefix PATH=$prefix/bin:$PATH
  export CMAKE_PREFIX_PATH=$prefix PYTHONNOUSERSITE=1
  export CCACHE_DIR=${CCACHE_DIR:-$envs/ccache} CCACHE_BASEDIR=$root
  set +eu # conda's activation scripts read unset variables
  for script in "$prefix"/etc/conda/activate.d/*.sh; do
    # shellcheck source=/dev/null
    [[ -f $script ]] && source "$script" >/dev/null
  done
fi
exec "$@"
