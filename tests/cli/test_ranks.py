"""Several processes, and the sums over shards and ranks."""

import json
import math
import os
import re
import signal
import time

import pytest

REPLAY = "warmup_steps: 0, updates: 2, batch_size: 64"
SMALL = ["configs/mpe_spread.yaml", "train.rollout_steps=5", "train.iterations=2", "policies.agent.minibatches=2"]
ENDLESS = [*SMALL, "train.iterations=1G", "--out", "run"]


def torchrun(program, *arguments_by_rank, size=None):
    """Starts the ranks with the variables that torchrun gives them."""
    return [
        program.under(
            RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size or len(arguments_by_rank)), MASTER_PORT="29500"
        ).start("train", *arguments)
        for rank, arguments in enumerate(arguments_by_rank)
    ]


def outcomes(processes):
    try:
        return [(*process.communicate(timeout=120), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def wait_for_training(folder):
    deadline = time.monotonic() + 120
    while not ((folder / "metrics.jsonl").exists() and (folder / "metrics.jsonl").stat().st_size > 0):
        assert time.monotonic() < deadline
        time.sleep(0.05)


class FullBatch:
    """One update on all of a rollout in which agents leave. With these settings Adam's step is g / (1 + |g|)."""

    def __init__(self, shoal):
        self.shoal = shoal
        self.start = shoal.parameters(self.train(shoal, rate=0))
        self.expected = self.train(shoal)

    @staticmethod
    def train(program, *overrides, rate=1):
        keys = f"epochs: 1, minibatches: 1, adam_beta1: 0, adam_beta2: 0, adam_epsilon: 1, learning_rate: {rate}"
        config = ["configs/tag_continuous.yaml", "num_envs=7", "train.rollout_steps=6", "train.iterations=1"]
        config += ["env.episode_length=4", "env.tagging_distance=0.1", "precision=fp32"]
        config += [f"policies.{name}={{{keys}, max_gradient_norm: 0}}" for name in ("tagger", "runner")]
        return program.json("train", *config, *overrides)["runs"][0]["folder"]

    def check(self, program, *overrides):
        run = self.train(program, *overrides)
        expected = self.shoal.parameters(self.expected)
        assert math.dist(self.shoal.parameters(run), expected) < 1e-5 * math.dist(expected, self.start)
        for name, metrics in self.shoal.metrics(self.expected)[0]["policies"].items():
            assert self.shoal.metrics(run)[0]["policies"][name] == pytest.approx(metrics, rel=1e-4, abs=1e-6)


@pytest.fixture
def full_batch(shoal):
    return FullBatch(shoal)


def test_shards_give_the_gradient_of_one(full_batch, shoal):
    full_batch.check(shoal, "shards=3")


def test_ranks_give_the_gradient_of_one(full_batch, shoal, mpirun):
    full_batch.check(mpirun(shoal, 3), "shards=5")


def test_gpus_give_the_gradient_of_one(full_batch, gpus):
    full_batch.check(gpus(2), "shards=3")


def test_ranks_on_gpus_give_the_gradient_of_one(full_batch, gpus, mpirun):
    full_batch.check(mpirun(gpus(2), 2))


def test_ranks_that_share_a_gpu_give_the_gradient_of_one(full_batch, gpus, mpirun):
    full_batch.check(mpirun(gpus(2), 3))


@pytest.mark.parametrize(
    ("algorithm", "keys", "continuous"),
    [
        ("a2c", "shared_layers: true", True),
        ("mappo", "agent_id: true, gru_size: 8, epochs: 1", True),
        *((name, REPLAY, True) for name in ("td3", "maddpg", "sac")),
        *((name, f"{REPLAY}, sequence_steps: 5", False) for name in ("iql", "vdn", "qmix")),
        ("pqn", "epochs: 1, minibatches: 1", False),
    ],
)
def test_every_learner_gives_the_same_weights_over_ranks_as_over_shards(
    shoal, mpirun, gpus, algorithm, keys, continuous
):
    train = ["train", *SMALL, f"env.continuous_actions={continuous}", "num_envs=7", "shards=2"]
    train.append(f"policies.agent={{algorithm: {algorithm}, {keys}}}")
    for name, program in {"cpu": shoal, "mpi": mpirun(shoal, 2), "gpu": gpus(1), "nccl": gpus(2)}.items():
        program.run(*train, "--out", name)
    assert shoal.metrics("mpi")[-1]["policies"]["agent"]["gradient_norm"] > 0
    assert shoal.weights("mpi") == shoal.weights("cpu")
    assert shoal.weights("nccl") == shoal.weights("gpu")


def test_all_ranks_stop_at_a_loss_that_is_not_finite(shoal, mpirun):
    (shoal.folder / "pool.json").write_text('[{"state": [0, 1e30]}]')
    train = ["train", "configs/pendulum.yaml", "env.start_states=pool.json", "train.check=never", "--out", "run"]
    [(_, err, status)] = outcomes([mpirun(shoal, 2).start(*train)])
    assert status != 0
    assert "the policy agent is not finite in iteration 1" in err
    assert all(map(math.isfinite, shoal.parameters("run")))


def test_two_ranks_learn_spread(shoal, mpirun):
    result = mpirun(shoal, 2).run("train", "configs/mpe_spread.yaml", "--json")
    assert json.loads(result.stdout)["world_size"] == 2
    assert result.stderr.count("Training") == 1
    assert os.listdir(shoal.folder / "runs") == ["mpe_spread"]
    assert shoal.json("eval", "runs/mpe_spread")["policies"]["agent"]["return_mean"] >= -10


def test_two_ranks_take_a_gpu_each_and_use_nccl(gpus, mpirun, tmp_path):
    mpirun(gpus(2, "--stats", tmp_path / "stats-%p"), 2).run("train", *SMALL)
    counts = [json.loads(file.read_text()) for file in tmp_path.glob("stats-*")]
    used = [name for rank in counts if rank.get("nccl_calls") for name in rank if name.startswith("kernels_run_on")]
    assert sorted(used) == ["kernels_run_on_gpu_0", "kernels_run_on_gpu_1"]


def test_ranks_deal_out_the_seeds(shoal, mpirun):
    result = mpirun(shoal, 2).json("train", *SMALL, "seeds=[1, 2, 3]", "--out", "sweep")
    assert (result["world_size"], result["env_steps"]) == (2, 3 * 2 * 5 * 48)
    assert [len(shoal.metrics(f"sweep/seed-{seed}")) for seed in (1, 2, 3)] == [2, 2, 2]
    alone = [*SMALL, "seeds=[1, 2]", "distributed.timeout_seconds=0.2", "--out", "alone"]
    assert "did not arrive" in outcomes(torchrun(shoal, alone, size=2))[0][1]


@pytest.mark.parametrize("mode", ["sim", "train"])
def test_bench_counts_all_ranks_once(shoal, mpirun, mode):
    assert mpirun(shoal, 2).json("bench", *SMALL, "--mode", mode)["env_steps"] == 2 * 5 * 48


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_mpi_rank_ends_the_job(shoal, mpirun, ranks_under, blow):
    job = mpirun(shoal, 2).start("train", *ENDLESS, "distributed.timeout_seconds=5")
    wait_for_training(shoal.folder / "run")
    os.kill(ranks_under(job.pid)[-1], blow)
    [(out, err, status)] = outcomes([job])
    assert status != 0
    assert ("did not answer within 5 s" if blow == signal.SIGSTOP else "signal 9") in out + err


def test_an_mpi_rank_that_never_arrives_ends_the_job(shoal, mpirun):
    job = mpirun(shoal, 1).start("train", *SMALL, "distributed.timeout_seconds=2", ":", "-np", 1, "sleep", 20)
    [(_, err, status)] = outcomes([job])
    assert status != 0
    assert "within 2 s" in err


def test_mpi_ranks_with_different_configs_are_refused(shoal, mpirun, build):
    job = mpirun(shoal, 1).start("train", *SMALL, ":", "-np", 1, build / "shoal", "train", *SMALL, "env.N=4")
    [(_, err, status)] = outcomes([job])
    assert status != 0
    assert "env.N is 3 on rank 0 and 4 on rank 1" in err


def test_without_mpi_ranks_meet_in_the_folder(gpus, shoal):
    first, second = outcomes(torchrun(gpus(2), *[[*SMALL, "--out", "run", "--json"]] * 2))
    assert (json.loads(first[0])["world_size"], first[2]) == (2, 0)
    assert second == ("", "", 0)
    gpus(2).run("train", *SMALL, "--out", "threads")
    assert len(os.listdir(shoal.folder / "run")) == len(os.listdir(shoal.folder / "threads"))
    assert shoal.weights("run") == shoal.weights("threads")

    for _, err, status in outcomes(torchrun(gpus(2), *[[*SMALL, "--out", "run"]] * 2)):
        assert status == 2
        assert "already holds" in err


def test_without_mpi_a_killed_rank_ends_the_other(gpus, shoal):
    ranks = torchrun(gpus(2), *[[*ENDLESS, "distributed.timeout_seconds=5"]] * 2)
    wait_for_training(shoal.folder / "run")
    ranks[1].kill()
    _, err, status = outcomes(ranks)[0]
    assert status == 1
    assert "rank 1 did not answer within 5 s" in err


def test_without_mpi_a_missing_rank_is_named(gpus):
    [(_, err, status)] = outcomes(torchrun(gpus(2), [*SMALL, "distributed.timeout_seconds=0.5"], size=2))
    assert status == 1
    assert "rank 1 of the 2" in err


def test_without_mpi_ranks_that_share_a_gpu_are_refused(gpus):
    assert all("share a GPU" in err and status == 1 for _, err, status in outcomes(torchrun(gpus(1), SMALL, SMALL)))


def test_ranks_that_cannot_form_a_group_write_nothing(shoal):
    for _, err, status in outcomes(torchrun(shoal, *[[*SMALL, "--out", "run"]] * 2)):
        assert status == 1
        assert "cannot form a group" in err
    assert not (shoal.folder / "run").exists()
    [(_, _, status)] = outcomes(torchrun(shoal, [*SMALL, "distributed.transport=none"], size=2))
    assert status == 0


FOR_EVER = "distributed.timeout_seconds=1M"


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["missing.yaml"], "missing.yaml"),
        ([*SMALL, "num_envs"], "is not of the form KEY=VALUE"),
        ([*SMALL, "threads=0"], "threads"),
        ([*SMALL, "env.start_states=missing.json"], "missing.json"),
        ([*SMALL, "--device", "cpu"], "without MPI every rank needs a GPU"),
    ],
    ids=["config", "override", "key", "pool", "no_gpu"],
)
def test_without_mpi_a_rank_that_cannot_start_tells_the_others(gpus, shoal, failing, arguments, reason):
    commands = [[*(arguments if rank == failing else SMALL), FOR_EVER, "--out", "run"] for rank in range(3)]
    results = outcomes(torchrun(gpus(3), *commands))
    for rank, (_, err, status) in enumerate(results):
        assert reason in err
        assert rank == failing or re.search(f"rank {failing} on .* cannot start", err)
        assert status == results[failing][2] != 0
    assert not (shoal.folder / "run").exists()


@pytest.mark.parametrize("command", [["train", "seeds=[1, 2]", "--out=sweep"], ["train", "--resume"], ["bench"]])
def test_every_command_tells_the_other_ranks(shoal, mpirun, build, command):
    """A shell keeps the failure from mpirun, which would otherwise end the other rank itself.

    Another shell records that rank's status, because MPICH's launcher may report that it killed the first shell.
    """
    words = [command[0], *SMALL, FOR_EVER, *command[1:]]
    failing = ["sh", "-c", '"$@"; sleep 200', "sh", build / "shoal", *words, "no_such_key=1"]
    recorded = mpirun(shoal, 1).under("sh", "-c", '"$@"; status=$?; echo $status >status; exit $status', "sh")
    [(_, err, status)] = outcomes([recorded.start(*words, ":", "-np", 1, *failing)])
    assert (shoal.folder / "status").read_text() == "2\n"
    assert status in (2, signal.SIGKILL)
    assert re.search("rank 1 on .* cannot start: .*no_such_key", err)
