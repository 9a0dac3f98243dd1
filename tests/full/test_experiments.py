"""docs/experiments.md as a user would follow it, and its statistics beside other packages'."""

import csv
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import BUILD, ROOT
from pages import make_scored_runs

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
GUIDE = (ROOT / "docs/experiments.md").read_text()
TASKS, METHODS, SEEDS = ["a", "b", "c"], ["ppo", "qmix"], 8


def blocks(language, guide=GUIDE):
    return re.findall(f"```{language}\n(.*?)```", guide, re.DOTALL)


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    for name, value in {**OFFLINE, "CUDA_VISIBLE_DEVICES": "", "PATH": f"{BUILD}:{os.environ['PATH']}"}.items():
        monkeypatch.setenv(name, value)
    return lambda *command: subprocess.run(command, cwd=tmp_path, check=True, text=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def win_rates(shoal):
    """[method][run][task], which are also the last evaluations of the sweep `s`."""
    offsets = np.array([[[0, 10, 30]], [[20, 10, 30]]])
    scores = np.random.default_rng(0).uniform(0, 70, (len(METHODS), SEEDS, len(TASKS))) + offsets
    make_scored_runs(
        shoal.folder / "s",
        {(task, method): scores[m, :, t].tolist() for m, method in enumerate(METHODS) for t, task in enumerate(TASKS)},
    )
    return scores / 100


def test_the_comparison_of_learners(run_script, tmp_path):
    (tmp_path / "learners.yaml").write_text(blocks("yaml")[0])
    run_script("bash", "-ec", blocks("sh")[0])
    with (tmp_path / "learners.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["runs"]) for row in rows] == [5] * 6 + [10] * 3
    assert all(float(row["iqm"]) > 0.3 for row in rows if "2s3z" in row["task"])  # random play never wins


def test_the_curriculum(run_script, tmp_path):
    (tmp_path / "curriculum.yaml").write_text(blocks("yaml")[2])
    run_script("shoal", "train", "curriculum.yaml", "train.iterations=2")


def test_the_first_commands_of_self_play(run_script, tmp_path):
    guide = (ROOT / "docs/self-play.md").read_text()
    printed = run_script("bash", "-ec", "exec <<< 3\n" + blocks("sh", guide)[0])
    assert "Agent 1 plays" in printed
    assert (tmp_path / "four.html").exists()
    assert run_script(sys.executable, "-c", blocks("python", guide)[0]).count("0.") == 7


def test_the_guide_to_economies(run_script, tmp_path):
    guide = (ROOT / "docs/economies.md").read_text()
    (tmp_path / "staged.yaml").write_text(blocks("yaml", guide)[0])
    assert "Retraining worker gained" in run_script(
        "bash", "-ec", "".join(blocks("sh", guide)) + "shoal train staged.yaml"
    )
    run_script(sys.executable, "-c", "".join(blocks("python", guide)))
    assert all((tmp_path / name).exists() for name in ("schedule.svg", "economy-00002.png", "episodes.npz"))


def test_the_guide_to_exporting(run_script):
    guide = (ROOT / "docs/exporting.md").read_text()
    run_script("bash", "-ec", blocks("sh", guide)[0])
    run_script(sys.executable, "-c", blocks("python", guide)[0])


def test_the_other_commands_and_the_trackers(run_script, tmp_path, shoal):
    import mlflow
    from wandb.proto.wandb_internal_pb2 import Record

    (tmp_path / "search.yaml").write_text("env: {name: cartpole}\ntrain: {iterations: 1}\n" + blocks("yaml")[1])
    run_script("bash", "-ec", "".join(blocks("sh")[1:]) + "shoal train search.yaml")
    assert len(list(tmp_path.glob("runs/search/*/seed-0"))) == 20
    run_script(sys.executable, "-c", "".join(blocks("python")))

    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    copies = {
        run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name("cartpole").experiment_id])
    }
    copy = copies["learning_rate=1e-3/seed-2"]
    assert (len(copies), copy.info.status, copy.data.params["policies.agent.learning_rate"]) == (4, "FINISHED", "0.001")
    lines = shoal.metrics("runs/rates/learning_rate=1e-3/seed-2")
    history = sorted((each.step, each.value) for each in client.get_metric_history(copy.info.run_id, "agent/entropy"))
    assert history == [(line["env_steps"], line["policies"]["agent"]["entropy"]) for line in lines]

    # The file is a LevelDB log: blocks of 32 KiB that hold pieces of records, each after a header of 7 bytes.
    (file,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    data, place, piece, rows = file.read_bytes(), 7, b"", []
    while place + 7 <= len(data):
        size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
        piece, place = piece + data[place + 7 : place + 7 + size], place + 7 + size
        place += -place % 32768 if -place % 32768 < 7 else 0
        if kind in (1, 4):
            items, piece = Record.FromString(piece).history.item, b""
            rows += [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}] if items else []
    assert [(row["_step"], row["agent/entropy"]) for row in rows] == [
        (line["env_steps"], line["policies"]["agent"]["entropy"]) for line in shoal.metrics("runs/cartpole")
    ]
    assert sum("eval/agent/return_mean" in row for row in rows) == 2


def test_a_frame_has_every_line(shoal, win_rates):
    import shoal as package

    frame = package.load_metrics(shoal.folder / "s", log="eval")
    last = frame[(frame["env_steps"] == 300) & (frame["config.policies.agent.algorithm"] == "qmix")]
    assert len(frame) == 3 * win_rates.size
    np.testing.assert_allclose(last.pivot(index="seed", columns="task", values="environment.win_rate"), win_rates[1])


def test_optuna_prunes(run_script):
    assert int(run_script(sys.executable, ROOT / "examples/python/tune.py", "--trials", "12").split()[0]) > 0


def test_the_statistics_are_rliables(shoal, win_rates):
    from rliable import metrics
    from scipy import stats

    def interval(statistic, samples):  # SciPy resamples each sample apart, which stratifies over tasks
        found = stats.bootstrap(samples, statistic, vectorized=False, method="percentile", n_resamples=4000, rng=0)
        return pytest.approx(list(found.confidence_interval), abs=0.025)

    result = shoal.json("report", "s", "--metric", "win_rate")
    for method, scores in zip(result["methods"], win_rates, strict=True):
        assert method["iqm"] == pytest.approx(metrics.aggregate_iqm(scores))
        assert method["interval"] == interval(lambda *tasks: metrics.aggregate_iqm(np.transpose(tasks)), scores.T)
    (odds,) = result["improvements"]
    ours, theirs = win_rates if odds["method"] == "algorithm=ppo" else win_rates[::-1]
    assert odds["probability"] == pytest.approx(metrics.probability_of_improvement(ours, theirs))
    assert odds["interval"] == interval(
        lambda *all: np.mean(np.array(all[:3])[:, :, None] > np.array(all[3:])[:, None, :]), [*ours.T, *theirs.T]
    )


def test_marl_eval_reads_the_data(shoal, win_rates, tmp_path, monkeypatch):
    # Its pinned dependencies have no wheels for current Pythons, and its processing needs none of them.
    install = ["install", "--quiet", "--no-deps", "--target", tmp_path / "site", "id-marl-eval==0.0.4"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    from marl_eval.utils import data_processing_utils as processing

    shoal.run("report", "s", "--metric", "win_rate", "--out", "data.json")
    processed = processing.data_process_pipeline(json.loads((tmp_path / "data.json").read_text()), [])
    finals, curves = processing.create_matrices_for_rliable(processed, "smax", [])
    np.testing.assert_allclose(finals["mean_win_rate"]["algorithm=qmix"], win_rates[1])
    np.testing.assert_allclose(curves["mean_win_rate"]["algorithm=ppo"], win_rates[0][..., None] * [0, 0.5, 1])
