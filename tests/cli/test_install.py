"""An installed copy, moved elsewhere, as outside projects use it."""

import os
import re
import subprocess

import pytest
from conftest import BUILD


def run(*command, cwd, **env):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **env}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd, env=environment).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved")


def test_an_outside_project_builds_against_the_library(root, prefix, tmp_path):
    run("cmake", "-S", root / "tests/consumer", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert float(run(tmp_path / "build/consumer", cwd=tmp_path)) > -20  # random play scores -26.6
    assert "hash" in run(prefix / "bin/shoal", "check", prefix / "share/shoal/configs/mpe_spread.yaml", cwd=tmp_path)


def test_the_tutorial_works_as_written(root, prefix, tmp_path):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (root / "docs/tutorial.md").read_text(), re.DOTALL)
    _install, start, *rest = (text for language, text in blocks if language == "sh")
    path = f"{prefix / 'bin'}:{os.environ['PATH']}"
    run("sh", "-ec", start, cwd=tmp_path, PATH=path)
    for kind, file in {"cpp": "gather.cpp", "yaml": "config.yaml"}.items():
        (tmp_path / "gather" / file).write_text("\n".join(text for language, text in blocks if language == kind))
    printed = run("sh", "-ec", "".join(rest), cwd=tmp_path / "gather", PATH=path)
    trained, random = map(float, re.findall(r"final_gap: ([\d.]+)", printed))
    assert trained < random / 4
