"""The installer, on a PATH that holds only a few tools and stand-ins for apt-get and sudo."""

import os
import shutil
import subprocess

import pytest


@pytest.fixture
def machine(root, tmp_path):
    """`machine(name=script...)` runs the installer where cmake alone is missing."""
    for tool in ("bash", "env", "sort", "head", "awk", "xargs", "echo", "cat", "ln"):
        (tmp_path / tool).symlink_to(shutil.which(tool))

    def run(install="1", **scripts):
        for name, script in {"c++": "exit 0", **scripts}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        return subprocess.run(
            [root / "scripts/dependencies.sh", "build"],
            env={"PATH": str(tmp_path), "INSTALL": install},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run


def test_installs_what_is_missing_and_says_so(machine, tmp_path):
    apt = f'case "$*" in *install*cmake) ln -s {shutil.which("cmake")} {tmp_path}/cmake;; esac'
    result = machine(**{"apt-get": apt, "sudo": 'test "$1" = -n && shift && "$@"'})
    assert result.returncode == 0, result.stderr
    assert "Installing: cmake\n" in result.stdout


def test_only_lists_it_when_told_to(machine, tmp_path):
    result = machine(install="0", **{"apt-get": f"echo >{tmp_path}/called"})
    assert result.returncode == 1
    assert "names): cmake\n" in result.stderr
    assert not (tmp_path / "called").exists()


def test_only_lists_it_on_other_systems(machine):
    assert "no apt-get" in machine().stderr


@pytest.mark.skipif(os.geteuid() == 0, reason="root needs no password")
def test_gives_up_where_sudo_wants_a_password(machine):
    assert "sudo apt-get install cmake" in machine(**{"apt-get": "exit 0", "sudo": "exit 1"}).stderr
