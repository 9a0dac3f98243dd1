"""`shoal tournament`, `shoal play`, and a league's rating."""

import subprocess

import pytest

QUICK = ["train.env_steps=300k", "threads=1"]


def play(shoal, run, typed, *options):
    out, err = shoal.start("play", run, *options, stdin=subprocess.PIPE).communicate(typed, timeout=60)
    return out + err


def test_a_tournament_ranks_a_runs_weights_in_any_order(shoal):
    league = "league={snapshots: 4, snapshot_every: 4}"
    shoal.run("train", "configs/connect_four.yaml", *QUICK, league, "train.weights_every=1", "--out", "run")
    players = ["random", "run/weights/0000000001.safetensors", "run"]
    result = shoal.json("tournament", *players, "--episodes", 300, "--out", "table.html")
    assert result["players"] == players
    assert result["ratings"][2] > max(result["ratings"][:2]) + 100
    assert sum(result["ratings"]) == pytest.approx(0, abs=1e-6)
    assert [result["returns"][2][2], result["returns"][2][0] + result["returns"][0][2]] == [0, 0]
    assert "0000000001" in (shoal.folder / "table.html").read_text()

    backwards = shoal.json("tournament", *players[::-1], "--episodes", 300)
    assert [row[::-1] for row in backwards["returns"][::-1]] == result["returns"]
    assert backwards["ratings"][::-1] == pytest.approx(result["ratings"], abs=1e-6)

    ratings = [line["policies"]["agent"]["rating"] for line in shoal.metrics("run")]
    assert ratings[-1] == pytest.approx(result["ratings"][2] - result["ratings"][0], abs=120)
    assert "policies.agent.rating" in (shoal.folder / "run/report.html").read_text()


def test_runs_with_two_policies_play_each_role(shoal):
    shoal.run("train", "configs/mpe_tag.yaml", "train.iterations=1", "seeds=[1, 2]", "--out", "sweep")
    result = shoal.json("tournament", "sweep", "--episodes", 50)
    assert result["players"] == ["sweep/seed-1", "sweep/seed-2"]

    def role(own, other):
        scores = shoal.json("eval", "sweep/seed-1", f"policies.{other}.load=sweep/seed-2", "seed=0", "--episodes", 50)
        return scores["policies"][own]["return_mean"]

    assert result["returns"][0][1] == pytest.approx((role("agent", "adversary") + role("adversary", "agent")) / 2)


def test_players_that_do_not_fit_are_refused(shoal):
    for name, key in [("a", "env.max_cycles=5"), ("b", "env.max_cycles=6"), ("c", "env.N=2")]:
        shoal.run("train", "configs/mpe_spread.yaml", "train.iterations=1", "num_envs=2", key, "--out", name)
    assert "choose one with env.max_cycles=VALUE" in shoal.run("tournament", "a", "b", status=2).stderr
    shoal.run("tournament", "a", "b", "env.max_cycles=3")
    assert "observed values" in shoal.run("tournament", "a", "c", "env.N=3", "env.max_cycles=3", status=2).stderr
    assert "2 to 128 players" in shoal.run("tournament", "a", status=2).stderr
    assert "'d' does not exist" in shoal.run("tournament", "a", "d", status=2).stderr
    assert "shoal replay" in shoal.run("play", "a", status=2).stderr


@pytest.mark.parametrize("sharing", [[], ['policies.agent.groups="*"']], ids=["two policies", "one"])
def test_an_army_from_self_play_is_scored_against_the_script(shoal, sharing):
    small = ["train", "configs/smax.yaml", "env.scenario=3m", "num_envs=2", "train.iterations=1"]
    shoal.run(*small, "env.enemy=agents", *sharing, "league.snapshots=1", "--out", "both")
    shoal.run(*small, "--out", "scripted")
    scores = shoal.json("eval", "both", "env.enemy=script", "--episodes", 20)
    assert scores == shoal.json("eval", "scripted", "policies.agent.load=both", "--episodes", 20)


def test_a_person_plays_their_own_moves(shoal):
    shoal.run("train", "configs/connect_four.yaml", "train.iterations=1", "--out", "four")
    told = play(shoal, "four", "seven\n 6 \r\nquit\n", "seed=1")
    assert told.count("That is not one of the moves") == 1
    assert told.count("Agent 1 plays") == 1
    assert told.splitlines()[-3].endswith(" X")


def test_a_person_sees_no_hidden_card_and_keeps_a_total(shoal):
    shoal.run("train", "configs/kuhn_poker.yaml", "train.iterations=1", "--out", "kuhn")
    games = play(shoal, "kuhn", "pass\n" * 30, "--agent", 1).split("\nGame ")[1:-1]
    assert len(games) == 30
    for game in games:
        assert ("shows" in game) == ("Agent 0 plays pass" in game)
        assert "shows" not in game.partition("Your move")[0]
    assert games[-1].endswith(f"Your total is {sum(-1 if 'of -1' in game else 1 for game in games)}.\n")

    shoal.run("train", "configs/hanabi.yaml", "train.iterations=1", "num_envs=2", "--out", "hanabi")
    told = play(shoal, "hanabi", "discard 1\nplay 1\n")
    assert "You have been told: ?? ?? ?? ?? ??" in told
    assert told.count("That is not one of the moves") == 1  # no hint has been spent
