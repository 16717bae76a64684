"""`train.py -m` on the toy network: as a real process, or in this one where no signal is sent."""

import io
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import psutil

from roadsweep import cli
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder

ROOT = Path(__file__).parents[2]
TINY = ["model=toy", "data.height=8", "data.width=16", "data.source.frames=200", "data.batch_size=32"]
TINY += ["trainer.max_epochs=4", "trainer.accelerator=cpu", "logger=csv"]
GP = ["hydra/sweeper=gp", "optimizer.lr=tag(log,interval(1e-5,1e-1))", "hydra.sweeper.n_initial=3"]
GP += ["hydra.sweeper.pruner=quartile", "hydra.sweeper.pruner_warmup=1", "hydra.sweeper.confirm=0"]


def command(folder, *overrides):
    own = ["--config-dir", str(Path(__file__).parent / "conf")]
    return [sys.executable, "train.py", "-m", *own, *TINY, f"hydra.sweep.dir={folder}", *overrides]


def start(arguments):
    return subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process, status=0):
    """The output, which ends only when every worker has gone too."""
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def sweep(folder, *overrides, status=0):
    return finish(start(command(folder, *overrides)), status)


def here(*arguments, status=0):
    """What `roadsweep ARGUMENTS...` prints, run in this process. Its worker's own lines are not among them."""
    output, code = io.StringIO(), 0
    with patch("sys.argv", ["roadsweep", *map(str, arguments)]), redirect_stdout(output), redirect_stderr(output):
        try:
            cli.main()
        except SystemExit as stop:
            code = stop.code
    assert code == status, output.getvalue()
    return output.getvalue()


def sweep_here(folder, *overrides, status=0):
    return here("train", *command(folder, *overrides)[2:], status=status)


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def workers(process):
    return [
        child for child in psutil.Process(process.pid).children(True) if "roadsweep.sweeps.worker" in child.cmdline()
    ]


def results(folder):
    return {path.parent.name: RunFolder(path.parent).read() for path in sorted(folder.glob("*/result.json"))}


def finished(folder):
    """When each finished run's result was written."""
    done = (run for run, result in results(folder).items() if result.finished)
    return {run: (folder / run / "result.json").stat().st_mtime_ns for run in done}


def trials(folder):
    """Without the clock's column."""
    return read_table(folder / "trials.csv").drop(columns="seconds")


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}
