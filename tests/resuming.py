"""What the tests of resuming share."""

import time

SPREAD = ["configs/mpe_spread.yaml", "num_envs=7", "train.rollout_steps=4", "policies.agent.minibatches=2"]
OFTEN = [*SPREAD, "train.checkpoint_every=2"]


def train(program, config, iterations, out, *more, status=0):
    return program.run("train", *config, f"train.iterations={iterations}", "--out", out, *more, status=status)


def checkpoints(program, run):
    return sorted((program.folder / run / "checkpoints").iterdir())


def results(program, run):
    return program.weights(run), (program.folder / run / "metrics.jsonl").read_text()


def wait_for_lines(process, file, count):
    while not (file.exists() and file.read_bytes().count(b"\n") >= count):
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)
