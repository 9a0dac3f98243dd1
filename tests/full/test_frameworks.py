"""The Python package beside PyTorch, JAX and the real mpe2."""

import runpy
import subprocess
import sys

import jax
import numpy as np
import pytest
import shoal
import torch
from mpe2 import simple_spread_v3

VIEWS = ["observations", "final_observations", "actions", "rewards", "endings", "active", "terminated", "reset_mask"]
SHARERS = {
    "torch": (torch.from_dlpack, lambda tensor: tensor.data_ptr()),
    "jax": (jax.dlpack.from_dlpack, lambda array: array.unsafe_buffer_pointer()),
}


def spread(num_envs=16):
    batch = shoal.Batch("mpe_spread", {"num_envs": num_envs, "device": "cpu"})
    batch.sample_actions()
    batch.step()
    return batch


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("library", SHARERS)
def test_arrays_are_shared_and_outlive_their_batch(library, view):
    share, address = SHARERS[library]
    array = getattr(spread(), view)()
    expected, start, shared = array.to_host(), np.from_dlpack(array).ctypes.data, share(array)
    del array
    spread().reseed(1)  # would take over memory that had been freed
    assert address(shared) == start
    np.testing.assert_array_equal(np.asarray(shared), expected, strict=True)


def test_jax_can_read_an_array_that_is_not_aligned():
    array = spread(3).final_observations()
    assert np.from_dlpack(array).ctypes.data % 64 != 0
    np.testing.assert_array_equal(jax.dlpack.from_dlpack(array), array.to_host())


@pytest.mark.parametrize("convert", [torch.tensor, jax.numpy.array])
def test_their_arrays_are_taken_and_checked(convert):
    batch, choices = spread(), np.arange(48).reshape(16, 3) % 5
    batch.set_actions(convert(choices))
    np.testing.assert_array_equal(batch.actions().to_host()[..., 0], choices)
    with pytest.raises(ValueError, match="from 0 to 4"):
        batch.set_actions(convert(choices + 1))
    with pytest.raises(TypeError, match="integers"):
        batch.set_actions(convert(choices * 1.0))


def test_a_tensor_may_have_a_gradient():
    batch = shoal.Batch("pendulum", {"num_envs": 2, "device": "cpu"})
    batch.set_actions(torch.ones(2, requires_grad=True) / 2)
    assert batch.actions().to_host().ravel().tolist() == [0.5, 0.5]


def test_the_pytorch_loop_learns(root):
    command = [sys.executable, root / "examples/python/torch_ppo.py"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(printed)
    assert float(printed.split()[-1]) > 300  # random play lasts 22 steps


def test_a_spread_policy_scores_the_same_in_mpe2(root, tmp_path):
    (run,) = shoal.train("mpe_spread", {"device": "cpu"}, out=tmp_path / "run")
    ours = shoal.evaluate(run.folder, {"device": "cpu"}, episodes=10_000).policies["agent"]
    example = runpy.run_path(root / "examples/python/torch_policy.py")
    actor = example["Actor"](run.folder / "policy.safetensors", "agent")

    seen = spread(1000).observations().to_host()
    likeliest = actor(torch.tensor(seen))[0].argmax(-1, keepdim=True).numpy()
    assert np.mean(likeliest == shoal.Policy.load(run.folder).act(seen, greedy=True)) > 0.999

    torch.manual_seed(0)
    env, returns = simple_spread_v3.parallel_env(), np.zeros(500)
    for episode in range(len(returns)):
        observations, _ = env.reset(seed=episode)
        while env.agents:
            choices = actor.act(torch.tensor(np.stack([observations[agent] for agent in env.agents])))
            observations, rewards, *_ = env.step(dict(zip(env.agents, choices[:, 0].tolist(), strict=True)))
            returns[episode] += np.mean(list(rewards.values()))
    error = returns.std(ddof=1) / np.sqrt(len(returns))
    print(f"shoal {ours.return_mean:.2f} +- {ours.return_stderr:.2f}, mpe2 {returns.mean():.2f} +- {error:.2f}")
    assert returns.mean() > -20  # random play scores -26.6
    assert abs(returns.mean() - ours.return_mean) < 3 * np.hypot(error, ours.return_stderr)


def test_torchrl_learns_on_a_batch(root):
    printed = subprocess.run(
        [sys.executable, root / "examples/python/torchrl_mappo.py"], check=True, text=True, stdout=subprocess.PIPE
    ).stdout
    print(printed)
    assert float(printed.splitlines()[-1].split()[5]) > -21  # random play scores -26.6


def test_gymnasium_records_a_video(tmp_path):
    import gymnasium
    import shoal.gymnasium  # noqa: F401 - it registers the environments
    from moviepy import VideoFileClip

    env = gymnasium.wrappers.RecordVideo(
        gymnasium.make("shoal/pendulum-v0", render_mode="rgb_array", max_episode_steps=14), tmp_path / "v"
    )
    env.reset(seed=0)
    frames = [env.unwrapped.render()]
    for _ in range(14):
        env.step([2])
        frames.append(env.unwrapped.render())
    env.close()
    with VideoFileClip(*tmp_path.glob("v/*.mp4")) as video:
        gaps = [np.abs(video.get_frame(0.42) - frame.astype(float)).mean() for frame in frames]
    assert np.argmin(gaps) == 6  # at 15 frames a second
