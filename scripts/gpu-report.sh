#!/usr/bin/env bash
# Runs shoal's GPU tests, compute-sanitizer, benchmarks and Nsight Compute, and writes one report.
#
#   run.sh [--quick] [REPORT]     --quick takes tiny benchmarks, to try this script; REPORT defaults to report.txt
set -uo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
quick=false
if [[ ${1:-} == --quick ]]; then
  quick=true
  shift
fi
report=${1:-report.txt}
shoal=$here/bin/shoal
tests=$here/bin/shoal_tests
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The CUDA libraries may be a toolkit's, or those that pip installs beside PyTorch and JAX, NCCL among them.
library_folders() {
  local root
  printf '%s\n' "${CUDA_HOME:-/usr/local/cuda}/lib64"
  python3 -c 'import sys; print(*sys.path, sep="\n")' 2>/dev/null | while read -r root; do
    [[ -z $root ]] || compgen -G "$root/nvidia/*/lib"
  done
}
LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:$(library_folders | paste -sd :)
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export LD_LIBRARY_PATH SHOAL_SOURCE_DIR=$here SHOAL_REQUIRE_GPU=1

summary=()
failures=0
section() {
  local title=$1
  shift
  printf '\n== %s\n' "$title"
  if "$@"; then
    summary+=("ok       $title")
  else
    summary+=("FAILED   $title")
    failures=$((failures + 1))
  fi
}

describe_machine() {
  local folder
  date -u
  nvidia-smi 2>/dev/null || echo "nvidia-smi is not available"
  ldd "$shoal" | grep -E 'libcu|not found'
  echo "NCCL: $({
    tr : '\n' <<<"$LD_LIBRARY_PATH" | while read -r folder; do compgen -G "$folder/libnccl.so.2"; done
    PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libnccl.so.2" { print $NF }'
    echo "not found"
  } | head -n 1)"
  "$shoal" --version && "$shoal" devices
}

measure() {
  local config=$1 envs=$2 mode status=0
  shift 2
  for mode in sim train; do
    echo "$config, $envs environments $*"
    if $quick; then set -- "$@" train.rollout_steps=2 train.iterations=1; fi
    "$shoal" bench "$here/configs/$config.yaml" "num_envs=$($quick && echo 8 || echo "$envs")" "$@" \
      --mode $mode --device "${device:-cuda:0}" || status=1
  done
  return $status
}

learn() {
  local run=$scratch/${1##*/} size=()
  if $quick; then size=(num_envs=4 train.rollout_steps=2 train.iterations=1); fi
  "$shoal" train "$here/configs/$1.yaml" "${size[@]}" --device cuda --out "$run" &&
    "$shoal" eval "$run" --episodes "$($quick && echo 2 || echo 1000)" --device cuda
}

time_stages() {
  local filter=.
  if $quick; then filter='^(step|optimizer)/envs:16/.*width:64'; fi
  "$here/bin/shoal_stages" "--benchmark_filter=$filter" --benchmark_min_time=0.1 device=cuda
}

# The first launch of each kernel, outside a graph so that the profiler can replay it.
profile() {
  ncu --set basic --filter-mode per-launch-config --launch-count 1 "$shoal" bench "$here/configs/bench/$1.yaml" \
    "num_envs=$2" train.rollout_steps=4 train.iterations=1 cuda_graphs=false --device cuda:0
}

main() {
  section "machine" describe_machine
  section "GPU tests" "$tests" --gtest_filter='*cuda*' --gtest_brief=1
  if command -v compute-sanitizer >/dev/null; then
    for tool in memcheck racecheck synccheck; do
      section "compute-sanitizer $tool" compute-sanitizer --tool $tool --error-exitcode 1 \
        "$tests" --gtest_filter='*cuda*' --gtest_brief=1
    done
  else
    summary+=("skipped  compute-sanitizer: it is not on PATH")
  fi
  section "learning mpe_spread" learn gpu/mpe_spread
  section "learning tag_continuous" learn gpu/tag_continuous
  section "throughput of stock IPPO" measure bench/spread_ippo 65536 train.rollout_steps=16
  section "throughput of tag_gridworld" measure tag_gridworld 65536
  section "throughput of tag_continuous" measure tag_continuous 8192
  section "throughput through cuBLAS" measure bench/tag_105 400
  section "throughput with a GRU" measure mpe_spread 16384 policies.agent.gru_size=64 policies.agent.minibatches=4
  section "throughput of TD3" measure pendulum_td3 4096 policies.agent.batch_size=8192 policies.agent.updates=2
  device=cuda section "throughput on all GPUs" measure bench/spread_ippo auto train.rollout_steps=16
  section "stages" time_stages
  if command -v ncu >/dev/null && ! $quick; then
    section "profile of stock IPPO" profile spread_ippo 65536
    section "profile through cuBLAS" profile tag_105 400
  else
    summary+=("skipped  ncu: it is not on PATH, or the run is quick")
  fi
  printf '\n== summary\n'
  printf '%s\n' "${summary[@]}"
  ((failures == 0))
}

main 2>&1 | tee "$report"
