#!/usr/bin/env bash
# test.sh BUILD [CTEST OPTION...]
set -euo pipefail
ctest=(ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "${JOBS:-2}" "${@:2}")
# Tests run side by side, where threads that spin while they wait would starve each other.
export OMP_WAIT_POLICY=passive

if [[ -n ${SHOAL_GPU_EMULATOR:-} && $("$1/shoal" --version) == *CUDA* ]] && ! nvidia-smi -L &>/dev/null; then
  SHOAL_REQUIRE_GPU=1 "$SHOAL_GPU_EMULATOR" --race "${ctest[@]}" --label-regex gpu
  "${ctest[@]}" --label-exclude gpu
else
  SHOAL_GPU_EMULATOR='' "${ctest[@]}"
fi
