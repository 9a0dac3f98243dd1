"""The docs' job scripts, and the ways to start shoal, under a real SLURM."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import ON_LOOPBACK
from slurm import Cluster, wait_until

SMALL = "mpe_spread num_envs=8 train.rollout_steps=4 train.iterations=2"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("sbatch") or subprocess.run(["unshare", "--net", "--pid", "--fork", "true"]).returncode != 0:
        pytest.skip("needs SLURM, and root's right to make namespaces")
    cluster = Cluster(tmp_path_factory.mktemp("slurm"), gpus=4)
    yield cluster
    cluster.close()


class Login:
    """A user's shell on the cluster, in a scratch folder, with `shoal` on its PATH."""

    def __init__(self, cluster, program):
        self.cluster = cluster
        self.folder = program.folder
        (self.folder / "bin").mkdir()
        self.install(program)

    def install(self, program, overrides=""):
        """`overrides` are added to every `shoal train`."""
        words = " ".join(str(word) for word in [*program.prefix, program.binary])
        script = f'#!/bin/sh\n[ "$1" = train ] && set -- "$@" {overrides}\nexec {words} "$@"\n'
        (self.folder / "bin/shoal").write_text(script)
        (self.folder / "bin/shoal").chmod(0o755)

    def run(self, line):
        env = {**ON_LOOPBACK, "PATH": f"{self.folder}/bin:{os.environ['PATH']}"}
        return self.cluster.run("bash", "-c", line, cwd=self.folder, env=env)

    def submit(self, script, options=""):
        (self.folder / "job.sh").write_text(script)
        return self.run(f"sbatch --parsable {options} job.sh")

    def log(self, job):
        return (self.folder / f"slurm-{job}.out").read_text()


@pytest.fixture
def login(cluster, program):
    return Login(cluster, program.under("env", "CUDA_VISIBLE_DEVICES="))


@pytest.fixture
def job_script(root):
    """`job_script(page)` gives the one in that page of the docs."""

    def read(page):
        blocks = re.findall(r"```sh\n(.*?)```", (root / "docs" / page).read_text(), re.DOTALL)
        [script] = [block for block in blocks if "#SBATCH" in block]
        return script

    return read


def write_config(login, iterations):
    train = f"{{rollout_steps: 4, env_steps: 30G, iterations: {iterations}}}"
    (login.folder / "my.yaml").write_text(f"{{env: {{name: cartpole}}, num_envs: 8, threads: 1, train: {train}}}")


def test_a_job_is_requeued_before_its_time_limit_and_then_completes(cluster, login, job_script, shoal):
    write_config(login, "1G")
    job = login.submit(job_script("resuming.md"))
    metrics = login.folder / f"runs/{job}/metrics.jsonl"
    wait_until(lambda: metrics.exists() and metrics.stat().st_size > 0)
    cluster.run("scontrol", "update", "PartitionName=all", "State=DOWN")  # keeps the job waiting once it is requeued
    try:
        cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=2")
        wait_until(lambda: cluster.job(job)["JobState"] == "PENDING")
        stopped = len(shoal.metrics(f"runs/{job}"))
        write_config(login, stopped + 2)
        cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    finally:
        cluster.run("scontrol", "update", "PartitionName=all", "State=UP")

    assert (cluster.outcome(job), cluster.job(job)["Restarts"]) == ("COMPLETED", "1")
    first, second = (json.loads(line) for line in login.log(job).splitlines() if line.startswith("{"))
    assert (first["finished"], first["iterations"]) == (False, stopped)
    assert (second["finished"], second["resumed_from_iteration"]) == (True, stopped)
    assert len(shoal.metrics(f"runs/{job}")) == stopped + 2


def test_a_job_with_an_error_fails_and_is_not_requeued(cluster, login, job_script):
    job = login.submit(job_script("resuming.md"))
    assert (cluster.outcome(job), cluster.job(job)["Restarts"]) == ("FAILED", "0")
    assert "my.yaml" in login.log(job)


def test_the_script_for_gpus_gives_each_rank_one(cluster, login, job_script, gpus):
    login.install(gpus(4), "num_envs=4 train.rollout_steps=2 train.iterations=1")
    job = login.submit(job_script("devices.md"), "--nodes=1")
    assert cluster.outcome(job) == "COMPLETED", login.log(job)
    assert sorted(re.findall(r"This process takes +cuda:(.*)", login.log(job))) == ["0", "1", "2", "3"]
    assert "as rank 0 of 4, in 4 shards joined by NCCL" in login.log(job)


@pytest.mark.usefixtures("mpirun")
def test_cpu_ranks_train_over_pmix(login):
    assert json.loads(login.run(f"srun -n3 --mpi=pmix shoal train {SMALL} --json"))["replicas"] == 3


@pytest.mark.parametrize("wireup", ["none", "pmi2", "pmix"])
def test_gpu_ranks_and_sweeps_train_whatever_srun_offers(login, gpus, wireup):
    sweep = json.loads(login.run(f"srun -n3 --mpi={wireup} shoal train {SMALL} seeds=[1,2] --out sweep --json"))
    assert [run["finished"] for run in sweep["runs"]] == [True, True]
    login.install(gpus(4))
    assert json.loads(login.run(f"srun -n2 --gpus=2 --mpi={wireup} shoal train {SMALL} --json"))["replicas"] == 2


@pytest.mark.usefixtures("mpirun")
def test_cpu_ranks_under_pmi2_train_or_are_told_the_cure(login):
    said = login.run(f"srun -n2 --mpi=pmi2 shoal train {SMALL} 2>&1 || true")
    assert "Trained for" in said or said.count("cannot start under --mpi=pmi2 (use --mpi=pmix)") == 2


@pytest.mark.parametrize("wireup", ["none", "pmi2", "pmix"])
def test_a_script_submitted_from_a_step_is_not_one_of_its_ranks(cluster, login, gpus, wireup):
    login.install(gpus(4))
    train = f"shoal train {SMALL} distributed.timeout_seconds=20 --json 2>/dev/null"
    (login.folder / "job.sh").write_text(f"#!/bin/bash\n{train}\nsrun --mpi=none {train}\n")
    submit = "[ $SLURM_PROCID != 2 ] || sbatch --parsable -n2 --gpus=2 job.sh"
    job = login.run(f"srun -n3 --gpus=1 --mpi={wireup} sh -c '{submit}'")
    assert cluster.outcome(job) == "COMPLETED", login.log(job)
    results = [json.loads(line) for line in login.log(job).splitlines()]
    assert [(result["world_size"], result["replicas"]) for result in results] == [(1, 2), (2, 2)]


@pytest.mark.parametrize("wireup", ["none", "pmix"])
def test_a_rank_that_cannot_start_ends_the_step(login, gpus, wireup):
    """Without --kill-on-bad-exit, srun leaves the other tasks running."""
    login.install(gpus(4))
    task = f"shoal train $([ $SLURM_PROCID = 1 ] && echo missing.yaml || echo {SMALL}) distributed.timeout_seconds=1M"
    said = login.run(f"! srun -n3 --gpus=3 --mpi={wireup} sh -c '{task}' 2>&1")
    assert len(re.findall("rank 1 on localhost cannot start: .*missing.yaml", said)) == 2


@pytest.mark.parametrize("wireup", ["none", "pmix"])
@pytest.mark.parametrize("blow", ["KILL", "STOP"])
def test_a_lost_rank_fails_the_job(cluster, login, gpus, wireup, blow):
    login.install(gpus(4))
    train = f"shoal train {SMALL} train.iterations=1G distributed.timeout_seconds=5 --out run"
    srun = f"srun --mpi={wireup} {'--kill-on-bad-exit' if blow == 'STOP' else ''}"
    job = login.submit(f"#!/bin/bash\n{srun} sh -c 'echo $$ >pid-$SLURM_PROCID; exec {train}'\n", "-n2 --gpus=2")
    metrics = login.folder / "run/metrics.jsonl"
    wait_until(lambda: metrics.exists() and metrics.stat().st_size > 0)
    login.run(f"kill -{blow} $(cat pid-1)")
    assert cluster.outcome(job) == "FAILED"
    assert "rank 1 did not answer within 5 s" in login.log(job) or (wireup, blow) == ("pmix", "KILL")
