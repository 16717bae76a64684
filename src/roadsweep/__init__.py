"""Tune and compare camera-based driving models, and trust the result.

>>> run = roadsweep.train(["model=pilotnet", "trainer.max_epochs=3"])
>>> sweep = roadsweep.sweep(["model=pilotnet,jnet", "seed=0,1,2"])
>>> table = roadsweep.results(sweep.path)
>>> angles = roadsweep.load(sweep.path).predict(frames)["angle_rad"]

These names are imported on first use, so that `roadsweep.formats` and the other plain libraries need no Hydra.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roadsweep.api import Run, Sweep, confirm, evaluate, load, report, results, resume, sweep, train

__all__ = ["Run", "Sweep", "confirm", "evaluate", "load", "report", "results", "resume", "sweep", "train"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("roadsweep.api"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
