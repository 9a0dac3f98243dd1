"""Our SMAX, Overcooked and Hanabi beside JaxMARL's, over whole episodes from each side's own starts."""

import sys

import jax
import numpy as np
import pytest
import shoal

EPISODES = 2000


@pytest.fixture
def play_in_jaxmarl(root, monkeypatch):
    """Gives the return of the first episode of each environment, and whether it was won."""
    monkeypatch.setattr(sys, "path", [str(root / "bench/peers"), *sys.path])
    from jax_games import make

    def play(name, task, act, episodes=EPISODES):
        games, key = make(name, task, episodes), jax.random.key(1)
        step, (view, state) = jax.jit(games.step), jax.jit(games.reset)(key)
        returns, won, playing = np.zeros(episodes), np.zeros(episodes), np.ones(episodes, bool)
        while playing.any():
            key, step_key = jax.random.split(key)
            actions = act(np.asarray(view.observations), np.asarray(view.masks))
            view, state, rewards, ends, _ = step(step_key, state, actions)
            returns += playing * np.asarray(rewards)
            won += playing * np.asarray(ends & (rewards >= 1))
            playing &= ~np.asarray(ends)
        return returns, won

    return play


@pytest.mark.parametrize("scenario", ["6h_vs_8z", "smacv2_10_units"])
def test_random_play_earns_the_same(play_in_jaxmarl, scenario):
    draws = np.random.default_rng(0)
    returns, _ = play_in_jaxmarl("smax", scenario, lambda _, masks: (draws.random(masks.shape) + masks).argmax(-1))
    config = {"env": {"name": "smax", "scenario": scenario}, "policies": {"agent": {"mode": "random"}}}
    ours = shoal.evaluate(config, episodes=10 * EPISODES).policies["agent"]
    assert abs(returns.mean() - ours.return_mean) <= 3 * np.hypot(returns.std() / np.sqrt(EPISODES), ours.return_stderr)


@pytest.mark.parametrize("env_steps", [200_000, 1_000_000], ids=["half trained", "trained"])
def test_our_policy_wins_as_often_there(play_in_jaxmarl, root, tmp_path, env_steps):
    shoal.train(root / "configs/smax.yaml", {"train.env_steps": env_steps}, out=tmp_path / "run")
    policy = shoal.Policy.load(tmp_path / "run")
    _, won = play_in_jaxmarl("smax", "2s3z", lambda observations, masks: policy.act(observations, masks=masks)[..., 0])
    ours = shoal.evaluate(tmp_path / "run", episodes=EPISODES).environment["win_rate"]
    print(f"win rate: {ours} in shoal, {won.mean()} in JaxMARL")
    pooled = (ours + won.mean()) / 2
    assert pooled > 0.1
    assert abs(won.mean() - ours) <= 3 * np.sqrt(2 * pooled * (1 - pooled) / EPISODES)


@pytest.mark.parametrize(
    ("name", "task", "env_steps", "least"),
    [("overcooked", "cramped_room", 1_000_000, 20), ("hanabi", "2", 20_000_000, 3)],
)
def test_our_policy_scores_the_same_there(play_in_jaxmarl, root, tmp_path, name, task, env_steps, least):
    shoal.train(root / f"configs/{name}.yaml", {"train.env_steps": env_steps}, out=tmp_path / "run")
    policy = shoal.Policy.load(tmp_path / "run")
    theirs, _ = play_in_jaxmarl(name, task, lambda observations, masks: policy.act(observations, masks=masks)[..., 0])
    ours = shoal.evaluate(tmp_path / "run", episodes=EPISODES).policies["agent"]
    print(f"return: {ours.return_mean} ± {ours.return_stderr} in shoal, {theirs.mean()} in JaxMARL")
    assert ours.return_mean > least
    assert abs(theirs.mean() - ours.return_mean) <= 3 * np.hypot(theirs.std() / np.sqrt(EPISODES), ours.return_stderr)


@pytest.mark.parametrize("scenario", ["2s3z", "5m_vs_6m"])
def test_enemies_that_are_agents_see_and_earn_what_they_do_there(scenario):
    from jaxmarl.environments.smax import SMAX, map_name_to_scenario

    theirs = SMAX(scenario=map_name_to_scenario(scenario))
    keys = {"name": "smax", "scenario": scenario, "enemy": "agents", "map_width": 32}
    batch = shoal.Batch({"env": keys, "num_envs": 1, "device": "cpu"}, auto_reset=False)
    state, draws = theirs.reset(jax.random.key(0))[1], np.random.default_rng(0)
    step, teams = jax.jit(theirs.step_env), [theirs.agents[: theirs.num_allies], theirs.agents[theirs.num_allies :]]
    state = state.replace(unit_positions=draws.uniform(13, 19, state.unit_positions.shape).astype(np.float32))
    paid = np.zeros(2)
    for time in range(12):
        state = state.replace(unit_weapon_cooldowns=0 * state.unit_weapon_cooldowns)
        ours = {"position": state.unit_positions, "health": state.unit_health, "cooldown": state.unit_weapon_cooldowns}
        for name, values in ours.items():
            batch.set_state(name, np.asarray(values).reshape(batch.state(name).shape))
        seen, legal, actions = theirs.get_obs(state), theirs.get_avail_actions(state), {}
        for group, team in enumerate(teams):
            masks = np.array([legal[agent] for agent in team])
            assert np.array_equal(np.from_dlpack(batch.action_masks(group))[0], masks)
            own = np.from_dlpack(batch.observations(group))[0]
            assert time == 0 or own == pytest.approx(np.array([seen[agent] for agent in team]), abs=1e-4)
            chosen = (draws.random(masks.shape) + masks).argmax(-1)
            batch.set_actions(chosen[None, :, None], group)
            actions |= dict(zip(team, chosen, strict=True))
        batch.step()
        _, state, rewards, _, _ = step(jax.random.key(time), state, actions)
        earned = [np.from_dlpack(batch.rewards(group))[0, 0] for group in (0, 1)]
        assert earned == pytest.approx([float(rewards[team[0]]) for team in teams], abs=1e-5)
        paid += earned
    assert paid.min() > 0.1
