"""PufferLib's default sizes for PPO, which both sides take from here."""

WIDTH = 128
ROLLOUT_STEPS = 64
EPOCHS = 1
MINIBATCHES = 8  # of 8,192 samples, with 1,024 envs
LEARNING_RATE = 0.003
VALUE_CLIP = 0.2


def overrides(envs: int, lstm: bool) -> tuple[str, ...]:
    """Gives shoal the same network and the same updates."""
    policy = {
        "network": f"[{{dense: {WIDTH}}}" + (f", {{lstm: {WIDTH}}}]" if lstm else "]"),
        "activation": "gelu",
        "shared_layers": "true",
        "normalize_observations": "false",
        "normalize_values": "false",
        "epochs": EPOCHS,
        "minibatches": MINIBATCHES,
        "learning_rate": LEARNING_RATE,
        "value_clip": VALUE_CLIP,
        "entropy_weight": 0.001,
    }
    settings = (f"policies.agent.{key}={value}" for key, value in policy.items())
    return f"num_envs={envs}", f"train.rollout_steps={ROLLOUT_STEPS}", "precision=fp32", *settings
