"""Exported policies in onnxruntime, against shoal's own greedy actions over whole episodes."""

import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import shoal

onnxruntime.disable_telemetry_events()

SPREAD = {"env": {"name": "mpe_spread"}}
SMOOTH = {"env": {"name": "mpe_spread", "continuous_actions": True}}
SMAX = {"env": {"name": "smax", "scenario": "3m"}}
LEARNERS = ["mappo", "a2c", "iql", "vdn", "qmix", "pqn", "sac", "maddpg"]
CASES = [
    *((SPREAD, {"algorithm": name}) for name in LEARNERS),
    *((SMOOTH, {"algorithm": name}) for name in ("ppo", "ddpg", "td3", "sac")),
    *((SPREAD, {"activation": name}) for name in ("relu", "gelu", "elu", "linear")),
    (SPREAD, {"shared_layers": True, "normalize_observations": False}),
    (SMAX, {"algorithm": "qmix", "gru_size": 16}),
    (SMAX, {"agent_id": True, "network": ["tanh", {"lstm": 8}, {"dense": 9}, "layer_norm", {"gru": 16}]}),
    (SMAX, {"agent_id": True, "network": [{"attention": {"size": 16, "heads": 2}}, {"dense": 8}]}),
    (SPREAD, {"network": [{"attention": 8}]}),
    ({"env": {"name": "connect_four"}}, {"network": [{"conv": {"channels": 5, "kernel": 4, "stride": 2}}]}),
    (
        {"env": {"name": "overcooked", "max_steps": 30}},
        {"agent_id": True, "network": [{"conv": 4}, "layer_norm", {"conv": 3}]},
    ),
    ({"env": {"name": "tag_continuous", "episode_length": 20}}, {"groups": "*"}),
    ({"env": {"name": "pendulum"}}, {}),
]


def train(config, keys, folder):
    brief = {"device": "cpu", "num_envs": 8, "train": {"iterations": 3, "rollout_steps": 16}}
    shoal.train(config, {**brief, "policies": {"agent": keys}}, out=folder)


@pytest.mark.parametrize(("config", "keys"), CASES)
def test_the_model_acts_as_the_policy_does(tmp_path, config, keys):
    train(config, keys, tmp_path / "run")
    shoal.export_onnx(tmp_path / "run", tmp_path / "a.onnx")
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    session, policy = onnxruntime.InferenceSession(tmp_path / "a.onnx"), shoal.Policy.load(tmp_path / "run")
    for envs in (1, 5):
        batch = shoal.Batch(config, {"num_envs": envs, "device": "cpu"}, auto_reset=False)
        group = next(iter(batch.spec.groups.values()))
        memory = policy.new_memory(envs * len(group.agents))
        state = {"state": memory.copy()} if policy.memory_size else {}
        while not (batch.terminated().to_host() | batch.truncated().to_host()).all():
            batch.sample_actions()
            seen = batch.observations(0).to_host().reshape(-1, *policy.observation_shape).astype(np.float32)
            masks = {"masks": np.concatenate(batch.action_masks(0).to_host())} if group.actions.masked else {}
            if masks:
                masks["masks"][:, 0] |= ~masks["masks"].any(1)  # a finished game allows nothing
            actions, logits, *next_state = session.run(None, {"observations": seen, **masks, **state})
            if policy.action_space.size == len(policy.action_space.choices) == 1 and keys.get("algorithm", "ppo") in (
                "ppo",
                "sac",
            ):
                odds = np.exp(logits - logits.max(1, keepdims=True))
                expected = policy.probabilities(seen, memory=memory.copy(), **masks)
                np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), expected, atol=2e-6)
            expected = policy.act(seen, greedy=True, memory=memory, **masks)
            np.testing.assert_allclose(actions, expected, atol=1e-5, strict=True)
            if state:
                (state["state"],) = next_state
                np.testing.assert_allclose(state["state"], memory, atol=1e-4)
            batch.set_actions(actions.reshape(batch.actions(0).shape), 0)
            batch.step()


def test_the_command_picks_a_policy_and_keeps_others_files(tmp_path):
    def export(*arguments):
        command = [sys.executable, "-m", "shoal", "export", "run", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)

    shoal.train(
        "tax_economy", {"device": "cpu", "num_envs": 4, "train.iterations": 1, "stages": None}, out=tmp_path / "run"
    )
    assert "planner or worker" in export("--onnx", "a.onnx").stderr
    for policy, size in (("worker", 1), ("planner", 5)):
        assert export("--onnx", "a.onnx", "--policy", policy).returncode == 0
        assert onnxruntime.InferenceSession(tmp_path / "a.onnx").get_outputs()[0].shape == ["batch", size]
    (tmp_path / "theirs.onnx").write_bytes(b"theirs")
    assert "did not write it" in export("--onnx", "theirs.onnx", "--policy", "worker").stderr
