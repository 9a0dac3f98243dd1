"""What only an emulator can show: exact counts, and that the order of blocks and warps does not matter."""

import pytest

ENVIRONMENTS = ["tag_gridworld", "tag_continuous", "cartpole", "pendulum", "acrobot", "mountain_car"]
ENVIRONMENTS += ["mountain_car_continuous", "mpe_spread", "mpe_tag", "mpe_adversary", "mpe_reference"]
ENVIRONMENTS += ["mpe_speaker_listener", "smax", "matrix_game", "foraging", "warehouse", "overcooked", "hanabi"]
ENVIRONMENTS += ["tax_economy"]
SPREAD = ["configs/mpe_spread.yaml", "train.rollout_steps=4", "policies.agent.minibatches=2"]
TAG = ["configs/tag_continuous.yaml", "train.rollout_steps=4", "env.episode_length=3", "env.tagging_distance=0.1"]
LAYERED = [*SPREAD, "policies.agent.hidden=[96]"]
WIDE = [*SPREAD, "policies.agent.hidden=[144,16]"]
GRU = [*SPREAD, "policies.agent.algorithm=mappo", "policies.agent.gru_size=8", "policies.agent.hidden=[8]"]
TD3 = ["configs/pendulum_td3.yaml", "policies.agent.updates=2", "policies.agent.warmup_steps=0"]
TD3 += ["policies.agent.replay_size=1"]  # full at once, so that the last checkpoint does not grow
each_path = pytest.mark.parametrize(
    "config", [SPREAD, TAG, LAYERED, WIDE, GRU, TD3], ids=["spread", "tag", "layered", "wide", "gru", "td3"]
)


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_environment_kernels_are_exact_and_give_the_cpus_hash(shoal, emulated, counted, name):
    check = ["check", f"configs/{name}.yaml", "num_envs=9", "--steps", 101]
    assert emulated("--reverse").json(*check, "--device", "cuda") == shoal.json(*check)
    kernels = counted(*check, "--device", "cuda")["kernels"]
    assert any("environment_kernel" in kernel["name"] for kernel in kernels)
    assert [kernel["name"] for kernel in kernels if kernel["inexact_instructions"] > 0] == []


@pytest.mark.parametrize(
    "config",
    [
        ["mpe_spread", "num_envs=70", "env.max_cycles=3"],
        ["mpe_spread", "num_envs=5", "policies.agent.algorithm=mappo", "env.N=1", "env.local_ratio={uniform: [0, 1]}"],
        ["pendulum", "num_envs=100"],
        ["cartpole", "num_envs=9"],
        ["acrobot", "num_envs=9"],
        ["mountain_car", "num_envs=9"],
        ["mountain_car_continuous", "num_envs=9", "policies.agent={algorithm: ppo}"],
    ],
    ids=["spread", "mappo and variants", "pendulum", "cartpole", "acrobot", "car", "continuous car"],
)
def test_a_rollout_in_one_kernel_gives_the_bits_of_one_step_at_a_time(emulated, counted, shoal, config):
    short = [*config, "train.rollout_steps=7", "train.iterations=3", "policies.agent.epochs=1"]
    assert any("rollout_kernel" in kernel["name"] for kernel in counted("train", *short)["kernels"])
    emulated("--race").run("train", *short, "--out", "whole")
    emulated().run("train", *short, "cuda_graphs=false", "--out", "stepwise")
    assert shoal.weights("whole") == shoal.weights("stepwise")


def test_a_wide_networks_gradient_adds_up_over_its_chunks(emulated, shoal):
    """One shard has more samples than a chunk holds, and each of two has fewer."""
    size = ["num_envs=2200", "train.rollout_steps=32", "train.iterations=1"]
    policy = "policies.agent={algorithm: a2c, hidden: [129, 8]}"
    for shards in (1, 2):
        log = emulated().run("train", "cartpole", *size, policy, f"shards={shards}", "--out", shards).stderr
        assert "fused tensor-core kernels and cuBLAS" in log
    one, two = (shoal.metrics(run)[0]["policies"]["agent"] for run in "12")
    for name in ("gradient_norm", "value_loss", "entropy"):
        assert one[name] == pytest.approx(two[name], rel=1e-4)


@each_path
def test_training_does_not_depend_on_the_order_of_execution(emulated, shoal, config):
    for options in ([], ["--reverse"]):
        emulated(*options).run("train", *config, "num_envs=100", "train.iterations=2", "--out", len(options))
    assert shoal.weights("0") == shoal.weights("1")


@each_path
@pytest.mark.parametrize("envs", [2, 100])
def test_an_iteration_stays_on_the_device(counted, config, envs):
    two, three = (counted("train", *config, f"num_envs={envs}", f"train.iterations={n}") for n in (2, 3))

    def more(name):
        return three.get(name, 0) - two.get(name, 0)

    assert more("device_allocations") == more("direct_launches") == 0
    assert more("host_syncs") == more("graph_launches") == 1
    assert more("host_to_device_bytes") + more("device_to_host_bytes") < 4096


def test_the_shipped_configs_take_the_fused_path(counted):
    for name in ("tag_gridworld", "tag_continuous", "mpe_spread", "pendulum"):
        counts = counted("train", f"configs/{name}.yaml", "num_envs=2", "train.iterations=1", "cuda_graphs=false")
        assert "cublas_calls" not in counts
        assert "graph_launches" not in counts


def test_the_tag_for_a_card_is_fused_on_a_geforce(emulated):
    small = ["configs/gpu/tag_continuous.yaml", "num_envs=2", "train.rollout_steps=2", "train.iterations=1"]
    assert emulated("--arch", 89, "--race").run("train", *small).stderr.count("fused tensor-core kernels") == 2


def test_seeds_that_end_do_not_break_the_captures_of_others(emulated):
    sweep = ["cartpole", "num_envs=8", "policies.agent.gru_size=16", "train.rollout_steps=64", "train.iterations=2"]
    assert emulated("--dry").json("train", *sweep, f"seeds={list(range(32))}")["finished"]


def test_bench_times_the_stages_on_every_gpu(gpus):
    stages = gpus(2).json("bench", *SPREAD, "train.iterations=1")["stages"]
    assert set(stages) == {"act", "step", "advantages", "gradient", "all_reduce", "optimizer", "other"}


def test_a_gpu_failure_ends_with_a_message(emulated):
    assert "CUDA failed" in emulated("--fail-at", 5).run("train", *SPREAD, status=1).stderr


@pytest.mark.parametrize("name", ["TheCurrentDeviceIsLeftAsItWas", "AHangWithinOneProcessIsAnError"])
def test_the_library_on_two_gpus(gpus, build, name):
    tests = gpus(2)
    tests.binary = build / "shoal_tests"
    assert "[       OK ]" in tests.run(f"--gtest_filter=*{name}").stdout
