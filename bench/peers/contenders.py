"""What can be measured. Each contender makes one run when asked, so that their rounds can interleave."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goal import Goal
from machine import Machine
from worker import REPLY

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
EPISODES = 2000
VENV, TORCH_VENV = "venv", "torch-venv"

Figures = dict[str, float]


@dataclass(frozen=True)
class Lab:
    shoal: Path
    scratch: Path  # holds the peers' virtual environments
    machine: Machine
    seconds: float

    def run_shoal(self, cores: int, *arguments: object) -> tuple[dict[str, Any], int]:
        """Returns the result, and the peak resident set in bytes before the program began to exit."""
        command = [self.shoal, *arguments, f"threads={cores}", "--device", self.machine.device, "--json"]
        peaks = []
        with self.machine.start(command, cores, subprocess.PIPE) as process:
            while True:
                try:
                    output, errors = process.communicate(timeout=0.05)
                    break
                except subprocess.TimeoutExpired:
                    # Not ru_maxrss, which is at least this interpreter's size at the fork: more than a small run's.
                    if mark := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                        peaks.append(int(mark[1]) * 1024)
        if process.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed with status {process.returncode}:\n{errors}")
        # The last sample may fall in the exit, where a CUDA build briefly grows by enough to hide the run's own size.
        return dict(json.loads(output)), max(peaks[:-1], default=0)


@dataclass(frozen=True)
class Bench:
    """`shoal bench`."""

    config: str
    mode: str
    cores: int
    overrides: tuple[str, ...] = ()

    def run(self, lab: Lab) -> Figures:
        options = "--mode", self.mode, "--seconds", lab.seconds
        result, peak = lab.run_shoal(self.cores, "bench", ROOT / self.config, *options, *self.overrides)
        rate = result["env_steps_per_second"]
        return {"rate": rate, "cost": 1 / rate, "bytes": peak}


@dataclass(frozen=True)
class Training:
    """`shoal train` from start to exit, and the return that it reaches."""

    config: str
    cores: int

    def run(self, lab: Lab) -> Figures:
        with tempfile.TemporaryDirectory() as parent:
            folder, start = Path(parent) / "run", time.perf_counter()
            lab.run_shoal(self.cores, "train", ROOT / self.config, "--out", folder)
            seconds = time.perf_counter() - start
            scores, _ = lab.run_shoal(self.cores, "eval", folder, "--episodes", EPISODES)
        return {"seconds": seconds, "return": scores["policies"]["agent"]["return_mean"]}


@dataclass(frozen=True)
class Crowded:
    """`shoal bench`, while other programs want the same cores: busy loops, or else a copy of itself."""

    bench: Bench
    busy_loops: int = 0

    def run(self, lab: Lab) -> Figures:
        cores = self.bench.cores
        copy: list[object] = [lab.shoal, "bench", ROOT / self.bench.config, f"threads={cores}", "--device", "cpu"]
        busy: list[object] = [sys.executable, "-c", "while True: pass"]
        with ExitStack() as stack:
            for command in [busy] * self.busy_loops or [[*copy, "--seconds", 100 * lab.seconds]]:
                rival = stack.enter_context(lab.machine.start(command, cores, subprocess.DEVNULL))
                stack.callback(rival.kill)
            return self.bench.run(lab)


@dataclass(frozen=True)
class Race:
    """`shoal train`, for the time at which its training episodes reach the goal's win rate."""

    config: str
    cores: int

    def run(self, lab: Lab) -> Figures:
        with tempfile.TemporaryDirectory() as parent:
            folder, goal = Path(parent) / "run", Goal()
            lab.run_shoal(self.cores, "train", ROOT / self.config, "--out", folder)
            metrics, timings = (
                [json.loads(line) for line in (folder / name).read_text().splitlines()]
                for name in ("metrics.jsonl", "timing.jsonl")
            )
        for line in metrics:
            episodes = line["policies"]["agent"]["episodes"]
            if episodes > 0 and goal.is_reached_with(episodes, episodes * line["environment"]["win_rate"]):
                # Not every iteration is timed, so the next one that is gives an upper bound.
                seconds = next(each["seconds"] for each in timings if each["iteration"] >= line["iteration"])
                return {"seconds": seconds, "env_steps": line["env_steps"]}
        sys.exit(f"{self.config} ended before it reached a win rate of {Goal.WIN_RATE}")


@dataclass(frozen=True)
class Peer:
    """A script in this folder that calls `worker.serve`, or replies as that does."""

    script: str
    cores: int
    arguments: tuple[object, ...] = ()
    runs_once: bool = False  # where a run takes many minutes
    venv: str = VENV

    @contextmanager
    def started(self, lab: Lab) -> Iterator["RunningPeer"]:
        command = [lab.scratch / self.venv / "bin/python", HERE / self.script, *self.arguments]
        process = lab.machine.start(command, self.cores, subprocess.STDOUT)
        try:
            yield RunningPeer(self, process)
        finally:
            process.kill()
            process.communicate()


class RunningPeer:
    def __init__(self, peer: Peer, process: "subprocess.Popen[str]") -> None:
        self.peer, self.process = peer, process
        ready = self.receive()
        self.name: str = ready["name"]
        self.compile_seconds: float | None = ready["compile_seconds"]

    def run(self, lab: Lab) -> Figures:
        with suppress(BrokenPipeError):  # `receive` says why it ended
            print(lab.seconds, file=self.process.stdin, flush=True)
        return self.receive()

    def receive(self) -> dict[str, Any]:
        printed = ""
        for line in self.process.stdout or ():
            if line.startswith(REPLY):
                return dict(json.loads(line.removeprefix(REPLY)))
            printed += line
        sys.exit(f"the peer {self.peer.script} failed with status {self.process.wait()}:\n{printed}")


Contender = Bench | Crowded | Training | Race | Peer
