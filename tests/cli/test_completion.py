"""Completion, as bash asks for it."""

import os

import pytest


@pytest.fixture
def complete(shoal):
    script = 'eval "$("$0" completion bash)"; COMP_LINE=$1 COMP_POINT=${#1}; _shoal; echo "${COMPREPLY[@]}"'
    in_bash = shoal.under("bash", "-c", script, PATH=f"{shoal.binary.parent}:{os.environ['PATH']}")
    return lambda line: in_bash.run(line).stdout.split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("shoal t", ["train", "tournament"]),
        ("shoal train smax/5", ["smax/5m_vs_6m"]),
        ("shoal train --out smax cartpole_", ["cartpole_a2c"]),
        ("shoal train smax env.scen", ["env.scenario="]),
        ("shoal train smax seed=1 --device cpu policies.agent.gae", ["policies.agent.gae_lambda="]),
        ("shoal train tax_economy stages.2.e", ["stages.2.env_steps="]),
        ("shoal envs sm", ["smax"]),
        ("shoal train smax --res", ["--resume"]),
        ("shoal bench smax --mode ", ["sim", "train"]),
        ("shoal train smax --out ", []),
        ("shoal train smax seed=", []),
        ("shoal train no_such_config ", []),
        ("shoal nonsense ", []),
    ],
)
def test_commands_configs_and_keys(complete, line, expected):
    assert complete(line) == expected


def test_a_run_gives_its_keys(shoal, complete):
    shoal.run("train", "tag_gridworld", "train.iterations=1", "--out", "run")
    assert complete("shoal eval run policies.runner.mod") == ["policies.runner.mode="]


def test_a_config_gives_no_command_to_the_shell(shoal, complete):
    (shoal.folder / "a.yaml").write_text("env: {plugin: missing.so, size: 1, '$(touch x)': 2}")
    assert complete("shoal train a.yaml env") == ["env.plugin=", "env.size="]
