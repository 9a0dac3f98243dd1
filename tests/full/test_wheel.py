"""The manylinux wheel, in a root that holds only Python, and beside a compiler, MPI and Jupyter."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, Shoal

pytestmark = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")

VERSIONS = ["3.10", "3.11", "3.13"]  # the last takes the wheel for the stable ABI
CLEAN = {"PYTHONPATH": "", "LD_LIBRARY_PATH": "", "CUDA_VISIBLE_DEVICES": ""}
PROGRAM = """
import io, numpy, shoal
(run,) = shoal.train("smax", {"train.iterations": 2})
shoal.write_replay(run.folder, out="a.gif", episodes=1)
shoal.export_onnx(run.folder, "a.onnx")
assert len(shoal.rollouts(run.folder, 2)["steps"]) == 2
assert shoal.Batch("tax_economy", {"num_envs": 1}).render()[100:140, :240, 0].max() > 200, "the heading is missing"
try:
    shoal.Batch("smax", {"env.scenario": "none"})
except shoal.ConfigError as error:
    print(error)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def conda(prefix, *packages):
    run("micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix


@pytest.fixture(scope="module")
def wheels():
    if not os.environ.get("SHOAL_HAS_WHEELS"):
        subprocess.run(["make", "wheel", f"BUILD={BUILD}"], cwd=ROOT, check=True)
    return ROOT / "dist"


def install(python, wheels, extras=""):
    """Takes shoal from the wheels alone, whatever an index has by that name."""
    tag = run(python, "-c", "import sys; print(min(sys.version_info.minor, 12))").strip()
    (wheel,) = wheels.glob(f"shoal-*-cp3{tag}-*.whl")
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", f"{wheel}{extras}", env={**os.environ, **CLEAN})


class BareRoot:
    """A root with glibc 2.28, the C++ runtime that manylinux and NumPy count on, and conda's Python."""

    def __init__(self, folder, version):
        self.folder, self.python = folder / "root", folder / "root/python/bin/python"
        conda(self.folder / "python", f"python={version}", "pip")
        system = conda(folder / "system", "sysroot_linux-64=2.28", "libstdcxx-ng=8", "libgcc-ng=8")
        shutil.copytree(next(system.glob("*/sysroot/lib64")), self.folder / "lib64", symlinks=True)
        for name in ("libstdc++.so.6", "libgcc_s.so.1"):
            shutil.copy(system / "lib" / name, self.folder / "lib64")
        for name in ("tmp", "proc", "dev", "sys"):
            (self.folder / name).mkdir()

    def run(self, *arguments, **variables):
        mount = [
            "sh",
            "-ec",
            'for each in proc dev sys; do mount --rbind /$each $0/$each; done; exec "$@"',
            self.folder,
        ]
        enter = ["unshare", "--map-root-user", "--mount", *mount, "unshare", "--root", self.folder, "--wd", "/tmp"]
        # The root has no `env`, and the variables would upset the tools before it.
        start = f"import os, sys; os.execve(sys.executable, sys.argv[1:], {dict(variables, HOME='/tmp')})"
        python = "/python/bin/python"
        return run(*enter, python, "-I", "-c", start, python, *arguments, stderr=subprocess.STDOUT)


def test_each_is_small_and_carries_the_licences_of_what_it_bundles(wheels):
    files = sorted(wheels.glob("*manylinux_2_28*.whl"))
    assert [file.name.split("-")[3] for file in files] == ["cp310", "cp311", "abi3"]
    for file in files:
        assert file.stat().st_size < 100e6
        licences = {name.split("/")[2] for name in zipfile.ZipFile(file).namelist() if "/licenses/" in name}
        assert {"LICENSE", "BUNDLED.txt", "fmt", "libzip", "nanobind", "yaml-cpp-static"} <= licences


@pytest.mark.parametrize("version", VERSIONS)
def test_it_trains_where_there_is_only_python(wheels, tmp_path, version):
    root = BareRoot(tmp_path, version)
    install(root.python, wheels)
    (told,) = root.run("-c", PROGRAM).splitlines()
    assert "2s3z" in told
    assert "pip install 'shoal[cuda]'" in root.run("-m", "shoal", "devices")
    assert "no MPI library was found" in root.run("-m", "shoal", "devices")


def test_with_the_cuda_extra_it_uses_gpus(wheels, tmp_path, emulated):
    root = BareRoot(tmp_path, VERSIONS[-1])
    install(root.python, wheels, "[cuda]")
    assert "no NVIDIA driver was found" in root.run("-m", "shoal", "devices")  # which pip's CUDA runtime has said
    loads = "import ctypes, glob; ctypes.CDLL(*glob.glob('/python/lib/python3.??/*/shoal/lib/libshoal_cuda.*'))"
    maps = root.run("-c", f"{loads}; print(open('/proc/self/maps').read())")
    assert "nvidia/cu13/lib/libcublas.so" in maps

    # The emulator was compiled on this machine, and needs its C library and zstd.
    lines = run(*emulated("--gpus", "2").prefix, "env").splitlines()
    variables = dict(line.split("=", 1) for line in lines if line.startswith(("SOFTGPU", "LD_")))
    preloaded = [Path(name) for name in variables["LD_PRELOAD"].split(":")]
    shutil.copytree(preloaded[0].parent, root.folder / preloaded[0].parent.relative_to("/"))
    shutil.rmtree(root.folder / "lib64")
    system = [Path(name) for name in re.findall(r"/\S+", run("ldd", preloaded[0]))]
    libc = next(file for file in system if file.name == "libc.so.6")
    beside = ["libdl.so.2", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1", "libzstd.so.1"]
    for file in (*system, *map(libc.with_name, beside)):
        (root.folder / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root.folder / file.relative_to("/"))
    for config in ("mpe_spread", "smax_qmix"):
        train = ["train", config, "num_envs=4", "train.rollout_steps=16", "train.iterations=1", "--json"]
        told = root.run("-m", "shoal", *train, **variables)
        assert "cuda:0" in told
        assert json.loads(told.splitlines()[-1])["replicas"] == 2


@pytest.fixture(scope="module")
def venv(wheels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    install(folder / "bin/python", wheels)
    return folder


def test_with_a_compiler_it_trains_an_environment_of_ones_own(venv, tmp_path):
    shoal = Shoal(tmp_path, env={**CLEAN, "PATH": "/usr/bin:/bin"}, binary=venv / "bin/shoal")
    shoal.run("new", "mine")
    assert not shoal.json("build", "mine")["cuda"]
    shoal.run("train", "mine/config.yaml", "--out", "run")
    assert (
        shoal.json("eval", "run", "--against", "policies.forager.mode=random")["difference"]["policies"]["forager"][
            "return_mean"
        ]
        > 0
    )
    run(venv / "bin/python", "-c", "import shoal; shoal.Batch('mine/config.yaml').render()", cwd=tmp_path, env=CLEAN)
    shoal.build_project("mine", "-DSHOAL_CUDA=OFF")
    shoal.run("check", "mine/config.yaml")


def test_it_joins_the_ranks_of_either_mpi(venv, tmp_path, mpirun):
    shoal = Shoal(tmp_path, env=CLEAN, binary=venv / "bin/shoal")
    mpich = conda(tmp_path / "mpich", "mpich")
    hydra = shoal.under(
        mpich / "bin/mpiexec", "-hosts", "127.0.0.1", "-n", 2, LD_LIBRARY_PATH=str(mpich / "lib"), UCX_TLS="sm,self"
    )
    for ranks in (mpirun(shoal, 2), hydra):
        assert ranks.json("train", "cartpole", "train.iterations=2")["replicas"] == 2


def test_the_notebook(wheels, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", "nbclient", "ipykernel")
    install(tmp_path / "venv/bin/python", wheels)
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples/smax.ipynb", tmp_path / "examples")
    (tmp_path / "dist").symlink_to(wheels)
    variables = {**os.environ, **CLEAN, "PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}"}
    run("jupyter-execute", "--inplace", "smax.ipynb", cwd=tmp_path / "examples", env=variables)
    outputs = [
        each
        for cell in json.loads((tmp_path / "examples/smax.ipynb").read_text())["cells"]
        for each in cell.get("outputs", [])
    ]
    assert float(re.search(r"wins ([\d.]+)%", str(outputs))[1]) > 90
    assert {"image/png", "image/gif"} <= {kind for each in outputs for kind in each.get("data", {})}
