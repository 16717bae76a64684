"""Whole commands from a cold start: help, a mistake, building the cache, and a small search.

python -m benchmarks.commands
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import TRAIN, measure, recordings
from roadsweep.runs.run import RunFolder
from roadsweep.runs.targets import build
from roadsweep.training.composition import composed

TRIALS = 10


def time_cache(overrides: list[str]) -> None:
    data = build(composed(overrides), "data")
    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sum(pool.map(lambda path: np.asarray(Image.open(path)).size, data.paths))
    decoded = time.perf_counter()
    data.counts()
    cached = time.perf_counter()
    print(f"Cache of {len(data.paths):,} frames: {cached - decoded:.1f} s; decoding alone: {decoded - start:.1f} s")


def time_search(overrides: list[str], folder: Path) -> None:
    space = ["hydra/sweeper=gp", "optimizer.lr=tag(log,interval(1e-5,1e-2))", f"hydra.sweeper.n_trials={TRIALS}"]
    space += ["hydra.sweeper.pruner=quartile", "hydra.sweeper.confirm=0"]
    size = ["model=pilotnet", "data.height=33", "data.width=100", "trainer.max_epochs=3"]
    search = measure(TRAIN, "-m", *overrides, *space, *size, f"hydra.sweep.dir={folder}")
    runs = sorted(
        (RunFolder(path.parent) for path in folder.glob("*/result.json")),
        key=lambda run: run.result_file.stat().st_mtime,
    )
    gaps = [after.config_file.stat().st_mtime - before.result_file.stat().st_mtime for before, after in pairwise(runs)]
    training = sum(run.read().seconds for run in runs)
    print(f"Search of {TRIALS} trials and the default, with cache, W&B and report: {search.seconds:.0f} s")
    print(f"  of which training: {training:.0f} s; median gap between trials: {np.median(gaps):.2f} s")


if __name__ == "__main__":
    print(f"--help: {measure(TRAIN, '--help').seconds:.2f} s")
    print(f"A mistyped key: {measure(TRAIN, 'optimiser.lr=1', expected_status=2).seconds:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ROADSWEEP_CACHE"] = f"{scratch}/cache"
        _, data_overrides = recordings(depth=False)
        time_cache(data_overrides)
        time_search(data_overrides, Path(scratch, "search"))
