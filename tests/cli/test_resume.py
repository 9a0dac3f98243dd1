"""Runs that are stopped, killed, starved or damaged, and then go on."""

import json
import os
import random
import resource
import shutil
import signal
import time

import pytest
from conftest import float_tensors

SPREAD = ["configs/mpe_spread.yaml", "num_envs=7", "train.rollout_steps=4", "policies.agent.minibatches=2"]
OFTEN = [*SPREAD, "train.checkpoint_every=2"]
SMOOTH = [*SPREAD, "env.continuous_actions=true", "env.max_cycles=4"]  # episodes end with the rollouts
TAG = ["configs/tag_continuous.yaml", "num_envs=3", "train.rollout_steps=4", "env.episode_length=6"]
TAG += ["env.tagging_distance=0.1", "policies.runner.minibatches=2"]
REPLAY = "algorithm: td3, warmup_steps: 30, updates: 2, batch_size: 16, hidden: [16], noise: ornstein_uhlenbeck"
LEARNERS = {
    "ppo": SPREAD,
    "gaussian_a2c": [*SMOOTH, "policies.agent={algorithm: a2c, shared_layers: true}"],
    "recurrent_mappo": [*SMOOTH, "policies.agent={algorithm: mappo, gru_size: 8, hidden: [8], epochs: 1}"],
    "td3": [*SMOOTH, f"policies.agent={{{REPLAY}, n_step: 3}}"],
    "td3_with_a_full_ring": [*SMOOTH, "env.max_cycles=5", f"policies.agent={{{REPLAY}, replay_size: 130}}"],
    "agents_that_leave": [*TAG, "policies.tagger.mode=random"],
}
each_learner = pytest.mark.parametrize("config", LEARNERS.values(), ids=LEARNERS)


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


def expect_an_exact_resume(program, config):
    train(program, config, 5, "whole")
    train(program, config, 3, "parts", "--resume")
    assert json.loads(train(program, config, 5, "parts", "--resume", "--json").stdout)["resumed_from_iteration"] == 3
    assert results(program, "parts") == results(program, "whole")
    assert checkpoints(program, "parts")[-1].read_bytes() == checkpoints(program, "whole")[-1].read_bytes()


@each_learner
def test_a_resumed_run_has_the_same_bits(shoal, config):
    expect_an_exact_resume(shoal, [*config, "shards=2"])


@each_learner
def test_a_resumed_run_has_the_same_bits_on_a_gpu(emulated, config):
    expect_an_exact_resume(emulated(), config)


def test_a_resumed_run_has_the_same_bits_over_ranks(shoal, mpirun):
    expect_an_exact_resume(mpirun(shoal, 2), [*LEARNERS["td3"], "shards=3"])


def test_a_resumed_run_has_the_same_bits_over_gpus(gpus):
    expect_an_exact_resume(gpus(2), LEARNERS["recurrent_mappo"])


def test_a_frozen_recurrent_opponent_keeps_its_memory(shoal):
    train(shoal, [*TAG, "policies.tagger.gru_size=8"], 1, "first")
    expect_an_exact_resume(shoal, [*TAG, "policies.tagger={load: first, mode: frozen}"])


def expect_a_move(origin, destination, config, *there):
    """Without learning, the rollouts after a move are those of a run that stayed."""
    config = [*config, "policies.agent.learning_rate=0", "precision=fp32"]
    train(origin, config, 7, "stayed")
    train(origin, config, 3, "moved")
    train(destination, [*config, *there], 7, "moved", "--resume")
    stayed, moved = (
        [line["policies"]["agent"]["return_mean"] or 0 for line in origin.metrics(run)] for run in ("stayed", "moved")
    )
    assert any(stayed[3:])
    assert moved == pytest.approx(stayed, rel=1e-3)
    if not any(".rank" in file.name for run in ("stayed", "moved") for file in checkpoints(origin, run)):
        stayed, moved = (float_tensors(checkpoints(origin, run)[-1].read_bytes()) for run in ("stayed", "moved"))
        for name in (name for name in stayed if "_moment" not in name):  # those follow the shards' own minibatches
            assert moved[name] == pytest.approx(stayed[name], rel=1e-3, abs=1e-3), name


moving = pytest.mark.parametrize(
    "config", [LEARNERS[name] for name in ("ppo", "recurrent_mappo", "td3_with_a_full_ring")]
)


@moving
def test_a_checkpoint_moves_to_other_shards(shoal, config):
    expect_a_move(shoal, shoal, [*config, "shards=2"], "shards=3")


@moving
def test_a_checkpoint_moves_between_back_ends(shoal, emulated, config):
    expect_a_move(shoal, emulated(), config)
    for run in ("stayed", "moved"):
        shutil.rmtree(shoal.folder / run)
    expect_a_move(emulated(), shoal, config)


@pytest.mark.parametrize(("before", "after"), [(3, 2), (1, 2)])
def test_a_checkpoint_moves_to_other_ranks(shoal, mpirun, before, after):
    expect_a_move(mpirun(shoal, before), mpirun(shoal, after), LEARNERS["td3_with_a_full_ring"])


def test_an_automatic_size_is_taken_from_the_checkpoint(shoal):
    for keys, run in (([], "one"), (["seeds=[4]"], "sweep")):
        for iterations in (1, 2):
            train(shoal, [*SPREAD, *keys, "num_envs=auto", f"threads={iterations}"], iterations, run, "--resume")
    for first, second in (shoal.metrics("one"), shoal.metrics("sweep/seed-4")):
        assert second["env_steps"] == 2 * first["env_steps"]


@pytest.mark.parametrize(
    "change",
    [
        "num_envs=8",
        "seed=5",
        "env.N=4",
        "env.name=mpe_reference",
        "train.rollout_steps=5",
        "policies.agent.hidden=[32]",
        "policies.agent.algorithm=mappo",
        "policies.agent.epochs=3",
    ],
)
def test_a_config_that_does_not_fit_is_refused_by_its_key(shoal, change):
    train(shoal, SPREAD, 2, "run")
    files = {file: file.read_bytes() for file in (shoal.folder / "run").rglob("*.*")}
    assert f"{change.split('=')[0]} is " in train(shoal, [*SPREAD, change], 4, "run", "--resume", status=2).stderr
    assert files == {file: file.read_bytes() for file in (shoal.folder / "run").rglob("*.*")}


def test_a_scheduled_value_may_change_and_is_noted(shoal):
    train(shoal, SPREAD, 2, "run")
    before = shoal.parameters("run")
    said = train(shoal, [*SPREAD, "policies.agent.learning_rate=0"], 4, "run", "--resume").stderr
    assert "policies.agent.learning_rate changes" in said
    assert shoal.parameters("run") == before


def test_resuming_a_finished_run_changes_nothing(shoal):
    train(shoal, SPREAD, 3, "run")
    before = results(shoal, "run")
    for budget in (3, 2):
        result = json.loads(train(shoal, SPREAD, budget, "run", "--resume", "--json").stdout)
        assert (result["iterations"], result["env_steps"], result["finished"]) == (3, 3 * 28, True)
    assert results(shoal, "run") == before


def test_without_out_the_latest_run_is_resumed(shoal):
    for _ in range(2):
        shoal.run("train", *SPREAD, "train.iterations=1")
    shoal.run("train", *SPREAD, "train.iterations=2", "--resume")
    shoal.run("train", "runs/mpe_spread/config.yaml", "train.iterations=3", "--resume")
    assert [len(shoal.metrics(run)) for run in ("runs/mpe_spread", "runs/mpe_spread-2")] == [3, 2]


def test_only_the_latest_checkpoints_are_kept(shoal):
    train(shoal, OFTEN, 3, "run")
    shutil.copy(checkpoints(shoal, "run")[0], shoal.folder / "run/checkpoints/0000000002.best.safetensors")
    train(shoal, OFTEN, 9, "run", "--resume")
    assert [int(file.name.split(".")[0]) for file in checkpoints(shoal, "run")] == [2, 6, 8, 9]
    train(shoal, [*OFTEN, "train.keep_checkpoints=1"], 4, "run", "--overwrite")
    assert [file.name[9:] for file in checkpoints(shoal, "run")] == ["2.best.safetensors", "4.safetensors"]


def test_resume_never_replaces_what_it_cannot_continue(shoal):
    train(shoal, SPREAD, 2, "run")
    before = results(shoal, "run")
    shutil.rmtree(shoal.folder / "run/checkpoints")
    assert "no intact checkpoint" in train(shoal, SPREAD, 4, "run", "--resume", status=1).stderr
    assert results(shoal, "run") == before
    (shoal.folder / "project").mkdir()
    (shoal.folder / "project/config.yaml").write_text("# mine")
    assert "already holds config.yaml" in train(shoal, SPREAD, 4, "project", "--resume", status=2).stderr


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut_in_the_header": lambda data: data[:100],
    "cut_by_a_byte": lambda data: data[:-1],
    "a_bit_of_the_tensors": lambda data: flip(data, len(data) // 2),
    "a_bit_of_the_version": lambda data: flip(data, data.index(b'"version":"') + 11),
    "a_bit_of_the_config": lambda data: flip(data, data.index(b"mpe_spread")),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(shoal, damage):
    train(shoal, OFTEN, 7, "whole")
    train(shoal, OFTEN, 4, "run")
    latest = checkpoints(shoal, "run")[-1]
    latest.write_bytes(damage(latest.read_bytes()))
    said = train(shoal, OFTEN, 7, "run", "--resume").stderr
    assert f"{latest.name} is damaged" in said
    assert "Resumed from iteration 2" in said
    assert results(shoal, "run") == results(shoal, "whole")

    for file in checkpoints(shoal, "run"):
        file.write_bytes(damage(file.read_bytes()))
    assert "no intact checkpoint" in train(shoal, OFTEN, 9, "run", "--resume", status=1).stderr
    assert results(shoal, "run") == results(shoal, "whole")


def test_all_ranks_fall_back_where_one_lacks_its_part(shoal, mpirun):
    ranks = mpirun(shoal, 2)
    train(ranks, OFTEN, 7, "whole")
    train(ranks, OFTEN, 4, "run")
    (shoal.folder / "run/checkpoints/0000000004.rank-1.safetensors").unlink()
    assert "falling back to that of 2" in train(ranks, OFTEN, 7, "run", "--resume").stderr
    assert results(shoal, "run") == results(shoal, "whole")


def test_a_run_that_is_killed_again_and_again_ends_the_same(shoal):
    config, iterations = [*OFTEN, "threads=1"], 200
    train(shoal, [*config, "train.checkpoint_every=0"], iterations, "whole")
    dice = random.Random(1)
    for attempt in range(20):
        with shoal.start("train", *config, f"train.iterations={iterations}", "--out", "run", "--resume") as process:
            if attempt % 4 > 0:  # the others die as they start
                process.stderr.readline()
            time.sleep(dice.uniform(0, 0.03))
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
    assert json.loads(train(shoal, config, iterations, "run", "--resume", "--json").stdout)["resumed_from_iteration"]
    assert results(shoal, "run") == results(shoal, "whole")
    assert len(checkpoints(shoal, "run")) == 3


def stop_and_go_on(program, config, send):
    process = program.start("train", *config, "train.iterations=1G", "train.checkpoint_every=0", "--out=run", "--json")
    try:
        wait_for_lines(process, program.folder / "run/metrics.jsonl", 3)
        send(process.pid)
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, err
    stopped = json.loads(out)
    assert (stopped["finished"], stopped["iterations"]) == (False, len(program.metrics("run")))
    total = stopped["iterations"] + 2
    assert f"Resumed from iteration {total - 2}\n" in train(program, config, total, "run", "--resume").stderr
    train(program, [*config, "train.checkpoint_every=0"], total, "whole")
    assert results(program, "run") == results(program, "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_saves_and_stops(shoal, number):
    stop_and_go_on(shoal, SPREAD, lambda pid: os.kill(pid, number))


def test_a_signal_to_one_rank_stops_them_all(shoal, mpirun, ranks_under):
    stop_and_go_on(mpirun(shoal, 2), SPREAD, lambda pid: os.kill(ranks_under(pid)[-1], signal.SIGTERM))


def test_a_signal_stops_a_sweep_before_its_next_seed(shoal):
    sweep = [*SPREAD, "seeds=[1, 2]", "threads=1"]
    with shoal.start("train", *sweep, "train.iterations=1G", "--out", "sweep") as process:
        wait_for_lines(process, shoal.folder / "sweep/seed-1/metrics.jsonl", 1)
        process.terminate()
        assert process.communicate()[0].count("Stopped") == 2
    assert os.listdir(shoal.folder / "sweep") == ["seed-1"]
    total = len(shoal.metrics("sweep/seed-1")) + 1
    train(shoal, sweep, total, "sweep", "--resume")
    train(shoal, sweep, total, "whole")
    assert all(results(shoal, f"sweep/seed-{seed}") == results(shoal, f"whole/seed-{seed}") for seed in (1, 2))


def test_a_signal_to_one_rank_stops_the_whole_sweep(shoal, mpirun, ranks_under):
    for rank in (0, 1):
        job = mpirun(shoal, 2).start("train", *SPREAD, "seeds=[1, 2]", "train.iterations=1G", f"--out={rank}", "--json")
        try:
            for seed in (1, 2):
                wait_for_lines(job, shoal.folder / f"{rank}/seed-{seed}/metrics.jsonl", 1)
            os.kill(ranks_under(job.pid)[rank], signal.SIGUSR1)
            runs = json.loads(job.communicate(timeout=120)[0])["runs"]
        finally:
            job.terminate()
        assert [(run["seed"], run["finished"]) for run in runs] == [(1, False), (2, False)]
    total = 1 + max(len(shoal.metrics(f"1/seed-{seed}")) for seed in (1, 2))
    assert json.loads(train(mpirun(shoal, 2), [*SPREAD, "seeds=[1, 2]"], total, 1, "--resume", "--json").stdout)[
        "finished"
    ]


def test_a_stopped_overwrite_of_a_sweep_leaves_no_old_run_to_resume(shoal):
    train(shoal, [*SPREAD, "seeds=[1, 2, 3]"], 1, "sweep")
    again = [*SPREAD, "seeds=[1, 2]", "threads=1", "train.iterations=1G", "--out", "sweep", "--overwrite"]
    with shoal.start("train", *again) as process:
        wait_for_lines(process, shoal.folder / "sweep/seed-1/metrics.jsonl", 2)
        process.terminate()
        assert "also holds seed-3" in process.communicate()[1]
    assert shoal.metrics("sweep/seed-2") == checkpoints(shoal, "sweep/seed-2") == []
    assert "no weights yet" in shoal.run("eval", "sweep/seed-2", status=2).stderr


def test_no_seed_trains_with_a_config_that_does_not_fit_another(shoal):
    train(shoal, [*SPREAD, "seeds=[2]"], 1, "sweep")
    train(shoal, [*SPREAD, "seeds=[1, 2]", "policies.agent.gamma=0.5"], 2, "sweep", "--resume", status=2)
    assert os.listdir(shoal.folder / "sweep") == ["seed-2"]


def test_sweeps_and_single_runs_keep_out_of_each_others_folders(shoal):
    train(shoal, [*SPREAD, "seeds=[1]"], 1, "sweep")
    assert "holds a sweep" in train(shoal, SPREAD, 1, "sweep", "--resume", status=2).stderr
    assert "such as sweep/seed-1" in shoal.run("eval", "sweep", status=2).stderr
    assert "holds a single run" in train(shoal, [*SPREAD, "seeds=[1]"], 1, "sweep/seed-1", status=2).stderr


def test_a_file_of_another_run_is_refused(shoal):
    for seed, iterations in ((0, 2), (9, 1)):
        train(shoal, [*SPREAD, f"seed={seed}"], iterations, seed)
    shutil.copy(checkpoints(shoal, "9")[0], shoal.folder / "0/checkpoints")
    checkpoints(shoal, "0")[1].rename(shoal.folder / "0/checkpoints/0000000003.safetensors")
    assert "seed is '9' there" in train(shoal, SPREAD, 4, 0, "--resume", status=2).stderr


def test_stray_text_in_the_metrics_costs_no_line(shoal):
    with shoal.start("train", *SPREAD, "train.iterations=3", "--out=run", preexec_fn=lambda: os.closerange(0, 3)):
        pass
    log = shoal.folder / "run/metrics.jsonl"
    assert len(shoal.metrics("run")) == 3
    log.write_text(log.read_text().replace("\n", "\n\n100%\n", 1))
    train(shoal, SPREAD, 4, "run", "--resume")
    assert [json.loads(line)["iteration"] for line in log.read_text().splitlines() if "{" in line] == [1, 2, 3, 4]
    log.unlink()
    assert "will have a gap" in train(shoal, SPREAD, 5, "run", "--resume").stderr


def test_resuming_loads_no_plugin_that_only_the_folder_names(shoal):
    train(shoal, SPREAD, 1, "run")
    config = shoal.folder / "run/config.yaml"
    config.write_text(config.read_text().replace("plugin: ~", "plugin: x.so"))
    train(shoal, SPREAD, 1, "run", "--resume")
    assert "--trust-plugin" in (shoal.folder / "run/report.html").read_text()


@pytest.mark.parametrize("victim", ["metrics.jsonl", "checkpoints/0000000004.safetensors", "policy.safetensors"])
def test_a_full_disk_loses_no_checkpoint(shoal, victim):
    """A limit on file size stops a write halfway, and /dev/full has no space at all."""
    train(shoal, OFTEN, 7, "whole")
    train(shoal, OFTEN, 4, "run")
    full = victim == "policy.safetensors"
    size = (shoal.folder / "run" / victim).stat().st_size
    most = resource.RLIM_INFINITY if full else size + (50 if victim == "metrics.jsonl" else -50)
    if full:
        (shoal.folder / "run/policy.safetensors.partial").symlink_to("/dev/full")
    command = ["train", *OFTEN, "train.iterations=7", "--out", "run", "--resume"]
    process = shoal.start(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)))
    said = process.communicate()[1]
    assert process.returncode == 1
    assert ("No space left on device" if full else "File too large") in said
    assert "Resumed from iteration 4" in shoal.run(*command).stderr
    assert results(shoal, "run") == results(shoal, "whole")


@pytest.mark.parametrize("name", ["recurrent_mappo", "td3"])
def test_a_run_stored_in_format_1_goes_on_as_it_did(shoal, root, name):
    stored = root / "tests/data/runs/format-1" / name
    shutil.copytree(stored, shoal.folder / "run")
    assert "Resumed from iteration 3" in shoal.run("train", "run/config.yaml", "train.iterations=5", "--resume").stderr
    expected = json.loads((stored / "iteration-5.json").read_text())["policies"]["agent"]
    for key, value in expected.items():
        assert (shoal.metrics("run")[-1]["policies"]["agent"][key] or 0) == pytest.approx(
            value or 0, rel=1e-3, abs=1e-6
        )


def test_a_gpu_failure_loses_no_checkpoint(emulated, counted):
    config = [*OFTEN, "cuda_graphs=false"]
    launches = counted("train", *config, "train.iterations=7", "--out", "whole")["direct_launches"]
    failing = emulated("--fail-at", launches * 3 // 4)
    assert "CUDA failed" in train(failing, config, 7, "run", status=1).stderr
    assert "Resumed from iteration 4" in train(emulated(), config, 7, "run", "--resume").stderr
    assert results(emulated(), "run") == results(emulated(), "whole")
