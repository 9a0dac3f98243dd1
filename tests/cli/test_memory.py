"""The memory plan: the limits of the process, and CUDA's graphs."""

import re

import pytest

ONCE = ["train.iterations=1", "train.rollout_steps=2"]
SPREAD = ["configs/mpe_spread.yaml", *ONCE, "policies.agent.epochs=1"]
ROOM = 120_000  # kB


def limited(shoal, flag):
    """The program under `ulimit FLAG`, with about ROOM to spare beyond what it takes to start."""

    def under(kilobytes):
        return shoal.under("sh", "-c", f'ulimit {flag} {kilobytes} && exec "$@"', "sh")

    plenty = 4_000_000
    refusal = under(plenty).run("bench", *SPREAD, "device=cpu", "threads=1", "num_envs=20M", status=2).stderr
    return under(plenty - int(re.search(r"where (\d+) MB is free under `ulimit", refusal)[1]) * 10**6 // 1024 + ROOM)


@pytest.mark.parametrize("flag", ["-v", "-d"])
@pytest.mark.parametrize(
    "command",
    [
        ["train", *SPREAD, "threads=6"],
        ["train", *SPREAD, "seeds=[1, 2, 3]", "threads=2"],
        ["train", "configs/pendulum_td3.yaml", *ONCE, "train.rollout_steps=16", "policies.agent.replay_size=1"],
        ["bench", *SPREAD],
        ["bench", *SPREAD, "--mode=sim"],
        ["check", *SPREAD, "--steps=2"],
    ],
    ids=["threads", "sweep", "replay_buffer", "bench", "simulation", "check"],
)
def test_the_count_that_would_fit_under_ulimit_does(shoal, flag, command):
    program = limited(shoal, flag)
    refusal = program.run(*command, "device=cpu", "num_envs=2M", status=2).stderr
    fits = re.search(r"is free under `ulimit .*; num_envs=(\d+) would fit", refusal)[1]
    assert int(fits) > 10_000
    program.run(*command, "device=cpu", f"num_envs={fits}")


def test_threads_whose_stacks_do_not_fit_are_refused_or_left_out(shoal):
    program = limited(shoal, "-v").under(OMP_STACKSIZE="200M")
    assert "2 threads need 210 MB" in program.run("train", *SPREAD, "device=cpu", "threads=2", status=2).stderr
    assert "with 1 thread" in program.run("train", *SPREAD, "device=cpu").stderr


def test_eval_plays_fewer_episodes_at_once_under_ulimit(shoal):
    shoal.run("train", *SPREAD, "env.max_cycles=2", "--out", "run")
    score = ["eval", "run", "--device=cpu", "--episodes=250000"]
    assert limited(shoal, "-v").json(*score) == shoal.json(*score)


GRU = ["configs/mpe_spread.yaml", "policies.agent.gru_size=128", "policies.agent.hidden=[128]"]
GRU += ["train.rollout_steps=128", "policies.agent.epochs=4", "policies.agent.minibatches=4"]
NODE_BYTES = 10240


@pytest.mark.parametrize(
    "config",
    [
        ["configs/mpe_spread.yaml", "num_envs=2048", "train.rollout_steps=500"],
        ["configs/mpe_spread.yaml", "num_envs=1024", "policies.agent.hidden=[2048, 8, 8]", "shards=2"],
        [*GRU, "num_envs=4096"],
        ["configs/pendulum_td3.yaml", "num_envs=8", "policies.agent.updates=64"],
    ],
    ids=["fused", "layers", "gru", "td3"],
)
def test_the_plan_counts_the_nodes_of_both_graphs(emulated, counted, config):
    train = ["train", *config, "train.iterations=1", "train.checkpoint_every=0"]

    def needed(*more):
        refusal = emulated("--dry", "--memory-mb", 36).run(*train, *more, status=2).stderr
        return int(re.search(r"needs (\d+) MB", refusal)[1]) * 1e6

    planned = (needed() - needed("cuda_graphs=false")) / NODE_BYTES
    built = counted(*train, options=["--dry", "--memory-mb", 9000])["graph_nodes_built"]
    assert planned == pytest.approx(built, abs=1e6 / NODE_BYTES)  # the message rounds to a megabyte


def test_auto_leaves_room_for_the_graphs(counted):
    card = ["--dry", "--sms", 132, "--memory-mb", 3000]
    counts = counted("train", *GRU, "num_envs=auto", "train.iterations=1", options=card)
    assert counts["device_bytes_allocated"] + NODE_BYTES * counts["graph_nodes_built"] < 0.82 * 3000 * 2**20
