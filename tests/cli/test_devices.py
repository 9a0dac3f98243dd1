"""One process: what it finds, what it takes, and how it spreads its work."""

import json
import os
import re
from pathlib import Path

import pytest

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data/placement-cases.jsonl").open()]
SMALL = ["configs/mpe_spread.yaml", "train.rollout_steps=5", "train.iterations=2", "policies.agent.minibatches=2"]


@pytest.mark.parametrize("case", [case for case in CASES if "machine_uuids" not in case], ids=lambda case: case["name"])
def test_devices_on_an_emulated_machine(gpus, case):
    process = gpus(case["machine_gpus"]).under(**case["env"]).start("devices", "--device", case["request"], "--json")
    found = json.loads(process.communicate()[0])
    expected = dict(case["expect"])
    assert (process.returncode != 0) == (expected["outcome"] == "error")
    assert all(word in found["message"] for word in expected.pop("mentions"))
    if "device" in expected:
        expected["devices"] = [expected.pop("device")]
    assert {key: found[key] for key in expected} == expected


def test_devices_keeps_reported_usable_and_taken_apart(gpus):
    text = gpus(4).under(SLURM_JOB_ID="1", SLURM_JOB_GPUS="1,3").run("devices", "device=cuda:3").stdout
    assert re.search(r"reports +4 GPUs.*cuda:0 .*not granted.*may use +cuda:1,3\n.*takes +cuda:3\n", text, re.DOTALL)
    assert gpus(2).under(CUDA_VISIBLE_DEVICES="GPU-1111").json("devices")["reported"][0]["uuid"].startswith("GPU-1111")


def test_a_card_too_old_for_the_build_is_named(emulated):
    assert "CMAKE_CUDA_ARCHITECTURES=75" in emulated("--arch", 75).run("train", *SMALL).stderr


def test_threads_follow_the_affinity_mask(shoal):
    assert shoal.under("taskset", "-c", min(os.sched_getaffinity(0))).json("devices")["threads"] == 1


def test_threads_survive_openmp_binding(shoal):
    assert shoal.under(OMP_PROC_BIND="true").json("devices")["threads"] == shoal.json("devices")["threads"]


def test_a_plain_run_uses_every_gpu(gpus, tmp_path):
    assert gpus(4, "--stats", tmp_path / "stats").json("train", *SMALL)["replicas"] == 4
    counts = json.loads((tmp_path / "stats").read_text())
    assert len({counts[f"kernels_run_on_gpu_{gpu}"] for gpu in range(4)}) == 1
    assert counts["nccl_calls"] > 0


def test_shards_go_to_the_gpus_in_turn(gpus, tmp_path):
    result = gpus(3, "--stats", tmp_path / "stats").json("train", *SMALL, "shards=8", "num_envs=21")
    assert result["env_steps"] == 2 * 5 * 21
    counts = json.loads((tmp_path / "stats").read_text())
    assert counts["kernels_run_on_gpu_0"] == counts["kernels_run_on_gpu_1"] > counts["kernels_run_on_gpu_2"] > 0


def test_only_the_gpus_asked_for_are_used(gpus, tmp_path):
    gpus(4, "--stats", tmp_path / "stats").run("train", *SMALL, "--device", "cuda:3,1")
    used = {name for name in json.loads((tmp_path / "stats").read_text()) if name.startswith("kernels_run_on")}
    assert used == {"kernels_run_on_gpu_1", "kernels_run_on_gpu_3"}


@pytest.mark.parametrize("name", ["mpe_spread", "tag_continuous"])
def test_trajectories_do_not_depend_on_the_shards(shoal, name):
    hashes = {shoal.json("check", f"configs/{name}.yaml", f"shards={n}")["trajectory_hash"] for n in (1, 2, 3, 48)}
    assert len(hashes) == 1


def test_trajectories_do_not_depend_on_the_gpus(shoal, emulated):
    check = ["check", "configs/tag_gridworld.yaml", "num_envs=20"]
    assert emulated("--gpus", 2).json(*check, "shards=3") == shoal.json(*check)


@pytest.mark.parametrize("launch", [1, 20, 70])
def test_a_failure_on_one_gpu_stops_the_others(gpus, launch):
    assert "failed" in gpus(3, "--fail-at", launch).run("train", *SMALL, "cuda_graphs=false", status=1).stderr


def test_the_count_that_would_fit_does(emulated, tmp_path):
    small = emulated("--memory-mb", 24, "--stats", tmp_path / "stats")
    train = ["train", "configs/mpe_spread.yaml", "train.iterations=1", "policies.agent.minibatches=1"]
    message = small.run(*train, "num_envs=100k", status=2).stderr
    assert not (tmp_path / "stats").exists()  # the emulator saw no allocation, nor anything else to count
    fits = re.search(r"needs \d+ MB of memory on cuda:0, where \d+ MB is free; num_envs=(\d+) would fit", message)[1]
    small.run(*train, f"num_envs={int(fits) + 1}", status=2)
    small.run(*train, f"num_envs={fits}")
    assert json.loads((tmp_path / "stats").read_text())["device_bytes_allocated"] > 0.75 * 24 * 2**20


def test_too_much_for_the_cpu_is_refused(shoal):
    wide = ["configs/mpe_spread.yaml", "env.N=1000", "num_envs=50k"]
    assert "GB of memory on the CPU" in shoal.run("train", *wide, status=2).stderr


def test_auto_follows_the_devices_and_their_memory(gpus, shoal):
    def chosen(program):
        result = program.json("train", *SMALL, "num_envs=auto", "train.rollout_steps=1", "train.iterations=1")
        assert (
            f"num_envs: {result['env_steps']}\n"
            in (shoal.folder / result["runs"][0]["folder"] / "config.yaml").read_text()
        )
        return result["env_steps"]

    one = chosen(gpus(1, "--sms", 1))
    assert 3 * one >= 2048
    assert chosen(gpus(2, "--sms", 1)) == 2 * one
    assert one < chosen(gpus(1, "--sms", 100, "--memory-mb", 6)) < 10 * one


def test_each_seed_is_the_run_that_it_would_be_alone(shoal):
    result = shoal.json("train", *SMALL, "seeds=[5, 6, 7]", "--out", "sweep")
    assert [run["folder"] for run in result["runs"]] == ["sweep/seed-5", "sweep/seed-6", "sweep/seed-7"]
    shoal.run("train", *SMALL, "seed=6", "--out", "alone")
    assert shoal.weights("sweep/seed-6") == shoal.weights("alone") != shoal.weights("sweep/seed-5")
    shoal.run("train", *SMALL, "seeds=[4, 7]", "--out", "sweep", status=2)
    assert not (shoal.folder / "sweep/seed-4").exists()


def test_seeds_go_to_the_gpus_in_turn(emulated, tmp_path):
    emulated("--gpus", 2, "--stats", tmp_path / "stats").run("train", *SMALL, "seeds=[1, 2, 3]", "cuda_graphs=false")
    counts = json.loads((tmp_path / "stats").read_text())
    assert counts["kernels_run_on_gpu_0"] == 2 * counts["kernels_run_on_gpu_1"]
    assert "nccl_calls" not in counts


def test_seeds_share_a_small_gpu_evenly(emulated, shoal):
    small = emulated("--memory-mb", 6, "--sms", 100)
    sweep = ["train", *SMALL, "train.iterations=1", "train.rollout_steps=1", "seeds=[1, 2, 3]"]
    small.run(*sweep, "num_envs=auto", "--out", "auto")
    [envs] = {shoal.metrics(f"auto/seed-{seed}")[0]["env_steps"] for seed in (1, 2, 3)}
    assert "device: auto" in (shoal.folder / "auto/seed-2/config.yaml").read_text()
    assert small.json(*sweep, f"num_envs={2 * envs}")["env_steps"] == 6 * envs  # fewer at a time


def test_a_run_without_a_gpu_loads_neither_cublas_nor_mpi(shoal):
    told = shoal.under(LD_DEBUG="files").run("train", "cartpole", "train.iterations=1").stderr
    assert "file=libshoal" in told
    assert "libcublas" not in told
    assert "libmpi" not in told
