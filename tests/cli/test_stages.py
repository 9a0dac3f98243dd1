"""Runs in stages, and sweeps that load other sweeps."""

import json
import shutil

import pytest
from conftest import tensors
from resuming import checkpoints, results, train

CONFIG = """\
env: {name: tax_economy, num_workers: 4}
num_envs: 5
train: {rollout_steps: 2, checkpoint_every: 1, keep_checkpoints: 99}
policies:
  worker: &small {hidden: [8], epochs: 1, minibatches: 1, learning_rate: [[0, 0.01], [100%, 0]]}
  planner: *small
stages:
  - name: workers
    env_steps: 20
    policies.planner.script: flat
  - env_steps: 30
    env: {num_workers: 6}
    policies: {worker: {mode: frozen}}
  - name: both
    env_steps: 40
    train.alternate_every: 1
"""
STAGED = ["staged.yaml"]
PLAIN = [*STAGED, "stages=null"]


@pytest.fixture(autouse=True)
def config(tmp_path):
    (tmp_path / "staged.yaml").write_text(CONFIG)


def weights_of(shoal, run, policy):
    return {name: values for name, values in tensors(shoal.weights(run)).items() if name.startswith(policy)}


def test_one_log_has_all_stages_each_with_its_own_schedule(shoal):
    printed = shoal.run("train", *STAGED, "--out", "run").stderr
    lines = shoal.metrics("run")
    assert [(line["stage"], line["env_steps"]) for line in lines] == list(
        zip([1, 1, 2, 2, 2, 3, 3, 3, 3], range(10, 100, 10), strict=True)
    )
    rates = [line["policies"]["planner"].get("learning_rate", -1) for line in lines]
    assert rates == pytest.approx([-1, -1, 0.01, 0.01 * 2 / 3, 0.01 / 3, -1, 0.0075, -1, 0.0025])
    assert "stage 3 of 3: both" in printed
    assert '{"envSteps":50,"name":"both"}' in (shoal.folder / "run/report.html").read_text()
    shoal.run("train", "run/config.yaml", "--out", "again")
    assert results(shoal, "again") == results(shoal, "run")


@pytest.mark.parametrize("stop", [1, 2, 3, 5, 6])
def test_a_resume_differs_by_nothing(shoal, stop):
    train(shoal, STAGED, 9, "whole")
    train(shoal, STAGED, stop, "parts")
    train(shoal, STAGED, 9, "parts", "--resume")
    assert results(shoal, "parts") == results(shoal, "whole")


def test_a_damaged_checkpoint_falls_back_into_the_stage_before(shoal):
    train(shoal, STAGED, 9, "whole")
    train(shoal, STAGED, 3, "parts")
    checkpoints(shoal, "parts")[-1].write_bytes(b"broken")
    train(shoal, STAGED, 9, "parts", "--resume")
    assert results(shoal, "parts") == results(shoal, "whole")


def test_a_resume_may_change_only_what_is_yet_to_come(shoal):
    train(shoal, STAGED, 3, "runs/staged")
    for change, cause in (
        ("stages.1.env_steps=10", "stage is"),
        ("stages.2.env.num_workers=5", "num_workers is"),
        ("stages.1.env.top_skill=3", "finished stage 1"),
    ):
        assert cause in train(shoal, [*STAGED, change], 9, "runs/staged", "--resume", status=2).stderr
    shoal.run("train", *STAGED, "stages.both.env.top_skill=5", "--resume")
    assert len(shoal.metrics("runs/staged")) == 9


def test_weights_are_scored_in_the_stage_that_they_come_from(shoal):
    shoal.run("train", *STAGED, "--out", "run")
    first = shoal.json("eval", checkpoints(shoal, "run")[1], "--episodes", 4)
    assert first["environment"]["tax_rate.0"] == pytest.approx(0.3)
    assert "planner (planner of" in shoal.run("eval", "run", "--episodes", 4).stdout
    shoal.run("replay", checkpoints(shoal, "run")[3], "--out", "second.json")
    assert len(json.loads((shoal.folder / "second.json").read_text())["groups"]["worker"]) == 6


def test_the_latest_budget_counts(shoal):
    assert shoal.json("train", *STAGED, "train.env_steps=120", "--out", "run")["env_steps"] == 120
    shoal.run("train", "run/config.yaml", "sweep.stages.both.env_steps=[10, 20]", "--out", "sweep")
    assert [len(shoal.metrics(f"sweep/env_steps={steps}/seed-0")) for steps in (10, 20)] == [6, 7]
    assert shoal.json("train", "cartpole", "stages=[{env_steps: 1}, {env_steps: 1}]")["env_steps"] < 10_000


def test_a_random_stage_keeps_its_mode_and_passes_a_load_on(shoal):
    shoal.run("train", *STAGED, "stages.3.policies.planner.mode=random", "--out", "run")
    assert "planner (random)" in shoal.run("eval", "run", "--episodes", 2).stdout
    loads = [
        "stages.1.policies.planner.script=null",
        "stages.1.policies.planner.mode=random",
        "policies.planner.load=run",
    ]
    train(shoal, [*STAGED, *loads, "stages.2.policies.planner.mode=frozen"], 3, "second")
    assert weights_of(shoal, "second", "planner") == weights_of(shoal, "run", "planner") != {}


def test_a_turn_that_never_comes_is_pointed_out(shoal):
    assert "planner gets no turn" in shoal.run("train", *STAGED, "stages.3.train.alternate_every=4").stderr


def test_stages_are_swept_like_any_keys(shoal):
    shoal.run("train", *STAGED, "seeds=[1, 2]", "sweep.stages.workers.env_steps=[10, 30]", "--out", "sweep")
    shoal.run("train", *STAGED, "seed=2", "stages.1.env_steps=30", "--out", "alone")
    assert results(shoal, "sweep/env_steps=30/seed-2") == results(shoal, "alone")
    assert len(shoal.json("report", "sweep", "--metric", "welfare")["groups"]) == 2


def test_a_sweep_on_a_gpu_goes_through_its_stages(emulated):
    shoal = emulated()
    shoal.run("train", *STAGED, "seeds=[1, 2]", "--out", "sweep")
    shoal.run("train", *STAGED, "seed=2", "--out", "alone")
    assert results(shoal, "sweep/seed-2") == results(shoal, "alone")


def test_ranks_and_gpus_change_stage_together(shoal, mpirun, gpus):
    assert mpirun(shoal, 2).json("train", *STAGED, "--out", "ranks")["finished"]
    assert gpus(2).json("train", *STAGED, "--out", "gpus")["replicas"] == 2


def test_a_loaded_policy_is_loaded_once(shoal):
    train(shoal, PLAIN, 1, "first")
    loads = [*STAGED, "policies.worker.load=first"]
    train(shoal, loads, 2, "two")
    train(shoal, loads, 4, "four")
    assert (
        weights_of(shoal, "four", "worker")
        == weights_of(shoal, "two", "worker")
        != weights_of(shoal, "first", "worker")
    )
    train(shoal, [*STAGED, "stages.2.policies.worker.load=first"], 4, "again")
    assert weights_of(shoal, "again", "worker") == weights_of(shoal, "first", "worker")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("stages={a: 1}", "stages must be a list"),
        ("stages=[{name: a}, {name: b}]", "stages.1 needs env_steps"),
        ("stages.1.env_steps=soon", "stages.1.env_steps must be"),
        ("stages.3.name=workers", "of an earlier stage"),
        ("stages.bth.env_steps=5", "no entry of stages is 'bth'"),
        ("stages=[{env_steps: 25%}, {env_steps: 25%}]", "add up to 500000 env steps"),
        ("stages.2.num_envs=7", "stages.2 cannot set 'num_envs'"),
        ("stages.3.policies.worker.gama=1", "in stage 3: "),
        ("stages.3.policies.worker.hidden=[9]", "differs from the loaded policy's"),
        ("stages.1.policies.worker.mode=frozen", "is frozen, so set `load`"),
    ],
)
def test_a_mistake_in_any_stage_is_refused_at_the_start(shoal, change, cause):
    assert cause in shoal.run("train", *STAGED, change, "--out", "run", status=2).stderr
    assert not (shoal.folder / "run").exists()


def test_loading_a_sweep_pairs_the_runs_by_seed_and_variant(shoal):
    swept = [*PLAIN, "seeds=[1, 2]", "sweep.env.top_skill=[5, 9]"]
    train(shoal, swept, 1, "first")
    second = [*swept, "policies.worker.mode=frozen", "policies.worker.load=first"]
    train(shoal, second, 2, "second")
    runs = [f"top_skill={skill}/seed-{seed}" for skill in (5, 9) for seed in (1, 2)]
    for run in runs:
        assert weights_of(shoal, f"second/{run}", "worker") == weights_of(shoal, f"first/{run}", "worker")
    assert len(shoal.json("report", "second", "--metric", "welfare")["groups"]) == 2
    assert "without the seed 3" in train(shoal, [*second, "seeds=[1, 3]"], 2, "third", status=2).stderr
    assert "several variants" in train(shoal, [*second, "sweep=null"], 2, "third", status=2).stderr

    shutil.rmtree(shoal.folder / "first")
    train(shoal, second, 3, "second", "--resume")
    shutil.rmtree(shoal.folder / "second" / runs[1])
    assert "put that back" in train(shoal, second, 3, "second", "--resume", status=2).stderr
