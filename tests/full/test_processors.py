"""Other processors, under QEMU."""

import shutil
import subprocess

import pytest

NAMES = ["mpe_spread", "tag_continuous", "cartpole", "pendulum"]
LIBRARIES = [
    "libyaml-cpp-dev",
    "libfmt-dev",
    "libcli11-dev",
    "nlohmann-json3-dev",
    "libhwy-dev",
    "libgif-dev",
    "libcairo2-dev",
    "libpango1.0-dev",
    "libzip-dev",
    "libisal-dev",
    "libboost-dev",
    "rapidjson-dev",
]


def expect_the_same_work(native, other):
    for name in NAMES:
        check = ["check", f"configs/{name}.yaml", "num_envs=19", "--steps", 30]
        assert other.json(*check) == native.json(*check)
    for config in ("mpe_spread", "pendulum_td3"):
        train = ["train", f"configs/{config}.yaml", "train.iterations=1", "num_envs=8", "policies.agent.hidden=[24,24]"]
        native.run(*train, "precision=fp32", "--out", f"{config}-a")
        other.run(*train, "--out", f"{config}-b")  # none of these has bf16, so each must take fp32 by itself
        assert other.parameters(f"{config}-b") == pytest.approx(native.parameters(f"{config}-a"), abs=1e-3)


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.parametrize("processor", ["qemu64", "Nehalem", "SandyBridge", "Haswell"])
def test_one_binary_runs_on_any_x86_processor(shoal, processor):
    expect_the_same_work(shoal, shoal.under("qemu-x86_64", "-cpu", processor))


def unpack_arm64_libraries(root):
    """Debian's packages, fetched with a state of apt's that leaves the machine's own alone."""
    for folder in ("apt/lists/partial", "apt/archives/partial"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "apt/status").touch()
    apt = ["apt-get", "-qq", "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64", "-oAPT::Sandbox::User=root"]
    apt += [f"-oDir::State={root}/apt", f"-oDir::State::status={root}/apt/status", f"-oDir::Cache={root}/apt"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *LIBRARIES], check=True)
    for package in (root / "apt/archives").glob("*.deb"):
        if not package.name.startswith("libc6"):  # The cross compiler has its own, whose headers do not mix with these.
            subprocess.run(["dpkg", "--extract", package, root], check=True)


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-g++"), reason="needs Debian's cross compiler and qemu-user")
def test_a_build_for_arm64_does_the_same_work(shoal, root, build):
    libraries = build / "arm64/root"
    if not (libraries / "usr").exists():
        unpack_arm64_libraries(libraries)
    options = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_FIND_ROOT_PATH={libraries}"]
    options += ["-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++", "-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY"]
    folders = f"{libraries}/usr/lib/aarch64-linux-gnu:{libraries}/lib/aarch64-linux-gnu"
    options += [f"-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,{folders}"]  # for the libraries that Cairo links
    options += ["-DSHOAL_CUDA=OFF", "-DSHOAL_MPI=OFF", "-DSHOAL_WERROR=ON"]
    subprocess.run(["scripts/build.sh", build / "arm64", "shoal_cli", *options], cwd=root, check=True)
    arm = shoal.under("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_LIBRARY_PATH={folders}")
    arm.binary = build / "arm64/shoal"
    expect_the_same_work(shoal, arm)
