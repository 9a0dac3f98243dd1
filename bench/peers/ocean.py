"""PufferLib's Ocean environments, by shoal's names."""

import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Any

NAME = f"PufferLib {version('pufferlib')}"
CLASSES = {"cartpole": "Cartpole", "warehouse": "Rware"}
OPTIONS = {"cartpole": {}, "warehouse": {"map_choice": 1, "num_agents": 4, "num_requested_shelves": 4}}  # `tiny-4ag`
REPORT_STEPS = 128  # by default, it sums the statistics of all environments at every step


def make(name: str, envs: int) -> Any:  # noqa: ANN401 - PufferLib has no types
    os.chdir(sys.prefix)  # importing PufferLib leaves a link in the working folder
    package = f"pufferlib.ocean.{CLASSES[name].lower()}"
    import_module("pufferlib.ocean")
    # Binding lazily lets it load without raylib.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)
    module = import_module(f"{package}.{CLASSES[name].lower()}")
    sys.setdlopenflags(flags)
    return getattr(module, CLASSES[name])(num_envs=envs, report_interval=REPORT_STEPS, **OPTIONS[name])
