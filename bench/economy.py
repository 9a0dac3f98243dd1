#!/usr/bin/env python3
"""economy.py SHOAL: trains the tax economy, and sets the results beside an exact solver's. It needs NumPy."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]

CONFIG = Path(__file__).resolve().parents[1] / "configs/tax_economy.yaml"
SEEDS = (1, 2, 3)
SCHEDULES = {"free_market": [0.0] * 5, "flat": [0.3] * 5, "progressive": [0, 0.125, 0.25, 0.375, 0.5]}
# The environment's defaults.
WORKERS, TOP_SKILL, CURVATURE, LABOUR_COST, LABOUR_EXPONENT = 50, 20, 1 - 0.23, 4, 3.5
STARTS, WIDTHS = np.array([0, 1, 2, 4, 8]), np.array([1, 1, 2, 4, np.inf])


def tax_on(income: Reals, rates: Reals) -> Reals:
    return np.asarray(np.clip(income[..., None] - STARTS, 0, WIDTHS) @ rates)


def equilibrium_welfare(rates: Reals, episodes: int = 200) -> float:
    """Each worker in turn takes the best of 1,001 levels of labour, given the others' taxes, until none changes."""
    quantiles = (np.arange(WORKERS) + np.random.default_rng(0).random((episodes, WORKERS))) / WORKERS
    levels = np.linspace(0, 1, 1001)
    incomes = TOP_SKILL ** quantiles[..., None] * levels
    taxes = tax_on(incomes, rates)
    chosen, paid = np.zeros((episodes, WORKERS), int), np.zeros((episodes, WORKERS))
    for _ in range(100):
        before = chosen.copy()
        for worker in range(WORKERS):
            transfer = (paid.sum(1, keepdims=True) - paid[:, [worker]] + taxes[:, worker]) / WORKERS
            consumption = np.maximum(incomes[:, worker] - taxes[:, worker] + transfer, 0)
            chosen[:, worker] = (consumption**CURVATURE / CURVATURE - LABOUR_COST * levels**LABOUR_EXPONENT).argmax(1)
            paid[:, worker] = taxes[np.arange(episodes), worker, chosen[:, worker]]
        if (chosen == before).all():
            break
    else:
        raise RuntimeError("the best responses did not settle")
    income = TOP_SKILL**quantiles * levels[chosen]
    gaps = np.abs((income - paid)[:, None] - (income - paid)[..., None]).sum((1, 2))
    return float(((1 - gaps / (2 * (WORKERS - 1) * income.sum(1))) * income.mean(1)).mean())


class Study:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder

    def shoal(self, *arguments: object) -> dict[str, Any]:
        command = [str(word) for word in (self.program, *arguments, "--json")]
        return dict(json.loads(subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, check=True).stdout))

    def under_script(self, script: str) -> tuple[float, float]:
        """The welfare of trained workers, and the solver's."""
        self.shoal(
            "train", CONFIG, "stages=null", "train.env_steps=500k", f"policies.planner.script={script}", "--out", script
        )
        return self.shoal("eval", script)["environment"]["welfare"], equilibrium_welfare(np.array(SCHEDULES[script]))

    def learned(self, seed: int) -> dict[str, float]:
        """The baseline has the workers that `under_script` trained in the free market."""
        figures = {"seconds": self.shoal("train", CONFIG, f"seed={seed}", "--out", f"run-{seed}")["seconds"]}
        self.shoal("exploit", f"run-{seed}", "--policy", "worker", "train.env_steps=500k", "--out", f"exploit-{seed}")
        for run in ("run", "exploit"):
            paired = self.shoal("eval", f"{run}-{seed}", "--against", "free_market")
            figures[f"{run} welfare"] = paired["environment"]["welfare"]
            figures[f"{run} gain"] = paired["difference"]["environment"]["welfare"]
            figures[f"{run} error"] = paired["difference"]["environment_stderr"]["welfare"]
        rates = np.array([paired["environment"][f"tax_rate.{bracket}"] for bracket in range(len(STARTS))])
        return figures | {"solver": equilibrium_welfare(rates)}

    def nanoseconds(self, workers: int, mode: str) -> float:
        """Of an agent step, with as many agents in all."""
        size = f"env.num_workers={workers}", f"num_envs={40_000 // workers}"
        return float(1e9 / self.shoal("bench", CONFIG, *size, "--mode", mode)["agent_steps_per_second"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(sys.argv[1]).resolve(), Path(folder))
        for script in SCHEDULES:
            print("{}: welfare {:.4f}, and the solver's {:.4f}".format(script, *study.under_script(script)), flush=True)
        for seed in SEEDS:
            print(f"seed {seed}:", *(f"{name} {value:.4f};" for name, value in study.learned(seed).items()), flush=True)
        for mode in ("sim", "train"):
            few, many = (study.nanoseconds(workers, mode) for workers in (100, 10_000))
            print(f"{mode}: {few:.1f} ns an agent step with 100 workers, and {many:.1f} ns with 10,000")


if __name__ == "__main__":
    main()
