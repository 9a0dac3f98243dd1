"""peer_cartpole.py EnvPool|Gymnasium ENVS: a batch of CartPoles under random actions."""

import sys
from importlib.metadata import version
from typing import Any

import numpy as np
from worker import serve

STEPS = 128


def make(library: str, envs: int) -> Any:  # noqa: ANN401
    if library == "EnvPool":
        import envpool

        return envpool.make("CartPole-v1", env_type="gymnasium", num_envs=envs, num_threads=1)
    import gymnasium

    # Its NumPy version, which is far faster than a loop over single environments.
    return gymnasium.make_vec("CartPole-v1", envs, vectorization_mode="vector_entry_point")


def main(library: str, envs: int) -> None:
    batch = make(library, envs)
    batch.reset()
    random = np.random.default_rng(0)

    # Both spend a step on each reset. It counts as an env step, in their favour.
    def play() -> int:
        for actions in random.integers(2, size=(STEPS, envs), dtype=np.int32):
            batch.step(actions)
        return STEPS * envs

    serve(f"{library} {version(library)}", play)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
