"""No command loses a file, or writes into another run's folder."""

import json
import os
import shutil
import signal

import pytest
from conftest import tensors
from resuming import OFTEN, SPREAD, checkpoints, results, train, wait_for_lines


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("obstacle", ["load", "foreign"])
def test_a_sweep_that_is_refused_clears_no_seed(shoal, request, ranks, obstacle):
    sweep = [*SPREAD, "seeds=[1, 2]"]
    train(shoal, sweep, 1, "sweep")
    if obstacle == "load":
        sweep.append("policies.agent.load=sweep/seed-2")
    else:
        (shoal.folder / "sweep/seed-2/report.html").write_text("<p>Mine")
    before = contents(shoal.folder / "sweep")
    words = ["train", *sweep, "train.iterations=1", "--out", "sweep", "--overwrite"]
    refusal = shoal.run(*words, status=2).stderr.splitlines()[-1]
    if ranks > 1:
        job = request.getfixturevalue("mpirun")(shoal, ranks).start(*words)
        assert refusal in job.communicate(timeout=120)[1]
        assert job.returncode in (2, signal.SIGKILL)  # MPICH's launcher may report that it killed the slower rank
    assert contents(shoal.folder / "sweep") == before


FOREIGN = {
    "metrics.jsonl": '{"iteration": 1, "loss": 0.5}\n',
    "timing.jsonl": '{"seconds": 3}',
    "config.yaml": "env: {name: cartpole}\n",
    "report.html": "<title>Mine</title>",
    "policy.safetensors": '\x30\0\0\0\0\0\0\0{"w": {"dtype": "F32"}}',
    "checkpoints/0000000100.safetensors": "theirs",
}


@pytest.mark.parametrize("flags", [[], ["--resume"], ["--overwrite"]])
@pytest.mark.parametrize("names", [*([name] for name in FOREIGN), list(FOREIGN)], ids="+".join)
def test_another_tools_files_are_never_replaced(shoal, names, flags):
    (shoal.folder / "theirs/checkpoints").mkdir(parents=True)
    for name in names:
        (shoal.folder / "theirs" / name).write_text(FOREIGN[name])
    (shoal.folder / "theirs/.lock").write_text("theirs")
    before = contents(shoal.folder / "theirs")
    assert "no run of shoal's wrote" in train(shoal, SPREAD, 1, "theirs", *flags, status=2).stderr
    assert contents(shoal.folder / "theirs") == before


def test_a_resume_that_trains_nothing_waits_for_a_checkpoint_on_its_way(shoal):
    train(shoal, OFTEN, 4, "run")
    latest = checkpoints(shoal, "run")[-1]
    whole = latest.read_bytes()
    latest.write_bytes(whole[:1000])
    before = contents(shoal.folder / "run")
    train(shoal, OFTEN, 2, "run", "--resume")
    assert contents(shoal.folder / "run") == before
    latest.write_bytes(whole)
    assert "Resumed from iteration 4" in train(shoal, OFTEN, 5, "run", "--resume").stderr


@pytest.mark.parametrize("arrived", [1000, None], ids=["in_part", "not_at_all"])
def test_a_resume_that_falls_back_sets_later_files_aside(shoal, arrived):
    train(shoal, OFTEN, 4, "run")
    latest = checkpoints(shoal, "run")[-1]
    latest.write_bytes(latest.read_bytes()[:arrived]) if arrived else latest.unlink()
    before = contents(shoal.folder / "run")
    assert "run/set-aside keeps" in train(shoal, OFTEN, 3, "run", "--resume").stderr
    aside = contents(shoal.folder / "run/set-aside")
    assert {file.name for file in aside} >= {"policy.safetensors", "metrics.jsonl", *([latest.name] if arrived else [])}
    assert all(before[file] == data for file, data in aside.items())


def test_a_late_checkpoint_does_not_push_out_the_runs_own(shoal):
    train(shoal, OFTEN, 2, "run")
    (shoal.folder / "run/checkpoints/0000000090.safetensors.partial").write_text("on its way")
    train(shoal, [*OFTEN, "train.keep_checkpoints=1"], 4, "run", "--resume")
    assert [file.name[8:] for file in checkpoints(shoal, "run")] == ["04.safetensors", "90.safetensors.partial"]


def test_without_out_a_resume_takes_the_latest_run_of_its_own_config(shoal):
    def run(name, *more, status=0):
        return shoal.run("train", f"{name}/run.yaml", "--json", *more, status=status)

    def resumed(name, *more):
        return json.loads(run(name, "--resume", "train.iterations=2", *more).stdout)["runs"][0]["folder"]

    for name, rate in (("low", 0.001), ("high", 0.01)):
        (shoal.folder / name).mkdir()
        keys = {"env": {"name": "cartpole"}, "train": {"iterations": 1}, "policies": {"agent": {"learning_rate": rate}}}
        (shoal.folder / name / "run.yaml").write_text(json.dumps(keys))
    run("low")
    assert "runs/run (policies.agent.learning_rate is '0.001')" in run("high", "--resume", status=2).stderr
    for name in ("low", "low", "high"):
        run(name)
    run("low", "seeds=[5, 6]")
    shutil.rmtree(shoal.folder / "runs/run-2")
    assert (resumed("low"), resumed("high")) == ("runs/run-3", "runs/run-4")
    assert resumed("low", "seeds=[5, 6]") == "runs/run-5/seed-5"
    run("low")
    assert resumed("low") == "runs/run-2"


def test_without_out_a_resume_tells_experiments_apart_by_their_budgets(shoal):
    def resume(steps, status=0):
        return shoal.run(
            "train", "cartpole", "num_envs=2", f"train.env_steps={steps}", "--resume", "--json", status=status
        )

    for steps in (256, 64):
        shoal.run("train", "cartpole", "num_envs=2", f"train.env_steps={steps}")
    assert json.loads(resume(256).stdout)["runs"][0]["folder"] == "runs/cartpole"
    assert "runs/cartpole-2 (train.env_steps is '64')" in resume(512, status=2).stderr


def test_a_run_without_a_checkpoint_starts_again_only_under_its_own_config(shoal):
    train(shoal, SPREAD, 2, "run")
    shutil.rmtree(shoal.folder / "run/checkpoints")
    (shoal.folder / "run/policy.safetensors").unlink()
    before = contents(shoal.folder / "run")
    assert "seed is '0' there" in train(shoal, [*SPREAD, "seed=5"], 2, "run", "--resume", status=2).stderr
    assert contents(shoal.folder / "run") == before
    train(shoal, SPREAD, 2, "run", "--resume")


def test_a_sweep_whose_device_fails_at_the_start_clears_no_seed(shoal, emulated):
    sweep = [*SPREAD, "seeds=[1, 2]"]
    train(shoal, sweep, 1, "sweep")
    before = contents(shoal.folder / "sweep")
    train(emulated("--fail-at", 1), [*sweep, "device=cuda"], 1, "sweep", "--overwrite", status=1)
    assert contents(shoal.folder / "sweep") == before


def test_a_sweep_spares_a_waiting_seed_that_another_command_has_used(shoal):
    sweep = [*SPREAD, "threads=1", "--out", "sweep"]
    with shoal.start("train", *sweep, "seeds=[1, 2]", "train.iterations=2000", "--overwrite") as first:
        wait_for_lines(first, shoal.folder / "sweep/seed-1/metrics.jsonl", 1)
        first.send_signal(signal.SIGSTOP)
        try:
            shoal.run("train", *sweep, "seeds=[2]", "train.iterations=1")
            before = contents(shoal.folder / "sweep/seed-2")
        finally:
            first.send_signal(signal.SIGCONT)
        assert "used by another command" in first.communicate()[1]
    assert contents(shoal.folder / "sweep/seed-2") == before


def test_a_resume_goes_on_naming_the_weights_that_the_run_did_load(shoal):
    for source in ("first", "second"):
        train(shoal, SPREAD, 1, source)
    train(shoal, [*SPREAD, "policies.agent.load=first"], 1, "run")
    train(shoal, [*SPREAD, "policies.agent.load=second"], 2, "run", "--resume")
    assert "/first" in (shoal.folder / "run/config.yaml").read_text()


@pytest.mark.parametrize(
    ("command", "file"), [("report", "a.html"), *(("replay", f"a.{kind}") for kind in ("html", "json", "gif"))]
)
def test_a_report_or_a_replay_replaces_only_its_own_kind(shoal, command, file):
    train(shoal, SPREAD, 1, "run")
    for _ in range(2):
        shoal.run(command, "run", "--out", file)
    (shoal.folder / file).write_text('[{"mine": 1}]')
    assert "move it" in shoal.run(command, "run", "--out", file, status=2).stderr
    assert "mine" in (shoal.folder / file).read_text()


@pytest.mark.parametrize("name", ["metrics.jsonl", "config.yaml", "report.html"])
def test_a_pipe_in_place_of_a_file_is_refused_without_waiting(shoal, name):
    train(shoal, SPREAD, 1, "run")
    (shoal.folder / "run" / name).unlink()
    os.mkfifo(shoal.folder / "run" / name)
    assert f"already holds {name}" in train(shoal, SPREAD, 2, "run", "--resume", status=2).stderr


def test_a_sweep_goes_on_once_the_weights_that_it_loaded_are_gone(shoal):
    train(shoal, [*SPREAD, "policies.agent.hidden=[24]"], 1, "first")
    sweep = ["cartpole", "env.name=mpe_spread", "num_envs=7", "policies.agent={load: first}", "seeds=[1, 2]"]
    train(shoal, sweep, 3, "whole")
    train(shoal, sweep, 2, "parts")
    (shoal.folder / "first/policy.safetensors").unlink()
    assert "seed-3 has no checkpoint" in train(shoal, [*sweep, "seeds=[1, 3]"], 3, "parts", "--resume", status=2).stderr
    train(shoal, sweep, 3, "parts", "--resume")
    assert all(results(shoal, f"parts/seed-{seed}") == results(shoal, f"whole/seed-{seed}") for seed in (1, 2))


@pytest.mark.parametrize("seeds", [[], ["seeds=[1]"]], ids=["single", "sweep"])
@pytest.mark.parametrize("fate", ["moved", "deleted", "emptied"])
def test_a_live_run_writes_to_its_own_folder_or_stops(shoal, fate, seeds):
    own = "run/seed-1" if seeds else "run"
    endless = [*SPREAD, *seeds, "threads=1", "train.iterations=1G", "train.checkpoint_every=0", "--out=run"]
    with shoal.start("train", *endless) as first:
        try:
            wait_for_lines(first, shoal.folder / own / "metrics.jsonl", 2)
            if fate == "moved":
                (shoal.folder / "run").rename(shoal.folder / "moved")
            elif fate == "deleted":
                shutil.rmtree(shoal.folder / "run")
            else:
                for file in (shoal.folder / own).iterdir():
                    file.unlink()
            train(shoal, [*SPREAD, *seeds], 1, "run")
            second = contents(shoal.folder / "run")
        finally:
            first.terminate()
        out, err = first.communicate()
    assert contents(shoal.folder / "run") == second
    if fate == "moved":
        assert (first.returncode, "moved" in out) == (0, True)
        shoal.run("eval", own.replace("run", "moved"), "--episodes", 1)
    else:
        assert (first.returncode, "was deleted" in err) == (1, True)


def test_a_resume_refuses_a_changed_pool_unless_told(shoal):
    def write_pool(name, x):
        (shoal.folder / name).write_text(json.dumps([{"pos": [[x, 0], [x, 1], [x, 2]]}]))
        return [*SPREAD, f"env.start_states={name}"]

    train(shoal, write_pool("a.json", 0), 1, "run")
    train(shoal, write_pool("moved.json", 0.0), 2, "run", "--resume")
    changed = write_pool("moved.json", 1)
    assert "env.start_states have changed" in train(shoal, changed, 3, "run", "--resume", status=2).stderr
    train(shoal, [*changed, "train.accept_changed_env=true"], 3, "run", "--resume")
    write_pool("moved.json", 2)
    train(shoal, ["run/config.yaml"], 4, "run", "--resume", status=2)


def test_saved_variances_are_right_far_from_zero_and_spare_constants(shoal):
    def variances(x):
        (shoal.folder / "pool.json").write_text(json.dumps([{"pos": [[x, 0], [x, 1], [x, 2]]}]))
        train(shoal, ["mpe_spread", "env.start_states=pool.json"], 1, x)
        return tensors(shoal.weights(str(x)), "F64")["agent.observation.variance"]

    near, far = variances(0), variances(10000)
    assert far[2] == pytest.approx(near[2], rel=0.1)  # the actions differ a little
    assert far[-1] == near[-1] == 1  # these agents say nothing
    train(shoal, ["mpe_spread", "policies.agent.load=0"], 3, "further")
    assert tensors(shoal.weights("further"), "F64")["agent.observation.variance"][-1] == 1
