"""peer_pufferlib_sim.py cartpole|warehouse ENVS: one of PufferLib's C environments under random actions."""

import sys

import numpy as np
import ocean
from worker import serve

STEPS = 128


def main(name: str, envs: int) -> None:
    batch = ocean.make(name, envs)
    batch.reset()
    # As in its own speed test, the actions are drawn beforehand, in its favour. They are too many for a processor to
    # learn their branches.
    draws = np.random.default_rng(0).integers(batch.single_action_space.n, size=(STEPS, batch.num_agents))
    script = list(draws.astype(batch.actions.dtype))

    def play() -> int:
        for actions in script:
            batch.step(actions)
        return STEPS * envs

    serve(ocean.NAME, play)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
