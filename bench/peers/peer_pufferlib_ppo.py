"""peer_pufferlib_ppo.py ENVS dense|lstm: PufferLib's trainer and default policy on its CartPole."""

import ctypes
import sys
from types import ModuleType
from typing import Any

import ocean
import puffer_recipe as recipe
from worker import serve

NEVER = 10**12
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


def keep_freed_memory() -> None:
    """Otherwise malloc hands large tensors back to the kernel, and their page faults slow the trainer."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    mallopt(M_MMAP_MAX, 0)


def new_trainer(envs: int, lstm: bool) -> Any:  # noqa: ANN401 - PufferLib has no types
    batch = ocean.make("cartpole", envs)
    # Its hyperparameter search, which is not used here, imports Pyro, and Pyro fails to load with this PyTorch.
    sys.modules["pufferlib.sweep"] = ModuleType("sweep")
    from pufferlib import models, pufferl

    batch.agents_per_batch = envs  # the trainer reads this, and the environment misspells it
    policy = models.Default(batch, recipe.WIDTH)
    if lstm:
        policy = models.LSTMWrapper(batch, policy, recipe.WIDTH, recipe.WIDTH)
    del sys.argv[1:]  # it would take them for its own
    config = pufferl.load_config("puffer_cartpole")["train"] | {
        "env": "puffer_cartpole",
        "device": "cpu",
        "use_rnn": lstm,
        "optimizer": "adam",  # as in shoal, and less work than its default, Muon
        "learning_rate": recipe.LEARNING_RATE,
        "vf_clip_coef": recipe.VALUE_CLIP,
        "bptt_horizon": recipe.ROLLOUT_STEPS,
        "update_epochs": recipe.EPOCHS,
        "minibatch_size": envs * recipe.ROLLOUT_STEPS // recipe.MINIBATCHES,
        "total_timesteps": NEVER,
        "checkpoint_interval": NEVER,
    }
    trainer = pufferl.PuffeRL(config, batch, policy)  # with no logger, it reports to no tracker
    trainer.utilization.stop()
    trainer.print_dashboard = lambda: None
    return trainer


def main(envs: int, network: str) -> None:
    keep_freed_memory()
    trainer = new_trainer(envs, network == "lstm")

    def iterate() -> int:
        before = trainer.global_step
        trainer.evaluate()
        trainer.train()
        return int(trainer.global_step - before)

    serve(ocean.NAME, iterate)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
