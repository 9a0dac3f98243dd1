"""Sweeps over config keys."""

import math
import re

import pytest

SMALL = ["train", "configs/cartpole.yaml", "num_envs=4", "train.rollout_steps=8", "train.iterations=2"]
RATES = "sweep.policies.agent.learning_rate=[1e-4, 0.01]"
GRID = [*SMALL, RATES, "sweep.policies.agent.hidden=[[8], [8, 16]]", "seeds=[1, 2]"]
RUNS = [
    f"hidden={hidden},learning_rate={rate}/seed-{seed}"
    for hidden in ("8", "8x16")
    for rate in ("0.01", "1e-4")
    for seed in (1, 2)
]


def runs_in(folder):
    return sorted(str(config.parent.relative_to(folder)) for config in folder.glob("*/*/config.yaml"))


def test_each_run_is_the_one_that_its_keys_give_alone(shoal):
    assert len(shoal.json(*GRID, "--out", "sweep")["runs"]) == 8
    assert runs_in(shoal.folder / "sweep") == RUNS
    assert len({shoal.weights(f"sweep/{run}") for run in RUNS}) == 8
    shoal.run(*SMALL, "policies.agent.learning_rate=0.01", "policies.agent.hidden=[8, 16]", "seed=2", "--out", "alone")
    assert shoal.weights("alone") == shoal.weights(f"sweep/{RUNS[5]}")

    scores = shoal.json("eval", "sweep", "--episodes", 9)["runs"]
    assert scores[5] == {"folder": f"sweep/{RUNS[5]}", **shoal.json("eval", "alone", "--episodes", 9)}
    groups = shoal.json("report", "sweep")["groups"]
    assert [group["seeds"] for group in groups] == [[1, 2]] * 4
    assert groups[2]["name"] == "hidden=[8, 16] learning_rate=0.01"


def test_it_resumes_as_a_whole_or_a_run_at_a_time_and_may_grow(shoal):
    shoal.run(*GRID, "train.iterations=4", "--out", "whole")
    shoal.run(*GRID, "seeds=[1]", "sweep.policies.agent.hidden=[[8]]")
    shoal.run("train", f"runs/cartpole/{RUNS[0]}/config.yaml", "train.iterations=3", "--resume")
    result = shoal.json(*GRID, "train.iterations=4", "--resume")
    assert sorted(run["resumed_from_iteration"] for run in result["runs"]) == [0] * 6 + [2, 3]
    for run in RUNS:
        assert shoal.weights(f"runs/cartpole/{run}") == shoal.weights(f"whole/{run}")


def test_ranks_share_it_out(shoal, mpirun):
    shoal.run(*GRID, "--out", "one")
    assert len(mpirun(shoal, 3).json(*GRID, "--out", "three")["runs"]) == 8
    for run in RUNS:
        assert shoal.weights(f"three/{run}") == shoal.weights(f"one/{run}")


def test_gpus_share_it_out(gpus):
    told = gpus(2).run(*SMALL, RATES, "train.iterations=1", "policies.agent.hidden=[8]", "--out", "sweep").stderr
    assert "cuda:0" in told
    assert "cuda:1" in told


def test_a_failed_run_leaves_the_others(shoal):
    failed = shoal.run(*SMALL, "threads=1", "sweep.env.start_states=[bad.json, null]", "--out", "s", status=2).stderr
    assert "start_states=bad.json" in failed
    assert not (shoal.folder / "s").exists()
    (shoal.folder / "bad.json").write_text('[{"state": [1e30, 0, 0, 0]}, {"state": [-1e30, 0, 0, 0]}]')
    failed = shoal.run(*SMALL, "threads=1", "sweep.env.start_states=[bad.json, null]", "--out", "s", status=1).stderr
    assert "start_states=bad.json, seed 0: " in failed.splitlines()[-1]
    assert len(shoal.metrics("s/start_states=null/seed-0")) == 2


def test_sections_join_the_configs_keys_and_overrides_end_an_axis(shoal):
    (shoal.folder / "c.yaml").write_text(
        "env: {name: cartpole}\nnum_envs: 4\ntrain: {iterations: 1}\npolicies: {agent: {hidden: [24]}}\n"
        "sweep:\n  policies.agent: [{algorithm: a2c}, {algorithm: ppo, epochs: 3}]\n  train: {rollout_steps: [4, 8]}\n"
    )
    a2c, ppo = shoal.json(
        "report", *[run["folder"] for run in shoal.json("train", "c.yaml", "train.rollout_steps=5")["runs"]]
    )["groups"]
    assert (a2c["name"], ppo["name"]) == ("algorithm=a2c", "algorithm=ppo")
    config = (shoal.folder / ppo["folders"][0] / "config.yaml").read_text()
    assert all(line in config for line in ("hidden: [24]", "epochs: 3", "rollout_steps: 5"))


def test_a_range_is_one_value(shoal):
    ranges = "sweep.env.local_ratio=[{uniform: [0.4, 0.6]}, {log_uniform: [0.1, 1]}, 0.5]"
    shoal.run("train", "configs/mpe_spread.yaml", *SMALL[2:], "env.local_ratio=0.2", ranges, "--out", "s")
    assert runs_in(shoal.folder / "s")[-1] == "local_ratio=uniform_0.4_0.6/seed-0"
    names = [group["name"].removeprefix("local_ratio=") for group in shoal.json("report", "s")["groups"]]
    assert names == ["0.5", "{log_uniform: [0.1, 1]}", "{uniform: [0.4, 0.6]}"]


def test_a_random_search_fills_its_ranges_and_extends(shoal):
    search = [*SMALL, "train.iterations=1", "policies.agent.hidden=[8]", "--out", "s", "--resume"]
    search += [
        "sweep.policies.agent.learning_rate={log_uniform: [1e-6, 1e-2]}",
        "sweep.policies.agent.epochs={integers: [1, 3]}",
    ]
    shoal.run(*search, "sweep.samples=5")
    first = runs_in(shoal.folder / "s")
    shoal.run(*search, "sweep.samples=48")
    runs = runs_in(shoal.folder / "s")
    assert (len(first), len(runs)) == (5, 48)
    epochs, rates = zip(*(re.match(r"epochs=(\d),learning_rate=(.*)/", run).groups() for run in runs), strict=True)
    exponents = [math.log10(float(rate)) for rate in rates]
    assert set(epochs) == {"1", "2", "3"}
    assert -6 <= min(exponents) < max(exponents) <= -2
    assert sum(exponents) / 48 == pytest.approx(-4, abs=4 * 4 / math.sqrt(12 * 48))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["sweep.num_envs=8"], "must be a list"),
        (["sweep.num_envs=[]"], "must be a list"),
        (["sweep.num_envs=[4, 4]"], "twice"),
        (["sweep.num_evns=[4]"], "did you mean num_envs"),
        (["sweep.num_envs=[4, 1G]"], "num_envs=1G: "),
        (["sweep.policies.agent.gamma=[0.9, 7]"], "gamma=7: "),
        (["sweep.seed=[1, 2]"], "`seeds`"),
        (["sweep.device=[cpu]"], "cannot be swept"),
        (["sweep.env=[{plugin: a.so}]"], "plug-ins"),
        (["sweep.num_envs={integers: [1, 9]}"], "sweep.samples"),
        (["sweep.num_envs={integers: [9]}", "sweep.samples=2"], "two rising numbers"),
        (["sweep.policies.agent.gamma={log_uniform: [0, 1]}", "sweep.samples=2"], "above 0"),
        ([f"sweep.num_envs={list(range(1, 401))}", "seeds=[1, 2, 3]"], "1200 runs"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(shoal, keys, message):
    assert message in shoal.run(*SMALL, *keys, "--out", "sweep", status=2).stderr
    assert not (shoal.folder / "sweep").exists()
