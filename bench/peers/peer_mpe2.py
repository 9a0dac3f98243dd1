"""peer_mpe2.py: one of mpe2's spread environments under random actions."""

from importlib.metadata import version

import numpy as np
import recipe
from mpe2 import simple_spread_v3
from worker import serve


def main() -> None:
    env = simple_spread_v3.parallel_env(
        N=recipe.AGENTS, local_ratio=recipe.LOCAL_RATIO, max_cycles=recipe.EPISODE_STEPS, continuous_actions=False
    )
    env.reset(seed=0)
    random = np.random.default_rng(0)

    def episode() -> int:
        env.reset()
        for actions in random.integers(recipe.CHOICES, size=(recipe.EPISODE_STEPS, recipe.AGENTS)):
            env.step(dict(zip(env.agents, actions, strict=True)))
        return recipe.EPISODE_STEPS

    serve(f"mpe2 {version('mpe2')}", episode)


if __name__ == "__main__":
    main()
