"""shoal's source within another CMake project."""

import json
import os
import subprocess

import pytest

WAYS = {
    "FetchContent": """include(FetchContent)
        FetchContent_Declare(shoal SOURCE_DIR {0})
        FetchContent_MakeAvailable(shoal)""",
    "add_subdirectory": "add_subdirectory({0} _deps/shoal-build)",  # the same place, so that it is built once
}


def run(*command):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


@pytest.mark.parametrize("way", WAYS)
def test_it_builds_and_leaks_nothing(root, build, tmp_path, way):
    host = build / "host"
    host.mkdir(exist_ok=True)
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(host CXX)", "enable_testing()"]
    lines += [WAYS[way].format(f'"{root}"'), f'add_subdirectory("{root}/examples" examples)']
    (host / "CMakeLists.txt").write_text("\n".join(lines))
    out = host / "build"
    run("cmake", "-S", host, "-B", out, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    run("cmake", "--build", out, "--parallel", os.environ.get("JOBS", "2"))
    assert run("ctest", "--test-dir", out, "--output-on-failure").count(" Passed ") == 4

    commands = json.loads((out / "compile_commands.json").read_text())
    (own,) = (entry["command"].split() for entry in commands if entry["file"].endswith("game_loop.cpp"))
    assert [word for word in own if word.startswith(("-W", "-f", "-O", "-D"))] == []
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (out / "CMakeCache.txt").read_text()
    run("cmake", "--install", out, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()
