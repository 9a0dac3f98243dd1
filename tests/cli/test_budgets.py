"""What one more iteration costs a GPU, by the emulator's exact counts."""

import re
from collections import Counter, defaultdict

import pytest

STEPS, UPDATES = 8, 16
IPPO = ["bench/configs/spread_ippo.yaml", "num_envs=1024", f"train.rollout_steps={STEPS}"]
TAG = "bench/configs/tag_105.yaml"
SMAX = "bench/configs/smax_mappo.yaml"
MAPPO = ["configs/gpu/mpe_spread.yaml", "policies.agent.algorithm=mappo"]
SUMMED = ["launches", "warp_instructions", "thread_instructions", "sector_bytes", "load_bytes", "store_bytes"]
SUMMED += ["shared_wavefronts"]


@pytest.fixture
def train(counted, root):
    def run(config, *overrides, iterations=1, options=()):
        words = ["train", root / config, *overrides, f"train.iterations={iterations}", "train.checkpoint_every=0"]
        return counted(*words, options=["--sms", 1, *options])

    return run


@pytest.fixture
def one_more(train):
    """Gives the counters of each kernel that a further iteration runs, and the longer run's own."""

    def run(*config):
        shorter, longer = (train(*config, iterations=count) for count in (1, 2))
        kernels = defaultdict(Counter)
        for sign, counts in ((-1, shorter), (1, longer)):
            for kernel in counts["kernels"]:
                kernels[kernel["name"]].update({name: sign * kernel[name] for name in SUMMED})
                kernels[kernel["name"]]["stack_bytes"] = kernel["stack_bytes"]
        longer["more_cublas_bytes"] = longer.get("cublas_bytes", 0) - shorter.get("cublas_bytes", 0)
        return {name: kernel for name, kernel in kernels.items() if kernel["launches"] > 0}, longer

    return run


@pytest.fixture
def nodes(train):
    """Gives the graph nodes of an iteration on an H100, without running them."""

    def count(*config):
        options = ["--dry", "--sms", 132, "--memory-mb", 80000]
        shorter, longer = (train(*config, iterations=each, options=options)["graph_nodes_run"] for each in (2, 3))
        return longer - shorter

    return count


def total(kernels, counter):
    return sum(kernel[counter] for kernel in kernels.values())


def named(kernels, part):
    (kernel,) = (kernel for name, kernel in kernels.items() if part in name)
    return kernel


def lanes_in_use(kernel):
    return kernel["thread_instructions"] / 32 / kernel["warp_instructions"]


def test_stock_ippo_is_within_its_budgets(one_more):
    kernels, process = one_more(*IPPO)
    agent_steps = 1024 * STEPS * 3
    assert 0 < total(kernels, "warp_instructions") <= 620 * agent_steps
    assert 0 < total(kernels, "sector_bytes") <= 1000 * agent_steps
    assert "cublas_calls" not in process
    assert total(kernels, "stack_bytes") == 0
    (gradient,) = (kernel for kernel in process["kernels"] if "FusedGradient" in kernel["name"])
    assert gradient["machine_moves"] <= 0.5 * gradient["machine_products"]

    environment = named(kernels, "environment_kernel")
    assert lanes_in_use(environment) >= 0.8
    assert environment["sector_bytes"] <= 1.25 * (environment["load_bytes"] + environment["store_bytes"])


def test_spread_for_a_card_spares_shared_memory(one_more):
    kernels, _ = one_more("configs/gpu/mpe_spread.yaml", "num_envs=512")
    assert 0 < named(kernels, "FusedGradient")["shared_wavefronts"] <= 50 * 512 * 25 * 3


def test_tag_for_a_card_is_within_its_budgets(one_more):
    kernels, _ = one_more("configs/gpu/tag_continuous.yaml", "num_envs=16")
    agent_steps = 16 * 32 * 105
    assert 0 < named(kernels, "FusedGradient")["shared_wavefronts"] <= 125 * agent_steps
    environment = named(kernels, "environment_kernel")
    assert 0 < environment["warp_instructions"] <= 350 * agent_steps
    assert 0 < environment["sector_bytes"] <= 600 * agent_steps
    assert lanes_in_use(environment) >= 0.78
    assert total(kernels, "stack_bytes") == 0


def test_the_neighbour_grid_keeps_a_warp_busy(one_more):
    kernels, _ = one_more(
        "bench/configs/tag_2000.yaml", "num_envs=1", "policies={tagger: &p {mode: random}, runner: *p}"
    )
    assert lanes_in_use(named(kernels, "environment_kernel")) >= 0.6


def test_warpdrives_benchmark_is_within_its_budgets(one_more, nodes):
    kernels, process = one_more(TAG, "num_envs=8", "train.rollout_steps=8")
    assert 0 < total(kernels, "sector_bytes") + process["more_cublas_bytes"] <= 14_000 * 8 * 8 * 105
    assert total(kernels, "stack_bytes") == 0
    assert 0 < nodes(TAG) <= 2500


def test_a_small_batch_runs_its_rollout_in_one_kernel(nodes):
    assert 0 < nodes(IPPO[0]) <= 70
    assert nodes(IPPO[0], "train.rollout_steps=512") == nodes(IPPO[0])


@pytest.mark.parametrize(
    ("more", "added"), [(f"train.rollout_steps={STEPS + 1}", 1), ("policies.agent.minibatches=5", 4)]
)
def test_a_step_or_a_minibatch_takes_three_kernels_at_most(one_more, more, added):
    before, after = (total(one_more(*IPPO, "num_envs=128", *extra)[0], "launches") for extra in ([], [more]))
    assert added <= after - before <= 3 * added


@pytest.mark.parametrize("agents", [3, 21], ids=["18 observed", "126 observed"])
@pytest.mark.parametrize("width", [64, 128])
def test_the_fused_kernels_take_wide_networks_without_spilling(train, agents, width):
    size = ["num_envs=4", f"env.N={agents}", f"policies.agent.hidden=[{width},{width}]"]
    counts = train(*IPPO, *size)
    assert "cublas_calls" not in counts
    assert [kernel["name"] for kernel in counts["kernels"] if kernel["stack_bytes"] > 0] == []


def test_a_card_with_less_shared_memory_takes_width_128_through_cublas(train):
    assert train(*IPPO, "num_envs=4", "policies.agent.hidden=[128,128]", options=["--arch", 86])["cublas_calls"] > 0


@pytest.mark.parametrize(("envs", "most"), [(128, 1200), (1024, 2000), ("auto", 2000)])
def test_the_graph_of_recurrent_mappo_is_small_at_any_size(nodes, envs, most):
    assert 0 < nodes(SMAX, f"num_envs={envs}") <= most


def test_a_longer_rollout_adds_only_a_step_and_an_action_for_each_step(nodes):
    assert nodes(SMAX, "train.rollout_steps=256") - nodes(SMAX) == 2 * 128


def test_the_kernels_of_recurrent_mappo_do_not_spill(train):
    kernels = train(SMAX, "num_envs=1", "train.rollout_steps=2", "policies.agent.epochs=1")["kernels"]
    for wanted in ["RecurrenceKernel", "RecurrenceBackwardKernel", "RecurrentActKernel"]:
        assert any(wanted in kernel["name"] for kernel in kernels)
    assert [kernel["name"] for kernel in kernels if kernel["stack_bytes"] > 0] == []


@pytest.mark.parametrize("algorithm", ["iql", "vdn", "qmix"])
@pytest.mark.parametrize("steps", [16, 128])
def test_an_update_of_q_learning_takes_few_nodes_at_any_length(nodes, algorithm, steps):
    keys = f"algorithm: {algorithm}, hidden: [128], gru_size: 128, replay_size: 1"
    config = ["configs/smax.yaml", f"train.rollout_steps={steps}"]
    one, two = (nodes(*config, f"policies.agent={{{keys}, updates: {updates}}}") for updates in (1, 2))
    assert 0 < two - one <= 60


@pytest.mark.parametrize(("config", "runs"), [(IPPO[0], 64), (SMAX, 8)])
def test_the_seeds_of_a_sweep_share_their_launches(nodes, config, runs):
    assert 0 < nodes(config, f"seeds={list(range(runs))}") <= nodes(config)


def test_runs_that_differ_in_numbers_share_their_launches(nodes):
    numbers = ["sweep.policies.agent.learning_rate=[0.1, 0.2]", "sweep.env.local_ratio=[0.1, 0.2]"]
    assert nodes(*IPPO, *numbers) == nodes(*IPPO)
    assert nodes(*IPPO, *numbers, "sweep.policies.agent.activation=[tanh, gelu]") == nodes(*IPPO) + nodes(
        *IPPO, "policies.agent.activation=gelu"
    )


def test_the_networks_of_all_agents_share_their_launches(nodes):
    few, many = (nodes(IPPO[0], "policies.agent.network_per_agent=true", f"env.N={count}") for count in (2, 5))
    assert few == many <= 2 * nodes(IPPO[0], "num_envs=65536")  # too many for one kernel to run a rollout


@pytest.mark.parametrize("config", ["configs/connect_four.yaml", "configs/tag_continuous.yaml"])
def test_a_leagues_opponents_share_their_launches(nodes, config):
    assert nodes(config, "league.snapshots=16") == nodes(config, "league.snapshots=1")


def test_a_central_critic_is_fused(nodes, one_more):
    assert 0 < nodes(*MAPPO) <= 170
    kernels, process = one_more(*MAPPO, "num_envs=512")
    assert "cublas_calls" not in process
    assert 0 < total(kernels, "sector_bytes") <= 1500 * 512 * 25 * 3


@pytest.mark.parametrize(("scenario", "envs"), [("2s3z", 96), ("27m_vs_30m", 8)])
def test_smax_moves_whole_sectors(one_more, scenario, envs):
    small = ["policies.agent.network=[]", "policies.agent.epochs=1", f"train.rollout_steps={STEPS}"]
    kernels, _ = one_more(SMAX, f"env.scenario={scenario}", f"num_envs={envs}", *small)
    environment = named(kernels, "environment_kernel")
    assert 0 < environment["sector_bytes"] <= 1.15 * (environment["load_bytes"] + environment["store_bytes"])


@pytest.mark.parametrize("name", ["overcooked", "hanabi", "foraging", "warehouse"])
def test_the_standard_suites_move_whole_sectors_and_do_not_spill(one_more, name):
    kernels, _ = one_more(
        f"configs/{name}.yaml", "num_envs=256", "train.rollout_steps=8", "policies.agent={hidden: []}"
    )
    environment = named(kernels, "environment_kernel")
    assert 0 < environment["sector_bytes"] <= 1.25 * (environment["load_bytes"] + environment["store_bytes"])
    assert total(kernels, "stack_bytes") == 0


def needed_megabytes(emulated, config, *overrides):
    """As the refusal on a tiny card gives it."""
    refusal = emulated("--memory-mb", 64, "--sms", 132).run("train", config, *overrides, status=2).stderr
    size, unit = re.search(r"needs ([\d.]+) ([MG])B", refusal).groups()
    return float(size) * (1000 if unit == "G" else 1)


def test_warpdrives_benchmark_fits_a_card_of_8_gb(emulated, root):
    assert needed_megabytes(emulated, root / TAG) < 7000  # leaves the driver and cuBLAS a gigabyte


@pytest.mark.parametrize("widths", [(192, 256), (320, 512)], ids=["fused", "layered"])
def test_the_memory_of_wide_networks_does_not_follow_the_rollout(emulated, root, widths):
    def cost_of_width(steps):
        runs = [[f"train.rollout_steps={steps}", f"policies.runner.hidden=[{w},{w}]"] for w in widths]
        narrow, wide = (needed_megabytes(emulated, root / TAG, *run, "cuda_graphs=false") for run in runs)
        return wide - narrow

    assert 0 < cost_of_width(250) <= cost_of_width(50) + 2  # each figure is rounded up


@pytest.mark.parametrize("name", ["mpe_spread", "tag_gridworld", "tag_continuous"])
def test_the_configs_for_a_card_fit_8_gb_and_take_the_fused_path(emulated, train, root, name):
    assert needed_megabytes(emulated, root / f"configs/gpu/{name}.yaml") < 7000
    assert "cublas_calls" not in train(f"configs/gpu/{name}.yaml", "num_envs=2", "train.rollout_steps=2")
