"""What needs a process of its own: the command, forks, launchers, emulated GPUs and the type checker."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import Shoal

HERE = Path(__file__).parent
# What stubtest says of every class and function that nanobind makes, whatever the stub.
NANOBINDS_WAYS = re.compile(
    r"disjoint base|metaclass differs|\.__init__ |is not a function|staticmethod but|__nb_enum__"
)


@pytest.fixture
def python(tmp_path):
    return Shoal(tmp_path, binary=sys.executable)


def test_the_module_is_the_command(python, shoal):
    assert python.run("-m", "shoal", "envs").stdout == shoal.run("envs").stdout
    python.run("-m", "shoal", "no_such_command", status=2)


def test_the_stubs_match_the_module(root):
    command = [sys.executable, "-m", "mypy.stubtest", "shoal._core", "--concise", "--mypy-config-file", "mypy.ini"]
    result = subprocess.run(command, cwd=root, env={**os.environ, "MYPYPATH": "python"}, capture_output=True, text=True)
    assert [line for line in (result.stdout + result.stderr).splitlines() if not NANOBINDS_WAYS.search(line)] == []


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_start_after_the_parent_has_used_threads(python, method):
    python.run(HERE / "workers.py", method)


def test_ranks_train_together(python, mpirun):
    script = "import shoal; print(shoal.train('cartpole', {'device': 'cpu', 'train.iterations': 2}, out='run')[0].rank)"
    assert sorted("".join(mpirun(python, 2).run("-c", script).stdout.split())) == ["0", "1"]


def test_a_forked_worker_chooses_its_gpu_after_the_import(python, emulated):
    python.under(*emulated("--gpus", 2).prefix).run(HERE / "workers.py", "late_gpus")


def test_the_gpu_side(emulated):
    subprocess.run([*emulated().prefix, sys.executable, "-m", "pytest", "-q", HERE / "on_a_gpu.py"], check=True)
