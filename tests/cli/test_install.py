"""An installed copy, moved elsewhere, as outside projects use it."""

import os
import re
import shutil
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


def test_the_examples_build_and_run_against_it(root, prefix, tmp_path):
    shutil.copytree(root / "examples", tmp_path / "examples")
    run("cmake", "-S", "examples", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", "--parallel", "2", cwd=tmp_path)
    assert run("ctest", "--test-dir", "build", "--output-on-failure", cwd=tmp_path).count(" Passed ") == 4


def test_a_program_with_no_environment_needs_no_nvcc(root, prefix, tmp_path):
    project = ["cmake_minimum_required(VERSION 3.25)", "project(app CXX)", "find_package(shoal 0.1 REQUIRED)"]
    project += [f'add_executable(app "{root}/examples/step_a_batch.cpp")', "target_link_libraries(app shoal::shoal)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(project))
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path, CUDACXX="/none")
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "CUDA" not in (tmp_path / "build/CMakeCache.txt").read_text()
    assert "1024 of 1024" in run("build/app", cwd=tmp_path)


def test_it_finds_its_configs_from_any_folder(prefix, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin/shoal")
    hashes = {run("./link", "check", name, cwd=tmp_path) for name in ("mpe_spread", "configs/mpe_spread.yaml")}
    assert hashes == {run("./link", "check", prefix / "share/shoal/configs/mpe_spread.yaml", cwd=tmp_path)}
    assert "mpe_spread" in run("./link", "envs", "configs/gpu/mpe_spread.yaml", cwd=tmp_path)


def test_cpack_makes_an_archive_that_runs(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (archive,) = tmp_path.glob("shoal-*.tar.gz")
    run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=tmp_path)
    assert "hash" in run("bin/shoal", "check", "cartpole", cwd=tmp_path)


def test_the_tutorial_works_as_written(root, prefix, tmp_path):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (root / "docs/tutorial.md").read_text(), re.DOTALL)
    start, *rest = (text for language, text in blocks if language == "sh")
    path = f"{prefix / 'bin'}:{os.environ['PATH']}"
    run("sh", "-ec", start, cwd=tmp_path, PATH=path)
    for kind, file in {"cpp": "gather.cpp", "yaml": "config.yaml"}.items():
        (tmp_path / "gather" / file).write_text("\n".join(text for language, text in blocks if language == kind))
    printed = run("sh", "-ec", "".join(rest), cwd=tmp_path / "gather", PATH=path)
    trained, random = map(float, re.findall(r"final_gap: ([\d.]+)", printed))
    assert trained < random / 4
