#!/usr/bin/env bash
# lint.sh BUILD [--fix-format]
set -euo pipefail
build=$1
tools=$build/tools/bin
files() { git ls-files --cached --others --exclude-standard -- "$@"; }

if [[ ${2:-} == --fix-format ]]; then
  files '*.h' '*.cpp' '*.cu' '*.cuh' | xargs clang-format -i
  exec "$tools/ruff" format .
fi

files '*.h' '*.cpp' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
files '*.sh' .ci/run | xargs shellcheck
"$tools/ruff" check .
"$tools/ruff" format --check .
files '*.py' ':!tests' | xargs --no-run-if-empty "$tools/mypy" --strict

# Everything that the C++ compiler builds. clang-tidy cannot parse the headers of a current CUDA's device code.
tidy=$(command -v clang-tidy-22 || command -v clang-tidy) # 22 skips system headers, and so takes a third of the time
omp_headers=$(c++ -print-file-name=include)              # for a clang-tidy that came without its own omp.h
files '*.cpp' | grep -Ff <(sed -n "s|.*\"file\": \"$PWD/\([^\"]*\)\".*|\1|p" "$build/compile_commands.json") |
  xargs -n 1 -P "${JOBS:-2}" "$tidy" -p "$build" --quiet --extra-arg="-idirafter$omp_headers" \
    2> >(grep -v 'warnings generated' >&2)
