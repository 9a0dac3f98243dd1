import fcntl
import json
import os
import pty
import re
import resource
import struct
import subprocess
import termios

import pytest

SPREAD = "configs/mpe_spread.yaml"
BRIEF = ["train.iterations=3", "num_envs=4"]


def test_train_writes_a_run_that_its_config_reproduces(shoal):
    result = shoal.json("train", SPREAD, *BRIEF, "--out", "läuft 1")
    assert (result["iterations"], result["env_steps"], result["agent_steps"]) == (3, 300, 900)
    assert (result["world_size"], result["resumed_from_iteration"]) == (1, 0)
    assert [line["env_steps"] for line in shoal.metrics("läuft 1")] == [100, 200, 300]
    shoal.run("train", "läuft 1/config.yaml", "threads=1", "--out", "again")
    assert shoal.weights("again") == shoal.weights("läuft 1")
    assert shoal.metrics("again") == shoal.metrics("läuft 1")


def test_train_never_replaces_a_run_unasked(shoal):
    folders = [shoal.json("train", SPREAD, *BRIEF)["runs"][0]["folder"] for _ in range(2)]
    assert folders == ["runs/mpe_spread", "runs/mpe_spread-2"]
    before = shoal.weights(folders[0])
    again = ["train", SPREAD, *BRIEF, "seed=1", "--out", folders[0]]
    assert "--overwrite" in shoal.run(*again, status=2).stderr
    shoal.run(*again, "--overwrite", "gama=1", status=2)
    assert shoal.weights(folders[0]) == before
    shoal.run(*again, "--overwrite")
    assert shoal.weights(folders[0]) != before


def test_runs_started_together_take_different_folders(shoal):
    processes = [shoal.start("train", SPREAD, *BRIEF, "threads=1", "--json") for _ in range(6)]
    assert len({json.loads(process.communicate()[0])["runs"][0]["folder"] for process in processes}) == 6


def test_a_folder_in_use_is_refused(shoal):
    with shoal.start("train", SPREAD, "threads=1", "train.iterations=1M", "--out", "busy") as first:
        first.stderr.readline()
        second = shoal.start("train", SPREAD, *BRIEF, "--out", "busy", "--overwrite").communicate()
        first.kill()
    assert "another run is using busy" in second[1]


def test_training_past_the_schedule_warns(shoal):
    assert "warning" not in shoal.run("train", SPREAD, *BRIEF, "train.env_steps=300").stderr
    assert "warning" not in shoal.run("train", SPREAD, *BRIEF, "train.env_steps=200").stderr
    early = "policies.agent.learning_rate=[[0, 0.1], [200, 0]]"
    assert "is 0 from 200 env steps on" in shoal.run("train", SPREAD, *BRIEF, early).stderr


def test_eval_pits_different_learners_against_each_other(shoal):
    game = ["train", "configs/mpe_tag.yaml", *BRIEF, "env.continuous_actions=true"]
    shoal.run(*game, "policies.agent={algorithm: td3}", "policies.adversary={algorithm: td3}", "--out", "td3")
    shoal.run(*game, "policies.agent.gru_size=8", "policies.adversary.algorithm=mappo", "--out", "ppo")
    for side, other in (("agent", "adversary"), ("adversary", "agent")):
        one = shoal.json("eval", "td3", f"policies.{side}.load=ppo", "--greedy")
        assert one == shoal.json("eval", "ppo", f"policies.{other}.load=td3", "--greedy")
        assert one != shoal.json("eval", "td3", f"policies.{side}.load=ppo")
    assert shoal.json("eval", "td3") == shoal.json("eval", "td3", "--greedy")
    shoal.run("train", "td3/config.yaml", "--out", "again")
    assert shoal.weights("again") == shoal.weights("td3")


def test_a_run_that_blows_up_keeps_its_last_good_weights(shoal):
    keys = "algorithm: ddpg, hidden: [8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8], learning_rate: 10, warmup_steps: 100"
    train = ["train", "configs/pendulum_td3.yaml", f"policies.agent={{{keys}}}"]
    message = shoal.run(*train, "--out", "blown", status=1).stderr
    good = len(shoal.metrics("blown"))
    assert f"of the policy agent is not finite in iteration {good + 1}" in message
    shoal.run(*train, f"train.iterations={good - 1}", "--out", "good")
    assert shoal.weights("blown") == shoal.weights("good")
    assert shoal.metrics("good")[0]["policies"]["agent"]["value_loss"] is None  # warming up
    shoal.run(*train, "policies.agent.load=blown", "policies.agent.learning_rate=0", "train.iterations=5")


def test_eval_plays_the_weights_that_were_asked_for(shoal):
    grid = ["train", "configs/tag_gridworld.yaml", *BRIEF]
    shoal.run(*grid, "--out", "both")
    shoal.run(*grid, "policies.runner.mode=random", "--out", "chaser")
    assert "runner (random)" in shoal.run("eval", "chaser").stdout
    assert "runner (runner of both)" in shoal.run("eval", "chaser", "policies.runner.load=both").stdout
    assert "set load_policy" in shoal.run("eval", "both", "policies.runner.load=chaser", status=2).stderr
    replacing = [*grid, "policies.tagger.load=both", "--out", "both", "--overwrite"]
    assert "would replace the weights" in shoal.run(*replacing, status=2).stderr


def test_without_a_gpu_auto_says_why_and_cuda_fails(shoal):
    assert "on the CPU" in shoal.run("train", SPREAD, *BRIEF).stderr
    assert "--device cpu" in shoal.run("train", SPREAD, "--device", "cuda", "--out", "none", status=1).stderr
    assert not (shoal.folder / "none").exists()


def on_terminal(program, columns, *arguments):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with program.start("train", *arguments, stderr=terminal) as process:
        process.communicate()
    text = os.read(screen, 1 << 16).decode()
    os.close(terminal)
    os.close(screen)
    return text


def test_progress_is_redrawn_only_on_a_terminal(shoal):
    assert "\x1b" not in shoal.run("train", SPREAD, *BRIEF).stderr
    assert "\x1b" not in on_terminal(shoal.under(TERM="dumb"), 80, SPREAD, *BRIEF)
    wide = on_terminal(shoal.under(TERM="xterm", LC_ALL="C.UTF-8"), 80, SPREAD, *BRIEF)
    assert re.search(r"\x1b\[2A\r100%  0:00 left  \S+ env steps/s +█{24}\x1b\[K\s+agent: return -\d", wide)
    narrow = on_terminal(shoal.under(TERM="xterm", LC_ALL="C"), 30, SPREAD, *BRIEF)
    assert {len(line) for line in re.findall(r"\r([^\r]*)\x1b\[K", narrow)} == {29}


def test_a_run_outlives_its_reader(shoal):
    with shoal.start("train", SPREAD, *BRIEF, "--out", "run") as process:
        process.stderr.close()
        assert process.wait() == 0
    assert len(shoal.metrics("run")) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "train"),
        (["fly"], "fly"),
        (["train"], "CONFIG"),
        (["train", "missing.yaml"], "cannot read missing.yaml"),
        (["train", "mpe_sprad"], "did you mean mpe_spread?"),
        (["train", "configs"], "Is a directory"),
        (["train", SPREAD, "--overwrite"], "--out"),
        (["train", SPREAD, "trainer.num_envs=2"], "such as num_envs"),
        (["train", SPREAD, "num_envs"], "KEY=VALUE"),
        (["train", SPREAD, "num_envs="], "KEY=VALUE"),
        (["train", SPREAD, "num_envs=many"], "num_envs must be a whole number"),
        (["train", SPREAD, "env.M=2"], "unknown key 'env.M'"),
        (["train", SPREAD, "--device", "tpu"], "tpu"),
        (["train", SPREAD, "--out", SPREAD], "is a file"),
        (["train", SPREAD, "num_envs=8", "shards=9", "--out=a"], "shards is 9"),
        (["train", SPREAD, "seed=7", "seeds=[1, 2]"], "give one of the two"),
        (["train", SPREAD, "num_envs=200M", "policies.agent.hidden=[4096, 4096]", "--out=a"], "would fit"),
        (["eval", "configs"], "holds no run"),
        (["bench", SPREAD, "--mode", "fast"], "--mode"),
        (["bench", SPREAD, "--seconds", "nan"], "seconds must be a number"),
        (["check"], "--trace"),
        (["envs", "mpe_sprad"], "did you mean mpe_spread?"),
    ],
)
def test_a_mistake_has_status_2_and_writes_nothing(shoal, arguments, message):
    result = shoal.run(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert os.listdir(shoal.folder) == ["configs"]


def test_eval_is_repeatable_and_survives_a_move(shoal):
    shoal.run("train", "configs/tag_gridworld.yaml", *BRIEF, "policies.runner.mode=random", "--out", "a")
    first = shoal.json("eval", "a", "--episodes", 50)
    (shoal.folder / "a").rename(shoal.folder / "b")
    assert shoal.json("eval", "b", "--episodes", 50) == first
    assert shoal.json("eval", "b", "--episodes", 50, "--greedy") != first
    assert first["policies"].keys() == {"tagger", "runner"}
    assert first["policies"]["tagger"]["return_stderr"] > 0
    shoal.run("eval", "b", "--episodes", 0, status=2)


@pytest.mark.parametrize("mode", ["sim", "train"])
def test_bench_counts_its_steps(shoal, mode):
    result = shoal.json("bench", SPREAD, *BRIEF, "--mode", mode)
    assert (result["env_steps"], result["agent_steps"]) == (300, 900)
    assert result["agent_steps_per_second"] == pytest.approx(900 / result["seconds"])
    stages = {"act", "step"} | ({"advantages", "gradient", "optimizer", "other"} if mode == "train" else set())
    assert set(result["stages"]) == stages
    assert sum(result["stages"].values()) == pytest.approx(1)


def test_check_fails_on_a_trace_that_differs(shoal, root):
    recorded = root / "tests/data/traces/tag_gridworld_full_chase_tag.json"
    assert shoal.json("check", "--trace", recorded)["max_error"] < 1e-6
    trace = json.loads(recorded.read_text())
    trace["steps"][3]["state"]["loc_x"][1] += 1
    (shoal.folder / "altered.json").write_text(json.dumps(trace))
    assert "step 4: state loc_x" in shoal.json("check", "--trace", "altered.json", status=1)["problems"][0]


def test_envs_describes_parameters_and_spaces(shoal):
    assert {"tag_gridworld", "tag_continuous", "mpe_spread"} <= set(shoal.run("envs").stdout.split())
    spread = shoal.json("envs", "mpe_spread", "env.N=4")
    assert spread["groups"]["agent"]["observation_size"] == 24
    assert spread["parameters"]["local_ratio"]["default"] == "0.5"


@pytest.mark.parametrize("name", ["a $(touch x) 'b'", "-a", "a\x1b[31m\n\\'b\u009b"])
def test_the_printed_command_can_be_pasted(shoal, name):
    said = shoal.run("train", SPREAD, *BRIEF, f"--out={name}")
    refusal = shoal.run("train", SPREAD, *BRIEF, f"--out={name}", status=2)
    assert all(line.isprintable() for line in (said.stdout + said.stderr + refusal.stderr).split("\n"))
    command = said.stdout.split("Score it with: shoal ")[1]
    pasted = subprocess.run(["bash", "-c", f'"$0" {command}', shoal.binary], cwd=shoal.folder, capture_output=True)
    assert b"1000 episodes" in pasted.stdout
    assert sorted(os.listdir(shoal.folder)) == sorted(["configs", name])


@pytest.mark.parametrize(
    "command", [["replay", "run", "--out=a.html"], ["report", "run", "--out=a.html"], ["new", "a"]]
)
def test_a_limit_on_file_size_is_an_error_that_leaves_nothing(shoal, command):
    shoal.run("train", SPREAD, *BRIEF, "--out", "run")
    process = shoal.start(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert "File too large" in process.communicate()[1]
    assert process.returncode == 1
    assert sorted(os.listdir(shoal.folder)) == ["configs", "run"]


def test_each_run_reports_its_own_time_over_all_resumes(shoal):
    def logged(run):
        return json.loads((shoal.folder / run / "timing.jsonl").read_text().splitlines()[-1])["seconds"]

    sweep = ["train", SPREAD, "seeds=[1, 2]", "threads=1", "--out", "sweep", "--resume"]
    first = shoal.json(*sweep, "train.iterations=20")
    assert [run["seconds"] for run in first["runs"]] == [logged("sweep/seed-1"), logged("sweep/seed-2")]
    second = shoal.json(*sweep, "train.iterations=21")
    assert second["runs"][0]["seconds"] == logged("sweep/seed-1") > first["runs"][0]["seconds"]
    assert second["seconds"] > sum(run["seconds"] for run in second["runs"])
    (shoal.folder / "sweep/seed-1/timing.jsonl").unlink()
    assert shoal.json(*sweep, "train.iterations=22")["runs"][0]["seconds"] is None
