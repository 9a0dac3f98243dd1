"""Runs made up for reports, and what a page holds."""

import json
import re

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>{data}&amp;\"'\u2028é"


def data_of(page):
    """The JSON that a page's scripts show, cut where a browser would end it."""
    return json.loads(
        re.search(r'type="application/json">(.*?)</script', page.read_text(), re.DOTALL | re.IGNORECASE)[1]
    )


def metrics_line(iteration, value, episodes=1):
    policy = {"episodes": episodes, "return_mean": value, "entropy": 0.5}
    counts = {"iteration": iteration, "env_steps": 100 * iteration, "agent_steps": 100 * iteration}
    return json.dumps({**counts, "policies": {"agent": policy}}) + "\n"


def make_run(folder, returns, config="", timing=()):
    """A run of 100 env steps to an iteration, with no weights."""
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text("env: {name: cartpole}\n" + config)
    (folder / "metrics.jsonl").write_text("".join(metrics_line(i, value) for i, value in enumerate(returns, 1)))
    if timing:
        write_timing(folder, timing)
    return folder


def write_timing(folder, lines):
    (folder / "timing.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def make_scored_runs(folder, scores):
    """A sweep of final scores by scenario and algorithm. Training returns are 1 lower, and win rates a hundredth."""
    for (scenario, algorithm), finals in scores.items():
        variant = folder / f"{scenario}={''.join(filter(str.isalnum, algorithm))}"
        for seed, final in enumerate(finals):
            run = variant / f"seed-{seed}"
            run.mkdir(parents=True)
            policies = {"agent": {"mode": "train", "algorithm": algorithm}}
            config = {"env": {"name": "smax", "scenario": scenario}, "seed": seed, "policies": policies}
            (run / "config.yaml").write_text(json.dumps(config))
            (run / "metrics.jsonl").write_text(metrics_line(1, final - 1))
            lines = [
                {
                    "iteration": i,
                    "env_steps": 100 * i,
                    "episodes": 9,
                    "environment": {"win_rate": score / 100},
                    "policies": {"agent": {"return_mean": score}},
                }
                for i, score in enumerate([0, final / 2, final], 1)
            ]
            (run / "eval.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
