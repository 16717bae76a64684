import resource
import shutil
import signal
import subprocess

import pytest

from roadsweep.runs.files import read_table
from roadsweep.sweeps.launching import take_seat
from tests.sweeps.commands import (
    GP,
    ROOT,
    command,
    finish,
    results,
    start,
    sweep,
    sweep_here,
    trials,
    wait_for,
    workers,
)

needs_slurm = pytest.mark.skipif(
    not shutil.which("sinfo") or subprocess.run(["timeout", "5", "sinfo"], capture_output=True).returncode != 0,
    reason="no Slurm answers; start one with .ci/with-slurm",
)
SLURM = ["hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=1"]


def test_joblib_runs_a_search_side_by_side_and_saves_when_stopped(tmp_path, capfd):
    search = [*GP, "hydra/launcher=joblib", "hydra.sweeper.n_jobs=2", "hydra.sweeper.n_trials=7"]
    search += ["model.pause=0.1", "hydra.sweeper.train_default=false"]
    process = start(command(tmp_path, *search))
    process.stdout.readline()  # it has the folder, and its workers take seconds to start
    assert "Another process is working" in sweep_here(tmp_path, *search, "hydra/launcher=basic", status=2)
    wait_for(lambda: list(tmp_path.glob("*/checkpoints/last.ckpt")), process)
    assert len(workers(process)) == 2
    process.send_signal(signal.SIGTERM)
    finish(process, status=128 + signal.SIGTERM)
    assert "stopped by a signal" in [result.cause for result in results(tmp_path).values()]

    output = sweep_here(tmp_path, *search) + "".join(capfd.readouterr())
    assert "Warning" not in output and "Traceback" not in output
    table = trials(tmp_path)
    assert table["optimizer.lr"].nunique() == 7
    assert set(table["status"]) == {"complete", "pruned"}


def test_seats_are_not_shared(tmp_path):
    assert [take_seat(tmp_path, 3) for _ in range(3)] == [0, 1, 2]


def test_a_disk_that_takes_no_more_interrupts_the_sweep_and_fails_no_trial(tmp_path):
    def limit_files():  # room for the frames and the records, but not for a wide network's checkpoint
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    arguments = command(tmp_path, "model.units=4,4000,8")
    full = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, preexec_fn=limit_files, timeout=400)
    assert full.returncode == 2, full.stdout + full.stderr
    assert "roadsweep resume" in full.stderr
    assert [result.status for result in results(tmp_path).values() if result.finished] == ["complete"]
    finish(start(arguments))
    assert set(trials(tmp_path)["status"]) == {"complete"}


@needs_slurm
def test_a_cell_that_times_out_and_is_pre_empted_is_requeued_and_continues(tmp_path):
    process = start(command(tmp_path, *SLURM, "model.pause=0.0,0.5", "logger=wandb"))
    checkpoint = tmp_path / "001-pause_0.5-seed0/checkpoints/last.ckpt"
    wait_for(checkpoint.exists, process)
    first_epoch = read_table(tmp_path / "001-pause_0.5-seed0/metrics.csv").iloc[0].to_dict()
    (job,) = (path.name for path in tmp_path.glob(".submitit/*_1"))
    subprocess.run(["scancel", "--signal=USR2", job], check=True)  # the warning of a time-out

    def released(restarts):  # Slurm would hold a requeued job for two minutes
        state = subprocess.check_output(["scontrol", "show", "job", job], text=True)
        update = ["scontrol", "update", f"JobId={job}", "StartTime=now"]
        return f"Restarts={restarts}" in state and "JobState=PENDING" in state and subprocess.call(update) == 0

    wait_for(lambda: released(1), process)
    saved_at = checkpoint.stat().st_mtime_ns
    wait_for(lambda: checkpoint.stat().st_mtime_ns != saved_at, process)
    subprocess.run(["scontrol", "requeue", job], check=True)  # as pre-emption does: SIGTERM to all of its processes
    wait_for(lambda: released(2), process)
    finish(process)
    table = trials(tmp_path)
    assert table["status"].tolist() == ["complete", "complete"]
    assert table["val/mse"][0] == table["val/mse"][1]  # the pause changes nothing but the time
    assert read_table(tmp_path / "001-pause_0.5-seed0/metrics.csv").iloc[0].to_dict() == first_epoch


@needs_slurm
def test_a_cancelled_job_is_seen_to_end_without_accounting():
    from roadsweep.sweeps.slurm import QueueWatcher

    held = ["sbatch", "--parsable", "--hold", "--array=0-2", "--wrap=true"]
    array, watcher = subprocess.check_output(held, text=True).strip(), QueueWatcher()

    def ended():
        watcher.update()
        return [watcher.is_done(f"{array}_{index}") for index in range(3)]

    assert ended() == [False, False, False]
    subprocess.run(["scancel", f"{array}_1"], check=True)
    assert ended() == [False, True, False]
    subprocess.run(["scancel", array], check=True)
    assert ended() == [True, True, True]


@needs_slurm
def test_slurm_runs_a_search(tmp_path):
    sizes = ["hydra.sweeper.n_initial=2", "hydra.sweeper.n_jobs=2", "hydra.sweeper.n_trials=3"]
    assert "sacct" not in sweep(tmp_path, *SLURM, *GP, *sizes, "hydra.sweeper.train_default=false")
    table = trials(tmp_path)
    assert table["optimizer.lr"].nunique() == 3
    assert not any("Warning" in log.read_text() for log in tmp_path.glob(".submitit/*/*.err"))
    assert set(table["status"]) <= {"complete", "pruned"}
