"""Put a GP search through many faults, and check that it ends as an unbroken one does.

    python -m benchmarks.soak

The search first runs unbroken, which also shows the overhead between trials, and whether the worker's memory and open
files grow. It then runs in a second folder, with the default logger, under faults from `benchmarks.faults` in a seeded
order. Each kind comes once before any comes again. The two must end with the same trials and values.
Most faults cost one start of Lightning, and a hang 45 s. For the figures alone: --faults 0 --trials 250.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import pandas as pd
import psutil

import roadsweep
from benchmarks.faults import FAULTS, Search, cut_a_result, wait_until
from benchmarks.measuring import TRAIN
from roadsweep.formats.synthetic_road import write_synthetic_road
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder

SEARCH = [
    *("-m", "hydra/sweeper=gp", "model=jnet", "data=sullychen", "data.height=32", "data.width=48"),
    *("trainer.max_epochs=4", "trainer.max_time=00:00:00:15", "trainer.accelerator=cpu"),
    *("checkpoint.every_seconds=0.05", "+callbacks.saboteur._target_=benchmarks.faults.saboteur"),
    *("optimizer.lr=tag(log,interval(1e-5,1e-2))", "data.batch_size=16,32,64", "hydra.sweeper.train_default=false"),
]


def start(folder: Path, overrides: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    own = {"ROADSWEEP_CACHE": str(folder.parent / "cache"), "SOAK_ORDER": str(folder.with_suffix(".order"))}
    command = [sys.executable, str(TRAIN), *SEARCH, *overrides, f"hydra.sweep.dir={folder}"]
    with folder.with_suffix(".log").open("a") as log:
        settings = os.environ | {"WANDB_MODE": "offline"} | own | environment
        return subprocess.Popen(command, stdout=log, stderr=log, env=settings, cwd=TRAIN.parent)


def succeed(driver: subprocess.Popen[bytes], folder: Path) -> None:
    if driver.wait():
        sys.exit(f"The search failed:\n{folder.with_suffix('.log').read_text()[-3000:]}")


def written(folder: Path, pattern: str) -> dict[Path, float]:
    return {path: path.stat().st_mtime for path in folder.glob(pattern)}


def is_final(run: Path) -> bool:
    """A paused starting trial may yet go on, and a confirming run may yet be tested."""
    status = RunFolder(run).read().status
    if run.name.startswith("confirm"):
        return False
    return status == "complete" or (status == "pruned" and not run.name.startswith("start"))


def settled(folder: Path) -> dict[Path, float]:
    """When each run that has ended for good wrote its result."""
    # The status is read first, or a run that ends meanwhile would get the time of its start.
    return {path: path.stat().st_mtime for path in folder.glob("*/result.json") if is_final(path.parent)}


def run_unbroken(folder: Path, overrides: list[str], n_trials: int) -> float:
    """Returns the seconds that a trial takes."""
    driver = start(folder, overrides, {})
    print("trial  driver MB  files  worker MB  files")
    for count in (n_trials * fifth // 5 for fifth in range(1, 6)):
        wait_until(driver, lambda count=count: len(list(folder.glob("*/result.json"))) >= count)
        processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children()]
        print(f"{count:5}", *(f"{one.memory_info().rss / 1e6:10.0f} {one.num_fds():6}" for one in processes))
    succeed(driver, folder)

    # A run writes its config first and its result last.
    starts, ends = (sorted(written(folder, f"[!.]*/{name}").values()) for name in ("config.yaml", "result.json"))
    gaps = [begin - end for end, begin in zip(ends, starts[1:], strict=False)]
    print(f"Between trials: median {statistics.median(gaps):.2f} s, longest {max(gaps):.2f} s", flush=True)
    return statistics.median(later - earlier for earlier, later in pairwise(starts))


def run_with_faults(search: Search, count: int) -> Counter[str]:
    """Returns how many faults there were of each kind."""
    rounds = [search.moments.sample(FAULTS, len(FAULTS)) for _ in range(count // len(FAULTS) + 1)]
    faults = [fault for each_kind in rounds for fault in each_kind][:count]
    for number, fault in enumerate(faults, 1):
        search.training()
        kept = settled(search.folder)
        fault(search)
        lost = kept.items() - settled(search.folder).items()
        assert len(lost) <= (fault is cut_a_result), f"a finished run was lost or trained again: {lost}"
        print(f"Fault {number}, {fault.__name__}: {len(kept)} trials had finished", flush=True)
    succeed(search.driver or search.launch({}), search.folder)
    return Counter(fault.__name__ for fault in faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and keep it")
    parser.add_argument("overrides", nargs="*", help="for the search, such as logger=csv")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        home = (arguments.keep or Path(scratch)).absolute()
        recording, unbroken, broken = home / "road", home / "unbroken", home / "broken"
        write_synthetic_road(recording, 300, 0)
        overrides = [f"data.root={recording}", f"hydra.sweeper.n_trials={arguments.trials}", *arguments.overrides]
        trial_seconds = run_unbroken(unbroken, overrides, arguments.trials)
        if not arguments.faults:
            return
        launch, moments = partial(start, broken, overrides), random.Random(arguments.seed)
        search = Search(broken, recording, home / "cache", launch, moments, window=trial_seconds / 2)
        try:
            kinds = run_with_faults(search, arguments.faults)
        finally:
            if search.driver:
                search.driver.kill()
        tables = [read_table(folder / "trials.csv").drop(columns="seconds") for folder in (unbroken, broken)]
        pd.testing.assert_frame_equal(*tables, check_exact=True)
        runs = [roadsweep.results(folder).drop(columns=["seconds", "path"]) for folder in (unbroken, broken)]
        pd.testing.assert_frame_equal(*runs, check_exact=True)  # with those of the confirmation
        print(
            f"After {kinds.total()} faults of {len(kinds)} kinds, all {len(tables[0])} trials equal the unbroken ones."
        )


if __name__ == "__main__":
    main()
