"""The shipped configs at full length."""

import subprocess
import sys

import pytest


def test_every_result_holds_for_another_seed(root, build):
    subprocess.run([sys.executable, root / "bench/results.py", "--build", build, "--seeds", "11"], check=True)


@pytest.mark.parametrize(
    ("config", "overrides", "least"),
    [
        ("pendulum", ["train.env_steps=400k"], -500),
        ("pendulum_td3", ["train.env_steps=30k"], -500),
        ("cartpole", ["train.env_steps=100k", "policies.agent.gru_size=16", "policies.agent.hidden=[16]"], 60),
        ("mpe_spread", ["train.env_steps=200k", "policies.agent.algorithm=mappo"], -20),
    ],
)
def test_each_learner_learns_on_an_emulated_gpu(emulated, shoal, config, overrides, least):
    emulated().run("train", f"configs/{config}.yaml", *overrides, "--device", "cuda", "--out", "run")
    assert shoal.json("eval", "run")["policies"]["agent"]["return_mean"] >= least


def test_spread_is_learned_on_an_emulated_gpu(emulated, shoal):
    emulated().run("train", "configs/mpe_spread.yaml", "train.env_steps=400k", "--device", "cuda", "--out", "run")
    assert shoal.json("eval", "run")["policies"]["agent"]["return_mean"] >= -18


def test_tag_takes_five_thousand_agents(emulated, shoal):
    crowd = ["configs/tag_continuous.yaml", "env.num_taggers=500", "env.num_runners=4500", "env.grid_length=300"]
    crowd += ["env.tagging_distance=0.002", "num_envs=1"]
    check = ["check", *crowd, "--steps", 2]
    assert emulated().json(*check, "--device", "cuda") == shoal.json(*check)
    assert shoal.json("train", *crowd, "train.iterations=1")["agent_steps"] == 32 * 5000
