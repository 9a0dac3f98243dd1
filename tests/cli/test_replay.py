"""`shoal replay`."""

import json
import math
import os
import signal
import zipfile

import pytest
from pages import data_of
from test_emulated import ENVIRONMENTS

BRIEF = ["train.iterations=1", "num_envs=2", "train.rollout_steps=2"]


@pytest.fixture
def train(shoal):
    return lambda name, *overrides: shoal.run("train", f"configs/{name}.yaml", *BRIEF, *overrides, "--out", "run")


def replayed(shoal, *arguments):
    shoal.run("replay", "run", *arguments, "--out", "data.json")
    return json.loads((shoal.folder / "data.json").read_text())


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_every_environment_draws_itself(shoal, train, name):
    train(name)
    shoal.run("replay", "run", "--episodes", 2, "--out", "page.html")
    episodes = data_of(shoal.folder / "page.html")["episodes"]
    assert len(episodes) == 2
    for episode in episodes:
        first, *later = episode["drawings"]
        assert len(later) == episode["steps"]
        assert any(shape != 0 for drawing in later for shape in drawing), "nothing moves"
        assert not any(str(shape[-1]).startswith("rewards") for shape in first), "it has no `draw`"


def test_the_data_follows_the_pendulums_equations(shoal, train):
    train("pendulum")
    data = replayed(shoal, "--episodes", 1)
    assert (data["format"], data["version"], data["groups"]) == ("shoal-replay", 1, {"agent": [0]})
    (episode,) = data["episodes"]
    states, rewards = episode["state"]["state"], episode["rewards"]["agent"]
    assert (episode["steps"], episode["ending"], len(states), len(rewards)) == (200, "truncated", 201, 200)
    for time, ((torque,),) in enumerate(episode["actions"]["agent"]):
        angle, spin = states[time]
        assert episode["observations"]["agent"][time][0] == pytest.approx(
            [math.cos(angle), math.sin(angle), spin], abs=1e-5
        )
        cost = math.remainder(angle, math.tau) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        assert rewards[time][0] == pytest.approx(-cost, abs=1e-4)
        spin = max(-8, min(8, spin + (15 * math.sin(angle) + 3 * torque) * 0.05))
        assert states[time + 1] == pytest.approx([angle + 0.05 * spin, spin], abs=1e-5)
    assert episode["returns"]["agent"] == pytest.approx(sum(reward for (reward,) in rewards))


@pytest.mark.parametrize("options", [[], ["--greedy"], ["policies.runner.mode=random", "seed=5"]])
def test_the_episodes_are_those_of_eval(shoal, train, options):
    train("tag_continuous", "env.tagging_distance=0.05")
    episodes = replayed(shoal, "--episodes", 4, *options)["episodes"]
    for name, score in shoal.json("eval", "run", "--episodes", 4, *options)["policies"].items():
        assert sum(episode["returns"][name] for episode in episodes) / 4 == pytest.approx(score["return_mean"])


def test_groups_that_share_a_policy_keep_their_own_rows(shoal):
    config = "env: {name: tag_continuous, tagging_distance: 0.2}\npolicies: {all: {groups: [runner, tagger]}}"
    (shoal.folder / "shared.yaml").write_text(config)
    shoal.run("train", "shared.yaml", *BRIEF, "--out", "run")
    data = replayed(shoal, "--episodes", 1)
    (episode,) = data["episodes"]
    in_game = [[frame[agent] for agent in data["groups"]["runner"]] for frame in episode["state"]["still_in_the_game"]]
    assert episode["active"]["runner"] == in_game
    assert sum(map(sum, episode["rewards"]["tagger"])) == in_game[-1].count(0) > 0
    idle = [
        a
        for acted, was in zip(episode["actions"]["runner"], in_game, strict=False)
        for a, here in zip(acted, was, strict=True)
        if not here
    ]
    assert {tuple(action) for action in idle} == {(0, 0)}


def test_a_gif_loops(shoal, train):
    train("mpe_spread")
    assert shoal.json("replay", "run", "--episodes", 2, "--out", "a.GIF")["env_steps"] == 50
    gif = (shoal.folder / "a.GIF").read_bytes()
    assert gif.startswith(b"GIF89a")
    assert b"NETSCAPE2.0\x03\x01\x00\x00" in gif
    assert gif.endswith(b";")


def test_the_memory_for_arrays_does_not_grow_with_the_episodes(shoal, train):
    train("pendulum")

    def peak(episodes):
        process = shoal.start("replay", "run", "--episodes", episodes, "--out", "a.npz")
        return os.wait4(process.pid, 0)[2].ru_maxrss * 1024, (shoal.folder / "a.npz").stat().st_size

    (few, small), (many, large) = peak(512), peak(10_000)
    assert many - few < (large - small) / 10


def test_an_interrupt_keeps_the_episodes_so_far(shoal, train):
    train("pendulum")
    process = shoal.start("replay", "run", "--episodes", 10**8, "--out", "a.npz", "--json")
    while not list(shoal.folder.glob(".shoal-*")):
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert 0 < json.loads(process.communicate()[0])["episodes"] < 10**8
    assert zipfile.ZipFile(shoal.folder / "a.npz").testzip() is None
    assert not list(shoal.folder.glob(".shoal-*"))


def test_a_long_episode_is_cut_and_says_so(shoal, train):
    train("pendulum")
    result = shoal.run("replay", "run", "env.max_episode_steps=1000000", "--out", "long.html")
    assert "limit of 20000 steps" in result.stderr
    page = data_of(shoal.folder / "long.html")
    assert [(episode["steps"], episode["ending"]) for episode in page["episodes"]] == [(20000, "cut")]
    assert page["notes"][0] in result.stderr


def test_mistakes_name_their_cure(shoal, train):
    train("cartpole")
    (shoal.folder / "folder.html").mkdir()
    for arguments, cure in [
        (["run", "--out", "a.avi"], ".html, .gif, .mp4, .png, .npz or .json"),
        (["run", "--out", "a.gif", "--size", 10], "size must be from 64"),
        (["run", "--out", "a.gif", "--speed", 60], "to 50"),
        (["run", "--out", "a.gif", "--fields", "state"], "with .npz"),
        (["run", "--out", "nowhere/a.gif"], "no folder nowhere"),
        (["run", "--out", "folder.html"], "is a folder"),
        (["run", "--out", "a.gif", "--episodes", 0], "from 1 to 10000"),
        (["configs", "--out", "a.gif"], "holds no run"),
        (["run"], "--out"),
    ]:
        assert cure in shoal.run("replay", *arguments, status=2).stderr
    assert not list(shoal.folder.glob("a.*"))


@pytest.mark.parametrize(("name", "sides"), [("tag_continuous", ["tagger", "runner"]), ("mpe_spread", ["agent"])])
def test_a_gpu_gives_the_same_replay(shoal, emulated, train, name, sides):
    train(name)
    random = [f"policies.{side}.mode=random" for side in sides]  # networks round differently there
    for kind in ("json", "html"):
        replay = ["replay", "run", *random, "--episodes", 2, "--out"]
        assert "cuda:0" in emulated().run(*replay, f"gpu.{kind}", "--device", "cuda").stderr
        shoal.run(*replay, f"cpu.{kind}")
        assert (shoal.folder / f"gpu.{kind}").read_bytes() == (shoal.folder / f"cpu.{kind}").read_bytes()
    emulated().run("replay", "run", "--episodes", 1, "--out", "trained.gif", "--device", "cuda")
