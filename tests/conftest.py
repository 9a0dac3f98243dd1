"""Runs the built `shoal` as a user would."""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SHOAL_BUILD", ROOT / "build")).resolve()
# Makes an MPI keep to shared memory and loopback.
ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,posix",
    "FI_PROVIDER": "shm",
}


def tensors(data, dtype="F32"):
    """The F32 or F64 tensors in the bytes of a safetensors file, each as a flat list."""
    start = 8 + int.from_bytes(data[:8], "little")
    spans = {
        name: entry["data_offsets"] for name, entry in json.loads(data[8:start]).items() if entry.get("dtype") == dtype
    }
    code = {"F32": "<f", "F64": "<d"}[dtype]
    return {
        name: [x for (x,) in struct.iter_unpack(code, data[start + a : start + b])] for name, (a, b) in spans.items()
    }


class Shoal:
    """The program, started in a scratch folder that has the shipped `configs`."""

    def __init__(self, folder, prefix=(), env=None, binary=BUILD / "shoal"):
        self.folder = folder
        self.prefix = list(prefix)
        self.env = env or {}
        self.binary = binary

    def under(self, *prefix, **env):
        return Shoal(self.folder, [*self.prefix, *prefix], {**self.env, **env}, self.binary)

    def start(self, *arguments, **options):
        command = [str(word) for word in [*self.prefix, self.binary, *arguments]]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(command, cwd=self.folder, env={**os.environ, **self.env}, text=True, **options)

    def run(self, *arguments, status=0):
        process = self.start(*arguments)
        try:
            out, err = process.communicate(timeout=900)
        finally:
            process.kill()
        assert process.returncode == status, err
        return subprocess.CompletedProcess(process.args, status, out, err)

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def build_project(self, name, *options):
        for command in (["cmake", "-B", "build", *options], ["cmake", "--build", "build", "--parallel", "2"]):
            subprocess.run(command, cwd=self.folder / name, check=True)

    def metrics(self, run):
        return [json.loads(line) for line in (self.folder / run / "metrics.jsonl").read_text().splitlines()]

    def weights(self, run):
        return (self.folder / run / "policy.safetensors").read_bytes()

    def parameters(self, run):
        """Every weight and bias, in one list."""
        return [value for values in tensors(self.weights(run)).values() for value in values]

    def has(self, feature):
        return feature in self.run("--version").stdout


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def build():
    return BUILD


@pytest.fixture
def program(tmp_path):
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    return Shoal(tmp_path)


@pytest.fixture
def shoal(program):
    """Sees no GPU, whatever the machine has."""
    return program.under(CUDA_VISIBLE_DEVICES="")


@pytest.fixture
def emulated(program):
    """`emulated(options...)` gives the program on emulated GPUs."""
    emulator = os.environ.get("SHOAL_GPU_EMULATOR")
    if not emulator or not program.has("CUDA"):
        pytest.skip("needs a CUDA build and the GPU emulator")
    return lambda *options: program.under(emulator, *options)


@pytest.fixture
def counted(emulated, tmp_path):
    """`counted(arguments...)` runs the program on an emulated GPU and returns the emulator's counters."""

    def run(*arguments, options=()):
        emulated(*options, "--stats", tmp_path / "stats.json").run(*arguments)
        return json.loads((tmp_path / "stats.json").read_text())

    return run


@pytest.fixture
def gpus(emulated, program):
    """`gpus(count, options...)` gives the program on several emulated GPUs."""
    if not program.has("NCCL"):
        pytest.skip("needs NCCL")
    return lambda count, *options: emulated("--gpus", count, *options)


@pytest.fixture
def mpirun(program):
    """`mpirun(program, count)` gives it as that many ranks, which talk over shared memory and loopback alone."""
    if not program.has("MPI") or not shutil.which("mpirun"):
        pytest.skip("needs MPI")
    return lambda base, count: base.under("mpirun", "-np", count, **ON_LOOPBACK)


@pytest.fixture
def ranks_under():
    """`ranks_under(pid)` gives the processes that a launcher has started."""

    def leaves(pid):
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
        return [rank for child in children for rank in leaves(child) or [child]]

    return leaves
