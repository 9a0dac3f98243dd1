"""A SLURM cluster of one node. It lives in namespaces of its own, whose only network is loopback."""

import os
import re
import subprocess
import time
from pathlib import Path

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
KillWait=2
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
LaunchParameters=use_interactive_step
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=64 Gres=gpu:{gpus}
PartitionName=all Nodes=ALL Default=YES
"""

# With 127.0.0.1 alone the C library believes that there is no IPv4, and SLURM resolves no address.
START = """\
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mungekey --create --keyfile munge.key
munged --force --key-file "$PWD/munge.key" --socket "$PWD/munge.socket" --pid-file "$PWD/munged.pid" \
  --seed-file "$PWD/munged.seed" --log-file "$PWD/munged.log"
slurmctld -D &>slurmctld.log &
slurmd -D &>slurmd.log &
echo started
read -r
"""


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


class Cluster:
    """Its daemons and jobs descend from one shell, the first process of their namespace, and so end with it."""

    def __init__(self, folder, gpus):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, gpus=gpus))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{gpus - 1}] Flags=nvidia_gpu_env\n")
        for gpu in range(gpus):
            (folder / f"gpu{gpu}").symlink_to("/dev/null")
        namespaces = ["--net", "--uts", "--pid", "--mount"]
        self.keeper = subprocess.Popen(
            ["unshare", *namespaces, "--mount-proc", "--fork", "--kill-child", "bash", "-ec", START],
            cwd=folder,
            env={**os.environ, **self.env, "PATH": os.environ["PATH"] + ":/usr/sbin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.keeper.stdout.readline() == "started\n"
        shell = Path(f"/proc/{self.keeper.pid}/task/{self.keeper.pid}/children").read_text().strip()
        self.prefix = ["nsenter", "--target", shell, *namespaces, "--wd=."]
        wait_until(lambda: self.run("sinfo", "--noheader", "--format=%t", check=False) == "idle")

    def close(self):
        self.keeper.communicate("\n")

    def run(self, *command, cwd=None, env=None, check=True):
        command = [str(word) for word in [*self.prefix, *command]]
        env = {**os.environ, **(env or {}), **self.env}
        result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0 or not check, result.stderr
        return result.stdout.strip()

    def job(self, number):
        """What `scontrol show job` says of it."""
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", number)))

    def outcome(self, number):
        """Waits for the job's end, and returns its state."""
        ends = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT")
        return wait_until(lambda: (state := self.job(number)["JobState"]) in ends and state)
