#!/usr/bin/env bash
# dependencies.sh (build | mpi | test | venv | python | lint | full | shortcuts)...
# Finds what those jobs lack by trying it, so that a module or a conda environment counts. Installs it with apt where
# it can do so without waiting for a password that nobody could type, and otherwise lists it.
set -euo pipefail

has() { command -v "$1" >/dev/null; }

at_least() { [[ $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$2" ]]; }

has_cmake() { has cmake && at_least "$(cmake --version | awk 'NR == 1 { print $3 }')" 3.25; }

has_header() {
  local prefix flags=()
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:${CONDA_PREFIX:-}"
  for prefix in "${prefixes[@]}"; do [[ -z $prefix ]] || flags+=("-I$prefix/include"); done
  ${CXX:-c++} "${flags[@]}" -E -x c++ - &>/dev/null <<<"#if !__has_include(<$1>)"$'\n#error\n#endif'
}

# Each prints the Debian names of what is missing.
missing_build() {
  has "${CXX:-c++}" || echo g++
  has_cmake || echo cmake
  has_header yaml-cpp/yaml.h || echo libyaml-cpp-dev
  has_header fmt/format.h || echo libfmt-dev
  has_header CLI/CLI.hpp || echo libcli11-dev
  has_header nlohmann/json.hpp || echo nlohmann-json3-dev
  has_header hwy/highway.h || echo libhwy-dev
  has_header gif_lib.h || echo libgif-dev
  has_header cairo/cairo.h || echo libcairo2-dev
  has_header pango-1.0/pango/pangocairo.h || echo libpango1.0-dev
  has_header zip.h || echo libzip-dev
  has_header isa-l/crc.h || echo libisal-dev
  has_header rapidjson/encodedstream.h || echo rapidjson-dev
  has_header boost/token_functions.hpp || echo libboost-dev
}

missing_mpi() { has mpicxx || has mpicc || has mpiicpx || has_header mpi.h || echo libopenmpi-dev openmpi-bin; }

missing_test() {
  has_header gtest/gtest.h || echo libgtest-dev
  has_header gmock/gmock.h || echo libgmock-dev
  has_header benchmark/benchmark.h || echo libbenchmark-dev
  has pytest || has pytest-3 || echo python3-pytest
}

missing_venv() { python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv; }

missing_python() {
  missing_venv
  [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/Python.h ]] || echo python3-dev
}

missing_lint() {
  has git || echo git
  has clang-format || echo clang-format
  has clang-tidy-22 || has clang-tidy || echo clang-tidy
  has shellcheck || echo shellcheck
  missing_venv
}

missing_full() {
  local program='extern "C" int LLVMFuzzerTestOneInput() { return 0; }'
  links_with() { clang++ "$1" -x c++ - -o /dev/null &>/dev/null <<<"$program$2"; }
  has clang++ || echo clang
  links_with -fsanitize=fuzzer,address,undefined '' || echo libclang-rt-dev
  links_with -fopenmp 'int main() {}' || echo libomp-dev
  has llvm-symbolizer || echo llvm
  [[ -e /usr/share/i18n/locales/de_DE ]] || echo locales
  has ffmpeg || echo ffmpeg
  has chromium || echo chromium
  PATH=$PATH:/usr/sbin has slurmctld || echo slurm-wlm
  has munge || echo munge
  PATH=$PATH:/usr/sbin has ip || echo iproute2
  has qemu-aarch64 || echo qemu-user
  has aarch64-linux-gnu-g++ || echo g++-aarch64-linux-gnu
}

missing_shortcuts() {
  has ccache || echo ccache
  has clang-tidy-22 || echo clang-tidy-22
}

list_missing() { for job in "$@"; do "missing_$job"; done | xargs; }

give_up() {
  if [[ $missing == "$(missing_mpi)" ]]; then
    echo "No MPI was found or could be installed, so mpirun will not work with this build."
    exit 0
  fi
  cat >&2 <<MESSAGE
shoal lacks these packages (Debian's names): $missing
$1
Without root, conda has them all: conda env create -f environment.yml && conda activate shoal
MESSAGE
  exit 1
}

missing=$(list_missing "$@")
[[ -n $missing ]] || exit 0

[[ ${INSTALL:-1} != 0 ]] || give_up "INSTALL=0 is set, so nothing was installed."
has apt-get || give_up "This system has no apt-get; install their equivalents with its own package manager."
as_root=()
if ((EUID != 0)); then
  by_hand="Have them installed with: sudo apt-get install $missing"
  has sudo || give_up "$by_hand"
  if [[ -t 0 && -t 2 ]]; then as_root=(sudo); else as_root=(sudo -n); fi
  echo "Installing $missing needs root."
  "${as_root[@]}" true || give_up "$by_hand"
fi

echo "Installing: $missing"
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
"${apt[@]}" update </dev/null || echo "Some package lists could not be updated; trying with those at hand." >&2
# shellcheck disable=SC2086  # a list of words
"${apt[@]}" install -y --no-install-recommends $missing </dev/null >/dev/null || give_up "apt-get could not install them."

hash -r
missing=$(list_missing "$@")
[[ -z $missing ]] || give_up "This system's own are too old: shoal needs CMake 3.25 and GCC 12, as in Debian 12 and Ubuntu 24.04."
