"""Hydra's sweep syntax as a search space."""

import math
import re
from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Sweep

from roadsweep.errors import ConfigError
from roadsweep.search.space import COMPARISONS, Choice, Condition, Interval, Space
from roadsweep.sweeps.request import values_of

_MAX_WHOLE_VALUES = 1_000_000  # Optuna lists them all at each suggestion
_CONDITION = re.compile(rf"\s*([\w./@]+)\s*({'|'.join(COMPARISONS)})\s*(\S.*)")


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
