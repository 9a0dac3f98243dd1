"""Configs, training, policies and the other commands."""

import copy
import os
import pickle
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import shoal
from conftest import Shoal

SMALL = {"device": "cpu", "num_envs": 8, "train": {"iterations": 6, "rollout_steps": 8}}
ENDLESS = shoal.Config("cartpole", SMALL).set("train.iterations", 10**8)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The program, beside a run that it has trained with the keys of SMALL."""
    program = Shoal(tmp_path_factory.mktemp("trained"), env={"CUDA_VISIBLE_DEVICES": ""})
    program.run("train", "cartpole", "num_envs=8", "train.iterations=6", "train.rollout_steps=8", "--out", "run")
    return program


def weights(folder):
    return Path(folder, "policy.safetensors").read_bytes()


def test_a_dict_says_what_yaml_does():
    keys = {
        "env": {"name": "pendulum", "g": np.float32(2.5)},
        "num_envs": np.int64(3),
        "policies.agent": {"hidden": np.array([8, 4]), "learning_rate": [(0, 1e-5), ("100%", 0)]},
    }
    yaml = "{env: {name: pendulum, g: 2.5}, num_envs: 3, policies: {agent: {hidden: [8, 4], learning_rate: %s}}}"
    assert shoal.Config(keys).resolved() == shoal.Config.parse(yaml % "[[0, 0.00001], [100%, 0]]").resolved()


def test_a_range_replaces_a_parameter_whole():
    ranged = shoal.Config("tag_continuous", {"env": {"max_speed": {"uniform": [0.4, 0.6]}}})
    assert shoal.Config(ranged, {"env.max_speed": {"log_uniform": [1, 2]}}).resolved().count("_uniform: [1, 2]") == 1


def test_overrides_merge_into_a_copy():
    config = shoal.Config("mpe_spread")
    assert shoal.Config(config, {"env": {"N": 5}}).environment().agents == 5
    assert shoal.Config(config, {"env": {}}).environment().agents == 3


@pytest.mark.parametrize("name", ["null", "12", "a: [b] # c", "é'\\\""])
def test_strings_and_paths_stay_text(trained, name):
    Path(name).symlink_to(trained.folder / "run")
    for value in (name, Path(name)):
        score = shoal.evaluate("cartpole", {"device": "cpu", "policies.agent.load": value}, episodes=1)
        assert score.policies["agent"].source != "untrained"


def test_mistakes_raise(trained):
    with pytest.raises(shoal.ConfigError, match="num_envs") as caught:
        shoal.Batch("cartpole", {"num_env": 3})
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ValueError)
    with pytest.raises(shoal.ConfigError, match="quoted text"):
        shoal.Config("cartpole", {"seed": "3"}).resolved()
    with pytest.raises(TypeError, match=r"env\.g takes"):
        shoal.Config({"env": {"g": object()}})
    with pytest.raises(shoal.ConfigError, match="with out"):
        shoal.train("cartpole", resume=True)
    with pytest.raises(shoal.ConfigError, match="resume"):
        shoal.train("cartpole", SMALL, out=trained.folder / "run")
    with pytest.raises(FileNotFoundError):
        shoal.Trainer("cartpole", SMALL).save("no/such/folder.safetensors")


def test_configs_pickle_to_any_working_directory(trained):
    Path("own.yaml").write_text("env: {name: acrobot}")
    configs = [shoal.Config("own.yaml").set("seed", 4), shoal.Config.from_run(trained.folder / "run"), ENDLESS]
    expected, pickled = [config.resolved() for config in configs], pickle.dumps(configs)
    os.chdir("/")
    assert [config.resolved() for config in pickle.loads(pickled)] == expected
    copy.copy(configs[0]).set("seed", 5)
    assert configs[0].resolved() == expected[0]


def test_train_and_trainer_agree_with_the_command(trained):
    seen = []
    (run,) = shoal.train("cartpole", SMALL, on_iteration=lambda run, _: seen.append(run.metrics))
    assert (run.folder, run.finished, run.metrics.env_steps) == (Path("runs/cartpole"), True, 6 * 8 * 8)
    trainer = shoal.Trainer("cartpole", SMALL)
    assert [trainer.iterate() for _ in range(trainer.iterations)] == seen
    assert trainer.done
    trainer.save("policy.safetensors")
    assert weights(run.folder) == weights(".") == trained.weights("run")


def test_the_other_commands_agree_too(trained):
    run, cpu = trained.folder / "run", {"device": "cpu"}
    expected = trained.json("eval", "run", "--episodes", 20, "--greedy")["policies"]["agent"]
    score = shoal.evaluate(run, cpu, episodes=20, greedy=True).policies["agent"]
    assert (score.return_mean, score.return_stderr) == (expected["return_mean"], expected["return_stderr"])
    steps = trained.json("replay", "run", "--out", "replay.gif")["env_steps"]
    assert shoal.write_replay(run, cpu, out="replay.gif").env_steps == steps
    assert Path("replay.gif").read_bytes() == (trained.folder / "replay.gif").read_bytes()
    shoal.write_report(run, out="report.html")
    assert "cartpole" in Path("report.html").read_text()
    assert list(shoal.environments()) == [env["name"] for env in trained.json("envs")["environments"]]
    assert (shoal.devices(cpu).outcome, shoal.devices({"device": "cuda:99"}).outcome) == ("cpu", "error")
    assert shoal.__version__ in trained.run("--version").stdout


@pytest.mark.parametrize("raised", [None, ZeroDivisionError, KeyboardInterrupt])
def test_stopping_loses_nothing(trained, raised):
    def stop_at_two(_, trainer):
        if trainer.iteration == 2 and raised:
            raise raised
        return trainer.iteration < 2

    if raised:
        with pytest.raises(raised):
            shoal.train("cartpole", SMALL, out="run", on_iteration=stop_at_two)
    else:
        assert not shoal.train("cartpole", SMALL, out="run", on_iteration=stop_at_two)[0].finished
    assert shoal.train("cartpole", SMALL, out="run", resume=True)[0].resumed_from_iteration == 2
    assert weights("run") == trained.weights("run")


@pytest.fixture
def ctrl_c_once():
    """`ctrl_c_once(ready)` sends it from another thread, which can run only if the GIL is released."""

    def send(ready):
        while not ready():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    yield lambda ready: threading.Thread(target=send, args=[ready], daemon=True).start()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(("seeds", "folder"), [(None, "run"), ([1, 2], "run/seed-1")])
def test_ctrl_c_saves_and_raises(ctrl_c_once, seeds, folder):
    ctrl_c_once(Path(folder, "config.yaml").exists)
    with pytest.raises(KeyboardInterrupt):
        shoal.train(ENDLESS, {"seeds": seeds, "train.checkpoint_every": 0}, out="run")
    assert weights(folder)


def test_ctrl_c_ends_an_evaluation(ctrl_c_once):
    main = threading.get_ident()
    ctrl_c_once(lambda: sys._current_frames()[main].f_code.co_name == "evaluate")
    with pytest.raises(KeyboardInterrupt):
        shoal.evaluate("pendulum", {"device": "cpu", "env.max_episode_steps": 10**6}, episodes=10**5)


@pytest.mark.parametrize("make", [lambda: shoal.Batch(ENDLESS).step, lambda: shoal.Trainer(ENDLESS).iterate])
def test_other_threads_run_while_it_works(make, request):
    work, started, ran = make(), threading.Event(), threading.Event()
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1000)  # Python no longer takes the GIL from a thread of its own accord
    threading.Thread(target=lambda: started.wait() and ran.set()).start()
    started.set()
    for _ in range(1_000_000):
        work()
        if ran.is_set():
            return
    pytest.fail("the GIL was never released")


def test_callbacks_come_on_the_callers_thread_and_borrow_the_trainer():
    calls = []

    def keep(_, trainer):
        calls.append((threading.get_ident(), trainer, trainer.policy()))
        with pytest.raises(RuntimeError, match="train iterates"):
            trainer.iterate()

    assert [run.seed for run in shoal.train("cartpole", {**SMALL, "seeds": [3, 4]}, on_iteration=keep)] == [3, 4]
    assert [thread for thread, *_ in calls] == [threading.get_ident()] * 12
    _, trainer, policy = calls[0]
    assert policy.act([0, 0, 0, 0]).shape == (1,)
    with pytest.raises(RuntimeError, match="lent to a callback"):
        trainer.policy()


def test_a_policy_acts_within_its_masks(trained):
    policy, seen = shoal.Policy.load(trained.folder / "run"), np.zeros((50, 2, 4))
    drawn = policy.act(seen)
    assert (drawn.shape, set(drawn.flat)) == ((50, 2, 1), {0, 1})
    policy.reseed(0)
    np.testing.assert_array_equal(policy.act(seen), drawn)
    assert policy.act(seen, masks=np.broadcast_to([False, True], (50, 2, 2))).all()
    with pytest.raises(ValueError, match="shape"):
        policy.act(np.zeros((4, 2)))


@pytest.mark.parametrize("keys", [{}, {"gru_size": 8}, {"algorithm": "iql"}], ids=["tiles", "recurrent", "greedy"])
def test_probabilities_are_how_often_a_policy_makes_each_choice(keys):
    trainer = shoal.Trainer(
        {**SMALL, "env": {"name": "mpe_spread"}, "policies": {"agent": {"learning_rate": 0.03, **keys}}}
    )
    trainer.iterate()
    policy, draws = trainer.policy(), 20_000
    seen = np.random.default_rng(0).normal(size=(3, policy.observation_size))
    masks = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [0, 0, 1, 0, 0]], bool)
    chances = policy.probabilities(seen, masks=masks, memory=np.zeros((3, policy.memory_size), np.float32))
    assert chances.sum(1) == pytest.approx(1, abs=1e-5)
    assert not chances[~masks].any()
    memory = np.zeros((draws, 3, policy.memory_size), np.float32)
    actions = policy.act(np.tile(seen, (draws, 1, 1)), masks=np.tile(masks, (draws, 1, 1)), memory=memory)
    assert (actions == np.arange(5)).mean(0) == pytest.approx(chances, abs=0.015)

    with pytest.raises(ValueError, match="continuous"):
        shoal.Trainer("pendulum", SMALL).policy().probabilities([0, 0, 0])


def test_a_recurrent_policy_updates_its_memory():
    policy = shoal.Trainer("pendulum", {**SMALL, "policies.agent.gru_size": 16}).policy()
    memory = np.zeros((5, 16), np.float32)
    assert policy.act(np.ones((5, 3)), memory=memory).dtype == np.float32
    assert memory.all()
    for wrong in (None, memory.astype(float), np.asfortranarray(memory)):
        with pytest.raises(ValueError, match="in place"):
            policy.act(np.ones((5, 3)), memory=wrong)
