"""The shipped configs learn. tests/full repeats these over more seeds."""


def test_spread_reaches_minus_ten(shoal):
    shoal.run("train", "configs/mpe_spread.yaml", "--out", "run")
    assert shoal.json("eval", "run")["policies"]["agent"]["return_mean"] >= -10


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
