"""Evaluation in training, and the earlier weights of a run."""

import json
import shutil

import pytest

SPREAD = ["configs/mpe_spread.yaml", "num_envs=4", "train.rollout_steps=5", "policies.agent.minibatches=2"]
CARTPOLE = ["configs/cartpole.yaml", "eval.every=2", "eval.episodes=32"]


def evaluations(shoal, run):
    return [json.loads(line) for line in (shoal.folder / run / "eval.jsonl").read_text().splitlines()]


def metadata(file):
    data = file.read_bytes()
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]


def score(shoal, *arguments):
    return shoal.json("eval", *arguments, "--episodes", 16)["policies"]


@pytest.mark.parametrize(
    "learner", ["{gru_size: 8}", "{algorithm: qmix, warmup_steps: 0, replay_size: 999, batch_size: 2}"]
)
def test_it_changes_no_bit_and_survives_a_resume(shoal, learner):
    train = ["train", *SPREAD, f"policies.agent={learner}", "train.checkpoint_every=3"]
    evaluating = [*train, "eval.every=2", "eval.episodes=5"]
    shoal.run(*train, "train.iterations=7", "--out", "plain")
    shoal.run(*evaluating, "train.iterations=7", "--out", "whole")
    assert shoal.weights("whole") == shoal.weights("plain")
    assert shoal.metrics("whole") == shoal.metrics("plain")
    lines = evaluations(shoal, "whole")
    assert [(line["iteration"], line["env_steps"], line["episodes"]) for line in lines] == [
        (i, 20 * i, 5) for i in (2, 4, 6, 7)
    ]
    assert set(lines[0]) == {"iteration", "env_steps", *shoal.json("eval", "whole", "--episodes", 2)}

    shoal.run(*evaluating, "train.iterations=4", "--out", "resumed")
    (shoal.folder / "resumed/checkpoints/0000000004.safetensors").unlink()
    assert (
        "Resumed from iteration 3"
        in shoal.run(*evaluating, "train.iterations=7", "--out", "resumed", "--resume").stderr
    )
    for name in ("eval.jsonl", "best.safetensors"):
        assert (shoal.folder / "resumed" / name).read_bytes() == (shoal.folder / "whole" / name).read_bytes()


def test_the_best_weights_score_alike_on_other_episodes(shoal):
    shoal.run("train", *CARTPOLE, "eval.episodes=400", "train.iterations=8", "train.weights_every=2", "--out", "run")
    best = max(evaluations(shoal, "run"), key=lambda line: line["policies"]["agent"]["return_mean"])
    logged = best["policies"]["agent"]
    assert int(metadata(shoal.folder / "run/best.safetensors")["iteration"]) == best["iteration"]
    assert score(shoal, "run/best.safetensors") == score(shoal, f"run/weights/{best['iteration']:010}.safetensors")
    again = shoal.json("eval", "run/best.safetensors", "--episodes", 400)["policies"]["agent"]["return_mean"]
    assert 0 < abs(again - logged["return_mean"]) < 6 * logged["return_stderr"]


def test_a_run_ends_at_its_target_until_that_is_raised(shoal):
    train = ["train", *CARTPOLE, "--out", "run", "--resume"]
    result = shoal.json(*train, "eval.target=60")
    *before, last = [line["policies"]["agent"]["return_mean"] for line in evaluations(shoal, "run")]
    assert result["finished"]
    assert max(before, default=0) < 60 <= last
    assert shoal.json(*train, "eval.target=60")["iterations"] == result["iterations"]
    assert shoal.json(*train, f"eval.target={last + 1}")["iterations"] > result["iterations"]


def test_two_sides_have_no_best(shoal):
    train = ["train", "configs/mpe_tag.yaml", "train.iterations=1", "eval.every=1", "eval.episodes=2", "--out", "run"]
    assert "set eval.metric" in shoal.run(*train, "eval.target=1", status=2).stderr
    assert "did you mean adversary" in shoal.run(*train, "eval.metric=adversry", status=2).stderr
    shoal.run(*train)
    assert set(evaluations(shoal, "run")[0]["policies"]) == {"adversary", "agent"}
    assert not (shoal.folder / "run/best.safetensors").exists()


def test_ranks_stop_together(shoal, mpirun):
    mpirun(shoal, 2).run("train", *CARTPOLE, "eval.target=1", "--out", "run")
    assert [line["iteration"] for line in evaluations(shoal, "run")] == [2]
    assert len(shoal.metrics("run")) == 2


def test_on_gpus_it_changes_no_bit(gpus):
    shoal = gpus(2, "--race")
    train = ["train", *SPREAD, "train.iterations=2", "env.max_cycles=3", "policies.agent.hidden=[16, 16]"]
    shoal.run(*train, "--out", "plain")
    shoal.run(*train, "eval.every=1", "eval.episodes=3", "--out", "run")
    assert shoal.weights("run") == shoal.weights("plain")
    first, second = (line["policies"]["agent"]["return_mean"] for line in evaluations(shoal, "run"))
    assert first < 0 > second


@pytest.mark.parametrize("name", ["eval.jsonl", "best.safetensors", "weights"])
def test_a_users_own_file_of_such_a_name_is_kept(shoal, name):
    train = ["train", *SPREAD, "train.iterations=1", "--out", "run", "--overwrite"]
    shoal.run(*train)
    own = shoal.weights("run") if name == "best.safetensors" else b'{"episodes": 5}\n'
    (shoal.folder / "run" / name).write_bytes(own)
    shoal.run(*train)
    assert name in shoal.run(*train, "eval.every=1", "train.weights_every=1", status=2).stderr
    assert (shoal.folder / "run" / name).read_bytes() == own


def test_overwriting_leaves_nothing_of_the_old_run(shoal):
    shoal.run("train", *CARTPOLE, "train.iterations=2", "train.weights_every=1", "--out", "run")
    again = ["train", "configs/cartpole.yaml", "train.iterations=1", "--out", "run", "--overwrite"]
    for source in ("best.safetensors", "weights/0000000001.safetensors", "checkpoints/0000000002.safetensors"):
        assert "would replace" in shoal.run(*again, f"policies.agent.load=run/{source}", status=2).stderr
    shoal.run(*again)
    assert [
        path.name for pattern in ("eval.*", "best.*", "weights/*") for path in (shoal.folder / "run").glob(pattern)
    ] == []


def test_a_checkpoint_is_the_policy_of_its_iteration(shoal):
    train = ["train", *SPREAD, "policies.agent.algorithm=mappo", "train.checkpoint_every=1"]
    shoal.run(*train, "train.iterations=3", "--out", "long")
    shoal.run(*train, "train.iterations=2", "--out", "short")
    checkpoint = "long/checkpoints/0000000002.safetensors"
    assert score(shoal, checkpoint) == score(shoal, "short")
    shutil.move(shoal.folder / checkpoint, shoal.folder / "moved.safetensors")
    assert "policies.NAME.load" in shoal.run("eval", "moved.safetensors", status=2).stderr
    for source in ("moved.safetensors", "short"):
        shoal.run(*train, "train.iterations=1", f"policies.agent.load={source}", "--out", f"from-{source}")
    assert shoal.weights("from-moved.safetensors") == shoal.weights("from-short")

    data = bytearray((shoal.folder / "moved.safetensors").read_bytes())
    data[-100] ^= 1
    (shoal.folder / checkpoint).write_bytes(data)
    assert "checksum" in shoal.run("eval", checkpoint, status=2).stderr


@pytest.mark.parametrize("name", ["recurrent_mappo", "td3"])
def test_a_checkpoint_of_the_first_release_is_a_policy(shoal, root, name):
    run = root / "tests/data/runs/format-1" / name
    assert score(shoal, run / "checkpoints/0000000003.safetensors") == score(shoal, run)
