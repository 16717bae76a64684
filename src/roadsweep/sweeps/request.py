"""What a sweep's overrides ask for: settings that every trial shares, swept keys, and seeds."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import flattened
from roadsweep.training.command import quoted

MAX_VALUES = 10_000  # of one key, and cells of a grid


@dataclass(frozen=True)
class Request:
    """A sweep's overrides, sorted by what they do."""

    shared: list[str]  # overrides, without `seed` and `fold`
    swept: dict[str, Override]  # by key
    seeds: list[int] | None  # None: the config's own
    folds: list[int] | None = None  # None: the config's own, or else all

    @classmethod
    def parse(cls, params: dict[str, Any], arguments: Sequence[str], loader: ConfigLoader | None) -> "Request":
        """An argument replaces the entry of `hydra.sweeper.params` that has its key."""
        overrides = OverridesParser.create(loader).parse_overrides([*_param_lines(params), *arguments])
        by_key = {override.get_key_element().lstrip("+"): override for override in overrides}
        seed = by_key.pop("seed", None)
        seeds = values_of(seed) if seed else None
        if seeds and not all(type(value) is int and value >= 0 for value in seeds):
            raise ConfigError(f"Seeds are whole numbers from 0, as in seed=0,1,2, not {seeds}.")
        fold = by_key.pop("fold", None)
        folds = values_of(fold) if fold else None
        if folds and not all(type(value) is int for value in folds):
            raise ConfigError(f"Folds are whole numbers from 0, as in fold=0,1,2, not {folds}.")
        if "data.folds" in by_key and by_key["data.folds"].is_sweep_override():
            raise ConfigError("data.folds is one number for a whole sweep. To choose among the folds, give fold=0,1.")
        return cls(
            shared=[str(override.input_line) for override in by_key.values() if not override.is_sweep_override()],
            swept={key: override for key, override in by_key.items() if override.is_sweep_override()},
            seeds=seeds and list(dict.fromkeys(seeds)),
            folds=folds and sorted(set(folds)),
        )

    @property
    def expressions(self) -> dict[str, str]:
        """Each swept key's values as they were typed."""
        return {key: override.get_value_string() for key, override in self.swept.items()}

    def overrides(self, params: Mapping[str, Any]) -> list[str]:
        """The whole command line of one trial, but for its seed."""
        own = [f"{self.swept[key].get_key_element()}={as_override(value)}" for key, value in params.items()]
        return [*self.shared, *own]


def values_of(override: Override) -> list[Any]:
    """The plain values that an override lists."""
    if not override.is_sweep_override():
        return [override.value()]
    if override.is_interval_sweep():
        raise ConfigError(
            f"{override.input_line} has no list of values. List them, or search a parameter with hydra/sweeper=gp."
        )
    values = list(itertools.islice(override.sweep_iterator(Override._convert_value), MAX_VALUES + 1))
    if not 0 < len(values) <= MAX_VALUES:
        raise ConfigError(f"{override.input_line} must list from 1 to {MAX_VALUES:,} values.")
    if any(isinstance(value, float) and not math.isfinite(value) for value in values):
        raise ConfigError(f"{override.input_line} must list finite numbers. Quote nan or inf if it is a word.")
    if override.is_range_sweep():  # adding steps of 0.1 gives 0.30000000000000004
        return [float(f"{value:.12g}") if isinstance(value, float) else value for value in values]
    return values


def as_override(value: Any) -> str:
    """A plain value in Hydra's override grammar."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list):
        return f"[{','.join(map(as_override, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_override(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else str(value)


def shown(params: Mapping[str, Any]) -> str:
    """For the console, as a user would type them."""
    return " ".join(f"{key}={value}" for key, value in params.items())


def _param_lines(params: dict[str, Any]) -> Iterator[str]:
    for key, expression in flattened(params):  # YAML keeps `optimizer.lr` as one key, and the command line nests it
        yield f"{key}={expression if isinstance(expression, str) else as_override(expression)}"
