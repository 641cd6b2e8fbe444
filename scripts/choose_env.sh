#!/usr/bin/env bash
# Prints the environment to use: $FRACOPT_ENV if it is set, cuda where an NVIDIA card can run our
# kernel, and otherwise cpu. If there is a card that cannot, one line on standard error says why.
set -euo pipefail

choose() {
  echo "$1"
  [[ $# -eq 1 ]] || echo "Using the CPU environment: $2." >&2
  exit
}
# One line for each card, the highest first.
ask() { nvidia-smi "--query-gpu=$1" --format=csv,noheader 2>/dev/null | sort -rV; }

[[ -z ${FRACOPT_ENV:-} ]] || choose "$FRACOPT_ENV"
# The driver comes first, since an old one does not know the second question.
driver=$(ask driver_version) && [[ $driver == [0-9]* ]] || choose cpu
driver=${driver%%.*}
((driver >= 530)) || choose cpu "the NVIDIA driver is $driver, and the CUDA one needs 530 or later"

cards=$(ask compute_cap,name | grep '^[0-9]') || choose cpu "nvidia-smi does not say what the card is"
IFS=', ' read -r capability name <<<"$cards"
((${capability/./} >= 75)) ||
  choose cpu "the $name has compute capability $capability, and the CUDA one needs 7.5 or more"
choose cuda
