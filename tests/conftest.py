"""Runs the built `shoal` as a user would."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SHOAL_BUILD", ROOT / "build")).resolve()


class Shoal:
    """The program, started in a scratch folder that has the shipped `configs`."""

    def __init__(self, folder, prefix=(), env=None):
        self.folder = folder
        self.prefix = list(prefix)
        self.env = env or {}

    def under(self, *prefix, **env):
        return Shoal(self.folder, [*self.prefix, *prefix], {**self.env, **env})

    def start(self, *arguments, **options):
        command = [str(word) for word in [*self.prefix, BUILD / "shoal", *arguments]]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(command, cwd=self.folder, env={**os.environ, **self.env}, text=True, **options)

    def run(self, *arguments, status=0):
        with self.start(*arguments) as process:
            out, err = process.communicate()
        assert process.returncode == status, err
        return subprocess.CompletedProcess(process.args, status, out, err)

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def metrics(self, run):
        return [json.loads(line) for line in (self.folder / run / "metrics.jsonl").read_text().splitlines()]

    def weights(self, run):
        return (self.folder / run / "policy.safetensors").read_bytes()


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def build():
    return BUILD


@pytest.fixture
def program(tmp_path):
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    return Shoal(tmp_path)


@pytest.fixture
def shoal(program):
    """Sees no GPU, whatever the machine has."""
    return program.under(CUDA_VISIBLE_DEVICES="")


@pytest.fixture
def emulated(program):
    """`emulated(options...)` gives the program on emulated GPUs."""
    emulator = os.environ.get("SHOAL_GPU_EMULATOR")
    if not emulator or "CUDA" not in program.run("--version").stdout:
        pytest.skip("needs a CUDA build and the GPU emulator")
    return lambda *options: program.under(emulator, *options)


@pytest.fixture
def counted(emulated, tmp_path):
    """`counted(arguments...)` runs the program on an emulated GPU and returns the emulator's counters."""

    def run(*arguments, options=()):
        emulated(*options, "--stats", tmp_path / "stats.json").run(*arguments)
        return json.loads((tmp_path / "stats.json").read_text())

    return run
