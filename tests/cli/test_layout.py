"""Folders include in one direction only."""

import re

import pytest
from conftest import ROOT

# In the order in which CMake adds them.
FOLDERS = [
    f"{parent}/{name}"
    for parent in ("kernels", "engine")
    for name in re.findall(r"^shoal_add_folder\((\w+)", (ROOT / parent / "CMakeLists.txt").read_text(), re.MULTILINE)
]


def includes(folder):
    """Yields each file below a folder with each of the project's internal headers that it includes."""
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp", ".cu", ".cuh")]
    assert sources
    for path in sources:
        for header in re.findall(r'^#include ["<](.*(?:kernels|engine)/.*)[">]', path.read_text(), re.MULTILINE):
            yield str(path.relative_to(ROOT)), header


def test_every_folder_is_a_target():
    found = [path for parent in ("kernels", "engine") for path in (ROOT / parent).iterdir() if path.is_dir()]
    assert sorted(FOLDERS) == sorted(str(path.relative_to(ROOT)) for path in found)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_those_before_it(folder):
    allowed = tuple(name + "/" for name in FOLDERS[: FOLDERS.index(folder) + 1])
    assert [pair for pair in includes(folder) if not pair[1].startswith(allowed)] == []


@pytest.mark.parametrize("folder", ["include", "envs", "cli", "python", "examples"])
def test_the_rest_includes_public_headers_only(folder):
    assert list(includes(folder)) == []


def test_only_the_registry_names_an_algorithm():
    naming = {
        file
        for file, header in includes("engine")
        if header.startswith("engine/algorithms/")
        and header.count("/") > 2
        and not file.startswith(header.rpartition("/")[0])
    }
    assert naming == {"engine/algorithms/registry.cpp"}
