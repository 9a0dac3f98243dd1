"""A job waits for a rank that is slow, and ends when one is dead or stuck, over MPI and through a folder."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from conftest import ROOT, Shoal
from resuming import wait_for_lines

TIMEOUT, SLOW = 3, 8  # seconds
SMALL = ["configs/pendulum.yaml", "num_envs=4", "train.rollout_steps=4", "train.iterations=2"]
SMALL += [f"distributed.timeout_seconds={TIMEOUT}"]


class Job:
    """Ranks under mpirun, or on emulated GPUs with torchrun's variables, and so over NCCL and a folder."""

    def __init__(self, request, ranks_under):
        self.is_mpi = request.param == "mpi"
        self.fixture = request.getfixturevalue
        self.ranks_under = ranks_under
        self.processes = []

    def start(self, *commands):
        """Takes each rank's words."""
        if self.is_mpi:
            launcher = self.fixture("mpirun")(self.fixture("shoal"), 1)
            launcher.binary = "env"
            words = [word for command in commands for word in [":", "-np", 1, "env", *command]]
            self.processes = [launcher.start(*words[4:])]
            return self
        for rank, command in enumerate(commands):
            launcher = self.fixture("gpus")(len(commands))
            launcher = launcher.under(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(len(commands)))
            launcher.binary = "env"
            self.processes.append(launcher.start(*command))
        return self

    def pid(self, rank):
        return sorted(self.ranks_under(self.processes[0].pid))[rank] if self.is_mpi else self.processes[rank].pid

    def finish(self, without=None):
        """Returns the statuses, the output and the errors of the launcher, or else of all ranks but one."""
        awaited = [process for rank, process in enumerate(self.processes) if self.is_mpi or rank != without]
        outs, errs = zip(*(process.communicate(timeout=300) for process in awaited), strict=True)
        return {process.returncode for process in awaited}, "".join(outs), "".join(errs)


@pytest.fixture(params=["mpi", "folder"])
def job(request, ranks_under):
    job = Job(request, ranks_under)
    yield job
    for process in job.processes:
        process.terminate() if job.is_mpi else process.kill()
        process.wait()


@pytest.fixture
def train(build):
    return lambda *more: [build / "shoal", "train", *SMALL, "--out", "run", "--json", *more]


@pytest.fixture(scope="module")
def slow_to_open(tmp_path_factory):
    """`slow_to_open(name)` gives the words to put before a command."""
    library = tmp_path_factory.mktemp("preload") / "slow_file.so"
    subprocess.run(["c++", "-shared", "-fPIC", ROOT / "tests/support/slow_file.cpp", "-o", library], check=True)
    preload = f'LD_PRELOAD="{library} $LD_PRELOAD" exec "$@"'
    return lambda name: [f"SLOW_FILE={name}", f"SLOW_SECONDS={SLOW}", "sh", "-c", preload, "sh"]


@pytest.fixture
def python(tmp_path):
    """`python(lines...)` gives the words that run them, with `keys` for a small run and the `rank`."""
    Shoal(tmp_path, binary=sys.executable).run("-c", "import shoal")
    start = [
        "import os, time, shoal",
        f"keys = dict(word.split('=') for word in {SMALL[1:]})",
        "keys = {key: int(value) for key, value in keys.items()}",
        "rank = int(os.environ.get('RANK') or os.environ.get('PMIX_RANK') or os.environ['PMI_RANK'])",
    ]
    return lambda *lines: [sys.executable, "-c", "\n".join([*start, *lines])]


@pytest.mark.parametrize(
    ("rank", "file", "more"),
    [
        (0, "pool.json", ["env.start_states=pool.json"]),
        (1, "pool.json", ["env.start_states=pool.json"]),
        (0, "0000000001.safetensors", ["train.checkpoint_every=1"]),
        (1, "rank-1.safetensors", []),
        (0, "report.html.partial", []),
        (0, "metrics.jsonl", ["seeds=[1, 2]"]),
        (1, "config.yaml.partial", ["seeds=[1, 2]"]),
    ],
    ids=["start_0", "start_1", "checkpoint_0", "checkpoint_1", "report", "seed_0", "seed_1"],
)
def test_a_slow_rank_is_waited_for(job, train, slow_to_open, tmp_path, rank, file, more):
    (tmp_path / "pool.json").write_text('[{"state": [0, 1]}]')
    commands = [train(*more)] * 3
    commands[rank] = [*slow_to_open(file), *train(*more)]
    statuses, out, err = job.start(*commands).finish()
    assert "slow to open" in err
    assert statuses == {0}, err
    assert json.loads(out)["finished"]
    assert list(tmp_path.glob("run/.shoal*")) == []


LONG = ["num_envs=2048", "train.rollout_steps=32", "train.iterations=1", "policies.agent.epochs=1"]
LONG += ["policies.agent.minibatches=1", "distributed.timeout_seconds=1"]


@pytest.mark.parametrize("job", ["folder"], indirect=True)
def test_a_long_iteration_is_no_hung_collective(job, train):
    statuses, _, err = job.start(train(*LONG), train(*LONG)).finish()
    assert statuses == {0}, err


@pytest.mark.parametrize("graphs", ["true", "false"])
def test_nor_is_it_within_one_process(gpus, graphs):
    assert gpus(2).json("train", *SMALL, *LONG, f"cuda_graphs={graphs}")["finished"]


def test_slow_python_is_waited_for(job, python):
    script = python(
        f"pause = lambda *_: time.sleep({SLOW} * rank)",
        "assert shoal.train('pendulum', {**keys, 'train.iterations': 1}, out='run', on_iteration=pause)[0].finished",
        "trainer = shoal.Trainer('pendulum', keys)",
        "trainer.iterate(), pause(), trainer.iterate(), pause()",
    )
    statuses, _, err = job.start(script, script).finish()
    assert statuses == {0}, err


@pytest.mark.parametrize("job", ["mpi"], indirect=True)
def test_mpi_ranks_also_wait_between_their_jobs(job, python):
    script = python("shoal.train('pendulum', keys)", f"time.sleep({SLOW} * rank)", "shoal.train('pendulum', keys)")
    statuses, _, err = job.start(script, script).finish()
    assert statuses == {0}, err


@pytest.mark.parametrize("job", ["mpi"], indirect=True)
@pytest.mark.parametrize("level", [2, 3], ids=["serialized", "multiple"])
def test_a_program_may_start_and_end_mpi_itself(job, python, level):
    script = python(
        "import ctypes.util",
        "mpi = ctypes.CDLL(ctypes.util.find_library('mpi'))",
        f"assert mpi.MPI_Init_thread(None, None, {level}, ctypes.byref(ctypes.c_int())) == 0",
        "assert shoal.train('pendulum', {**keys, 'seeds': [1, 2]}, out='sweep')[0].finished",
        "trainer = shoal.Trainer('pendulum', keys)",
        "trainer.iterate()",
        "assert mpi.MPI_Finalize() == 0",
        "time.sleep(1)",
    )
    statuses, _, err = job.start(script, script).finish()
    assert statuses == {0}, err


def test_ranks_go_on_after_a_mistake_that_all_made(job, python):
    script = python(
        "try: shoal.Trainer('pendulum', {**keys, 'no_such_key': 1})",
        "except shoal.ConfigError: print(shoal.train('pendulum', keys, out='run')[0].finished)",
    )
    statuses, out, err = job.start(script, script).finish()
    assert (statuses, out.count("True")) == ({0}, 2), err


@pytest.mark.parametrize("victim", [0, 2])
@pytest.mark.parametrize("seeds", [[], ["seeds=[1, 2, 3]"]], ids=["run", "sweep"])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_lost_rank_ends_the_job(job, train, tmp_path, victim, seeds, blow):
    job.start(*[train("train.iterations=1G", "train.checkpoint_every=0", *seeds)] * 3)
    for folder in ["run/seed-1", "run/seed-2", "run/seed-3"] if seeds else ["run"]:
        wait_for_lines(job.processes[0], tmp_path / folder / "metrics.jsonl", 1)
    os.kill(job.pid(victim), blow)
    statuses, out, err = job.finish(without=victim)
    assert 0 not in statuses
    if job.is_mpi and blow == signal.SIGKILL:
        assert "signal 9" in out + err  # mpirun is quicker
        return
    assert f"rank {victim} did not answer within {TIMEOUT} s" in err
    assert not seeds or (tmp_path / "run/seed-2/policy.safetensors").exists()


@pytest.mark.parametrize("job", ["folder"], indirect=True)
def test_a_job_that_is_suspended_as_a_whole_goes_on(job, train, tmp_path):
    job.start(*[train("train.iterations=1G")] * 2)
    log = tmp_path / "run/metrics.jsonl"
    wait_for_lines(job.processes[0], log, 1)
    for number, pause in ((signal.SIGSTOP, SLOW), (signal.SIGCONT, TIMEOUT), (signal.SIGTERM, 0)):
        for process in job.processes:
            process.send_signal(number)
        time.sleep(pause)
    statuses, _, err = job.finish()
    assert statuses == {0}, err


def test_a_hung_collective_ends_the_job(job, python):
    script = python("trainers = [shoal.Trainer('pendulum', keys) for _ in range(2)]", "trainers[rank].iterate()")
    statuses, _, err = job.start(script, script).finish()
    assert 0 not in statuses
    assert f"a collective hangs: every rank has been waiting for the others for {TIMEOUT} s" in err


def test_a_rank_that_leaves_early_ends_the_job(job, python):
    script = python("trainer = shoal.Trainer('pendulum', keys)", "for _ in range(2 - rank): trainer.iterate()")
    statuses, _, err = job.start(script, script).finish(without=1)
    assert 0 not in statuses
    assert "rank 1 has left the job" in err


def test_a_failed_seed_lets_the_seeds_of_other_ranks_finish(job, train, slow_to_open, tmp_path):
    (tmp_path / "run/seed-2").mkdir(parents=True)
    (tmp_path / "run/seed-2/policy.safetensors.partial").symlink_to("/dev/full")
    sweep = train("seeds=[1, 2]")
    statuses, _, err = job.start([*slow_to_open("policy.safetensors.partial"), *sweep], sweep).finish()
    assert 0 not in statuses
    assert "seed 2: cannot write" in err
    assert (tmp_path / "run/seed-1/report.html").exists()
