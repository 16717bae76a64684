"""A table, and its cells as people read them: numbers lined up at the decimal point, with their spread."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor, isfinite, log10
from typing import Any

import pandas as pd

PAGE_ROWS = 60  # the files hold every row

_SMALLEST_FIXED = 1e-5  # below this, a number gets an exponent
_MOST_DECIMALS = 6  # that a column's smallest number may ask for


def as_text(value: Any) -> str:
    """A value as people read it: four significant digits, and nothing where it is missing."""
    if isinstance(value, float) and pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else re.sub(r"e-0", "e-", f"{value:.4g}")
    return "" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


@dataclass(frozen=True)
class Cell:
    """What the page and the LaTeX show of one value."""

    text: str
    number: float | None = None  # what it sorts by
    spread: str = ""  # the standard deviation, to follow a ±
    padding: str = ""  # left blank at the right, as wide as this text, so that decimal points line up
    bold: bool = False


@dataclass(frozen=True)
class Table:
    """A titled DataFrame. Its index is not shown. The CSV file is the frame alone."""

    name: str  # of its files
    title: str
    frame: pd.DataFrame
    caption: str = ""
    bold: Collection[tuple[int, str]] = ()  # (row position, column)
    page_rows: int = PAGE_ROWS
    units: Mapping[str, str] = field(default_factory=dict)  # by column
    spreads: Mapping[tuple[int, str], float | None] = field(default_factory=dict)  # SDs, by (row position, column)
    csv_only: Collection[str] = ()  # columns
    sortable: bool = False  # the page then has every row, and a filter
    labels: Mapping[str, str] = field(default_factory=dict)  # `Metric.label` by `Metric.name`, for the LaTeX

    @property
    def columns(self) -> list[str]:
        """Those that are shown."""
        return [name for name in self.frame.columns if name not in self.csv_only]

    @property
    def numeric(self) -> list[bool]:
        """For each of `columns`, whether it holds numbers."""
        return [pd.api.types.is_any_real_numeric_dtype(self.frame[name]) for name in self.columns]

    @property
    def headings(self) -> list[str]:
        """Each column's name, with its unit."""
        return [f"{name} ({self.units[name]})" if self.units.get(name) else str(name) for name in self.columns]

    def cells(self) -> list[tuple[Cell, ...]]:
        """Every row."""
        columns = []
        for name, numeric in zip(self.columns, self.numeric, strict=True):
            values = self.frame[name].tolist()
            if numeric:
                cells = _aligned(values, [self.spreads.get((row, name)) for row in range(len(values))])
            else:
                cells = [Cell(as_text(value), value if _is_number(value) else None) for value in values]
            columns.append([replace(cell, bold=(row, name) in self.bold) for row, cell in enumerate(cells)])
        return list(zip(*columns, strict=True))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and isfinite(value)


def _aligned(values: list[Any], spreads: list[float | None]) -> list[Cell]:
    """A column of numbers, rounded alike and padded so that their decimal points line up."""
    if not any(spreads):  # such as a network's size, which no seed changes
        spreads = [None] * len(values)
    fixed = {row for row, value in enumerate(values) if _is_number(value) and not 0 < abs(value) < _SMALLEST_FIXED}
    # A count, a setting or a published figure has no more digits than it shows, and gains no zeros.
    exact = {row for row in fixed if spreads[row] is None and float(as_text(values[row])) == values[row]}
    decimals = _decimals([abs(values[row]) for row in fixed - exact], [spreads[row] for row in fixed])

    cells = []
    for row, (value, spread) in enumerate(zip(values, spreads, strict=True)):
        if row in exact:
            cells.append(Cell(f"{value:,.8f}".rstrip("0").rstrip("."), value))
        elif row in fixed and spread is not None:
            cells.append(Cell(f"{value:,.{decimals}f}", value, f"{spread:,.{decimals}f}"))
        elif row in fixed:  # four digits at most, however small its neighbours are
            cells.append(Cell(f"{value:,.{min(decimals, _decimals([abs(value)], []))}f}", value))
        elif _is_number(value):
            cells.append(Cell(_with_exponent(value), value, _with_exponent(spread) if spread else ""))
        else:
            cells.append(Cell("" if pd.isna(value) else as_text(value)))

    return _padded(cells)


def _decimals(sizes: list[float], spreads: list[float | None]) -> int:
    """Enough for four digits of the largest and three of the smallest, but for no third digit of a spread."""
    exponents = [floor(log10(size)) for size in sizes if size] or [0]
    decimals = max(3 - max(exponents), min(2 - min(exponents), _MOST_DECIMALS))
    if known := [spread for spread in spreads if spread]:
        decimals = min(decimals, max(1 - floor(log10(min(known))), 1 - min(exponents)))
    return max(decimals, 0)


def _padded(cells: list[Cell]) -> list[Cell]:
    """Fill out each cell to as many decimals, and as wide a spread, as any other has."""
    fractions = [cell.text.lstrip("-,0123456789") for cell in cells]  # with their points
    longest = max((fraction for fraction in fractions if "e" not in fraction), key=len, default="")
    widest = max((cell.spread for cell in cells), key=len, default="")
    padded = []
    for cell, fraction in zip(cells, fractions, strict=True):
        for_spread = widest[: len(widest) - len(cell.spread)] if cell.spread or not widest else f" ± {widest}"
        for_decimals = "" if "e" in fraction else longest[len(fraction) :]
        padded.append(replace(cell, padding=for_decimals + for_spread) if cell.text else cell)
    return padded


def _with_exponent(value: float) -> str:
    return f"{value:.1e}".replace("e-0", "e-")
