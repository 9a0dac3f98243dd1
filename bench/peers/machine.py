"""Chooses the processor to compare on, and confines a child process to its share of it."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC")
QUIET = {"WANDB_MODE": "disabled", "SDL_VIDEODRIVER": "dummy", "MPLBACKEND": "agg", "PYTHONNOUSERSITE": "1"}


def physical_cores() -> list[int]:
    """One CPU of each core that this process may use, since two threads of one core are not two cores."""
    cores: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(cores.values())


def cpu_name() -> str:
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    name = " ".join(re.sub(r"\((R|TM)\)", "", model[1]).split()) if model else platform.machine()
    flags = set(info.split())
    return name + (" (AVX-512)" if "avx512f" in flags else " (AVX2)" if "avx2" in flags else "")


def has_quick_bf16() -> bool:
    """Whether shoal rounds on this processor, by the rule in docs/networks.md."""
    return {"AuthenticAMD", "avx512_bf16"} <= set(Path("/proc/cpuinfo").read_text().split())


@dataclass(frozen=True)
class Machine:
    name: str
    cores: list[int]
    gpu: str | None = None  # as CUDA_VISIBLE_DEVICES names it

    @staticmethod
    def chosen_by(placement: dict[str, Any]) -> "Machine":
        """Takes what `shoal devices --json` prints. Of several GPUs, the first is used."""
        if placement["outcome"] != "gpu":
            return Machine(cpu_name(), physical_cores())
        ordinal = placement["devices"][0]
        name = next(gpu["name"] for gpu in placement["reported"] if gpu["ordinal"] == ordinal)
        mask = os.environ.get("CUDA_VISIBLE_DEVICES")
        return Machine(name, physical_cores(), mask.split(",")[ordinal].strip() if mask else str(ordinal))

    @property
    def device(self) -> str:
        """For a child's `--device`. It sees one GPU at most."""
        return "cuda:0" if self.gpu else "cpu"

    def variables(self, cores: int) -> dict[str, str]:
        if self.gpu:
            # JAX would otherwise take most of the memory, which the contenders share.
            return {"CUDA_VISIBLE_DEVICES": self.gpu, "JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        flags = f"--xla_cpu_multi_thread_eigen={str(cores > 1).lower()}"
        return dict.fromkeys(THREAD_VARIABLES, str(cores)) | {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags}

    def start(self, command: list[object], cores: int, errors: IO[str] | int) -> "subprocess.Popen[str]":
        # The last cores, since the first tends to serve the interrupts.
        cpus = self.cores[-cores:]
        return subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | QUIET | self.variables(cores),
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        )
