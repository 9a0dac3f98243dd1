#!/usr/bin/env bash
# Measures and tests shoal on this machine's GPUs, and appends what it finds to a report.
#
#   run.sh [--parts PART,...] [--budget SECONDS] [--quick] [REPORT]
#
#   --parts   among timings, smax, suites, tests, several, sanitizer and profile; by default all, in that order
#   --budget  for the whole run, 540 by default; each step may take a share of it, so any one part fits
#   --quick   takes tiny benchmarks, to try this script
#   REPORT    report.txt by default
set -uo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
usage() {
  sed -n '4,9s/^# \?//p' "${BASH_SOURCE[0]}" >&2
  exit 2
}

all_parts=(timings smax suites tests several sanitizer profile)
parts=("${all_parts[@]}") budget=540 quick=false report=report.txt
while (($# > 0)); do
  case $1 in
    --parts) IFS=, read -ra parts <<<"${2:-}" && shift ;;
    --budget) budget=${2:-} && shift ;;
    --quick) quick=true ;;
    -*) usage ;;
    *) report=$1 ;;
  esac
  shift
done
[[ $budget =~ ^[1-9][0-9]*$ && ${#parts[@]} -gt 0 ]] || usage
for part in "${parts[@]}"; do [[ " ${all_parts[*]} " == *" $part "* ]] || usage; done
: >>"$report" || exit 2

shoal=$here/bin/shoal
tests=$here/bin/shoal_tests
scratch=$(mktemp -d)
running=
trap '[[ -z $running ]] || kill -KILL -- "-$running"; rm -rf "$scratch"' EXIT

# The CUDA libraries may be a toolkit's, or those that pip installs beside PyTorch and JAX, NCCL among them.
library_folders() {
  local root
  printf '%s\n' "${CUDA_HOME:-/usr/local/cuda}/lib64"
  timeout 10 python3 -c 'import sys; print(*sys.path, sep="\n")' 2>/dev/null | while read -r root; do
    [[ -z $root ]] || compgen -G "$root/nvidia/*/lib"
  done
}
LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:$(library_folders | paste -sd :)
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export LD_LIBRARY_PATH SHOAL_SOURCE_DIR=$here SHOAL_REQUIRE_GPU=1

say() { printf '%s\n' "$@" | tee -a "$report"; }

summary=() unfinished=() failures=0
note() { summary+=("$(printf '%-8s %s' "$1" "$2")"); }

# step PERCENT TITLE COMMAND...: runs the command for at most that share of the budget. Its output goes through a file,
# since a process that hangs in the driver would keep a pipe open even after it has been killed.
step() {
  local share=$(((budget * $1 + 99) / 100)) title=$2 start=$SECONDS status
  local limit=$((budget - start < share ? budget - start : share))
  shift 2
  if ((limit > 0)); then
    say "" "== $title"
    timeout --signal KILL "$limit" bash -c '"$@"' bash "$@" &>"$scratch/output" </dev/null &
    running=$!
    wait "$running" 2>/dev/null
    status=$? running=
    tee -a "$report" <"$scratch/output"
    if ((status == 0)); then
      note ok "$title"
      return
    fi
  fi
  if ((limit < share && SECONDS >= budget)); then
    note "no time" "$title"
    [[ " ${unfinished[*]} " == *" $part "* ]] || unfinished+=("$part")
    return
  fi
  ((status != 137 || SECONDS - start < limit)) || title+=": killed after $limit s"
  note FAILED "$title"
  failures=$((failures + 1))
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
  "$shoal" train "$here/configs/$1.yaml" "${size[@]}" --device "${device:-cuda:0}" --out "$run" --overwrite &&
    "$shoal" eval "$run" --episodes "$($quick && echo 2 || echo 1000)" --device cuda:0
}

time_stages() {
  local filter=.
  if $quick; then filter='^(step|optimizer)/envs:16/.*width:64'; fi
  "$here/bin/shoal_stages" "--benchmark_filter=$filter" --benchmark_min_time=0.1 device=cuda:0
}

# The first launch of each kernel, outside a graph so that the profiler can replay it.
profile() {
  ncu --set basic --filter-mode per-launch-config --launch-count 1 "$shoal" bench "$here/configs/bench/$1.yaml" \
    "num_envs=$2" train.rollout_steps=4 train.iterations=1 cuda_graphs=false --device cuda:0
}

# A script of peers/ reads the seconds to run for, and prints its env steps/s.
jaxmarl() {
  echo 3 | WANDB_MODE=disabled python3 "$here/peers/$1.py" "${@:2}"
}

export -f describe_machine jaxmarl measure learn time_stages profile
export here shoal scratch quick

on_one_gpu=(--gtest_brief=1 '--gtest_filter=*cuda*-Collectives*')

run_part() {
  case $part in
    timings)
      step 12 "throughput of stock IPPO" measure bench/spread_ippo 65536 train.rollout_steps=16
      step 12 "throughput of tag_gridworld" measure tag_gridworld 65536
      step 12 "throughput of tag_continuous" measure tag_continuous 8192
      step 12 "throughput through cuBLAS" measure bench/tag_105 400
      step 12 "throughput with a GRU" measure mpe_spread 16384 policies.agent.gru_size=64 policies.agent.minibatches=4
      step 12 "throughput of TD3" measure pendulum_td3 4096 policies.agent.batch_size=8192 policies.agent.updates=2
      step 22 "stages" time_stages
      ;;
    smax)
      step 10 "throughput of stock MAPPO" measure bench/smax_mappo 1024
      step 10 "throughput of 2s3z" measure gpu/smax 65536 train.rollout_steps=16
      step 10 "throughput of 27m_vs_30m" measure gpu/smax 8192 train.rollout_steps=16 env.scenario=27m_vs_30m
      step 8 "throughput of stock QMIX" measure bench/smax_qmix 16 policies.agent.replay_size=100k
      step 14 "learning smax" learn gpu/smax
      if ! python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("jaxmarl"))' 2>/dev/null || $quick; then
        note skipped "JaxMARL: peers/requirements-gpu.txt is not installed, or the run is quick"
        return
      fi
      step 15 "JaxMARL's stock MAPPO" jaxmarl peer_jaxmarl_mappo 1024
      step 14 "JaxMARL's stock QMIX" jaxmarl peer_jaxmarl_qmix
      step 14 "JaxMARL's 2s3z" jaxmarl peer_jaxmarl_games smax 2s3z 65536
      ;;
    suites)
      for suite in overcooked hanabi foraging warehouse; do
        step 8 "throughput of $suite" measure gpu/$suite 65536 train.rollout_steps=16
        step 16 "learning $suite" learn $suite
      done
      ;;
    tests)
      step 44 "GPU tests" "$tests" "${on_one_gpu[@]}"
      step 25 "learning mpe_spread" learn gpu/mpe_spread
      step 25 "learning tag_continuous" learn gpu/tag_continuous
      ;;
    several)
      if ((gpus < 2)); then
        note skipped "several GPUs: there are $gpus"
        return
      fi
      device=cuda step 24 "throughput on all GPUs" measure bench/spread_ippo auto train.rollout_steps=16
      device=cuda step 30 "learning mpe_spread on all GPUs" learn gpu/mpe_spread
      device=cuda step 20 "cuBLAS without graphs on all GPUs" measure bench/tag_105 400 cuda_graphs=false
      step 20 "ending a hung collective" "$tests" '--gtest_filter=Collectives*'
      ;;
    sanitizer)
      if ! command -v compute-sanitizer >/dev/null; then
        note skipped "compute-sanitizer: it is not on PATH"
        return
      fi
      for tool in memcheck racecheck synccheck; do
        step 31 "compute-sanitizer $tool" compute-sanitizer --tool $tool --error-exitcode 1 "$tests" "${on_one_gpu[@]}"
      done
      ;;
    profile)
      if ! command -v ncu >/dev/null || $quick; then
        note skipped "ncu: it is not on PATH, or the run is quick"
        return
      fi
      step 47 "profile of stock IPPO" profile spread_ippo 65536
      step 47 "profile through cuBLAS" profile tag_105 400
      ;;
  esac
}

part=${parts[0]}
step 5 "machine" describe_machine
gpus=$(sed -n 's/^This job may use *cuda://p' "$scratch/output" | tr , '\n' | wc -l)
for part in "${parts[@]}"; do run_part; done

say "" "== summary" "${summary[@]}"
for part in "${unfinished[@]}"; do say "The budget ran out. Go on with: $0 --parts $part $report"; done
((failures == 0))
