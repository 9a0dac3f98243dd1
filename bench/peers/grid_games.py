"""The original foraging and warehouse environments, by shoal's names."""

from typing import Any

import gymnasium

PACKAGES = {"foraging": "lbforaging", "warehouse": "rware"}
IDS = {"foraging": "lbforaging:Foraging-{}-v3", "warehouse": "rware:rware-{}-v2"}


def make(name: str, task: str) -> Any:  # noqa: ANN401 - each package has its own class
    return gymnasium.make(IDS[name].format(task), disable_env_checker=True).unwrapped
