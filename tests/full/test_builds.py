"""Other cards, toolchains and machines."""

import os
import re
import shutil
import subprocess

import pytest


def run(*command, cwd=None, **env):
    result = subprocess.run(
        [str(word) for word in command], cwd=cwd, env={**os.environ, **env}, stdout=subprocess.PIPE, text=True
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def run_gpu_tests(build, arch):
    emulator = os.environ["SHOAL_GPU_EMULATOR"]
    run(emulator, "--race", "--arch", arch, build / "shoal_tests", "--gtest_filter=*cuda*", SHOAL_REQUIRE_GPU="1")


def test_a_card_with_less_shared_memory(emulated, build):
    run_gpu_tests(build, 86)
    largest = ["env.num_other_agents_observed=8", "env.num_turn_levels=20", "num_envs=2", "train.iterations=1"]
    assert "fused" in emulated("--arch", 86).run("train", "configs/tag_continuous.yaml", *largest).stderr


@pytest.mark.usefixtures("emulated")
def test_a_build_for_compute_capability_75(root, build):
    run("scripts/build.sh", build / "sm75", "all", "-DCMAKE_CUDA_ARCHITECTURES=75", "-DSHOAL_TESTS=ON", cwd=root)
    run_gpu_tests(build / "sm75", 75)
    run_gpu_tests(build / "sm75", 90)  # a newer card compiles the PTX, which has no fused kernels


@pytest.mark.usefixtures("emulated")
def test_the_gpu_bundle_runs_on_its_own(root, build, tmp_path):
    run("make", "gpu-bundle", f"BUILD={build}", cwd=root)
    assert (build / "gpu-bundle.tar.xz").stat().st_size < 50e6
    shutil.unpack_archive(build / "gpu-bundle.tar.xz", tmp_path)
    bundle = tmp_path / "gpu-bundle"
    libraries = run("ldd", bundle / "bin/shoal", bundle / "bin/shoal_tests", LD_LIBRARY_PATH=str(bundle / "lib"))
    assert str(root) not in libraries
    for parts in ("timings", "smax,tests,several"):
        script = [bundle / "run.sh", "--quick", "--budget", 3600, "--parts", parts]
        run(os.environ["SHOAL_GPU_EMULATOR"], "--gpus", 2, *script, cwd=tmp_path)
    passed = re.findall(r"^ok +(.*)", (tmp_path / "report.txt").read_text(), re.MULTILINE)
    assert passed[:2] == ["machine", "throughput of stock IPPO"]
    assert {"learning smax", "GPU tests", "throughput on all GPUs"} < set(passed)


def test_the_gpu_report_outlives_programs_that_hang(root, tmp_path):
    shutil.copy(root / "scripts/gpu-report.sh", tmp_path / "run.sh")
    (tmp_path / "bin").mkdir()
    for name in ("shoal", "shoal_tests", "shoal_stages"):
        (tmp_path / "bin" / name).write_text("#!/bin/sh\ntrap '' TERM\necho began\nsleep 1000\n")
        (tmp_path / "bin" / name).chmod(0o755)
    script = ["./run.sh", "--budget", "10", "--parts", "timings,tests"]
    assert subprocess.run(script, cwd=tmp_path, stdout=subprocess.DEVNULL, timeout=300).returncode == 1
    report = (tmp_path / "report.txt").read_text()
    assert "FAILED   throughput of tag_gridworld: killed after 2 s" in report
    assert "began" in report
    assert "Go on with: ./run.sh --parts tests report.txt" in report


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_conda_builds_it_with_cuda_12_and_mpich(root, build, shoal):
    prefix = build / "conda"
    if not (prefix / "bin/nvcc").exists():
        run("micromamba", "create", "--yes", "--prefix", prefix, "--file", root / "environment.yml")
        cuda = ["cuda-version=12.6", "cuda-nvcc", "cuda-cudart-dev", "libcublas-dev", "nccl", "mpich"]
        run("micromamba", "install", "--yes", "--prefix", prefix, "--channel", "conda-forge", *cuda)
    make = ["make", "test", "INSTALL=0", f"BUILD={build}/cuda12", "GPU_EMULATOR=", "CMAKE_FLAGS=-DSHOAL_WERROR=ON"]
    assert "CUDA 12.6" in run("micromamba", "run", "--prefix", prefix, *make, cwd=root)

    check = ["check", root / "configs/tag_continuous.yaml", "--json"]  # another compiler, the same bits
    assert run(build / "cuda12/shoal", *check, "--device", "cpu") == shoal.run(*check).stdout
