"""The statistics of `shoal report`, on scores worked by hand. tests/full compares them with rliable's."""

import csv
import xml.etree.ElementTree as ET

import pytest
from pages import data_of, make_scored_runs


def test_a_groups_summary(shoal):
    make_scored_runs(shoal.folder / "s", {("3m", "ppo"): [100, 1, 2, 3, 4, 5, 6, -50], ("3m", "qmix"): [0, 0, 1]})
    result = shoal.json("report", "s")
    ppo, qmix = result["groups"]
    assert (ppo["name"], ppo["scores"][0], ppo["mean"], ppo["iqm"]) == ("algorithm=ppo", 100, 71 / 8, 3.5)
    # Three draws from {0, 0, 1} are all 0 with a chance of 8/27, and all 1 with 1/27, which is over 2.5%.
    assert (qmix["iqm"], qmix["interval"]) == (pytest.approx(1 / 3), [0, 1])
    (odds,) = result["improvements"]
    assert (odds["method"], odds["probability"]) == ("algorithm=ppo", pytest.approx(20.5 / 24))
    assert "3.500" in shoal.run("report", "s").stdout
    shoal.run("report", "s", "--out", "page.html")
    assert data_of(shoal.folder / "page.html")["statistics"]["groups"][0][:4] == ["algorithm=ppo", 8, 71 / 8, 3.5]


def test_tasks_are_scaled_and_resampled_apart(shoal):
    scores = {("a", "ppo"): [10, 10], ("a", "qmix"): [20, 20], ("b", "ppo"): [-1, -1], ("b", "qmix"): [-3, -3]}
    make_scored_runs(shoal.folder / "s", scores | {("a", "vdn"): [15]})
    result = shoal.json("report", "s")
    assert [(each["scores"], each["interval"]) for each in result["methods"]] == [
        ([0, 0, 1, 1], [0.5, 0.5]),
        ([1, 1, 0, 0], [0.5, 0.5]),
    ]
    assert shoal.json("report", "s", "--metric", "win_rate")["methods"][0]["scores"] == [0.1, 0.1, -0.01, -0.01]
    assert "did you mean win_rate" in shoal.run("report", "s", "--metric", "winrate", status=2).stderr


def test_training_returns_stand_in_unless_all_runs_evaluate(shoal):
    make_scored_runs(shoal.folder / "s", {("3m", "ppo"): [5, 7]})
    (shoal.folder / "s/3m=ppo/seed-1/eval.jsonl").unlink()
    result = shoal.json("report", "s")
    assert (result["evaluated"], result["groups"][0]["scores"]) == (False, [4, 6])
    assert "eval.every" in shoal.run("report", "s", "--out", "data.json", status=2).stderr


def test_names_stay_text_in_the_table_and_the_figure(shoal):
    names = ['=1+1,"x"', "</text><script>&é"]
    for name in names:
        make_scored_runs(shoal.folder / "s", {("3m", name): [1, 2, 6]})
        for _ in range(2):  # its own files may be replaced
            for extension in ("csv", "svg", "json"):
                shoal.run("report", "s", "--out", f"out.{extension}")
        with (shoal.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert float(rows[0]["mean"]) == 3
        assert not any(cell.startswith("=") for row in rows for cell in row.values())
    texts = [node.text for node in ET.parse(shoal.folder / "out.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert {f"algorithm={name}" for name in names} == {row["method"] for row in rows} <= set(texts)

    (shoal.folder / "mine.csv").write_text("a,b\n")
    assert "did not write it" in shoal.run("report", "s", "--out", "mine.csv", status=2).stderr
