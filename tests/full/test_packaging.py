"""The ways to install the Python package from source, each into a fresh virtual environment."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from conftest import BUILD, ROOT, Shoal

SHARED_BUILD = f"--config-settings=build-dir={BUILD / 'wheel'}"
CPU_ONLY = [f"--config-settings=cmake.define.SHOAL_{feature}=OFF" for feature in ("CUDA", "MPI")]
PROGRAM = """
import importlib.metadata, shoal
assert shoal.__version__ == importlib.metadata.version("shoal")
(run,) = shoal.train("cartpole", {"train.iterations": 2})
assert shoal.evaluate(run.folder, episodes=3).episodes == 3
print(*shoal.features())
"""


def run(*command, cwd, status=0, **env):
    environment = {**os.environ, "PYTHONPATH": "", "CUDA_VISIBLE_DEVICES": "", **env}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def install(folder, *arguments, cwd=None):
    """Checks that the package and the command work, and returns the build's features."""
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run(folder / "venv/bin/pip", "install", *arguments, cwd=cwd or folder)
    assert "hash" in run("venv/bin/shoal", "check", "mpe_spread", cwd=folder)
    run("venv/bin/shoal", "train", "no_such_config", cwd=folder, status=2)
    return run("venv/bin/python", "-c", PROGRAM, cwd=folder).split()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", SHARED_BUILD, ROOT, cwd=folder)
    (file,) = folder.glob("shoal-*.whl")
    return file


def test_a_wheel_is_a_whole_installation(wheel, tmp_path):
    assert ("CUDA" in install(tmp_path, wheel)) == (shutil.which("nvcc") is not None)
    assert {"shoal/py.typed", "shoal/_core.pyi"} <= set(zipfile.ZipFile(wheel).namelist())
    (package,) = tmp_path.glob("venv/lib/*/site-packages/shoal")
    for binary in (package / "bin/shoal", *package.glob("_core*.so")):
        assert f"=> {package}/" in run("ldd", binary, cwd=tmp_path)

    program = Shoal(tmp_path, env={"PYTHONPATH": "", "CUDA_VISIBLE_DEVICES": ""}, binary=tmp_path / "venv/bin/shoal")
    program.run("new", "mine")
    program.build_project("mine", "-DSHOAL_CUDA=OFF")
    run("venv/bin/python", "-c", "import shoal; shoal.Batch('mine/config.yaml').step()", cwd=tmp_path)

    for name in ("gymnasium", "pettingzoo"):
        assert f"pip install {name}" in run("venv/bin/python", "-c", f"import shoal.{name}", cwd=tmp_path, status=1)
    for library in package.glob("lib/libshoal.so*"):
        library.unlink()
    assert "it needs the shared libraries" in run("venv/bin/python", "-c", "import shoal", cwd=tmp_path, status=1)


def test_pip_installs_the_source_folder(tmp_path):
    assert ("CUDA" in install(tmp_path, SHARED_BUILD, ".", cwd=ROOT)) == (shutil.which("nvcc") is not None)


def test_pip_installs_a_git_url_without_cuda(tmp_path):
    assert install(tmp_path, *CPU_ONLY, f"git+{ROOT.as_uri()}") == []


def test_pip_installs_the_sdist(tmp_path):
    run(sys.executable, "-m", "pip", "install", "--quiet", "--target", "tool", "build", cwd=tmp_path)
    run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT, cwd=tmp_path, PYTHONPATH="tool")
    assert install(tmp_path, *CPU_ONLY, *tmp_path.glob("*.tar.gz")) == []


def test_all_missing_libraries_are_named_at_once(tmp_path):
    hidden = [f"--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("hwy", "GIF")]
    told = run(sys.executable, "-m", "pip", "wheel", "--no-deps", *hidden, ROOT, cwd=tmp_path, status=1)
    assert "apt-get install libhwy-dev libgif-dev" in told
    assert "conda install -c conda-forge libhwy giflib" in told
