#!/usr/bin/env python3
"""Trains every shipped config over several seeds, checks the returns, and writes the table of results."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
HEADING = (
    "| Config | Policy | Return | Worst seed | Baseline | Env steps | Seconds | Seeds |\n"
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

    def but(self, training: tuple[str, ...] = (), random: tuple[str, ...] = ()) -> "Trial":
        return Trial(self.config, self.policy, self.training + training, self.random + random)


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
CLAIMS = [
    Claim(Trial("cartpole"), 475),
    Claim(Trial("cartpole_a2c"), 475),
    Claim(Trial("acrobot"), -100),
    Claim(Trial("mountain_car"), -130),
    Claim(Trial("mountain_car_continuous"), 90),
    Claim(Trial("pendulum"), -200),
    Claim(Trial("pendulum_td3"), -200),
    Claim(Trial("mpe_spread"), -10),
    beats_silence("mpe_speaker_listener", "listener"),
    beats_silence("mpe_reference", "agent"),
    *both_sides("mpe_tag", "adversary", "agent"),
    *both_sides("mpe_adversary", "adversary", "agent"),
    *both_sides("tag_gridworld", "tagger", "runner"),
    *both_sides("tag_continuous", "tagger", "runner"),
    Claim(RECALL, 0.95, RECALL.but(training=("policies.agent.gru_size=0",)), "no GRU", baseline_most=0.3),
]


@dataclass(frozen=True)
class Score:
    mean: float
    error: float
    env_steps: int
    seconds: float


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
        scores = self.shoal("eval", run["runs"][0]["folder"], "--episodes", 2000, *opponents)["policies"][trial.policy]
        return Score(scores["return_mean"], scores["return_stderr"], run["env_steps"], run["seconds"])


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
        trial.policy + "".join(f", against a random {name}" for name in trial.random),
        summary(scores),
        f"{worst:.2f}" + ("" if holds else " **failed**"),
        baseline,
        f"{scores[0].env_steps / 1e6:.1f}M",
        TIMED_ELSEWHERE.get(trial.config, f"{max(score.seconds for score in scores):.0f}"),
        ", ".join(map(str, seeds)),
    ]
    return f"| {' | '.join(cells)} |\n", holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for every run, such as device=cpu")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", metavar="CONFIG", help="these configs alone")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="replace the table in this page")
    arguments = parser.parse_args()

    table, all_hold = HEADING, True
    print(HEADING, end="")
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(arguments.build.resolve(), Path(folder), tuple(arguments.overrides))
        for claim in CLAIMS:
            if not arguments.only or claim.trial.config in arguments.only:
                row, holds = judge(lab, claim, arguments.seeds)
                print(row, end="", flush=True)
                table, all_hold = table + row, all_hold and holds
    if arguments.write:
        before, rest = arguments.write.read_text().split(HEADING)
        arguments.write.write_text(before + table + "\n" + ("\n" + rest).partition("\n\n")[2])
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
