"""The keys of `hydra/sweeper=gp`, checked."""

import logging
from dataclasses import dataclass, fields
from typing import Any, NoReturn

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import flattened
from roadsweep.runs.sweep import Study
from roadsweep.search.pruning import PERCENTILES
from roadsweep.search.study import ACQUISITIONS
from roadsweep.sweeps.request import MAX_VALUES

log = logging.getLogger(__name__)

# What a search may minimise or limit. Test data never chooses.
_COSTS = ("model/parameters", "model/latency_ms")
_ERRORS = {
    "steering": ("val/mse", "val/mae", "val/std_ae", "val/bias2", "val/variance"),
    "depth": ("val/abs_rel", "val/sq_rel", "val/rms", "val/log_rms", "val/d1_all"),
}


@dataclass
class SearchSettings:
    n_trials: int
    n_initial: int
    n_jobs: int | None
    acquisition: list[str]
    study_seeds: list[int]
    pruner: str | None
    pruner_warmup: int
    retrain: bool
    train_default: bool
    objectives: list[str]
    limits: dict[str, float]
    conditions: dict[str, str]

    @classmethod
    def of(cls, given: dict[str, Any]) -> "SearchSettings":
        if unknown := given.keys() - {field.name for field in fields(cls)}:
            raise ConfigError(f"hydra/sweeper=gp has no setting {', '.join(sorted(unknown))}.")
        for key in ("limits", "conditions"):
            if not isinstance(given[key], dict | None):
                _reject(key, given[key], "a mapping such as {model/parameters:50000}")
        normal: dict[str, Any] = {key: _listed(given[key]) for key in ("acquisition", "study_seeds", "objectives")}
        normal |= {key: dict(flattened(given[key] or {})) for key in ("limits", "conditions")}
        normal["pruner"] = None if given["pruner"] in ("none", False) else given["pruner"]
        return cls(**given | normal)

    def __post_init__(self) -> None:
        counts = {"n_trials": 1, "n_initial": 1, "pruner_warmup": 0} | ({} if self.n_jobs is None else {"n_jobs": 1})
        for key, least in counts.items():
            if type(count := getattr(self, key)) is not int or not least <= count <= MAX_VALUES:
                _reject(key, count, f"a whole number from {least} to {MAX_VALUES:,}")
        for key in ("retrain", "train_default"):
            if not isinstance(getattr(self, key), bool):
                _reject(key, getattr(self, key), "true or false")
        if not self.acquisition or any(name not in ACQUISITIONS for name in self.acquisition):
            _reject("acquisition", self.acquisition, f"one of {', '.join(ACQUISITIONS)}, or a list of them")
        if any(type(seed) is not int or seed < 0 for seed in self.study_seeds):
            _reject("study_seeds", self.study_seeds, "a list of whole numbers from 0")
        if self.pruner not in (None, *PERCENTILES):
            _reject("pruner", self.pruner, f"{', '.join(PERCENTILES)} or none")
        if any(type(bound) not in (int, float) or not 0 < bound < float("inf") for bound in self.limits.values()):
            _reject("limits", self.limits, "a mapping from metrics to bounds above 0")

        if len(self.objectives) > 1:
            if len(self.acquisition) > 1:
                _reject("acquisition", self.acquisition, "a single name when there are several objectives")
            log.info("With several objectives, the acquisition is expected hypervolume improvement; nothing is pruned.")
            self.acquisition, self.pruner = ["ehvi"], None

    def check_metrics(self, task: str) -> None:
        known = [*_ERRORS[task], *_COSTS]
        for key in ("objectives", "limits"):
            if unknown := [metric for metric in getattr(self, key) if metric not in known]:
                _reject(key, unknown[0], f"some of {', '.join(known)}")

    def studies(self, default_seed: int) -> list[Study]:
        return [
            Study(f"{acquisition}-s{seed}", acquisition, seed, self.n_initial)
            for seed in self.study_seeds or [default_seed]
            for acquisition in self.acquisition
        ]


def _listed(value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [] if value is None else [value]
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _reject(key: str, value: Any, expected: str) -> NoReturn:
    raise ConfigError(f"hydra.sweeper.{key} takes {expected}, not {value}.")
