"""A policy that shoal trained, as a plain PyTorch module: torch_policy.py RUN/policy.safetensors NAME

It needs only torch and safetensors, and covers discrete actions without a GRU or agent ids. docs/training.md#weights
describes the rest.
"""

import json
import sys
from itertools import pairwise

import torch
from safetensors import safe_open
from torch import nn
from torch.distributions import Categorical


class Actor(nn.Module):
    def __init__(self, file: str, name: str) -> None:
        super().__init__()
        with safe_open(file, "pt") as weights:
            shape = json.loads(weights.metadata()["policies"])[name]
            if not shape["choices"] or shape["gru_size"] or shape["agent_ids"]:
                raise ValueError(f"{name} has continuous actions, a GRU or agent ids, which this module leaves out")
            self.choices = shape["choices"]
            self.activation = getattr(torch, shape["activation"])
            sizes = [shape["observation_size"], *shape["hidden"], sum(self.choices)]
            self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes))
            self.layers.load_state_dict(
                {key: weights.get_tensor(f"{name}.actor.{key}") for key in self.layers.state_dict()}
            )
            self.normalizes = shape["normalize_observations"]
            if self.normalizes:
                for moment in ("mean", "variance"):
                    self.register_buffer(moment, weights.get_tensor(f"{name}.observation.{moment}").float())

    def forward(self, observations: torch.Tensor) -> list[torch.Tensor]:
        """Each head's logits."""
        values = observations
        if self.normalizes:
            values = ((values - self.mean) / (self.variance + 1e-8).sqrt()).clamp(-10, 10)
        for layer in self.layers[:-1]:
            values = self.activation(layer(values))
        return list(self.layers[-1](values).split(self.choices, -1))

    def act(self, observations: torch.Tensor) -> torch.Tensor:
        """From [..., observation size] values, draws [..., heads] choices."""
        return torch.stack([Categorical(logits=logits).sample() for logits in self(observations)], -1)


if __name__ == "__main__":
    print(Actor(*sys.argv[1:]))
