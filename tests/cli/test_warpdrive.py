"""WarpDrive's run configs on the command line."""

import pytest
from conftest import ROOT

ORIGINALS = ROOT.parent / "shared/reference/warpdrive-configs"
CARTPOLE = """
name: single_cartpole
env: {episode_length: 200}
trainer: {num_envs: 50, train_batch_size: 1000, num_episodes: 2000}
policy:
  shared: {to_train: True, lr: 0.005, vf_loss_coeff: 0.1, entropy_coeff: 0.01, model: {fc_dims: [32]}}
saving: {basedir: elsewhere}
"""


@pytest.fixture
def cartpole(shoal):
    (shoal.folder / "cartpole.yaml").write_text(CARTPOLE)
    return "cartpole.yaml"


def test_one_learns_and_says_what_has_no_effect(shoal, cartpole):
    assert "cartpole.yaml:7: saving.basedir has no effect" in shoal.run("train", cartpole, "--out", "run").stderr
    assert not (shoal.folder / "elsewhere").exists()
    assert shoal.metrics("run")[-1]["env_steps"] == 2000 * 200
    # Random play lasts 22 steps. At this rate A2C swings widely, so the last weights are no fair measure.
    assert max(line["policies"]["shared"]["return_mean"] or 0 for line in shoal.metrics("run")) > 100


def test_overrides_apply_after_the_translation(shoal, cartpole):
    assert shoal.json("train", cartpole, "num_envs=3", "train.iterations=2")["env_steps"] == 3 * 20 * 2
    assert "such as num_envs" in shoal.run("train", cartpole, "trainer.num_envs=3", status=2).stderr


@pytest.mark.skipif(not ORIGINALS.exists(), reason="needs WarpDrive's own configs")
def test_all_nine_of_its_own_train(shoal):
    runs = [file for file in ORIGINALS.glob("*.yaml") if file.stem != "default_configs"]
    assert len(runs) == 9
    for file in runs:
        result = shoal.run("train", file, "num_envs=2", "train.rollout_steps=8", "train.iterations=2")
        assert "saving.basedir has no effect" in result.stderr
        assert "did you mean" not in result.stderr
        assert "at random" not in result.stderr


def test_only_one_rank_prints_the_notes(shoal, mpirun, cartpole):
    assert mpirun(shoal, 2).run("train", cartpole, "train.iterations=1").stderr.count("saving.basedir") == 1
