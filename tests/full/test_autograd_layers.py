"""Updates of networks with `conv` and `attention`, repeated with PyTorch's own versions of those layers."""

import pytest
import replaying as r
import torch
from safetensors.torch import load_file
from torch.nn import functional

SIZE, HEADS = 16, 2


def convolutions(weights, name, observations):
    image = observations.unflatten(1, (4, 5, 26)).permute(0, 3, 1, 2)
    for layer, kernel, stride in (("conv", 5, 1), ("conv2", 3, 2)):
        filters = weights[f"{name}.{layer}.weight"].unflatten(1, (kernel, kernel, -1)).permute(0, 3, 1, 2)
        image = functional.conv2d(image, filters, weights[f"{name}.{layer}.bias"], stride, kernel // 2).tanh()
    return image.permute(0, 2, 3, 1).flatten(1)


def attention(weights, name, observations):
    """SMAX's `3m`: 2 allies and 3 enemies, whose first value is 0 out of sight, and then the agent's own values."""

    def linear(part, inputs):
        return functional.linear(inputs, *(weights[f"{name}.attention.{kind}_{part}"] for kind in ("weight", "bias")))

    def by_head(tokens):
        return tokens.unflatten(-1, (HEADS, -1)).transpose(1, 2)

    allies, enemies = observations[:, :65].unflatten(1, (5, 13)).split([2, 3], 1)
    own = linear("self", observations[:, None, 65:]).relu()
    tokens = torch.cat([own, linear("set0", allies).relu(), linear("set1", enemies).relu()], 1)
    present = torch.cat([torch.ones(len(own), 1), allies[..., 0], enemies[..., 0]], 1) != 0
    assert present[:, 1:].any()
    assert not present.all()
    keys, values = linear("key_value", tokens).chunk(2, -1)
    attended = functional.scaled_dot_product_attention(
        *map(by_head, (linear("query", own), keys, values)), present[:, None, None]
    )
    return torch.cat([own[:, 0], attended.flatten(1)], 1)


CASES = {
    "conv": (
        {"name": "overcooked", "random_reset": True, "max_steps": 50},
        [{"conv": {"channels": 6, "kernel": 5}}, {"conv": {"channels": 9, "stride": 2}}],
        convolutions,
    ),
    "attention": ({"name": "smax", "scenario": "3m"}, [{"attention": {"size": SIZE, "heads": HEADS}}], attention),
}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("case", CASES)
def test_updates_agree_with_pytorch(request, build, tmp_path, case, device):
    """A2C that looks no step ahead: the advantage is the reward less the value."""
    env, network, features = CASES[case]
    keys = {"algorithm": "a2c", "groups": "agent", "network": network, "gamma": 0, "entropy_weight": 0.1}
    r.dump_training(request, build, tmp_path, env, {"p": keys | {"value_weight": 1}}, device)
    weights = r.load_weights(tmp_path, 0, "p")
    adam = torch.optim.Adam(weights.values(), r.RATE, eps=1e-5)
    for iteration in range(r.ITERATIONS):
        rollout = load_file(tmp_path / f"{iteration}.p.rollout")
        samples = {name: values[: r.STEPS].flatten(0, 1) for name, values in rollout.items()}
        logits, values = (
            r.linear(weights, f"{net}.0", features(weights, net, samples["observations"]))
            for net in ("actor", "critic")
        )
        if "masks" in samples:
            logits = logits.masked_fill(samples["masks"] == 0, -torch.inf)
        policy, advantages = torch.distributions.Categorical(logits=logits), (samples["rewards"] - values)[:, 0]
        gain = policy.log_prob(samples["actions"][:, 0]) * advantages.detach() + 0.1 * policy.entropy()
        adam.zero_grad()
        (advantages**2 / 2 - gain).mean().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.5)
        adam.step()
        r.expect_same_change(tmp_path, iteration, "p", weights)
