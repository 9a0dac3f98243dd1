"""The runs of a sweep, and agents with networks of their own, which on a GPU share their launches."""

import pytest
from conftest import tensors

TINY = ["num_envs=4", "train.rollout_steps=4", "train.iterations=2"]
SPREAD = ["train", "configs/mpe_spread.yaml", *TINY, "env.max_cycles=3"]
ONCE = "epochs: 1, minibatches: 2"
FEW = "warmup_steps: 4, updates: 1, batch_size: 6, replay_size: 40, hidden: [8]"
RUNS = {
    "fused": [*SPREAD, f"policies.agent={{{ONCE}}}"],
    "recurrent": [
        *["train", "configs/smax.yaml", *TINY, "env.scenario=3m"],
        f"policies.agent={{algorithm: mappo, hidden: [8], gru_size: 8, {ONCE}}}",
    ],
    "league": ["train", "configs/kuhn_poker.yaml", *TINY, "league.snapshots=2", f"policies.agent={{{ONCE}}}"],
    "wide_with_a_magnet": [
        *["train", "configs/mpe_tag.yaml", *TINY, "num_envs=1", "policies.adversary.mode=random"],
        f"policies.agent={{network: [{{dense: 96}}, layer_norm, {{dense: 96}}], magnet_weight: 1, {ONCE}}}",
    ],
    "crowd": [  # too large for shared memory, and for one block to list its active samples
        *["train", "configs/tag_gridworld.yaml", *TINY, "num_envs=1", "train.rollout_steps=1"],
        "env={name: tag_gridworld, num_taggers: 6000, grid_length: 300, use_full_observation: false}",
        "league.snapshots=1",
        *(f"policies.{name}={{hidden: [], {ONCE}}}" for name in ("tagger", "runner")),
    ],
    "for_each_agent": [*SPREAD, f"policies.agent={{algorithm: iql, network_per_agent: true, {FEW}}}"],
}


@pytest.mark.parametrize("config", RUNS.values(), ids=RUNS)
def test_a_run_has_the_same_bits_beside_others_as_alone(emulated, config):
    gamma = "policies.tagger.gamma" if config is RUNS["crowd"] else "policies.agent.gamma"
    emulated("--race").run(*config, "seeds=[1, 2]", f"sweep.{gamma}=[0.5, 0.9]", "--out", "sweep")
    gpu = emulated()
    gpu.run(*config, "seed=2", f"{gamma}=0.9", "train.iterations=3", "--out", "alone")
    gpu.run(
        "train",
        "sweep/gamma=0.9/seed-2/config.yaml",
        "train.iterations=3",
        "--out",
        "sweep/gamma=0.9/seed-2",
        "--resume",
    )
    assert gpu.metrics("sweep/gamma=0.9/seed-2")[:2] != gpu.metrics("sweep/gamma=0.5/seed-2")
    assert gpu.metrics("sweep/gamma=0.9/seed-2") == gpu.metrics("alone")
    assert gpu.weights("sweep/gamma=0.9/seed-2") == gpu.weights("alone")


def test_runs_may_leave_their_group_at_any_time(emulated):
    gpu = emulated()
    config = [*RUNS["fused"], "eval={every: 2, episodes: 2}"]
    sweep = ["sweep.train.iterations=[1, 4]", "sweep.policies.agent.hidden=[[8], [8, 8]]", "seeds=[1, 2]"]
    gpu.run(*config, *sweep, "--out", "sweep")
    gpu.run(*config, "train.iterations=4", "policies.agent.hidden=[8]", "seed=1", "--out", "alone")
    assert gpu.weights("sweep/hidden=8,iterations=4/seed-1") == gpu.weights("alone")


@pytest.mark.parametrize(
    "keys",
    [
        [*SPREAD, f"policies.agent={{algorithm: mappo, gru_size: 8, hidden: [8], {ONCE}}}"],
        [*SPREAD, f"policies.agent={{algorithm: sac, {FEW}}}", "env.continuous_actions=true"],
        ["train", "configs/hanabi.yaml", *TINY, f"policies.agent={{hidden: [8], {ONCE}}}"],
    ],
    ids=["recurrent_mappo", "sac", "turns"],
)
def test_agents_learn_the_same_in_shared_launches_as_one_by_one(emulated, keys):
    gpu = emulated("--race")
    gpu.run(*keys, "policies.agent.network_per_agent=true", "--out", "shared")
    gpu.run(*keys, "policies.agent.network_per_agent=true", "cuda_graphs=false", "--out", "apart")
    assert gpu.weights("shared") == gpu.weights("apart")


def test_each_agent_learns_its_own_part(shoal):
    # The agents must choose different actions.
    (shoal.folder / "game.yaml").write_text(
        "env: {name: matrix_game, payoffs: [[0, 0, 9], [0, 0, 0], [0, 0, 0]]}\ntrain: {env_steps: 40k}\n"
        "policies: {agent: {hidden: [], learning_rate: 0.05, network_per_agent: true}}"
    )
    shoal.run("train", "game.yaml", "eval.every=5", "--out", "run")
    assert shoal.metrics("run")[-1]["policies"]["agent"]["samples"] == 64 * 32 * 2
    weights = tensors(shoal.weights("run"))
    first, second = (
        next(v for k, v in weights.items() if k.startswith(f"agent.{i}.actor") and "bias" in k) for i in "01"
    )
    assert (first.index(max(first)), second.index(max(second))) == (0, 2)
    for player in ["run", "run/best.safetensors", "run/checkpoints/0000000020.safetensors"]:
        assert shoal.json("eval", player, "--greedy")["policies"]["agent"]["return_mean"] == 9
    assert shoal.json("tournament", "run", "random", "--greedy")["returns"][0] == [9, pytest.approx(3, abs=0.4)]
    shoal.run("replay", "run", "--out", "run.html")


@pytest.mark.parametrize("env", ["mpe_spread, max_cycles: 5", "smax, map_width: 8, max_steps: 9"])
def test_copies_of_a_greedy_network_play_as_it_does(shoal, env):
    (shoal.folder / "c.yaml").write_text(
        f"env: {{name: {env}}}\nnum_envs: 32\ntrain: {{rollout_steps: 32, iterations: 2}}\n"
        "policies: {agent: {algorithm: iql, hidden: [8], gru_size: 8, warmup_steps: 0, epsilon: 0, learning_rate: 0,"
        " normalize_observations: false}}"
    )
    shoal.run("train", "c.yaml", "--out", "shared")
    shoal.run("train", "c.yaml", "policies.agent.load=shared", "policies.agent.network_per_agent=true", "--out", "own")
    assert shoal.metrics("shared")[-1]["policies"]["agent"]["return_mean"] != 0
    assert [line["policies"]["agent"]["return_mean"] for line in shoal.metrics("own")] == [
        line["policies"]["agent"]["return_mean"] for line in shoal.metrics("shared")
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["policies.agent={algorithm: vdn, network_per_agent: true}"], "whole team; choose ppo"),
        (["policies.agent={load: own, network_per_agent: false}"], "differs from the loaded"),
        (["policies.agent.network_per_agent=true", "env.N=300"], "up to 256 agents"),
    ],
)
def test_networks_for_each_agent_are_refused_with_a_cure(shoal, keys, message):
    shoal.run(*SPREAD, "policies.agent.network_per_agent=true", "--out", "own")
    assert message in shoal.run(*SPREAD, *keys, status=2).stderr
