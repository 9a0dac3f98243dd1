"""make_wheels.py SCRATCH OUT [PYTHON_VERSION...]: builds manylinux wheels with conda-forge's compilers."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel import policy
from auditwheel.libc import Libc
from auditwheel.main import main as auditwheel

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STABLE_ABI_FROM = "3.12"  # as nanobind allows
PYTHONS = ["3.10", "3.11", STABLE_ABI_FROM]
MPI = {"openmpi": "4.1", "mpich": "4.0"}  # later versions of each keep its binary interface
LOADED_ON_DEMAND = ["libcudart.so.*", "libcublas.so.*", "libmpi.so.*"]
GCC_RUNTIME = ["libgcc", "libgomp", "libstdcxx"]
OWN_LIBGCC = "libgcc_for_hwy.so.1"
# manylinux lets a wheel count on these, but a cluster's nodes and small containers lack them.
NOT_ON_SERVERS = re.compile(r"lib(X|ICE|SM|GL|glib|gobject|gthread|expat|z\.)")
# Packages whose code is compiled in, so that no bundled file points to them.
COMPILED_IN = ["cli11", "libboost-headers", "libstdcxx", "nlohmann_json", "rapidjson", "yaml-cpp-static"]
COMPILED_IN += ["cuda-cudart-dev", "font-ttf-dejavu-sans-mono", "font-ttf-source-code-pro"]


def run(*command: object, **variables: str) -> None:
    subprocess.run([str(word) for word in command], check=True, env=os.environ | variables)


def conda() -> str:
    for name in ("micromamba", "mamba", "conda"):
        if shutil.which(name):
            return name
    sys.exit("make wheel needs micromamba, mamba or conda on PATH")


def create(prefix: Path, *packages: str) -> Path:
    """A conda environment, which is kept until its packages change."""
    record = prefix / "asked-for.txt"
    if not record.exists() or record.read_text().split() != list(packages):
        shutil.rmtree(prefix, ignore_errors=True)
        run(conda(), "create", "--yes", "--quiet", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages)
        record.write_text("\n".join(packages))
    return prefix


def compile_wheel(scratch: Path, toolchain: Path, version: str, out: Path) -> Path:
    """All versions share a build folder, so each after the first compiles only the extension."""
    python = create(scratch / f"python-{version}", f"python={version}", "pip") / "bin/python"
    run(python, "-m", "pip", "install", "--quiet", "scikit-build-core>=1.0", "nanobind>=3.1,<4")
    options = {"PORTABLE_WHEEL": "ON", "CUDA": "ON", "NCCL": "ON", "ALL_GPUS": "ON", "MPI_PREFIXES": scratch}
    settings = [f"cmake.define.SHOAL_{name}={value}" for name, value in options.items()]
    settings += [f"build-dir={scratch / 'build'}", f"wheel.py-api=cp{STABLE_ABI_FROM.replace('.', '')}"]
    pip = [python, "-m", "pip", "wheel", "-v", "--no-deps", "--no-build-isolation", "--wheel-dir", out, ROOT]
    run(conda(), "run", "-p", toolchain, *pip, *(f"--config-settings={each}" for each in settings))
    (wheel,) = out.glob("*.whl")
    return wheel


def give_highway_its_libgcc(toolchain: Path) -> None:
    """Highway converts half floats with a later libgcc than manylinux has, so it alone gets a copy of that."""
    patchelf, highway, libgcc = toolchain / "bin/patchelf", toolchain / "lib/libhwy.so", toolchain / "lib" / OWN_LIBGCC
    if libgcc.exists():
        return
    patched = toolchain / "patched.so"  # the original is a link into conda's cache
    run(patchelf, "--replace-needed", "libgcc_s.so.1", libgcc.name, "--output", patched, highway)
    patched.replace(highway.resolve())
    run(patchelf, "--set-soname", libgcc.name, "--output", libgcc, toolchain / "lib/libgcc_s.so.1")


def repair(wheel: Path, toolchain: Path, out: Path) -> Path:
    """Has auditwheel bundle the libraries, with a shorter list of those that every system has."""
    policies = json.loads(policy._POLICY_JSON_MAP[Libc.GLIBC].read_text())
    for each in policies:
        each["lib_whitelist"] = [name for name in each["lib_whitelist"] if not NOT_ON_SERVERS.match(name)]
        # auditwheel would expect this version of the system's libgcc, though Highway takes it from its own.
        each["symbol_versions"].get(platform.machine(), {}).get("GCC", []).append("12.0.0")
    edited = toolchain / "manylinux-policy.json"
    edited.write_text(json.dumps(policies))
    policy._POLICY_JSON_MAP[Libc.GLIBC] = edited

    os.environ["PATH"] += f":{toolchain / 'bin'}"  # for patchelf
    sys.argv = ["auditwheel", "repair", str(wheel), "--plat", f"manylinux_2_28_{platform.machine()}", "--only-plat"]
    sys.argv += ["--wheel-dir", str(out), "--zip-compression-level", "1", "--ldpaths", str(toolchain / "lib")]
    sys.argv += [f"--exclude={name}" for name in LOADED_ON_DEMAND]
    if auditwheel():
        sys.exit("auditwheel could not repair the wheel")
    (repaired,) = out.glob("*.whl")
    return repaired


def add_licences(unpacked: Path, toolchain: Path, python: Path) -> None:
    """Copies the licence of each package that gave the wheel a file or code, and lists where its source is."""
    packages = {(each := json.loads(file.read_text()))["name"]: each for file in toolchain.glob("conda-meta/*.json")}
    owners = {Path(file).name: name for name, package in packages.items() for file in package["files"]}
    owners[OWN_LIBGCC] = "libgcc"
    # auditwheel adds a hash to each file's name.
    bundled = {owners[re.sub(r"-[0-9a-f]{8}(?=\.)", "", file.name)] for file in unpacked.glob("shoal.libs/*")}
    (folder,) = unpacked.glob("*.dist-info/licenses")

    def texts_of(name: str) -> Path:
        return Path(packages[name]["extracted_package_dir"]) / "info/licenses"

    lines = ["Each package is conda-forge's build. Its recipe there names its source.\n"]
    for name in sorted(bundled.union(COMPILED_IN)):
        package = packages[name]
        if name in GCC_RUNTIME:  # the GPL, which the linker's package has, with an exception
            (folder / name).mkdir()
            shutil.copy(texts_of("ld_impl_linux-64") / "COPYING3", folder / name)
            shutil.copy(next(toolchain.glob("share/licenses/*/RUNTIME.LIBRARY.EXCEPTION")), folder / name)
        else:
            shutil.copytree(texts_of("freetype" if name.startswith("libfreetype") else name), folder / name)
        lines.append(f"{name} {package['version']} {package['build']}: {package['license']}")
    shutil.copytree(next(python.glob("lib/*/site-packages/nanobind-*.dist-info/licenses")), folder / "nanobind")
    (folder / "BUNDLED.txt").write_text("\n".join(lines) + "\n")


def main() -> None:
    scratch, out = (Path(word).resolve() for word in sys.argv[1:3])
    lines = (HERE / "toolchain.txt").read_text().splitlines()
    toolchain = create(scratch / "toolchain", *(word for line in lines for word in line.partition("#")[0].split()))
    give_highway_its_libgcc(toolchain)
    for name, version in MPI.items():
        create(scratch / name, "--no-deps", f"{name}={version}")
    out.mkdir(parents=True, exist_ok=True)
    for version in sys.argv[3:] or PYTHONS:
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            folder = Path(name)
            wheel = repair(compile_wheel(scratch, toolchain, version, folder / "plain"), toolchain, folder / "repaired")
            run(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", folder / "unpacked")
            (unpacked,) = (folder / "unpacked").iterdir()
            add_licences(unpacked, toolchain, scratch / f"python-{version}")
            run(sys.executable, "-m", "wheel", "pack", unpacked, "--dest-dir", out)


if __name__ == "__main__":
    main()
