#!/usr/bin/env bash
# demo.sh PROGRAM: trains continuous Tag, then plays each side against random opponents.
set -euo pipefail
shoal=$1
run=runs/tag_continuous-$(date +%Y%m%d-%H%M%S)

"$shoal" train configs/tag_continuous.yaml --out "$run"

play() {
  printf '\n%s: ' "$1"
  shift
  "$shoal" eval "$run" "$@" 2> >(grep -v '^Ran on' >&2)
}
play "Random taggers, random runners" policies.tagger.mode=random policies.runner.mode=random
play "Trained taggers, random runners" policies.runner.mode=random
play "Random taggers, trained runners" policies.tagger.mode=random
play "Trained taggers, trained runners"

printf '\nIts curves and a replay: %s\n' "$run/report.html"
