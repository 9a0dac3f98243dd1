"""python_overhead.py BATCH_LOOP: what stepping a batch from Python costs, beside the same loop in C++."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import shoal

ENVS, STEPS, ROUNDS = 1024, 5000, 5


def in_cpp(program: str) -> float:
    return float(subprocess.run([program, str(ENVS), str(STEPS)], check=True, stdout=subprocess.PIPE).stdout)


def in_python(dtype: str, *, shares_anew: bool = False) -> float:
    batch = shoal.Batch("mpe_spread", {"num_envs": ENVS, "device": "cpu", "threads": 1})
    batch.sample_actions()
    actions = batch.actions().to_host().astype(dtype)

    start = time.perf_counter()
    for _ in range(STEPS):
        batch.set_actions(actions)
        batch.step()
        if shares_anew:
            np.from_dlpack(batch.observations())
    return (time.perf_counter() - start) / STEPS


def main(program: str) -> None:
    loops: dict[str, Callable[[], float]] = {
        "C++": partial(in_cpp, program),
        "Python": partial(in_python, "int32"),
        "Python, int64 actions": partial(in_python, "int64"),
        "Python, from_dlpack on each step": partial(in_python, "int32", shares_anew=True),
    }
    rounds = [{name: loop() for name, loop in loops.items()} for _ in range(ROUNDS)]  # in turn, so that drift is shared
    best = {name: min(times[name] for times in rounds) for name in loops}
    print(f"set_actions and step on {ENVS} mpe_spread environments and one CPU thread, best of {ROUNDS}")
    for name, seconds in best.items():
        print(f"{name:<34}{seconds * 1e6:6.1f} us a step {seconds / best['C++']:6.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
