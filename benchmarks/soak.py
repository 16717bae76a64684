"""Kill a GP search many times, and check that it loses nothing.

    python -m benchmarks.soak

The same search first runs unbroken, which also shows the overhead between trials, and whether the worker's memory
and open files grow. Then it is started again and again in a second folder, and stopped by kill -9, SIGTERM or Ctrl-C
at a seeded moment. No finished run may change, and the two must end with the same trials and values.
A kill costs one start of Lightning, about ten seconds. For the figures alone: --kills 0 --trials 250.
"""

import argparse
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.measuring import TRAIN
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder

SEARCH = [
    *("-m", "hydra/sweeper=gp", "model=jnet", "data.height=32", "data.width=48", "data.source.frames=300"),
    *("trainer.max_epochs=4", "trainer.accelerator=cpu", "checkpoint.every_seconds=0.05"),
    *("optimizer.lr=tag(log,interval(1e-5,1e-2))", "data.batch_size=16,32,64", "hydra.sweeper.train_default=false"),
]
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def start(folder: Path, overrides: list[str]) -> subprocess.Popen[bytes]:
    with folder.with_suffix(".log").open("a") as log:
        command = [sys.executable, str(TRAIN), *SEARCH, *overrides, f"hydra.sweep.dir={folder}"]
        return subprocess.Popen(command, stdout=log, stderr=log)


def succeed(driver: subprocess.Popen[bytes], folder: Path) -> None:
    if driver.wait():
        sys.exit(f"The search failed:\n{folder.with_suffix('.log').read_text()[-3000:]}")


def written(folder: Path, pattern: str) -> dict[Path, float]:
    return {path: path.stat().st_mtime for path in folder.glob(pattern)}


def finished(folder: Path) -> dict[Path, float]:
    results = written(folder, "*/result.json")
    return {path: moment for path, moment in results.items() if RunFolder(path.parent).read().finished}


def wait_until(driver: subprocess.Popen[bytes], condition: Callable[[], bool]) -> None:
    while driver.poll() is None and not condition():
        time.sleep(0.05)


def run_unbroken(folder: Path, overrides: list[str], n_trials: int) -> float:
    """Returns the seconds that a trial takes."""
    driver = start(folder, overrides)
    print("trial  driver MB  files  worker MB  files")
    for count in (n_trials * fifth // 5 for fifth in range(1, 6)):
        wait_until(driver, lambda count=count: len(list(folder.glob("*/config.yaml"))) >= count)
        processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children()]
        print(f"{count:5}", *(f"{one.memory_info().rss / 1e6:10.0f} {one.num_fds():6}" for one in processes))
    succeed(driver, folder)

    # A run writes its config first and its result last.
    starts, ends = (sorted(written(folder, f"*/{name}").values()) for name in ("config.yaml", "result.json"))
    gaps = [begin - end for end, begin in zip(ends, starts[1:], strict=False)]
    print(f"Between trials: median {statistics.median(gaps):.2f} s, longest {max(gaps):.2f} s")
    return statistics.median(later - earlier for earlier, later in pairwise(starts))


def run_killed(folder: Path, overrides: list[str], kills: int, window: float, moments: random.Random) -> None:
    """Each kill comes within `window` seconds of the first checkpoint, or for one in five, of taking the folder."""
    for kill in range(1, kills + 1):
        pattern = "sweep.json" if kill % 5 == 0 else "*/checkpoints/last.ckpt"
        kept, before = finished(folder), written(folder, pattern)
        driver = start(folder, overrides)
        wait_until(driver, lambda pattern=pattern, before=before: written(folder, pattern) != before)
        time.sleep(moments.uniform(0, window))
        if driver.poll() is not None:
            succeed(driver, folder)
            sys.exit(f"The search ended after {kill - 1} kills. Raise --trials.")
        children, number = psutil.Process(driver.pid).children(), moments.choice(SIGNALS)
        driver.send_signal(number)
        assert driver.wait() != 0, "an interrupted driver exited with 0"
        psutil.wait_procs(children, timeout=5)
        assert kept.items() <= finished(folder).items(), "a finished run was lost or trained again"
        print(f"Kill {kill} by {number.name}: {len(finished(folder))} trials finished", flush=True)
    succeed(start(folder, overrides), folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("overrides", nargs="*", help="for the search, such as logger=csv")
    arguments = parser.parse_args()
    overrides = [f"hydra.sweeper.n_trials={arguments.trials}", *arguments.overrides]

    with tempfile.TemporaryDirectory() as scratch:
        unbroken, killed = Path(scratch, "unbroken"), Path(scratch, "killed")
        trial_seconds = run_unbroken(unbroken, overrides, arguments.trials)
        if arguments.kills:
            run_killed(killed, overrides, arguments.kills, trial_seconds, random.Random(arguments.seed))
            tables = [read_table(folder / "trials.csv").drop(columns="seconds") for folder in (unbroken, killed)]
            pd.testing.assert_frame_equal(*tables, check_exact=True)
            print(f"After {arguments.kills} kills, all {len(tables[0])} trials equal the unbroken search's.")


if __name__ == "__main__":
    main()
