"""What a search is asked for: the keys of `hydra/sweeper=gp`, and Hydra's sweep syntax as a space."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.core.override_parser.types import Sweep as SweptValues

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import Config, flattened
from roadsweep.runs.sweep import Study, Sweep
from roadsweep.runs.targets import build_task
from roadsweep.sweeps.gp.pruning import PERCENTILES, first_tenth
from roadsweep.sweeps.gp.space import COMPARISONS, Choice, Condition, Interval, Space
from roadsweep.sweeps.gp.study import ACQUISITIONS, SAMPLERS
from roadsweep.sweeps.request import MAX_VALUES, values_of

log = logging.getLogger(__name__)

_MAX_WHOLE_VALUES = 1_000_000  # Optuna lists them all at each suggestion
_CLOCK = re.compile(r"(\d+):(\d+):(\d+):(\d+)")
_CONDITION = re.compile(rf"\s*([\w./@]+)\s*({'|'.join(COMPARISONS)})\s*(\S.*)")


@dataclass
class SearchSettings:
    """Each is explained in conf/hydra/sweeper/gp.yaml. Older copies of that lack those with defaults here."""

    n_trials: int
    n_initial: int | Literal["auto"]
    n_jobs: int | None
    acquisition: list[str]
    study_seeds: list[int]
    pruner: str | None
    pruner_warmup: int | Literal["auto"]
    retrain: bool
    train_default: bool
    objectives: list[str]
    limits: dict[str, float]
    conditions: dict[str, str]
    sampler: list[str] = field(default_factory=lambda: ["gp"])
    enqueue: list[dict[str, Any]] = field(default_factory=list)
    warm_start: str | None = None
    timeout: float | None = None  # seconds
    asynchronous: bool | Literal["auto"] = "auto"
    confirm: int | Literal["auto"] = "auto"
    leaders: int | Literal["auto"] = "auto"

    @classmethod
    def of(cls, given: dict[str, Any]) -> "SearchSettings":
        """From the sweeper's config, where a single value may stand for a list."""
        if unknown := given.keys() - {each.name for each in fields(cls)}:
            raise ConfigError(f"hydra/sweeper=gp has no setting {', '.join(sorted(unknown))}.")
        for key in ("limits", "conditions"):
            if not isinstance(given[key], dict | None):
                _reject(key, given[key], "a mapping such as {model/parameters:50000}")
        normal: dict[str, Any] = {key: _listed(given[key]) for key in ("acquisition", "study_seeds", "objectives")}
        normal |= {key: _listed(given[key]) for key in ("sampler", "enqueue") if key in given}
        normal["timeout"] = _seconds(given.get("timeout"))
        normal |= {key: dict(flattened(given[key] or {})) for key in ("limits", "conditions")}
        normal["pruner"] = None if given["pruner"] in ("none", False) else given["pruner"]
        return cls(**given | normal)

    def __post_init__(self) -> None:
        counts = {"n_trials": 1, "n_initial": 1, "pruner_warmup": 0} | ({} if self.n_jobs is None else {"n_jobs": 1})
        for key, least in counts.items():
            if key in ("n_initial", "pruner_warmup") and getattr(self, key) == "auto":
                continue
            if type(count := getattr(self, key)) is not int or not least <= count <= MAX_VALUES:
                _reject(key, count, f"a whole number from {least} to {MAX_VALUES:,}")
        for key in ("retrain", "train_default"):
            if not isinstance(getattr(self, key), bool):
                _reject(key, getattr(self, key), "true or false")
        if not self.acquisition or any(name not in ACQUISITIONS for name in self.acquisition):
            _reject("acquisition", self.acquisition, f"one of {', '.join(ACQUISITIONS)}, or a list of them")
        if not self.sampler or any(name not in SAMPLERS for name in self.sampler):
            _reject("sampler", self.sampler, f"one of {', '.join(SAMPLERS)}, or a list of them")
        if "gp" not in self.sampler and self.acquisition != ["lcb"]:
            _reject("acquisition", self.acquisition, "a name only with sampler=gp")
        if not all(isinstance(point, dict) for point in self.enqueue):
            _reject("enqueue", self.enqueue, "a list of points, such as [{optimizer.lr:0.001}]")
        if not (self.asynchronous == "auto" or isinstance(self.asynchronous, bool)):
            _reject("asynchronous", self.asynchronous, "true, false or auto")
        if any(type(seed) is not int or seed < 0 for seed in self.study_seeds):
            _reject("study_seeds", self.study_seeds, "a list of whole numbers from 0")
        if self.pruner not in (None, "auto", *PERCENTILES):
            _reject("pruner", self.pruner, f"{', '.join(PERCENTILES)}, none or auto")
        if any(type(bound) not in (int, float) or not math.isfinite(bound) for bound in self.limits.values()):
            _reject("limits", self.limits, "a mapping from metrics to numbers")

        if len(self.objectives) > 1:
            if len(self.acquisition) > 1:
                _reject("acquisition", self.acquisition, "a single name when there are several objectives")
            log.info("With several objectives, the acquisition is expected hypervolume improvement; nothing is pruned.")
            self.acquisition, self.pruner = ["ehvi"], None

    def studies(self, default_seed: int, n_initial: int) -> list[Study]:
        """One for each study seed, and each sampler or acquisition function of the GP."""
        methods = [name for sampler in self.sampler for name in (self.acquisition if sampler == "gp" else [sampler])]
        return [
            Study(f"{method}-s{seed}", method, seed, n_initial)
            for seed in self.study_seeds or [default_seed]
            for method in methods
        ]


def _seconds(timeout: Any) -> float | None:
    if timeout is None:
        return None
    seconds = timeout
    if clock := _CLOCK.fullmatch(str(timeout)):
        seconds = sum(int(count) * unit for count, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
    if type(seconds) not in (int, float) or not seconds > 0:
        _reject("timeout", timeout, "DD:HH:MM:SS, such as 00:08:00:00, or a number of seconds")
    return float(seconds)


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
    tags = sweep.tags if isinstance(sweep, SweptValues) else set()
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


def or_auto(given: Any, automatic: Any) -> Any:
    """A setting's value, where "auto" stands for the other."""
    return automatic if given == "auto" else given


def pruning_of(settings: SearchSettings, stored: Sweep | None, configs: list[Config]) -> tuple[str | None, int, int]:
    """The pruner, its warm-up and the number of starting trials. Where "auto", a stored search keeps its own."""
    trainers = [config["trainer"] for config in configs]
    # A paused run has no latency to hold against a limit, and goes on exactly only from the end of an epoch.
    may_pause = not settings.limits and not any(trainer.get("val_check_interval") for trainer in trainers)
    metric = build_task(configs[0]["task"]).metric(configs[0]["monitor"])
    known_early = not (metric and metric.from_rollout)  # a rollout is withheld from a model that is still poor
    usual = "leader" if may_pause and known_early else "quartile"
    pruner = or_auto(settings.pruner, stored.pruner if stored else usual)
    if pruner == "leader" and not may_pause:
        raise ConfigError(
            "hydra.sweeper.pruner=leader takes no limits and no trainer.val_check_interval. Use quartile."
        )

    warmup, n_initial = 2, 5
    if stored:
        warmup, n_initial = stored.pruner_warmup, stored.studies[0].n_initial
    elif pruner == "leader":
        n_initial = min(10, math.ceil(settings.n_trials / 2))
        if not any(each["max_steps"] not in (None, -1) or not each["max_epochs"] for each in trainers):
            warmup = first_tenth(min(each["max_epochs"] // (each["check_val_every_n_epoch"] or 1) for each in trainers))
    return pruner, or_auto(settings.pruner_warmup, warmup), or_auto(settings.n_initial, n_initial)
