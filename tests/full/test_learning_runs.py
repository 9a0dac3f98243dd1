"""The shipped configs at full length."""

import pytest


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_spread_reaches_minus_ten(shoal, seed):
    shoal.run("train", "configs/mpe_spread.yaml", f"seed={seed}", "--out", "run")
    assert shoal.json("eval", "run", "--episodes", 4000)["policies"]["agent"]["return_mean"] >= -10


def test_spread_is_learned_on_an_emulated_gpu(emulated, shoal):
    emulated().run("train", "configs/mpe_spread.yaml", "train.env_steps=200k", "--device", "cuda", "--out", "run")
    assert shoal.json("eval", "run")["policies"]["agent"]["return_mean"] >= -18


def test_tag_takes_five_thousand_agents(emulated, shoal):
    crowd = ["configs/tag_continuous.yaml", "env.num_taggers=500", "env.num_runners=4500", "env.grid_length=300"]
    crowd += ["env.tagging_distance=0.002", "num_envs=1"]
    check = ["check", *crowd, "--steps", 2]
    assert emulated().json(*check, "--device", "cuda") == shoal.json(*check)
    assert shoal.json("train", *crowd, "train.iterations=1")["agent_steps"] == 32 * 5000
