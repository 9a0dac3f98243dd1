"""The adapters, under Gymnasium's and PettingZoo's own tests."""

import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import shoal
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from shoal.gymnasium import Env, VectorEnv
from shoal.pettingzoo import AECEnv, ParallelEnv

CLASSIC = ["cartpole", "pendulum", "acrobot", "mountain_car", "mountain_car_continuous"]
VARIANTS = [
    *((name, {}) for name in shoal.environments()),
    ("mpe_reference", {"continuous_actions": True}),
    ("tag_gridworld", {"mask_wall_moves": True}),
    ("tag_continuous", {"tagging_distance": 0.2}),
]

# Any warning fails a test, but for those that Gymnasium's own environments draw too.
pytestmark = pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")


@pytest.mark.parametrize("name", CLASSIC)
def test_gymnasiums_checks(name):
    check_env(gymnasium.make(f"shoal/{name}-v0").unwrapped)


@pytest.mark.parametrize(("name", "parameters"), VARIANTS)
def test_pettingzoos_checks(name, parameters):
    parallel_api_test(ParallelEnv(name, **parameters), 200)
    parallel_seed_test(lambda: ParallelEnv(name, **parameters))


@pytest.mark.parametrize(("name", "parameters"), [*VARIANTS, ("hanabi", {"num_agents": 4})])
def test_pettingzoos_checks_of_turns(name, parameters):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pettingzoo")  # its advice, such as to observe no zeros
        api_test(AECEnv(name, **parameters), 100)
    seed_test(lambda: AECEnv(name, **parameters), 30)


def test_players_are_asked_in_turn_and_hear_of_every_point():
    env = AECEnv("hanabi", num_agents=3, max_life_tokens=100)
    env.reset(seed=0)
    asked, earned = [], dict.fromkeys(env.agents, 0)
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        earned[agent] += reward
        asked += [] if terminated else [agent]
        env.step(None if terminated else 5)  # plays the oldest card
    assert asked == [f"agent_{turn % 3}" for turn in range(35 + 3)]
    heights = (observation[288:313].reshape(5, 5) * np.arange(1, 6)).sum()
    assert heights > 0
    assert earned == dict.fromkeys(earned, heights)


def test_images_keep_their_shape_and_type():
    env = ParallelEnv("overcooked", layout="asymm_advantages")
    observation = env.reset(seed=0)[0]["agent_0"]
    assert (observation.shape, observation.dtype) == ((5, 9, 26), np.uint8)
    assert observation in env.observation_space("agent_0")
    assert np.argwhere(observation[..., 0]).tolist() == [[3, 2]]
    assert env.step({"agent_0": 4, "agent_1": 4})[4]["agent_1"]["shaped_reward"] == 0


@pytest.mark.parametrize(("keywords", "steps"), [({}, 200), ({"max_episode_steps": 230}, 230)])
def test_make_sets_the_time_limit(keywords, steps):
    single = gymnasium.make("shoal/pendulum-v0", **keywords)
    vector = gymnasium.make_vec("shoal/pendulum-v0", 2, overrides={"device": "cpu"}, **keywords)
    assert isinstance(vector, VectorEnv)
    for env, action in ((single, np.float32([9])), (vector, [[9], [-9]])):
        env.reset()
        assert [np.all(env.step(action)[3]) for _ in range(steps)].index(True) == steps - 1


class Row(gymnasium.Env):
    """One row of a batch of its own, which leaves all resetting to SyncVectorEnv."""

    def __init__(self, config, row, like):
        self.batch, self.row = shoal.Batch(config, auto_reset=False), row
        self.observation_space, self.action_space = like.single_observation_space, like.single_action_space

    def reset(self, *, seed=None, options=None):
        self.batch.reset() if seed is None else self.batch.reseed(seed - self.row)
        return self.batch.observations().to_host()[self.row, 0], {}

    def step(self, action):
        batch = self.batch
        batch.set_actions([action] * batch.num_envs)
        batch.step()
        rest = (array.to_host()[self.row].item() for array in (batch.rewards(), batch.terminated(), batch.truncated()))
        return batch.observations().to_host()[self.row, 0], *rest, {}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_env_behaves_as_gymnasiums_own(mode):
    config = shoal.Config("cartpole", {"num_envs": 3, "device": "cpu", "env.max_episode_steps": 20})
    ours = VectorEnv(config, autoreset_mode=mode)
    theirs = SyncVectorEnv([lambda row=row: Row(config, row, ours) for row in range(3)], autoreset_mode=mode)
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    ours.action_space.seed(0)
    results = [(ours.reset(seed=5), theirs.reset(seed=5))]
    endings = np.zeros(2)
    for _ in range(200):
        actions = ours.action_space.sample()
        results.append((ours.step(actions), theirs.step(actions)))
        _, _, terminated, truncated, _ = results[-1][0]
        endings += terminated.sum(), truncated.sum()
        if mode is AutoresetMode.DISABLED and (ended := terminated | truncated).any():
            with pytest.raises(RuntimeError, match="reset_mask"):
                ours.step(actions)
            results.append((ours.reset(options={"reset_mask": ended}), theirs.reset(options={"reset_mask": ended})))
    assert endings.all()
    for result, expected in results:  # only now, so that a view in place of a copy would show
        assert data_equivalence(result, expected, exact=True)


def test_unseeded_adapters_differ():
    assert (Env("cartpole").reset()[0] != Env("cartpole").reset()[0]).any()


@pytest.mark.parametrize(
    ("make", "action"),
    [
        (lambda: Env("cartpole", max_episode_steps=3), 1),
        (lambda: VectorEnv("cartpole", {"device": "cpu"}, num_envs=2), [0, 1]),
        (lambda: ParallelEnv("mpe_spread", N=2), {"agent_0": 1, "agent_1": 2}),
    ],
)
def test_a_pickled_adapter_goes_on_where_it_was(make, action):
    env = make()
    env.reset(seed=3)
    env.step(action)
    twin = pickle.loads(pickle.dumps(env))
    assert data_equivalence((twin.step(action), twin.reset()), (env.step(action), env.reset()), exact=True)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("pendulum", {"x_init": 0, "y_init": 0}, [1, 0, 0]),
        ("cartpole", {"low": 0.1, "high": 0.1}, [0.1] * 4),
        ("cartpole", {"low": 0.05}, [0.05] * 4),
        ("acrobot", {"low": 1, "high": "1"}, [np.cos(1), np.sin(1), np.cos(1), np.sin(1), 1, 1]),
        ("mountain_car", {"low": 0.3, "high": 0.3}, [0.3, 0]),
        ("mountain_car_continuous", {"high": -0.6}, [-0.6, 0]),
    ],
)
def test_reset_options_bound_one_start(name, options, expected):
    single = gymnasium.make(f"shoal/{name}-v0")
    np.testing.assert_allclose(single.reset(options=options)[0], expected, atol=1e-6)
    assert not np.allclose(single.reset(seed=0)[0], expected)

    vector = gymnasium.make_vec(f"shoal/{name}-v0", 2, overrides={"device": "cpu"})
    np.testing.assert_allclose(vector.reset(options=options)[0], [expected] * 2, atol=1e-6)
    before, _ = vector.reset(seed=0)
    after, _ = vector.reset(options=options | {"reset_mask": np.array([False, True])})
    np.testing.assert_allclose(after, [before[0], expected], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("cartpole", {"low": 1}, "lower bound above"),
        ("pendulum", {"y_init": -1}, "lower bound above"),
        ("acrobot", {"high": None}, "high must be a finite number"),
        ("mountain_car", {"low": np.nan}, "low must be a finite number"),
    ],
)
def test_bad_reset_options_raise(name, options, words):
    with pytest.raises(ValueError, match=words):
        Env(name).reset(options=options)


def test_an_assigned_generator_or_the_reported_seed_decides_the_start():
    env, other = Env("cartpole"), Env("cartpole")
    start, _ = env.reset()
    np.testing.assert_array_equal(other.reset(seed=env.np_random_seed)[0], start)
    env.reset()
    env.np_random, other.np_random = np.random.default_rng(1), np.random.default_rng(1)
    np.testing.assert_array_equal(env.reset()[0], other.reset()[0])


def test_an_assigned_state_takes_effect():
    env = gymnasium.make("shoal/pendulum-v0").unwrapped
    env.reset()
    env.state = np.array([0.0, 2.0])
    assert env.step([0])[1] == pytest.approx(-0.1 * 2**2)
    np.testing.assert_allclose(env.state, [0.1, 2])
    with pytest.raises(ValueError, match="read-only"):
        env.state[0] = 1


def test_the_mountain_car_pays_for_the_force_that_it_asks_for():
    single = gymnasium.make("shoal/mountain_car_continuous-v0")
    single.reset()
    assert single.step([5.0])[1] == pytest.approx(-2.5)
    vector = gymnasium.make_vec("shoal/mountain_car_continuous-v0", 3, overrides={"device": "cpu"})
    vector.reset(options={"low": -0.5, "high": -0.5})
    observations, rewards, *_ = vector.step([[1], [5], [np.inf]])
    np.testing.assert_allclose(rewards, [-0.1, -2.5, -np.inf], rtol=1e-6)
    np.testing.assert_array_equal(observations, observations[[0, 0, 0]])
    with pytest.raises(ValueError, match="finite"):
        single.step([np.nan])


def test_tagged_runners_leave_and_are_counted():
    env = ParallelEnv({"env": {"name": "tag_continuous"}}, tagging_distance=0.4, random_starts=True)
    env.reset(seed=1)
    tagged, early = set(), False
    while env.agents:
        _, rewards, terminations, _, infos = env.step(dict.fromkeys(env.possible_agents, (0, 0)))
        assert not tagged & set(rewards)
        tagged |= {agent for agent, reward in rewards.items() if reward < 0 and terminations[agent]}
        early |= bool(tagged and env.agents)
    assert early
    assert infos["tagger_0"]["tags"] == len(tagged)
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})


def test_masks_forbid_the_moves_that_go_nowhere():
    env = ParallelEnv({"env": {"name": "tag_gridworld"}}, mask_wall_moves=True)
    _, infos = env.reset(seed=0)
    place = slice(2 * env.possible_agents.index("runner_0"), -1)
    moved = []
    for move in range(1, 5):
        twin = pickle.loads(pickle.dumps(env))
        twin.step(dict.fromkeys(env.agents, 0) | {"runner_0": move})
        moved.append((twin.state()[place] != env.state()[place]).any())
    assert infos["runner_0"]["action_mask"][1:].tolist() == moved != [True] * 4


def test_state_joins_the_observations_as_in_mpe2():
    env = ParallelEnv("mpe_speaker_listener")
    observations, _ = env.reset()
    np.testing.assert_array_equal(env.state(), np.concatenate([observations["speaker_0"], observations["listener_0"]]))
    assert env.state() in env.state_space


@pytest.mark.parametrize(
    ("actions", "error", "words"),
    [
        ({"agent_0": 0}, ValueError, "agent_1 is in the episode"),
        ({"agent_0": 0, "agent_1": 0, "agent_2": 0}, ValueError, "agent_2"),
        ({"agent_0": 0, "agent_1": 1.5}, TypeError, "agent_1 must be integers"),
        ({"agent_0": 0, "agent_1": 5}, ValueError, "from 0 to 4"),
    ],
)
def test_bad_actions_raise(actions, error, words):
    env = ParallelEnv("mpe_spread", N=2)
    env.reset()
    with pytest.raises(error, match=words):
        env.step(actions)


def test_gymnasium_takes_one_agent():
    with pytest.raises(shoal.ConfigError, match=r"shoal\.pettingzoo"):
        Env("mpe_spread")


def test_a_render_mode_is_refused_as_an_unknown_keyword_would_be():
    with pytest.raises(TypeError, match="rgb_array"):
        Env("cartpole", render_mode="human")


def test_a_frame_shows_the_pendulum_where_it_is():
    env = gymnasium.make("shoal/pendulum-v0", render_mode="rgb_array")
    vector = gymnasium.make_vec("shoal/pendulum-v0", num_envs=3, render_mode="rgb_array")
    seen = [env.reset(seed=1)[0], *vector.reset(seed=2)[0]]
    for (cos, sin, _), frame in zip(seen, [env.render(), *vector.render()], strict=True):
        assert (frame.shape, frame.dtype) == ((480, 480, 3), np.uint8)
        assert frame[round(240 - cos * 240 / 1.35), round(240 - sin * 240 / 1.35)].tolist() == [251, 200, 60]


@pytest.mark.parametrize("name", shoal.environments())
def test_every_environment_renders(name):
    parallel, turns = ParallelEnv(name, render_mode="rgb_array"), AECEnv(name, render_mode="rgb_array")
    for env in (parallel, turns):
        env.reset(seed=0)
    assert parallel.render().std() > 3
    np.testing.assert_array_equal(parallel.render(), turns.render())
    assert ParallelEnv(name).render() is None


DUEL = {"env": {"name": "smax", "scenario": "3m"}}


def battle(config):
    """A batch's episode under the last legal choices: each step's masks and actions, and then the metrics."""
    batch, steps = shoal.Batch(config, {"num_envs": 1, "seed": 4, "device": "cpu"}, auto_reset=False), []
    while not (batch.terminated().to_host() | batch.truncated().to_host()).any():
        masks = batch.action_masks().to_host()[0]
        steps.append((masks, [np.flatnonzero(mask)[-1] for mask in masks]))
        batch.set_actions([steps[-1][1]])
        batch.step()
    assert len({masks.tobytes() for masks, _ in steps}) > 1
    return steps, {name: batch.metric(name).to_host().item() for name in batch.spec.metrics}


def test_masks_and_metrics_pass_through_pettingzoo():
    (steps, metrics), parallel, turns = battle(DUEL), ParallelEnv(DUEL), AECEnv(DUEL)
    _, infos = parallel.reset(seed=4)
    turns.reset(seed=4)
    for masks, actions in steps:
        for agent, mask, action in zip(parallel.agents, masks, actions, strict=True):
            assert list(infos[agent]) == ["action_mask"]
            assert infos[agent]["action_mask"].tolist() == turns.last()[-1]["action_mask"].tolist() == mask.tolist()
            turns.step(action)
        infos = parallel.step(dict(zip(parallel.agents, actions, strict=True)))[-1]
    assert (
        metrics
        == {name: infos["agent_0"][name] for name in metrics}
        == {name: turns.last()[-1][name] for name in metrics}
    )


def test_masks_and_metrics_pass_through_gymnasium(tmp_path):
    shutil.copy(Path(__file__).with_name("corridor.cpp"), tmp_path)
    subprocess.run([sys.executable, "-m", "shoal", "build", tmp_path, "--cpu-only"], check=True)
    config = {"env": {"plugin": tmp_path / "corridor.so"}, "device": "cpu"}
    env, vector = Env(config), VectorEnv(config, num_envs=2)
    info, infos = env.reset()[1], vector.reset()[1]
    for mask, action in (([0, 1], 1), ([1, 1], 1), ([1, 0], 0), ([1, 1], 0), ([0, 1], 1)):
        assert list(info) == ["action_mask"]
        assert [info["action_mask"].tolist(), *infos["action_mask"].tolist()] == [mask] * 3
        info, infos = env.step(action)[-1], vector.step([action] * 2)[-1]
    assert [info["rights"], *infos["rights"]] == [3] * 3
