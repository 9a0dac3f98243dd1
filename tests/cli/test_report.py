"""What `shoal report` puts in its page. tests/full/test_pages.py looks at it in a browser."""

import json

import pytest
from pages import HOSTILE, data_of, make_run, metrics_line

RETURN = "policies.agent.return_mean"


@pytest.fixture
def report(shoal):
    def run(*arguments):
        shoal.run("report", *arguments, "--out", "report.html")
        return data_of(shoal.folder / "report.html")

    return run


def test_seeds_make_a_band_and_other_keys_another_line(report, tmp_path):
    make_run(tmp_path / "a", [1, 2, 3], "seed: 1\nthreads: 1\nnum_envs: 8")
    make_run(tmp_path / "other", [7, 7, 7], "seed: 1\nthreads: 1\nnum_envs: 16")
    make_run(tmp_path / "b", [3, 8], "num_envs: 8\nseed: 2\nthreads: 4")
    data = report("a", "other", "b", "./a/")
    seeds, other = data["variants"]
    assert [run["folder"] for run in seeds["runs"]] == ["a", "b"]
    assert seeds["curves"][RETURN] == [[100, 2, 1, 3, 2], [200, 5, 2, 8, 2], [300, 3, 3, 3, 1]]
    assert other["curves"][RETURN] == [[100, 7], [200, 7], [300, 7]]
    assert {row["key"]: row["values"] for row in data["config"] if row["differs"]} == {
        "seed": [["1", "2"], ["1"]],
        "threads": [["1", "4"], ["1"]],
        "num_envs": [["8"], ["16"]],
    }


def test_a_sweep_counts_as_its_runs_and_is_replayed(shoal, report):
    shoal.run("train", "configs/cartpole.yaml", "train.iterations=3", "seeds=[10, 2]", "--out", "sweep")
    (variant,) = report("sweep")["variants"]
    assert [run["seed"] for run in variant["runs"]] == ["2", "10"]
    entropies = [shoal.metrics(f"sweep/seed-{seed}")[-1]["policies"]["agent"]["entropy"] for seed in (2, 10)]
    assert variant["curves"]["policies.agent.entropy"][-1][1] == pytest.approx(sum(entropies) / 2, rel=1e-4)
    assert len(variant["replay"]["episodes"]) == 3


def test_a_run_under_way(report, tmp_path):
    run = make_run(tmp_path / "run", [None, 4, None, 6])
    with (run / "metrics.jsonl").open("a") as log:
        log.write(metrics_line(5, 99)[:-9])
    (variant,) = report("run")["variants"]
    assert variant["curves"][RETURN] == [[200, 4], [400, 6]]
    assert (variant["runs"][0]["iterations"], variant["runs"][0]["notes"]) == (4, [])
    assert "seconds" not in variant["curves"]
    assert "no weights" in variant["whyNoReplay"]


def test_damage_is_left_out_and_told(report, tmp_path):
    run = make_run(tmp_path / "run", [])
    (run / "metrics.jsonl").write_text(metrics_line(1, 1) + "\0\0{\n" + "[" * 50_000 + "\n" + metrics_line(2, 2))
    (run / "policy.safetensors").write_text("not weights")
    (variant,) = report("run")["variants"]
    assert variant["curves"][RETURN] == [[100, 1], [200, 2]]
    assert variant["runs"][0]["notes"] == ["Damaged lines of metrics left out: 2."]
    assert "policy.safetensors" in variant["whyNoReplay"]


def test_throughput_and_shares_of_time(report, tmp_path):
    timing = [
        {"env_steps": 100, "seconds": 1, "stages": {"act": 0.9}},
        {"env_steps": 500, "seconds": 2, "stages": {"act": 0.25, "gradient": 0.5}, "checkpoint_seconds": 0.5},
        {"env_steps": 800, "seconds": 5, "checkpoint_seconds": 1},
    ]
    make_run(tmp_path / "run", range(8), timing=timing)
    (variant,) = report("run")["variants"]
    assert variant["curves"]["env_steps_per_second"] == [[100, 100], [500, 400], [800, 100]]
    shares = {"act": 0.2, "gradient": 0.4, "other": 0.2, "checkpoints": 0.2}
    assert variant["runs"][0]["timeShares"] == pytest.approx(shares)
    assert variant["runs"][0]["envStepsPerSecond"] == 160


def test_thinning_weighs_a_return_by_its_episodes(report, tmp_path):
    run = make_run(tmp_path / "run", [])
    lines = (metrics_line(i, 0, episodes=9) if i % 2 else metrics_line(i, 10) for i in range(1, 50_001))
    (run / "metrics.jsonl").write_text("".join(lines))
    curve = report("run")["variants"][0]["curves"][RETURN]
    assert [value for _, value in curve] == pytest.approx([1] * 500, abs=0.05)


def test_a_million_lines_are_thinned(report, tmp_path):
    run = make_run(tmp_path / "run", [])
    line = '{"iteration":%d,"env_steps":%d,"policies":{"agent":{"return_mean":%d}}}\n'
    (run / "metrics.jsonl").write_text("".join(line % (i, i, 2 * i) for i in range(1, 1_000_001)))
    (variant,) = report("run")["variants"]
    steps, returns = zip(*variant["curves"][RETURN], strict=True)
    assert returns == pytest.approx([2 * step for step in steps], rel=1e-3)
    assert (len(steps), steps[0] < 2000, steps[-1] > 998_000) == (500, True, True)
    assert variant["runs"][0]["iterations"] == 1_000_000
    assert "sample" in variant["runs"][0]["notes"][0]
    (run / "metrics.jsonl").unlink()


def test_users_text_stays_text(report, tmp_path):
    make_run(tmp_path / HOSTILE, [1], f"remark: {json.dumps(HOSTILE)}")
    make_run(tmp_path / "latin-\udce9", [1])
    data = report(HOSTILE, "latin-\udce9")
    assert [variant["runs"][0]["folder"] for variant in data["variants"]] == [HOSTILE, "latin-\ufffd"]
    assert data["config"][1]["values"] == [[HOSTILE], []]
    assert "<img" not in (tmp_path / "report.html").read_text()


def test_mistakes_name_their_cure(shoal, tmp_path):
    make_run(tmp_path / "run", [1])
    assert "missing holds no run" in shoal.run("report", "run", "missing", "--out", "a.html", status=2).stderr
    assert "end its name with .html" in shoal.run("report", "run", "--out", "run/config.yaml", status=2).stderr
