"""Scripts, paired evaluation and `shoal exploit`."""

import json
import statistics

import pytest
from conftest import tensors
from resuming import train

ECONOMY = ["configs/tax_economy.yaml", "stages=null", "env.num_workers=5", "num_envs=16"]
FREE = "policies.planner.script=free_market"


def test_a_paired_error_is_that_of_the_episodes_differences(shoal):
    train(shoal, [*ECONOMY, "seed=1"], 2, "a")
    train(shoal, [*ECONOMY, "seed=2"], 2, "b")
    paired = shoal.json("eval", "a", "--against", "b", "--against", FREE, "--episodes", 30)

    def welfare(*run):
        shoal.run("replay", *run, "--episodes", 30, "--out", "data.json")
        return [each["returns"]["planner"] for each in json.loads((shoal.folder / "data.json").read_text())["episodes"]]

    own, baseline = welfare("a"), welfare("b", FREE, "seed=1")
    differences = [a - b for a, b in zip(own, baseline, strict=True)]
    for scores, values in ((paired, own), (paired["baseline"], baseline), (paired["difference"], differences)):
        assert scores["environment"]["welfare"] == pytest.approx(statistics.mean(values))
        assert scores["environment_stderr"]["welfare"] == pytest.approx(statistics.stdev(values) / 30**0.5)
        assert scores["policies"]["planner"]["return_stderr"] == pytest.approx(statistics.stdev(values) / 30**0.5)
    assert shoal.json("eval", "a", "--against", "a")["difference"]["environment_stderr"]["welfare"] == 0
    assert "tax_rate.4" in shoal.run("eval", "a", "--against", FREE).stdout


def test_a_run_keeps_its_script_until_an_override_replaces_it(shoal):
    train(shoal, ECONOMY, 1, "learned")
    train(shoal, [*ECONOMY, "policies.planner.mode=scripted", "policies.planner.script=progressive"], 1, "run")
    rates = shoal.json("eval", "run")["environment"]
    assert [rates[f"tax_rate.{bracket}"] for bracket in range(5)] == [0, 0.125, 0.25, 0.375, 0.5]
    for override, source in (
        ("mode=random", "random"),
        ("load=learned", "planner of"),
        ("script=flat", "the script flat"),
    ):
        assert f"planner ({source}" in shoal.run("eval", "run", f"policies.planner.{override}").stdout
    for override, cause in (
        ("planner.script=flt", "flat"),
        ("planner.mode=scripted", "choose free_market, flat or progressive"),
        ("worker.script=flat", "has no script for these agents"),
    ):
        assert cause in shoal.run("eval", "learned", f"policies.{override}", status=2).stderr


def test_greedy_is_set_for_each_policy(shoal):
    train(shoal, ECONOMY, 1, "run")
    errors = shoal.json("eval", "run", "policies.planner.greedy=true")["environment_stderr"]
    assert errors["tax_rate.0"] < 1e-9 < errors["productivity"] / 100
    frozen = ["policies.planner.mode=frozen", "policies.planner.load=run", "policies.planner.greedy=true"]
    train(shoal, [*ECONOMY, *frozen], 2, "second")
    assert len({line["environment"]["tax_rate.0"] for line in shoal.metrics("second")}) == 1


def test_exploit_retrains_one_policy_and_reports_on_all(shoal):
    train(shoal, ECONOMY, 1, "run")
    result = shoal.json("exploit", "run", "--policy", "worker", "train.env_steps=4k", "--out", "after")
    before, after = (tensors(shoal.weights(run)) for run in ("run", "after"))
    assert {name.split(".")[0] for name in before if before[name] != after[name]} == {"worker"}
    assert result["gain"] > 5 * result["gain_stderr"] > 0
    assert result["difference"] == shoal.json("eval", "after", "--against", "run")["difference"]
    assert "worker" in shoal.run("exploit", "run", "--policy", "wroker", status=2).stderr
    assert (
        "Retraining planner gained" in shoal.run("exploit", "run", "--policy", "planner", "train.iterations=1").stdout
    )


@pytest.mark.parametrize(
    ("script", "game"),
    [("pursuit", ["configs/tag_continuous.yaml"]), ("focus_fire", ["configs/smax.yaml", "env.enemy=agents"])],
)
def test_a_script_beats_random_play_in_a_tournament(shoal, script, game):
    train(shoal, [*game, "num_envs=4"], 1, "run")
    result = shoal.json("tournament", f"script:{script}", "random", "run", "--episodes", 40)
    assert result["returns"][0][1] > result["returns"][1][1] + 5 * result["errors"][0][1]
    assert result["ratings"][0] > max(result["ratings"][1:])
    assert script in shoal.run("tournament", "script:other", "run", status=2).stderr


def test_exploit_needs_another_side_and_gives_a_script_the_runs_network(shoal):
    train(shoal, ["kuhn_poker", "num_envs=2"], 1, "poker")
    assert "plays all agents" in shoal.run("exploit", "poker", "--policy", "agent", status=2).stderr
    train(shoal, [*ECONOMY, FREE, "policies.planner.hidden=[7]"], 1, "run")
    assert "hidden [7]" in shoal.run("exploit", "run", "--policy", "planner", "train.iterations=1").stderr


def test_sweeps_are_compared_seed_by_seed(shoal):
    train(shoal, [*ECONOMY, "seeds=[1, 2]"], 1, "sweep")
    runs = shoal.json("eval", "sweep", "--against", "sweep", "--episodes", 4)["runs"]
    assert [run["difference"]["environment"]["welfare"] for run in runs] == [0, 0]


def test_a_runs_script_plays_its_side_in_a_tournament(shoal):
    train(shoal, ["tag_continuous", "num_envs=2", "policies.runner.script=pursuit"], 1, "run")
    assert shoal.json("tournament", "run", "random", "--episodes", 4)["players"] == ["run", "random"]


@pytest.mark.parametrize(
    "game",
    [
        [*ECONOMY, "env.num_workers=300", "policies.planner.script=progressive", "policies.worker.mode=random"],
        ["tag_continuous", "policies.tagger.script=pursuit", "policies.runner.script=pursuit"],
        ["smax", "policies.agent.script=focus_fire"],
    ],
    ids=["tax_economy", "pursuit", "focus_fire"],
)
def test_a_script_has_no_race_on_a_gpu_and_plays_as_on_the_cpu(shoal, emulated, game):
    replay = ["replay", "run", "--episodes", 1, "--out"]
    train(shoal, [word for word in game if not word.startswith("policies.")] + ["num_envs=2"], 1, "run")
    sides = [word for word in game if word.startswith("policies.")]
    emulated("--race").run(*replay, "gpu.json", *sides, "--device", "cuda")
    shoal.run(*replay, "cpu.json", *sides, "--device", "cpu")
    assert (shoal.folder / "gpu.json").read_bytes() == (shoal.folder / "cpu.json").read_bytes()
