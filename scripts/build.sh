#!/usr/bin/env bash
# build.sh FOLDER TARGET [CMAKE OPTION...]
# An empty target only configures.
set -euo pipefail
folder=$1 target=$2
shift 2

first_time=()
if [[ ! -e $folder/CMakeCache.txt ]]; then
  first_time=(-DSHOAL_TESTS=OFF) # building the program needs no test library
  if [[ -z ${CMAKE_GENERATOR:-} ]] && command -v ninja >/dev/null; then first_time+=(-G Ninja); fi
fi

# Only shoal's own lines of a successful configuration are worth reading.
mkdir -p "$folder"
if ! cmake -S . -B "$folder" "${first_time[@]}" "$@" >"$folder/configure.log"; then
  cat "$folder/configure.log"
  exit 1
fi
sed -n 's/^-- shoal: /shoal: /p' "$folder/configure.log"
[[ -z $target ]] || cmake --build "$folder" --target "$target" --parallel "${JOBS:-2}"
