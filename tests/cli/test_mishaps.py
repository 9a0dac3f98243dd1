"""Runs that are stopped, killed, starved or damaged."""

import json
import os
import random
import resource
import shutil
import signal
import time

import pytest
from resuming import OFTEN, SPREAD, checkpoints, results, train, wait_for_lines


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
    config = [*config, "train.env_steps=30G"]  # so that the schedules do not follow the iterations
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
    sweep = [*SPREAD, "seeds=[1, 2]", "threads=1", "train.env_steps=30G"]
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


def test_a_gpu_failure_loses_no_checkpoint(emulated, counted):
    config = [*OFTEN, "cuda_graphs=false"]
    launches = counted("train", *config, "train.iterations=7", "--out", "whole")["direct_launches"]
    failing = emulated("--fail-at", launches * 3 // 4)
    assert "CUDA failed" in train(failing, config, 7, "run", status=1).stderr
    assert "Resumed from iteration 4" in train(emulated(), config, 7, "run", "--resume").stderr
    assert results(emulated(), "run") == results(emulated(), "whole")
