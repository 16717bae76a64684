"""The parameters that a search may vary, and the points that they span."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

Point = dict[str, Any]  # values as users see them, without the parameters whose condition fails
Coordinates = dict[str, Any]  # the same as Optuna sees it: every parameter, and choices by index

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Choice:
    """Listed values. Numbers are searched in order of size, since Optuna's categoricals have no neighbours."""

    values: Sequence[Any]

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Choice":
        """Without repeats, and sorted if they are numbers."""
        if _are_numbers(values):
            return cls(sorted(set(values)))
        return cls([value for index, value in enumerate(values) if value not in values[:index]])

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    @property
    def distribution(self) -> BaseDistribution:
        """Optuna's view: an index into the values."""
        last = len(self.values) - 1
        return IntDistribution(0, last) if _are_numbers(self.values) else CategoricalDistribution(range(last + 1))

    def coordinate(self, value: Any) -> int:
        """A value's index."""
        return self.values.index(value)

    def value(self, coordinate: int) -> Any:
        """The value at an index."""
        return self.values[coordinate]

    def quantile(self, fraction: float) -> int:
        """The index at a fraction, from 0 to below 1, of the way through."""
        return int(fraction * len(self.values))

    def landmarks(self) -> Sequence[int]:
        """The coordinates of all distinct values."""
        return range(len(self.values))


@dataclass(frozen=True)
class Interval:
    """Every number from `low` to `high`; whole numbers if both bounds are ints."""

    low: float
    high: float
    log: bool = False

    def __contains__(self, value: Any) -> bool:
        return type(value) in ((int,) if self.whole else (int, float)) and self.low <= value <= self.high

    @property
    def whole(self) -> bool:
        """Whether it holds whole numbers only."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def distribution(self) -> BaseDistribution:
        """Optuna's view of the interval."""
        if self.whole:
            return IntDistribution(int(self.low), int(self.high), log=self.log)
        return FloatDistribution(self.low, self.high, log=self.log)

    def coordinate(self, value: float) -> float:
        """A number is its own coordinate."""
        return value

    def value(self, coordinate: float) -> float:
        """Rounded to a thousandth of the interval or finer: short to read, and nearer points count as one."""
        if self.whole:
            return min(max(round(coordinate), self.low), self.high)
        span = coordinate * math.log(self.high / self.low) if self.log else self.high - self.low
        return min(max(round(float(coordinate), 3 - math.floor(math.log10(span))), self.low), self.high)

    def quantile(self, fraction: float) -> float:
        """The value at a fraction, from 0 to below 1, of the way through, on the interval's scale."""
        margin = 0.5 if self.whole else 0.0  # gives the end values their full share
        low, high = self.low - margin, self.high + margin
        return self.value(low * (high / low) ** fraction if self.log else low + fraction * (high - low))

    def landmarks(self) -> Sequence[float]:
        """The coordinates of all whole values, or else of both ends."""
        return range(int(self.low), int(self.high) + 1) if self.whole else (self.low, self.high)


@dataclass(frozen=True)
class Condition:
    """A parameter matters only while another one, `key`, compares so with `bound`."""

    key: str
    comparison: str
    bound: Any

    def holds(self, point: Mapping[str, Any]) -> bool:
        """False also where the governing parameter is itself absent."""
        return self.key in point and COMPARISONS[self.comparison](point[self.key], self.bound)


@dataclass(frozen=True)
class Space:
    """The searched parameters, by override key."""

    dimensions: Mapping[str, Choice | Interval]
    conditions: Mapping[str, Condition] = field(default_factory=dict)  # by the parameter that they govern

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        """Optuna's view of each parameter."""
        return {key: dimension.distribution for key, dimension in self.dimensions.items()}

    def point(self, coordinates: Coordinates) -> Point:
        """The values at these coordinates, without the parameters whose condition fails."""
        return self._relevant({key: dimension.value(coordinates[key]) for key, dimension in self.dimensions.items()})

    def completed(self, values: Mapping[str, Any]) -> Point:
        """The point with these values, unrounded, and with every other parameter in the middle."""
        resting = self.coordinates({})
        middle = {key: dimension.value(resting[key]) for key, dimension in self.dimensions.items()}
        return self._relevant(middle | dict(values))

    def _relevant(self, point: Point) -> Point:
        while absent := [key for key, when in self.conditions.items() if key in point and not when.holds(point)]:
            del point[absent[0]]
        return point

    def coordinates(self, point: Point) -> Coordinates:
        """An absent parameter rests in the middle, so that it never sets two points apart."""
        return {
            key: dimension.coordinate(point[key]) if key in point else dimension.quantile(0.5)
            for key, dimension in self.dimensions.items()
        }

    def at(self, fractions: Sequence[float]) -> Point:
        """The point at a place in the half-open unit cube."""
        pairs = zip(self.dimensions.items(), fractions, strict=True)
        return self.point({key: dimension.quantile(float(fraction)) for (key, dimension), fraction in pairs})

    def lattice(self) -> Iterator[Point]:
        """Every point of a discrete space."""
        for coordinates in itertools.product(*(dimension.landmarks() for dimension in self.dimensions.values())):
            yield self.point(dict(zip(self.dimensions, coordinates, strict=True)))

    def extremes(self) -> list[Point]:
        """A few points that between them hold both ends of every number, and every other choice."""
        marks = {
            key: dimension.landmarks()
            if isinstance(dimension.distribution, CategoricalDistribution)
            else (dimension.landmarks()[0], dimension.landmarks()[-1])
            for key, dimension in self.dimensions.items()
        }
        count = max(map(len, marks.values()))
        return [self.point({key: own[index % len(own)] for key, own in marks.items()}) for index in range(count)]


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
