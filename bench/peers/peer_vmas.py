"""peer_vmas.py ENVS: VMAS's spread under random actions."""

import sys
from importlib.metadata import version

import recipe
import torch
import vmas
from worker import serve


def main(envs: int) -> None:
    batch = vmas.make_env("simple_spread", envs, continuous_actions=False, seed=0, n_agents=recipe.AGENTS)

    # All episodes end together, so one call resets them, which is far faster than a call for each.
    def episode() -> int:
        batch.reset()
        for actions in torch.randint(batch.action_space[0].n, (recipe.EPISODE_STEPS, recipe.AGENTS, envs, 1)):
            batch.step(list(actions))
        return recipe.EPISODE_STEPS * envs

    serve(f"VMAS {version('vmas')}", episode)


if __name__ == "__main__":
    with torch.inference_mode():
        main(int(sys.argv[1]))
