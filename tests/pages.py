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
