"""Rollouts as arrays, and the tax economy against its formulas."""

import numpy as np
import pytest
import shoal

RANDOM = {"policies.worker.mode": "random", "policies.planner.mode": "random"}


def economy(**parameters):
    return shoal.Config({"env": {"name": "tax_economy", **parameters}, "device": "cpu"}, RANDOM)


@pytest.mark.parametrize("workers", [2, 7, 90])
def test_the_economy_follows_its_formulas(workers):
    data = shoal.rollouts(economy(num_workers=workers, period=2, num_periods=2), 20)
    by_time = {name: values.reshape(20, 7, *values.shape[1:]) for name, values in data.items() if len(values) == 140}
    work = {name: values[:, [2, 3, 5, 6]].astype(float) for name, values in by_time.items()}
    rates = by_time["actions.planner"][:, [1, 1, 4, 4], 0]
    labour = work["actions.worker"][..., 0]
    income = work["state.skill"][..., :workers] * labour
    in_bracket = np.clip(income[..., None] - [0, 1, 2, 4, 8], 0, [1, 1, 2, 4, np.inf])
    tax = (in_bracket * rates[:, :, None]).sum(-1)
    consumption = income - tax + tax.mean(-1, keepdims=True)
    gaps = np.abs(consumption[..., None] - consumption[..., None, :]).sum((-1, -2))
    welfare = (1 - gaps / (2 * (workers - 1) * consumption.sum(-1))) * income.mean(-1)

    np.testing.assert_allclose(work["rewards.worker"], (consumption**0.77 - 1) / 0.77 - 4 * labour**3.5, atol=1e-4)
    np.testing.assert_allclose(work["rewards.planner"][..., 0], welfare, atol=1e-5)
    np.testing.assert_allclose(data["metrics.welfare"], welfare.mean(1), atol=1e-5)
    np.testing.assert_allclose(data["metrics.tax_rate"], rates.mean(1), atol=1e-6)
    middles = np.sort(consumption)[..., (2 * np.arange(10) + 1) * workers // 20]
    np.testing.assert_allclose(data["metrics.consumption"], middles.mean(1), atol=1e-5)
    assert not by_time["rewards.worker"][:, [0, 1, 4]].any()


def test_rollouts_are_the_episodes_that_evaluate_plays():
    config = shoal.Config("cartpole", {"device": "cpu", "policies.agent.mode": "random"})
    data, scores = shoal.rollouts(config, 600, ["rewards", "observations.agent"]), shoal.evaluate(config, episodes=600)
    assert len(set(data["steps"])) > 10
    np.testing.assert_array_equal(data["episode"], np.repeat(np.arange(600), data["steps"] + 1))
    np.testing.assert_array_equal(data["time"], np.concatenate([np.arange(steps + 1) for steps in data["steps"]]))
    np.testing.assert_array_equal(np.bincount(data["episode"], data["rewards.agent"][:, 0]), data["returns.agent"])
    assert data["returns.agent"].mean() == pytest.approx(scores.policies["agent"].return_mean)
    assert data["observations.agent"].shape == (len(data["time"]), 1, 4)
    assert data["terminated"].all()
    assert not any(name.startswith(("state", "actions")) for name in data)
    with pytest.raises(shoal.ConfigError, match="rewards"):
        shoal.rollouts(config, 1, "reward")


def test_a_frame_has_a_row_for_each_agent_and_time():
    data = shoal.rollouts(economy(num_workers=4), 4)  # as many agents as brackets
    frame = shoal.rollouts(economy(num_workers=4), 4, frame=True)
    assert len(frame) == 4 * 3 * 5
    row = frame.query("episode == 2 and time == 2 and agent == 1").iloc[0]
    assert (row["group"], row["state.skill"]) == ("worker", data["state.skill"][8, 1])
    assert (row["actions"], row["state.rates.4"]) == (data["actions.worker"][8, 1, 0], data["state.rates"][8, 4])
    np.testing.assert_array_equal(frame.query("group == 'planner'")["actions.2"], data["actions.planner"][:, 0, 2])


def test_two_configs_are_compared_and_a_run_is_exploited(tmp_path):
    free, flat = (
        shoal.Config(economy(), {"policies.planner": {"mode": "scripted", "script": name}})
        for name in ("free_market", "flat")
    )
    difference = shoal.evaluate_against(flat, free, episodes=50).difference
    assert difference.environment["productivity"] == difference.environment_stderr["productivity"] == 0
    assert difference.environment["equality"] > 10 * difference.environment_stderr["equality"] > 0
    assert list(free.environment().scripts) == ["free_market", "flat", "progressive"]

    shoal.train("tax_economy", {"device": "cpu", "num_envs": 8, "train.iterations": 1}, out=tmp_path / "run")
    paired = shoal.exploit(tmp_path / "run", {"train.env_steps": 600}, policy="worker", out=tmp_path / "after")
    assert paired.difference.policies["worker"].return_mean > 0
