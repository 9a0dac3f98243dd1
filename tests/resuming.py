"""What the tests of resuming share."""

SPREAD = ["configs/mpe_spread.yaml", "num_envs=7", "train.rollout_steps=4", "policies.agent.minibatches=2"]
OFTEN = [*SPREAD, "train.checkpoint_every=2"]


def train(program, config, iterations, out, *more, status=0):
    return program.run("train", *config, f"train.iterations={iterations}", "--out", out, *more, status=status)


def checkpoints(program, run):
    return sorted((program.folder / run / "checkpoints").iterdir())


def results(program, run):
    return program.weights(run), (program.folder / run / "metrics.jsonl").read_text()
