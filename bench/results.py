#!/usr/bin/env python3
"""Trains every shipped config over several seeds, checks the returns, and writes the table of results."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
HEADING = (
    "| Config | Policy | Return | Worst seed | Baseline | Env steps | Seconds | Seeds |\n"
    "|---|---|---|---|---|---|---|---|\n"
)
SMAX_HEADING = (
    "| Scenario | Win rate | Worst seed | Published: JaxMARL | Published: Mava | Env steps | Seconds | Seeds |\n"
    "|---|---|---|---|---|---|---|---|\n"
)
CLEARLY = 5  # standard errors by which each seed must beat a baseline
# `make bench-peers` times these, and the docs give each figure once.
TIMED_ELSEWHERE = {"mpe_spread": "[see Performance](performance.md#measured-against-the-peers)"}


@dataclass(frozen=True)
class Trial:
    """A policy's score, after training a config with some overrides."""

    config: str
    policy: str = "agent"
    training: tuple[str, ...] = ()
    random: tuple[str, ...] = ()  # policies that are replaced by random play for the score
    greedy: bool = False
    scoring: tuple[str, ...] = ()  # overrides for the score alone

    def but(self, training: tuple[str, ...] = (), random: tuple[str, ...] = ()) -> "Trial":
        return replace(self, training=self.training + training, random=self.random + random)


@dataclass(frozen=True)
class Claim:
    """Every seed reaches `least`, or clearly beats the baseline, or both."""

    trial: Trial
    least: float = -math.inf
    baseline: Trial | None = None
    baseline_name: str = ""
    baseline_most: float = math.inf


def beats_random(config: str, policy: str, opponent: str) -> Claim:
    trial = Trial(config, policy, random=(opponent,))
    return Claim(trial, baseline=trial.but(random=(policy,)), baseline_name="random")


def beats_silence(config: str, policy: str) -> Claim:
    trial = Trial(config, policy)
    return Claim(trial, baseline=trial.but(training=("env.mute=true",)), baseline_name="muted")


def both_sides(config: str, first: str, second: str) -> list[Claim]:
    return [beats_random(config, first, second), beats_random(config, second, first)]


RECALL = Trial("recall")
SIX_AGENTS = Trial("mpe_spread_attention", scoring=("env.N=6",))
CLAIMS = [
    Claim(Trial("cartpole"), 475),
    Claim(Trial("cartpole_a2c"), 475),
    Claim(Trial("acrobot"), -100),
    Claim(Trial("mountain_car"), -130),
    Claim(Trial("mountain_car_continuous"), 90),
    Claim(Trial("pendulum"), -200),
    Claim(Trial("pendulum_td3"), -200),
    Claim(Trial("pendulum_sac", greedy=True), -200),
    Claim(Trial("matrix_game_vdn"), 7),
    Claim(Trial("matrix_game_qmix"), 8),
    Claim(Trial("mpe_spread"), -10),
    *(Claim(Trial(f"mpe_spread_{name}", greedy=True), -14) for name in ("iql", "vdn", "qmix", "maddpg", "sac")),
    Claim(SIX_AGENTS, baseline=SIX_AGENTS.but(random=("agent",)), baseline_name="random"),
    Claim(Trial("overcooked"), 200),
    Claim(Trial("hanabi"), 15),
    Claim(Trial("foraging"), 0.45),
    Claim(Trial("warehouse"), 5),
    beats_silence("mpe_speaker_listener", "listener"),
    beats_silence("mpe_reference", "agent"),
    *both_sides("mpe_tag", "adversary", "agent"),
    *both_sides("mpe_adversary", "adversary", "agent"),
    *both_sides("tag_gridworld", "tagger", "runner"),
    *both_sides("tag_continuous", "tagger", "runner"),
    Claim(RECALL, 0.95, RECALL.but(training=("policies.agent.gru_size=0",)), "no GRU", baseline_most=0.3),
]


@dataclass(frozen=True)
class Battle:
    """Every seed wins at least `least` of its episodes. The published win rates are MAPPO's and IPPO's, in percent."""

    scenario: str
    least: float
    jaxmarl: str = ""
    mava: str = ""
    learner: str = ""  # where it is not PPO

    @property
    def trial(self) -> Trial:
        if self.learner:
            return Trial(f"smax_{self.learner}")
        return Trial("smax" if self.scenario == "2s3z" else f"smax/{self.scenario}")


BATTLES = [
    Battle("2s3z", 0.9, "100 / 90", "95 / 90"),
    *(Battle("2s3z", 0.85, learner=name) for name in ("vdn", "qmix", "pqn")),
    Battle("3m", 0.7),
    Battle("3s5z", 0.8, "70 / 55", "98 / 100"),
    Battle("3s_vs_5z", 0.8, "0 / 60", "93 / 99"),
    Battle("5m_vs_6m", 0.5, "5 / 12", "8 / 6"),
    Battle("10m_vs_11m", 0.5, "40 / 28", "67 / 32"),
    Battle("smacv2_5_units", 0.65),
]


@dataclass(frozen=True)
class Score:
    mean: float
    error: float
    env_steps: int
    seconds: float
    metrics: dict[str, float]


@dataclass(frozen=True)
class Lab:
    build: Path
    folder: Path
    overrides: tuple[str, ...] = ()

    def shoal(self, *arguments: object) -> dict[str, Any]:
        command = [str(word) for word in (self.build / "shoal", *arguments, *self.overrides, "--json")]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return dict(json.loads(result.stdout))

    def source(self, config: str) -> list[object]:
        example = ROOT / "examples" / config
        if not example.exists():
            return [ROOT / f"configs/{config}.yaml"]
        plugin = self.folder / config
        for step in (["-S", example, "-B", plugin, f"-Dshoal_DIR={self.build}"], ["--build", plugin]):
            subprocess.run(["cmake", *map(str, step)], check=True, stdout=subprocess.DEVNULL)
        return [example / "config.yaml", f"env.plugin={plugin / config}.so"]

    def score(self, trial: Trial, seed: int) -> Score:
        run = train(self, trial.config, trial.training, seed)
        opponents = (f"policies.{name}.mode=random" for name in trial.random)
        options = [*opponents, *trial.scoring, *["--greedy"] * trial.greedy]
        scores = self.shoal("eval", run["runs"][0]["folder"], "--episodes", 2000, *options)
        own = scores["policies"][trial.policy]
        return Score(own["return_mean"], own["return_stderr"], run["env_steps"], run["seconds"], scores["environment"])


@cache
def train(lab: Lab, config: str, overrides: tuple[str, ...], seed: int) -> dict[str, Any]:
    return lab.shoal("train", *lab.source(config), *overrides, f"seed={seed}")


def summary(scores: list[Score]) -> str:
    """The mean, and its standard error: over the seeds, or where that is less, over the episodes."""
    means = [score.mean for score in scores]
    spread = max(statistics.stdev(means) if len(means) > 1 else 0, *(score.error for score in scores))
    return f"{statistics.mean(means):.2f} ± {spread / math.sqrt(len(means)):.2f}"


def judge(lab: Lab, claim: Claim, seeds: list[int]) -> tuple[str, bool]:
    """Returns the table's row, and whether the claim holds."""
    trial = claim.trial
    scores = [lab.score(trial, seed) for seed in seeds]
    worst = min(score.mean for score in scores)
    holds = worst >= claim.least
    baseline = ""
    if claim.baseline:
        others = [lab.score(claim.baseline, seed) for seed in seeds]
        baseline = f"{claim.baseline_name} {summary(others)}"
        for ours, theirs in zip(scores, others, strict=True):
            holds &= theirs.mean < min(ours.mean - CLEARLY * math.hypot(ours.error, theirs.error), claim.baseline_most)
    cells = [
        f"`{trial.config}`",
        trial.policy
        + "".join(f", against a random {name}" for name in trial.random)
        + "".join(f", with `{key}`" for key in trial.scoring),
        summary(scores),
        f"{worst:.2f}" + ("" if holds else " **failed**"),
        baseline,
        f"{scores[0].env_steps / 1e6:.{1 if scores[0].env_steps >= 1e5 else 2}f}M",
        TIMED_ELSEWHERE.get(trial.config, f"{max(score.seconds for score in scores):.0f}"),
        ", ".join(map(str, seeds)),
    ]
    return f"| {' | '.join(cells)} |\n", holds


def judge_battle(lab: Lab, battle: Battle, seeds: list[int]) -> tuple[str, bool]:
    scores = [lab.score(battle.trial, seed) for seed in seeds]
    rates = [score.metrics["win_rate"] for score in scores]
    holds = min(rates) >= battle.least
    cells = [
        f"`{battle.scenario}`" + (f", by `{battle.trial.config}`" if battle.learner else ""),
        f"{100 * statistics.mean(rates):.1f}",
        f"{100 * min(rates):.1f}" + ("" if holds else " **failed**"),
        battle.jaxmarl,
        battle.mava,
        f"{scores[0].env_steps / 1e6:.2g}M",
        f"{max(score.seconds for score in scores):.0f}",
        ", ".join(map(str, seeds)),
    ]
    return f"| {' | '.join(cells)} |\n", holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for every run, such as device=cpu")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", metavar="CONFIG", help="these configs alone")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="replace the tables in this page")
    arguments = parser.parse_args()

    all_hold = True
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(arguments.build.resolve(), Path(folder), tuple(arguments.overrides))
        wanted = arguments.only or [each.trial.config for each in CLAIMS] + [each.trial.config for each in BATTLES]
        tables = {
            HEADING: (judge(lab, each, arguments.seeds) for each in CLAIMS if each.trial.config in wanted),
            SMAX_HEADING: (judge_battle(lab, each, arguments.seeds) for each in BATTLES if each.trial.config in wanted),
        }
        for heading, verdicts in tables.items():
            rows = ""
            for row, holds in verdicts:
                print(row if rows else heading + row, end="", flush=True)
                rows, all_hold = rows + row, all_hold and holds
            if arguments.write and rows:
                before, rest = arguments.write.read_text().split(heading)
                arguments.write.write_text(before + heading + rows + "\n" + ("\n" + rest).partition("\n\n")[2])
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
