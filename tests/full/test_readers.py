"""A run's files, as other programs read them."""

import pytest
import safetensors
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = ["train", "configs/tag_continuous.yaml", "num_envs=4", "env.episode_length=20", "train.checkpoint_every=2"]
TRAIN += ["--out", "run", "--resume"]


def test_tensorboard_shows_each_iteration_once_through_a_fallback(shoal):
    shoal.run(*TRAIN, "train.iterations=4")
    watching = EventAccumulator(str(shoal.folder / "run")).Reload()
    (shoal.folder / "run/checkpoints/0000000004.safetensors").write_text("")
    shoal.run(*TRAIN, "train.iterations=7")
    lines = shoal.metrics("run")
    for board in (watching.Reload(), EventAccumulator(str(shoal.folder / "run"), purge_orphaned_data=False).Reload()):
        for key in ("return_mean", "entropy", "value_loss"):
            points = board.Scalars(f"runner/{key}")
            assert [point.step for point in points] == [line["env_steps"] for line in lines]
            assert [point.value for point in points] == pytest.approx(
                [line["policies"]["runner"][key] for line in lines]
            )
        assert board.Scalars("speed/env_steps_per_second")[-1].value > 0


def test_a_checkpoint_is_a_safetensors_file_that_holds_the_weights(shoal):
    shoal.run(*TRAIN, "train.iterations=1")
    with (
        safetensors.safe_open(shoal.folder / "run/checkpoints/0000000001.safetensors", "numpy") as checkpoint,
        safetensors.safe_open(shoal.folder / "run/policy.safetensors", "numpy") as weights,
    ):
        name = "runner.actor.0.weight"
        assert (checkpoint.get_tensor(f"policies.{name}") == weights.get_tensor(name)).all()
        assert checkpoint.get_tensor("env.total_steps").tolist() == [[[32]]] * 4
