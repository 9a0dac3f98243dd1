"""Stock IPPO on spread. These must match bench/configs/spread_ippo.yaml, from which shoal takes them."""

from itertools import pairwise

AGENTS = 3
LOCAL_RATIO = 0.5
EPISODE_STEPS = 25
OBSERVED = 18
CHOICES = 5

ENVS = 16
ROLLOUT_STEPS = 128
ENV_STEPS = 10_000_000
ACTOR = (OBSERVED, 64, 64, CHOICES)
CRITIC = (OBSERVED, 64, 64, 1)
EPOCHS = 4
MINIBATCHES = 4
LEARNING_RATE = 2.5e-4
ADAM_EPSILON = 1e-5
GAMMA = 0.99
GAE_LAMBDA = 0.95
CLIP = 0.2
ENTROPY_WEIGHT = 0.01
VALUE_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.5


def flops_per_env_step() -> int:
    """Counts the matrix products alone, at 2 flops for each multiply-add."""
    # With W weights in actor and critic, F of them in first layers, an agent step takes W multiply-adds to act and
    # estimate its value. Each epoch adds W forward, W for the weights' gradients and W - F for the inputs' gradients,
    # which first layers do without. So an env step is 2 * agents * (W + epochs * (3 W - F)) flops.
    weights = sum(inputs * outputs for net in (ACTOR, CRITIC) for inputs, outputs in pairwise(net))
    first = sum(net[0] * net[1] for net in (ACTOR, CRITIC))
    return 2 * AGENTS * (weights + EPOCHS * (3 * weights - first))
