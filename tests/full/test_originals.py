"""Our environments beside the real mpe2 and Gymnasium."""

import copy
import importlib
import json
import pickle
import subprocess

import gymnasium
import numpy as np
import pytest
import supersuit
from shoal.gymnasium import Env
from shoal.pettingzoo import ParallelEnv

MPE = {
    "mpe_spread": "simple_spread_v3",
    "mpe_tag": "simple_tag_v3",
    "mpe_adversary": "simple_adversary_v3",
    "mpe_reference": "simple_reference_v3",
    "mpe_speaker_listener": "simple_speaker_listener_v4",
}
CLASSIC = {
    "cartpole": "CartPole-v1",
    "pendulum": "Pendulum-v1",
    "acrobot": "Acrobot-v1",
    "mountain_car": "MountainCar-v0",
    "mountain_car_continuous": "MountainCarContinuous-v0",
}


class Particles:
    def __init__(self, name, params):
        self.name = name
        self.env = importlib.import_module(f"mpe2.{MPE[name]}").parallel_env(**params)
        self.agents = self.env.possible_agents
        self.world = self.env.unwrapped.world
        self.spaces = [self.env.action_space(agent) for agent in self.agents]

    def reset(self, seed):
        observations, _ = self.env.reset(seed=seed)
        return [observations[agent] for agent in self.agents]

    def step(self, actions):
        results = self.env.step(dict(zip(self.agents, actions, strict=True)))[:4]
        obs, rewards, terminated, truncated = ([result[agent] for agent in self.agents] for result in results)
        return obs, rewards, all(terminated), all(truncated)

    def state(self):
        agents, landmarks = self.world.agents, self.world.landmarks
        state = {
            "pos": [agent.state.p_pos for agent in agents],
            "vel": [agent.state.p_vel for agent in agents],
            "landmark_pos": [landmark.state.p_pos for landmark in landmarks],
        }
        if self.name == "mpe_adversary":
            state["goal"] = [landmarks.index(agents[0].goal_a)]
        if self.name in ("mpe_reference", "mpe_speaker_listener"):
            state["comm"] = [agent.state.c for agent in agents]
            state["goal"] = [landmarks.index(agent.goal_b) for agent in agents if not agent.silent]
        return {name: np.array(values) for name, values in state.items()}


class Classic:
    def __init__(self, name, params):
        self.env = gymnasium.make(CLASSIC[name], **params)
        self.spaces = [self.env.action_space]

    def reset(self, seed):
        return [self.env.reset(seed=seed)[0]]

    def step(self, actions):
        observation, reward, terminated, truncated, _ = self.env.step(actions[0])
        return [observation], [reward], terminated, truncated

    def state(self):
        return {"state": np.array(self.env.unwrapped.state, dtype=float)}


def original(name, params):
    return (Particles if name in MPE else Classic)(name, params)


def at_random(game, obs):
    return [space.sample() for space in game.spaces]


def record(name, params, seed, policy=at_random):
    game = original(name, params)
    for index, space in enumerate(game.spaces):
        space.seed(100 * seed + index)
    obs = game.reset(seed)
    trace = {"env": name, "params": params, "initial_state": game.state(), "initial_obs": obs, "steps": []}
    terminated = truncated = False
    while not (terminated or truncated):
        actions = policy(game, obs)
        obs, rewards, terminated, truncated = game.step(actions)
        step = {"actions": actions, "obs": obs, "rewards": rewards, "terminated": terminated, "truncated": truncated}
        trace["steps"].append({**step, "state": game.state()})
    return trace


def replay(shoal, trace):
    (shoal.folder / "trace.json").write_text(json.dumps(trace, default=lambda value: value.tolist()))
    assert shoal.json("check", "--trace", "trace.json")["steps"] == len(trace["steps"])


def history(trace, name):
    return np.array([step["state"][name] for step in trace["steps"]])


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("mpe_spread", {"N": 1}),
        ("mpe_spread", {"N": 9, "local_ratio": 0.2, "max_cycles": 60}),
        ("mpe_tag", {}),
        ("mpe_tag", {"num_good": 4, "num_adversaries": 7, "num_obstacles": 5, "max_cycles": 80}),
        ("mpe_tag", {"num_good": 2, "num_adversaries": 1, "num_obstacles": 0}),
        ("mpe_tag", {"num_good": 0}),
        ("mpe_tag", {"num_adversaries": 0}),
        ("mpe_adversary", {"N": 1, "max_cycles": 1}),
        ("mpe_adversary", {"N": 6}),
        ("mpe_reference", {"local_ratio": 0.9, "max_cycles": 40}),
        ("mpe_speaker_listener", {"max_cycles": 40}),
    ],
    ids=str,
)
def test_particles_step_as_in_mpe2(shoal, name, params, continuous):
    for seed in range(5):
        replay(shoal, record(name, {**params, "continuous_actions": continuous}, seed))


def test_tag_has_the_speed_limits_and_the_bounds_of_mpe2(shoal):
    trace = record("mpe_tag", {"num_obstacles": 0, "max_cycles": 60}, 0, lambda game, obs: [1, 2, 3, 4])
    speeds = np.linalg.norm(history(trace, "vel"), axis=-1)
    np.testing.assert_allclose(speeds[-1], [1, 1, 1, 1.3])
    assert trace["steps"][-1]["rewards"][-1] <= -10
    replay(shoal, trace)


def test_tag_ends_on_a_catch_as_in_mpe2(shoal):
    params = {"num_adversaries": 8, "max_cycles": 40, "terminate_on_success": True}
    traces = [record("mpe_tag", params, seed) for seed in range(20)]
    assert {trace["steps"][-1]["terminated"] for trace in traces} == {False, True}
    for trace in traces:
        replay(shoal, trace)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in CLASSIC),
        *((name, {"max_episode_steps": 7}) for name in CLASSIC),
        ("cartpole", {"sutton_barto_reward": True}),
        ("pendulum", {"g": 1.62}),
    ],
    ids=str,
)
def test_classic_tasks_step_as_in_gymnasium(shoal, name, params):
    for seed in range(5):
        replay(shoal, record(name, params, seed))


def test_a_balanced_pole_reaches_the_time_limit(shoal):
    trace = record("cartpole", {}, 0, lambda game, obs: [int(obs[0] @ [0.1, 0.3, 3, 1] > 0)])
    assert len(trace["steps"]) == 500
    replay(shoal, trace)


@pytest.mark.parametrize(
    ("name", "params", "rate", "push", "limit"),
    [
        ("pendulum", {}, 1, lambda sign: np.float32([3 * sign]), 8),
        ("mountain_car", {"goal_velocity": 0.5}, 1, lambda sign: 1 + sign, 0.07),
        ("mountain_car_continuous", {"goal_velocity": 0.5}, 1, lambda sign: np.float32([1.5 * sign]), 0.07),
    ],
    ids=["pendulum", "mountain_car", "mountain_car_continuous"],
)
def test_pumping_reaches_the_speed_limit(shoal, name, params, rate, push, limit):
    def pump(game, obs):
        state = game.state()["state"]
        turning_back = name != "pendulum" and state[0] >= 0.6
        return [push(-1 if state[rate] < 0 or turning_back else 1)]

    trace = record(name, {**params, "max_episode_steps": 600}, 0, pump)
    assert np.abs(history(trace, "state")[:, rate]).max() == pytest.approx(limit)
    replay(shoal, trace)


def test_acrobot_has_the_speed_limits_of_gymnasium(shoal):
    reached = np.zeros(2)
    for seed in range(40):
        game = original("acrobot", {})
        game.reset(seed)
        game.env.unwrapped.state = np.random.default_rng(seed).uniform(-1, 1, 4) * [1, 1, 4 * np.pi, 9 * np.pi]
        trace = {"env": "acrobot", "params": {}, "initial_state": game.state()}
        trace["initial_obs"] = [game.env.unwrapped._get_ob()]
        step = dict(zip(["obs", "rewards", "terminated", "truncated"], game.step([seed % 3]), strict=True))
        replay(shoal, {**trace, "steps": [{**step, "actions": [seed % 3], "state": game.state()}]})
        reached = np.maximum(reached, np.abs(game.state()["state"][2:]))
    np.testing.assert_allclose(reached, [4 * np.pi, 9 * np.pi])


@pytest.mark.parametrize("name", [*MPE, *CLASSIC])
def test_starts_have_the_originals_distribution(build, name):
    count = 4000
    game = original(name, {})
    starts = [game.reset(seed) and game.state() for seed in range(count)]
    for part in starts[0]:
        theirs = np.array([start[part].ravel() for start in starts])
        command = [build / "print_starts", f"{{env: {{name: {name}}}, num_envs: {count}, device: cpu}}", part]
        ours = np.array(subprocess.check_output(command).split(), dtype=float).reshape(theirs.shape)
        for a, b in zip(np.sort(ours.T), np.sort(theirs.T), strict=True):
            both = np.concatenate([a, b])
            gap = np.abs(np.searchsorted(a, both, "right") - np.searchsorted(b, both, "right")).max() / count
            assert gap < 2.5 * np.sqrt(2 / count), part  # Kolmogorov and Smirnov's test, at p = 1e-5
        varying = ours[:, ours.std(axis=0) > 0]
        if varying.shape[1] > 1:
            assert np.abs(np.corrcoef(varying.T) - np.eye(varying.shape[1])).max() < 5 / np.sqrt(count), part


def both(name, make=gymnasium.make, **keywords):
    """Our adapter for a classic task, and its original."""
    return make(f"shoal/{name}-v0", **keywords), make(CLASSIC[name], **keywords)


@pytest.mark.parametrize("name", CLASSIC)
def test_classic_adapters_declare_what_gymnasium_does(name):
    ours, theirs = (
        (env.observation_space, env.action_space, env.spec.max_episode_steps, env.spec.reward_threshold)
        for env in both(name)
    )
    assert ours == theirs


@pytest.mark.parametrize("name", CLASSIC)
def test_reset_options_give_gymnasiums_starts(name):
    ours, theirs = both(name)
    first, second = ("x_init", "y_init") if name == "pendulum" else ("low", "high")
    for seed, options in [(1, {first: 0.1, second: 0.2}), (None, {first: 0, second: 0}), (2**70, {second: 0.5})]:
        np.testing.assert_allclose(*(env.reset(seed=seed, options=options)[0] for env in (ours, theirs)), atol=1e-6)


@pytest.mark.parametrize("name", CLASSIC)
def test_reset_options_outlast_an_automatic_reset_where_they_do_in_gymnasium(name):
    def repeats_its_start(env):
        start, _ = env.reset(seed=0, options={"low": 0.01, "high": 0.01, "x_init": 0, "y_init": 0})
        actions = env.action_space.sample()
        assert env.step(actions)[3].all()
        return np.array_equal(env.step(actions)[0], start)

    ours, theirs = map(repeats_its_start, both(name, gymnasium.make_vec, num_envs=3, max_episode_steps=1))
    assert ours == theirs


@pytest.mark.parametrize("name", ["pendulum", "mountain_car_continuous"])
@pytest.mark.parametrize("action", [-1e6, -2.5, 0.5, 1.5, 5.0, np.inf])
def test_actions_out_of_range_have_gymnasiums_effect(name, action):
    results = []
    for env in both(name):
        env.reset()
        env.unwrapped.state = np.array([-0.3, 0.01])
        observation, reward, *_ = env.step(np.float32([action]))
        results.append([*observation, reward])
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", MPE)
def test_actions_out_of_range_have_mpe2s_effect(name):
    theirs = Particles(name, {"continuous_actions": True})
    ours = ParallelEnv({"env": {"name": name}}, continuous_actions=True)
    theirs.reset(0)
    ours.reset(seed=0)
    for part, values in theirs.state().items():
        ours._batch.set_state(part, values.reshape(ours._batch.state(part).shape))
    assert [ours.action_space(agent) for agent in theirs.agents] == theirs.spaces
    random = np.random.default_rng(0)
    for _ in range(3):
        actions = [random.uniform(-3, 3, space.shape).astype(np.float32) for space in theirs.spaces]
        observations, rewards, *_ = ours.step(dict(zip(theirs.agents, actions, strict=True)))
        expected_observations, expected_rewards, *_ = theirs.step(actions)
        np.testing.assert_allclose(np.hstack([*observations.values()]), np.hstack(expected_observations), atol=1e-4)
        np.testing.assert_allclose([*rewards.values()], expected_rewards, atol=1e-4)


HISTORIES = {"unused": lambda env: None, "reset": lambda env: env.reset(), "seeded": lambda env: env.reset(seed=1)}


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)
def test_copies_share_their_starts_where_gymnasiums_do(history, duplicate):
    def distinct_starts(env):
        HISTORIES[history](env)
        return len({duplicate(env).reset()[0].tobytes() for _ in range(8)})

    for ours, theirs in [
        both("cartpole"),
        both("cartpole", gymnasium.make_vec, num_envs=2),
        (Env("pendulum"), gymnasium.make("Pendulum-v1").unwrapped),
    ]:
        assert distinct_starts(ours) == distinct_starts(theirs)


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("workers", [0, 2])
def test_supersuits_copies_start_apart_as_mpe2s_do(history, workers):
    def distinct_starts(env):
        HISTORIES[history](env)
        vector = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 8, num_cpus=workers)
        unseeded, seeded, again = (vector.reset(seed=seed)[0].reshape(8, -1).copy() for seed in (None, 5, 5))
        vector.close()
        np.testing.assert_array_equal(seeded, again)
        return len(np.unique(unseeded, axis=0)), len(np.unique(seeded, axis=0))

    ours = distinct_starts(ParallelEnv("mpe_spread"))
    assert ours == distinct_starts(Particles("mpe_spread", {}).env)
    assert ours[0] == 8
