"""Our files, read by the libraries that define their formats, and our side of a comparison with PufferLib."""

import runpy

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file


def test_safetensors_and_pyyaml_read_a_run(shoal):
    shoal.run("train", "configs/mpe_spread.yaml", "train.iterations=2", "--out", "run")
    tensors = load_file(shoal.folder / "run/policy.safetensors")
    assert [tensors[f"agent.actor.{layer}.weight"].shape for layer in range(3)] == [(64, 18), (64, 64), (5, 64)]
    np.testing.assert_array_equal(tensors["agent.observation.count"], [2 * 48 * 25 * 3])
    config = yaml.safe_load((shoal.folder / "run/config.yaml").read_text())
    assert config["policies"]["agent"]["adam_epsilon"] == 1e-5


def test_arrays_saved_by_numpy_are_read_as_tables(shoal):
    source = """
        #include <shoal/environment.h>
        struct Payer {
          static constexpr const char* summary = "Pays one entry of a table.";
          shoal::Matrix table;
          explicit Payer(shoal::Setup& setup) : table(setup.matrix("table", "")) {
            setup.time_limit(1);
            setup.add_agents(setup.group("agent", 1, shoal::ActionSpace::discrete(1)), 1);
          }
          SHOAL_FN void reset(auto&) const {}
          SHOAL_FN void step(auto& world) const { world.each_agent([&](auto& a) { a.reward(a.get(table, 1, 2)); }); }
          SHOAL_FN void observe(auto& agent) const { agent.observe(0.f); }
        };
        SHOAL_ENVIRONMENT(Payer)"""
    shoal.run("new", "payer")
    (shoal.folder / "payer/payer.cpp").write_text(source)
    shoal.build_project("payer", "-DSHOAL_CUDA=OFF")
    (shoal.folder / "payer/config.yaml").write_text("env: {plugin: payer.so, table: table.npy}")
    for dtype in ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]:
        for order in "CF":
            np.save(shoal.folder / "payer/table.npy", np.array(np.arange(12).reshape(3, 4), dtype, order=order))
            shoal.run("train", "payer/config.yaml", "train.iterations=1", "--out", "run", "--overwrite")
            assert shoal.metrics("run")[0]["policies"]["agent"]["return_mean"] == 6


@pytest.mark.parametrize("lstm", [False, True])
def test_the_policy_timed_against_pufferlib_has_its_default_size(shoal, root, lstm):
    overrides = runpy.run_path(root / "bench/peers/puffer_recipe.py")["overrides"](8, lstm)
    shoal.run("train", "configs/cartpole.yaml", *overrides, "train.env_steps=512", "--out", "run")
    tensors = load_file(shoal.folder / "run/policy.safetensors")
    size = sum(tensor.size for name, tensor in tensors.items() if ".observation." not in name)
    assert size == (4 + 1) * 128 + lstm * 2 * (128 + 1) * 4 * 128 + (128 + 1) * (2 + 1)
