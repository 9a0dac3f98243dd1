"""The shipped configs learn. `make results` runs them at full length, over more seeds."""

import pytest


def test_spread_reaches_minus_ten(shoal):
    shoal.run("train", "configs/mpe_spread.yaml", "--out", "run")
    assert shoal.json("eval", "run")["policies"]["agent"]["return_mean"] >= -10


def test_smax_is_won(shoal):
    shoal.run("train", "configs/smax.yaml", "--out", "run")
    assert shoal.json("eval", "run", "--episodes", 2000)["environment"]["win_rate"] >= 0.9


@pytest.mark.parametrize(("learner", "score"), [("vdn", 7), ("qmix", 8)])
def test_the_two_step_game_is_played_as_in_the_paper(shoal, learner, score):
    shoal.run("train", f"configs/matrix_game_{learner}.yaml", "--out", "run")
    assert shoal.json("eval", "run", "--episodes", 2)["policies"]["agent"]["return_mean"] == score


def test_pqn_wins_smax(shoal):
    shoal.run("train", "configs/smax_pqn.yaml", "train.env_steps=700k", "--out", "run")
    assert shoal.json("eval", "run")["environment"]["win_rate"] >= 0.85


def test_both_sides_of_tag_beat_random_play(shoal):
    shoal.run("train", "configs/tag_continuous.yaml", "train.env_steps=800k", "--out", "run")

    def caught(*random):
        overrides = [f"policies.{name}.mode=random" for name in random]
        return shoal.json("eval", "run", "--episodes", 300, *overrides)["policies"]["runner"]["exit_rate"]

    by_chance = caught("tagger", "runner")
    assert caught("runner") >= 2 * by_chance
    assert caught("tagger") <= by_chance / 2


def test_gridworld_taggers_catch_a_random_runner(shoal):
    shoal.run("train", "configs/tag_gridworld.yaml", "train.env_steps=1M", "--out", "run")
    lengths = [
        shoal.json("eval", "run", "policies.runner.mode=random", *taggers)["episode_length"]
        for taggers in ([], ["policies.tagger.mode=random"])
    ]
    assert lengths[0] < lengths[1] / 2


@pytest.mark.parametrize(
    ("config", "env_steps", "least"),
    [
        ("cartpole", "400k", 400),
        ("cartpole_a2c", "1M", 400),
        ("acrobot", "400k", -110),
        ("mountain_car", "2M", -150),
        ("pendulum", "1M", -250),
        ("pendulum_td3", "50k", -250),
        ("pendulum_sac", "25k", -250),
        ("mountain_car_continuous", "150k", 80),
    ],
)
def test_classic_tasks_are_learned(shoal, config, env_steps, least):
    shoal.run("train", f"configs/{config}.yaml", f"train.env_steps={env_steps}", "threads=1", "--out", "run")
    assert shoal.json("eval", "run", "--episodes", 200)["policies"]["agent"]["return_mean"] >= least


@pytest.mark.parametrize(("config", "policy"), [("mpe_speaker_listener", "listener"), ("mpe_reference", "agent")])
def test_messages_come_to_mean_something(shoal, config, policy):
    shoal.run("train", f"configs/{config}.yaml", "train.env_steps=1500k", "--out", "run")
    heard, muted = (shoal.json("eval", "run", f"env.mute={mute}")["policies"][policy] for mute in ("false", "true"))
    assert heard["return_mean"] > muted["return_mean"] + 3


@pytest.mark.parametrize("config", ["mpe_tag", "mpe_adversary"])
def test_each_side_beats_random_play(shoal, config):
    shoal.run("train", f"configs/{config}.yaml", "train.env_steps=1300k", "--out", "run")

    def returns(*random):
        scores = shoal.json("eval", "run", *(f"policies.{name}.mode=random" for name in random))["policies"]
        return {name: score["return_mean"] for name, score in scores.items()}

    by_chance = returns("adversary", "agent")
    assert returns("agent")["adversary"] > by_chance["adversary"] + 5
    assert returns("adversary")["agent"] > by_chance["agent"] + 5
