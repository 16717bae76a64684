"""Tiny runs, in this process or as a user starts them."""

import subprocess
import sys
from pathlib import Path

from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.training.composition import composed
from roadsweep.training.run import train

CHECKOUT = Path(__file__).parents[2]
ON_CPU = ["logger=csv", "trainer.accelerator=cpu", "trainer.precision=32"]
TINY = [*ON_CPU, "data.source.frames=250", "data.height=16", "data.width=48", "data.batch_size=16"]  # 10 steps an epoch
EVENTFUL = [*TINY, "model._target_=tests.training.networks.Eventful", "augment=mirror_light", "trainer.max_epochs=3"]
TINY_DEPTH = [*ON_CPU, "model=vgg_aspp", "data.height=32", "data.width=64", "data.batch_size=2", "trainer.max_epochs=1"]


def run(path, *overrides, trial=None):
    return train(composed(overrides), RunFolder(path), trial)


def command(*arguments, **options):
    """`roadsweep ARGUMENTS...`"""
    line = [sys.executable, "-m", "roadsweep", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **{"cwd": CHECKOUT, **options})


def curves(path):
    return read_table(RunFolder(path).curves_file).drop(columns="seconds")


def outcome(path):
    """All that must not depend on whether a run was interrupted."""
    result = RunFolder(path).read()
    return result.status, result.metrics, result.best_epoch, curves(path).to_dict("list")
