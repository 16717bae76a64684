"""What a search is asked for: the keys of `hydra/sweeper=gp`, and Hydra's sweep syntax as a space."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Sweep

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import flattened
from roadsweep.runs.sweep import Study
from roadsweep.sweeps.gp.space import COMPARISONS, Choice, Condition, Interval, Space
from roadsweep.sweeps.gp.study import ACQUISITIONS, PERCENTILES
from roadsweep.sweeps.request import MAX_VALUES, values_of

log = logging.getLogger(__name__)

_MAX_WHOLE_VALUES = 1_000_000  # Optuna lists them all at each suggestion
_CONDITION = re.compile(rf"\s*([\w./@]+)\s*({'|'.join(COMPARISONS)})\s*(\S.*)")


@dataclass
class SearchSettings:
    """Each is explained in conf/hydra/sweeper/gp.yaml."""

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
        """From the sweeper's config, where a single value may stand for a list."""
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
        if any(type(bound) not in (int, float) or not math.isfinite(bound) for bound in self.limits.values()):
            _reject("limits", self.limits, "a mapping from metrics to numbers")

        if len(self.objectives) > 1:
            if len(self.acquisition) > 1:
                _reject("acquisition", self.acquisition, "a single name when there are several objectives")
            log.info("With several objectives, the acquisition is expected hypervolume improvement; nothing is pruned.")
            self.acquisition, self.pruner = ["ehvi"], None

    def studies(self, default_seed: int) -> list[Study]:
        """One for each acquisition function and study seed."""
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


def space_of(swept: Mapping[str, Override], conditions: Mapping[str, str], fixed: Mapping[str, Any]) -> Space:
    """`fixed` holds the config's values by dotted key, which settle a condition on a key that is not swept."""
    # Sorted, so that the order on the command line does not change the search.
    dimensions = {key: _dimension_of(swept[key]) for key in sorted(swept)}
    live = {}
    for key, text in conditions.items():
        condition = _condition_of(key, text)
        for name in (key, condition.key):
            if name not in swept and name not in fixed:
                raise ConfigError(f"hydra.sweeper.conditions names {name}, which the config does not have.")
        if key in swept and condition.key in swept:
            live[key] = condition
        elif key in swept and not condition.holds(fixed):
            del dimensions[key]
    if not dimensions:
        raise ConfigError("There is nothing to search. Add a parameter: 'optimizer.lr=tag(log,interval(1e-5,1e-2))'")
    return Space(dimensions, live)


def space_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A line for each key whose sweep expression means something else now. Its spelling may change."""
    parser = OverridesParser.create()

    def meaning(key: str, space: Mapping[str, str]) -> Choice | Interval | None:
        return _dimension_of(parser.parse_override(f"{key}={space[key]}")) if key in space else None

    return [
        f"{key}: {before.get(key, 'fixed')} → {after.get(key, 'fixed')}"
        for key in {**before, **after}
        if before.get(key) != after.get(key) and meaning(key, before) != meaning(key, after)
    ]


def _dimension_of(override: Override) -> Choice | Interval:
    sweep = override.value()
    tags = sweep.tags if isinstance(sweep, Sweep) else set()
    if tags - {"log"}:
        raise ConfigError(f"{override.input_line}: the only tag is log.")
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None and sweep.end is not None
        interval = Interval(sweep.start, sweep.end, log="log" in tags)
    elif "log" in tags and override.is_range_sweep():
        values = values_of(override)
        if not isinstance(values[0], int) or values != list(range(values[0], values[-1] + 1)):
            raise ConfigError(f"{override.input_line}: a log range is of whole numbers, in steps of 1.")
        interval = Interval(values[0], values[-1], log=True)
    else:
        return Choice.of(values_of(override))

    if not (0 if interval.log else -math.inf) < interval.low < interval.high < math.inf:
        raise ConfigError(f"{override.input_line}: the bounds must be finite and rising, and above 0 with log.")
    if interval.whole and interval.high - interval.low > _MAX_WHOLE_VALUES:
        raise ConfigError(f"{override.input_line} spans more than {_MAX_WHOLE_VALUES:,} whole numbers. Narrow it.")
    return interval


def _condition_of(key: str, text: str) -> Condition:
    match = _CONDITION.fullmatch(str(text))
    if not match:
        raise ConfigError(f"The condition of {key} should look like 'model.layers >= 3', not {text!r}.")
    governing, comparison, bound = match.groups()
    value = OverridesParser.create().parse_override(f"bound={bound}").value()
    if comparison not in ("==", "!=") and not isinstance(value, int | float):
        raise ConfigError(f"The condition of {key}, {text!r}, needs a number after {comparison}.")
    return Condition(governing, comparison, value)
