"""Our foraging and warehouse beside lbforaging and rware, over whole episodes from each side's own starts."""

import sys

import numpy as np
import pytest
import shoal


@pytest.fixture
def make_original(root, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(root / "bench/peers"), *sys.path])
    from grid_games import make

    return make


def play(env, act, episodes):
    """Gives each episode's return, as a mean over the agents."""
    env.reset(seed=0)
    for _ in range(episodes):
        observations, total, ended = env.reset()[0], 0, False
        while not ended:
            observations, rewards, *ends, _ = env.step(act(np.array(observations, np.float32)))
            total, ended = total + np.mean(rewards), any(ends)
        yield total


@pytest.mark.parametrize(
    ("name", "task"), [("foraging", "2s-10x10-3p-3f"), ("foraging", "8x8-2p-2f-coop"), ("warehouse", "small-4ag")]
)
def test_episodes_start_alike(make_original, name, task):
    original, count = make_original(name, task), 3000
    original.reset(seed=0)
    theirs = np.array([original.reset()[0] for _ in range(count)])
    batch = shoal.Batch({"env": {"name": name, "task": task}, "num_envs": 10 * count, "device": "cpu"})
    ours = np.from_dlpack(batch.observations(0))
    for moment in (1, 2):
        gap = abs((ours**moment).mean(0, dtype=float) - (theirs**moment).mean(0, dtype=float))
        assert (gap <= 4.5 * (ours**moment).std(0, dtype=float) * np.sqrt(1.1 / count) + 1e-3).all()


@pytest.mark.parametrize(
    ("name", "task", "episodes"), [("foraging", "2s-8x8-2p-2f-coop", 2000), ("warehouse", "tiny-4ag", 100)]
)
def test_our_policy_scores_the_same_there(make_original, root, tmp_path, name, task, episodes):
    shoal.train(root / f"configs/{name}.yaml", out=tmp_path / "run")
    policy = shoal.Policy.load(tmp_path / "run")
    theirs = np.array(list(play(make_original(name, task), lambda seen: policy.act(seen)[:, 0].tolist(), episodes)))
    ours = shoal.evaluate(tmp_path / "run", episodes=2000).policies["agent"]
    print(f"return: {ours.return_mean} in shoal, {theirs.mean()} in the original")
    assert ours.return_mean > 0.1
    assert abs(theirs.mean() - ours.return_mean) <= 3 * np.hypot(theirs.std() / np.sqrt(episodes), ours.return_stderr)
