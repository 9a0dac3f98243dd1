"""Runs that go on from a checkpoint, where they were or elsewhere."""

import json
import os
import shutil

import pytest
from conftest import tensors
from resuming import OFTEN, SPREAD, checkpoints, results, train

SMOOTH = [*SPREAD, "env.continuous_actions=true", "env.max_cycles=4"]  # episodes end with the rollouts
TAG = ["configs/tag_continuous.yaml", "num_envs=3", "train.rollout_steps=4", "env.episode_length=6"]
TAG += ["env.tagging_distance=0.1", "policies.runner.minibatches=2"]
REPLAY = "algorithm: td3, warmup_steps: 30, updates: 2, batch_size: 16, hidden: [16], noise: ornstein_uhlenbeck"
FEW = "warmup_steps: 12, updates: 2, batch_size: 6, replay_size: 140, hidden: [8]"
SMAX = ["configs/smax.yaml", "env.scenario=3m", "env.max_steps=5", "num_envs=4", "train.rollout_steps=4"]
LEARNERS = {
    "ppo": SPREAD,
    "gaussian_a2c": [*SMOOTH, "policies.agent={algorithm: a2c, shared_layers: true}"],
    "recurrent_mappo": [*SMOOTH, "policies.agent={algorithm: mappo, gru_size: 8, hidden: [8], epochs: 1}"],
    "td3": [*SMOOTH, f"policies.agent={{{REPLAY}, n_step: 3}}"],
    "td3_with_a_full_ring": [*SMOOTH, "env.max_cycles=5", f"policies.agent={{{REPLAY}, replay_size: 130}}"],
    "masac": [*SMOOTH, f"policies.agent={{algorithm: sac, central_critic: true, {FEW}}}"],
    "maddpg_among_others": [*TAG, "policies.tagger.mode=random", f"policies.runner={{algorithm: maddpg, {FEW}}}"],
    "recurrent_qmix": [
        *SMAX,
        f"policies.agent={{algorithm: qmix, gru_size: 8, target_period: 2, {FEW}}}",
    ],
    "iql": [*TAG, "policies.tagger.mode=random", f"policies.runner={{algorithm: iql, {FEW}}}"],
    "recurrent_pqn": [*SMAX, "policies.agent={algorithm: pqn, hidden: [8], gru_size: 8, epochs: 1, minibatches: 2}"],
    "maddpg_for_each_agent": [*SMOOTH, f"policies.agent={{algorithm: maddpg, network_per_agent: true, {FEW}}}"],
    "curriculum": [*SPREAD, "env.max_cycles={integers: [2, 6]}", "env.local_ratio=[[0, 0], [100, 1]]"],
    "recurrent_league": [
        *["configs/leduc_poker.yaml", "num_envs=6", "train.rollout_steps=3", "train.env_steps=1M"],
        "policies.agent={hidden: [8], gru_size: 8, epochs: 1, minibatches: 1, magnet_weight: 1}",
        "league={snapshots: 2, snapshot_every: 1, sampling: prioritized}",
    ],
    "agents_that_leave": [*TAG, "policies.tagger.mode=random"],
}
each_learner = pytest.mark.parametrize("config", LEARNERS.values(), ids=LEARNERS)


def expect_an_exact_resume(program, config):
    train(program, config, 5, "whole")
    train(program, config, 3, "parts", "--resume")
    assert json.loads(train(program, config, 5, "parts", "--resume", "--json").stdout)["resumed_from_iteration"] == 3
    assert results(program, "parts") == results(program, "whole")
    assert checkpoints(program, "parts")[-1].read_bytes() == checkpoints(program, "whole")[-1].read_bytes()


@each_learner
def test_a_resumed_run_has_the_same_bits(shoal, config):
    expect_an_exact_resume(shoal, [*config, "shards=2"])


@each_learner
def test_a_resumed_run_has_the_same_bits_on_a_gpu(emulated, config):
    expect_an_exact_resume(emulated(), config)


@pytest.mark.parametrize("name", ["td3", "masac", "recurrent_qmix", "recurrent_pqn", "recurrent_league"])
def test_a_resumed_run_has_the_same_bits_over_ranks(shoal, mpirun, name):
    expect_an_exact_resume(mpirun(shoal, 2), [*LEARNERS[name], "shards=3"])


@pytest.mark.parametrize("name", ["masac", "recurrent_qmix"])
def test_a_run_that_saves_no_replay_buffer_refills_it(shoal, name):
    config = [*LEARNERS[name], "policies.agent.save_replay=false"]
    train(shoal, config, 3, "run")
    assert b".replay." not in checkpoints(shoal, "run")[-1].read_bytes()
    assert "learns nothing for 12 env steps" in train(shoal, config, 5, "run", "--resume").stderr
    learned = [line["policies"]["agent"]["samples"] > 0 for line in shoal.metrics("run")]
    assert learned == [False, True, True, False, True]


@pytest.mark.parametrize("name", ["recurrent_mappo", "recurrent_qmix", "recurrent_league", "maddpg_for_each_agent"])
def test_a_resumed_run_has_the_same_bits_over_gpus(gpus, name):
    expect_an_exact_resume(gpus(2), LEARNERS[name])


def test_a_frozen_recurrent_opponent_keeps_its_memory(shoal):
    train(shoal, [*TAG, "policies.tagger.gru_size=8"], 1, "first")
    expect_an_exact_resume(shoal, [*TAG, "policies.tagger={load: first, mode: frozen}"])


@pytest.mark.parametrize("config", [TAG, ["parts/config.yaml"]], ids=["as_typed", "as_recorded"])
def test_a_run_goes_on_once_the_weights_that_it_loaded_are_gone(shoal, config):
    train(shoal, [*TAG, "policies.tagger.hidden=[24]", "policies.runner.gru_size=8"], 1, "first")
    loading = ["policies.tagger={load: first, mode: frozen}", "policies.runner={load: first, minibatches: 2}"]
    train(shoal, [*TAG, *loading], 5, "whole")
    train(shoal, [*TAG, *loading], 3, "parts")
    shutil.rmtree(shoal.folder / "first")
    config = [*config, *loading] if config is TAG else config
    assert "note:" not in train(shoal, config, 5, "parts", "--resume").stderr
    assert results(shoal, "parts") == results(shoal, "whole")
    assert "first" in train(shoal, config, 5, "new", "--resume", status=2).stderr
    assert "first" in train(shoal, config, 5, "parts", "--overwrite", status=2).stderr


@pytest.mark.parametrize("change", ["removed", "replaced"])
def test_a_league_goes_on_without_the_files_of_its_opponents(shoal, change):
    train(shoal, [*TAG, "policies.tagger.hidden=[24]", "policies.runner.gru_size=8", "seeds=[1, 2]"], 1, "pool")
    config = [*TAG, "league={opponents: [pool], sampling: prioritized}"]
    train(shoal, config, 5, "whole")
    train(shoal, config, 3, "parts")
    shutil.rmtree(shoal.folder / "pool/seed-1")
    if change == "replaced":
        train(shoal, [*TAG, "policies.tagger={hidden: [24], activation: relu}"], 1, "pool/seed-1")
    train(shoal, ["parts/config.yaml"], 5, "parts", "--resume")
    assert results(shoal, "parts") == results(shoal, "whole")


def expect_a_move(origin, destination, config, *there):
    """Without learning, the rollouts after a move are those of a run that stayed."""
    config = [*config, "policies.agent.learning_rate=0", "precision=fp32"]
    train(origin, config, 7, "stayed")
    train(origin, config, 3, "moved")
    train(destination, [*config, *there], 7, "moved", "--resume")
    stayed, moved = (
        [line["policies"]["agent"]["return_mean"] or 0 for line in origin.metrics(run)] for run in ("stayed", "moved")
    )
    assert any(stayed[3:])
    assert moved == pytest.approx(stayed, rel=1e-3)
    if not any(".rank" in file.name for run in ("stayed", "moved") for file in checkpoints(origin, run)):
        stayed, moved = (tensors(checkpoints(origin, run)[-1].read_bytes()) for run in ("stayed", "moved"))
        for name in (name for name in stayed if "_moment" not in name):  # those follow the shards' own minibatches
            assert moved[name] == pytest.approx(stayed[name], rel=1e-3, abs=1e-3), name


moving = pytest.mark.parametrize(
    "config", [LEARNERS[name] for name in ("ppo", "recurrent_mappo", "td3_with_a_full_ring")]
)


@moving
def test_a_checkpoint_moves_to_other_shards(shoal, config):
    expect_a_move(shoal, shoal, [*config, "shards=2"], "shards=3")


@moving
def test_a_checkpoint_moves_between_back_ends(shoal, emulated, config):
    expect_a_move(shoal, emulated(), config)
    for run in ("stayed", "moved"):
        shutil.rmtree(shoal.folder / run)
    expect_a_move(emulated(), shoal, config)


@pytest.mark.parametrize(("before", "after"), [(3, 2), (1, 2)])
def test_a_checkpoint_moves_to_other_ranks(shoal, mpirun, before, after):
    expect_a_move(mpirun(shoal, before), mpirun(shoal, after), LEARNERS["td3_with_a_full_ring"])


def test_an_automatic_size_is_taken_from_the_checkpoint(shoal):
    for keys, run in (([], "one"), (["seeds=[4]"], "sweep")):
        for iterations in (1, 2):
            train(shoal, [*SPREAD, *keys, "num_envs=auto", f"threads={iterations}"], iterations, run, "--resume")
    for first, second in (shoal.metrics("one"), shoal.metrics("sweep/seed-4")):
        assert second["env_steps"] == 2 * first["env_steps"]


@pytest.mark.parametrize(
    "change",
    [
        "num_envs=8",
        "seed=5",
        "env.N=4",
        "env.name=mpe_reference",
        "train.rollout_steps=5",
        "policies.agent.hidden=[32]",
        "policies.agent.algorithm=mappo",
        "policies.agent.epochs=3",
    ],
)
def test_a_config_that_does_not_fit_is_refused_by_its_key(shoal, change):
    train(shoal, SPREAD, 2, "run")
    files = {file: file.read_bytes() for file in (shoal.folder / "run").rglob("*.*")}
    assert f"{change.split('=')[0]} is " in train(shoal, [*SPREAD, change], 4, "run", "--resume", status=2).stderr
    assert files == {file: file.read_bytes() for file in (shoal.folder / "run").rglob("*.*")}


def test_a_scheduled_value_may_change_and_is_noted(shoal):
    train(shoal, SPREAD, 2, "run")
    before = shoal.parameters("run")
    said = train(shoal, [*SPREAD, "policies.agent.learning_rate=0"], 4, "run", "--resume").stderr
    assert "policies.agent.learning_rate changes" in said
    assert shoal.parameters("run") == before


def test_resuming_a_finished_run_changes_nothing(shoal):
    train(shoal, SPREAD, 3, "run")
    before = results(shoal, "run")
    for budget in (3, 2):
        result = json.loads(train(shoal, SPREAD, budget, "run", "--resume", "--json").stdout)
        assert (result["iterations"], result["env_steps"], result["finished"]) == (3, 3 * 28, True)
    assert results(shoal, "run") == before


def test_without_out_the_latest_run_is_resumed(shoal):
    for _ in range(2):
        shoal.run("train", *SPREAD, "train.iterations=1")
    shoal.run("train", *SPREAD, "train.iterations=2", "--resume")
    shoal.run("train", "runs/mpe_spread/config.yaml", "train.iterations=3", "--resume")
    assert [len(shoal.metrics(run)) for run in ("runs/mpe_spread", "runs/mpe_spread-2")] == [3, 2]


def test_only_the_latest_checkpoints_are_kept(shoal):
    train(shoal, OFTEN, 3, "run")
    shutil.copy(checkpoints(shoal, "run")[0], shoal.folder / "run/checkpoints/0000000002.best.safetensors")
    train(shoal, OFTEN, 9, "run", "--resume")
    assert [int(file.name.split(".")[0]) for file in checkpoints(shoal, "run")] == [2, 6, 8, 9]
    train(shoal, [*OFTEN, "train.keep_checkpoints=1"], 4, "run", "--overwrite")
    assert [file.name[9:] for file in checkpoints(shoal, "run")] == ["2.best.safetensors", "4.safetensors"]


def test_resume_never_replaces_what_it_cannot_continue(shoal):
    train(shoal, SPREAD, 2, "run")
    before = results(shoal, "run")
    shutil.rmtree(shoal.folder / "run/checkpoints")
    assert "no intact checkpoint" in train(shoal, SPREAD, 4, "run", "--resume", status=1).stderr
    assert results(shoal, "run") == before
    (shoal.folder / "project").mkdir()
    (shoal.folder / "project/config.yaml").write_text("# mine")
    assert "already holds config.yaml" in train(shoal, SPREAD, 4, "project", "--resume", status=2).stderr


def test_no_seed_trains_with_a_config_that_does_not_fit_another(shoal):
    train(shoal, [*SPREAD, "seeds=[2]"], 1, "sweep")
    train(shoal, [*SPREAD, "seeds=[1, 2]", "policies.agent.gamma=0.5"], 2, "sweep", "--resume", status=2)
    assert os.listdir(shoal.folder / "sweep") == ["seed-2"]


def test_sweeps_and_single_runs_keep_out_of_each_others_folders(shoal):
    train(shoal, [*SPREAD, "seeds=[1]"], 1, "sweep")
    assert "holds a sweep" in train(shoal, SPREAD, 1, "sweep", "--resume", status=2).stderr
    assert "such as sweep/seed-1" in shoal.run("replay", "sweep", "--out", "a.html", status=2).stderr
    assert "holds a single run" in train(shoal, [*SPREAD, "seeds=[1]"], 1, "sweep/seed-1", status=2).stderr


def test_resuming_loads_no_plugin_that_only_the_folder_names(shoal):
    train(shoal, SPREAD, 1, "run")
    config = shoal.folder / "run/config.yaml"
    config.write_text(config.read_text().replace("plugin: ~", "plugin: x.so"))
    train(shoal, SPREAD, 1, "run", "--resume")
    assert "--trust-plugin" in (shoal.folder / "run/report.html").read_text()


STORED = ["format-1/recurrent_mappo", "format-1/td3", "format-2/layer_lists", "format-2/td3"]
STORED += ["format-2/masac", "format-2/recurrent_qmix", "format-2/conv", "format-2/attention", "format-2/turns"]
STORED += ["format-2/league", "format-2/network_per_agent", "format-2/stages"]


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_goes_on_as_it_did(shoal, root, name):
    stored = root / "tests/data/runs" / name
    shutil.copytree(stored, shoal.folder / "run")
    assert "Resumed from iteration 3" in shoal.run("train", "run/config.yaml", "train.iterations=5", "--resume").stderr
    expected = json.loads((stored / "iteration-5.json").read_text())["policies"]["agent"]
    for key, value in expected.items():
        assert (shoal.metrics("run")[-1]["policies"]["agent"][key] or 0) == pytest.approx(
            value or 0, rel=1e-3, abs=1e-6
        )


def test_a_run_from_before_bf16_reached_the_cpu_stays_in_fp32(shoal, root):
    shutil.copytree(root / "tests/data/runs/format-1/recurrent_mappo", shoal.folder / "run")
    for iterations in (4, 5):  # the second time from a checkpoint of this release
        told = shoal.run("train", "run/config.yaml", f"train.iterations={iterations}", "--resume").stderr
        assert "fp32" in told
        assert "bf16" not in told


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_scores_as_it_did(shoal, root, name):
    """The scores are those of the release that wrote each run."""
    shutil.copytree(root / "tests/data/runs" / name, shoal.folder / "run")
    score = json.loads(shoal.run("eval", "run", "--episodes", "64", "--json").stdout)["policies"]["agent"]
    expected = json.loads((root / "tests/data/stored-scores.json").read_text())[name]
    assert score["return_mean"] == pytest.approx(expected, rel=1e-4)
