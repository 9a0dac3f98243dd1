"""A copy or a pickle is what its original was, and shares random starts only where it should."""

import copy
import multiprocessing
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import shoal
from conftest import Shoal
from shoal.gymnasium import Env, VectorEnv
from shoal.pettingzoo import ParallelEnv

ADAPTERS = pytest.mark.parametrize("adapter", [Env, VectorEnv, ParallelEnv])
COPIERS = pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))], ids=["copy", "deep", "pickle"]
)
ONE = {"device": "cpu", "num_envs": 1}

PAYER = """
#include <shoal/environment.h>
struct Payer {
  static constexpr const char* summary = "Pays the first entry of a table.";
  shoal::Matrix table;
  explicit Payer(shoal::Setup& setup) : table(setup.matrix("table", "")) {
    setup.time_limit(9);
    setup.add_agents(setup.group("agent", 1, shoal::ActionSpace::discrete(1)), 1);
  }
  SHOAL_FN void reset(auto&) const {}
  SHOAL_FN void step(auto& world) const { world.each_agent([&](auto& a) { a.reward(a.get(table, 0, 0)); }); }
  SHOAL_FN void observe(auto& agent) const { agent.observe(0.f); }
};
SHOAL_ENVIRONMENT(Payer)
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def observation_in(result):
    observation = result[0]
    return tuple(np.ravel(observation["agent_0"] if isinstance(observation, dict) else observation))


def coast(env):
    """Steps a pendulum with no torque, and returns its observation."""
    return observation_in(env.step({"agent_0": [0]} if isinstance(env, ParallelEnv) else [0]))


@ADAPTERS
@COPIERS
def test_copies_of_an_unused_adapter_start_apart(adapter, duplicate):
    env = adapter("pendulum", ONE)
    copies = [duplicate(env) for _ in range(8)]
    assert len({observation_in(each.reset()) for each in copies}) == 8
    assert len({observation_in(each.reset(seed=4)) for each in [env, *copies]}) == 1


@ADAPTERS
def test_forks_of_an_unused_adapter_start_apart(adapter):
    env, context = adapter("pendulum", ONE), multiprocessing.get_context("fork")
    starts = context.Queue()
    workers = [context.Process(target=lambda: starts.put(observation_in(env.reset()))) for _ in range(3)]
    for worker in workers:
        worker.start()
    assert len({starts.get(timeout=120) for _ in workers}) == 3
    for worker in workers:
        worker.join()


@COPIERS
@pytest.mark.parametrize(("adapter", "distinct"), [(Env, 1), (VectorEnv, 1), (ParallelEnv, 8)])
def test_copies_of_a_seeded_adapter_start_as_those_of_its_original_do(adapter, distinct, duplicate):
    env = adapter("pendulum", ONE)
    env.reset(seed=4)
    assert len({observation_in(duplicate(env).reset()) for _ in range(8)}) == distinct


@ADAPTERS
@COPIERS
def test_a_copy_goes_on_as_the_original_does_whatever_became_of_the_file(adapter, duplicate):
    Path("own.yaml").write_text("env: {name: pendulum, g: 1.62}")
    env = adapter("own.yaml", ONE)
    env.reset(seed=4)
    Path("own.yaml").write_text("env: {name: pendulum, g: 24.8}")
    twin = duplicate(env)
    assert coast(twin) == coast(env)
    assert observation_in(twin.reset()) == observation_in(env.reset())


def test_an_adapter_unpickles_elsewhere_without_the_weights_that_its_config_loads():
    shoal.Trainer("pendulum", {"device": "cpu"}).save("weights.safetensors")
    Path("pool.json").write_text('[{"state": [0, 3]}]')
    pickled = pickle.dumps(Env("pendulum", {"policies.agent.load": "weights.safetensors"}, start_states="pool.json"))
    os.remove("weights.safetensors")
    os.chdir("/")
    assert observation_in(pickle.loads(pickled).reset()) == (1, 0, 3)


@ADAPTERS
def test_a_changed_pool_of_starts_is_refused(adapter):
    pool = Path('pool: "é" #1.json')
    pool.write_text('[{"state": [0, 3]}]')
    pickled = pickle.dumps(adapter("pendulum", ONE, start_states=pool))
    pool.write_text('[{"state": [0, 4]}]')
    with pytest.raises(shoal.ConfigError, match=r"#1\.json has changed"):
        pickle.loads(pickled)
    pool.unlink()
    with pytest.raises(shoal.ConfigError, match=r"#1\.json is gone"):
        pickle.loads(pickled)


def test_a_changed_table_or_plugin_is_refused(tmp_path):
    program = Shoal(tmp_path)
    program.run("new", "payer")
    Path("payer/payer.cpp").write_text(PAYER)
    program.build_project("payer", "-DSHOAL_CUDA=OFF")
    Path("table.csv").write_text("7,8\n")
    pickled = pickle.dumps(Env({"env": {"plugin": "payer/payer.so", "table": "table.csv"}}))
    assert pickle.loads(pickled).step(0)[1] == 7
    for file in (Path("table.csv"), Path("payer/payer.so").resolve()):
        saved = file.rename("saved")
        file.write_bytes(saved.read_bytes() + b"1,2\n")
        with pytest.raises(shoal.ConfigError, match=f"{file.name} has changed"):
            pickle.loads(pickled)
        saved.replace(file)


def test_a_config_never_takes_edits_to_its_file():
    (run,) = shoal.train("cartpole", ONE | {"train.iterations": 1}, out="run")
    file = run.folder / "config.yaml"
    configs = [shoal.Config(file), shoal.Config.from_run(run.folder)]
    expected, pickles = [config.resolved() for config in configs], [pickle.dumps(config) for config in configs]
    file.write_text(file.read_text().replace("max_episode_steps: 500", "max_episode_steps: 50"))
    for duplicate in (copy.copy, copy.deepcopy):
        assert [duplicate(config).resolved() for config in configs] == expected
    for pickled in pickles:
        with pytest.raises(shoal.ConfigError, match=r"config\.yaml has changed"):
            pickle.loads(pickled)
