"""peer_grid.py NAME TASK: one environment of lbforaging or rware under random actions."""

import sys
from importlib.metadata import version

import numpy as np
from grid_games import PACKAGES, make
from worker import serve

STEPS = 500


def main(name: str, task: str) -> None:
    env, random = make(name, task), np.random.default_rng(0)
    env.reset(seed=0)

    def play() -> int:
        for actions in random.integers(env.action_space[0].n, size=(STEPS, len(env.action_space))).tolist():
            if any(env.step(actions)[2:4]):
                env.reset()
        return STEPS

    serve(f"{PACKAGES[name]} {version(PACKAGES[name])}", play)


if __name__ == "__main__":
    main(*sys.argv[1:])
