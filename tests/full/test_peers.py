"""Our files, read by the libraries that define their formats."""

import numpy as np
import yaml
from safetensors.numpy import load_file


def test_safetensors_and_pyyaml_read_a_run(shoal):
    shoal.run("train", "configs/mpe_spread.yaml", "train.iterations=2", "--out", "run")
    tensors = load_file(shoal.folder / "run/policy.safetensors")
    assert [tensors[f"agent.actor.{layer}.weight"].shape for layer in range(3)] == [(64, 18), (64, 64), (5, 64)]
    np.testing.assert_array_equal(tensors["agent.observation.count"], [2 * 48 * 25 * 3])
    config = yaml.safe_load((shoal.folder / "run/config.yaml").read_text())
    assert config["policies"]["agent"]["adam_epsilon"] == 1e-5
