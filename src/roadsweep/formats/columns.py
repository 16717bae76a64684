"""What a user says of a format that does not describe itself: the labels' unit and sign, and a table's columns."""

import math
from collections.abc import Collection, Mapping
from datetime import datetime
from decimal import Decimal

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.drive_builder import Label
from roadsweep.formats.faults import excerpt
from roadsweep.formats.label_text import (
    METRES_A_SECOND,
    from_normalized,
    full_lock_radians,
    nanoseconds,
    number_or_nan,
    parse_angle,
    plain_number,
)
from roadsweep.formats.table import Table, column_key

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_SIGNS = {"right": 1, "left": -1}

Column = str | int  # a name in the header, or a number from 1


class AngleUnit:
    """How a label becomes an angle in radians, right positive. `notes` records it for a drive."""

    def __init__(self, unit: str, positive: str, full_lock_degrees: float | None, zero: float = 0) -> None:
        check_choice("positive", positive, _SIGNS)
        check_choice("unit", unit, ["radians", "degrees", "normalized"])
        if (unit == "normalized") != (full_lock_degrees is not None):
            raise ConfigError(
                "data.source.unit=normalized and data.source.full_lock_degrees go together: set both or neither."
            )
        if type(zero) not in (int, float) or not math.isfinite(zero):
            raise ConfigError(f"data.source.zero must be the label that steers straight ahead, not {zero!r}.")
        self.notes: dict[str, object] = {"unit": unit, "positive": positive}
        scale = math.radians(1) if unit == "degrees" else 1.0
        if full_lock_degrees is not None:
            scale = full_lock_radians(full_lock_degrees)
            self.notes["full_lock_degrees"] = full_lock_degrees
        self._scale, self._zero, self.is_normalized = _SIGNS[positive] * scale, zero, unit == "normalized"

    def radians(self, label: float) -> float:
        """Raises ValueError for a normalized label beyond full lock."""
        label -= self._zero
        return from_normalized(label, self._scale) if self.is_normalized else label * self._scale


class Columns:
    """The columns of a table by what they hold: `image` or `frame`, `angle`, `time`, `speed` and `throttle`."""

    def __init__(
        self,
        table: Table,
        wanted: Mapping[str, Column | None],
        unit: AngleUnit,
        time_unit: str | None,
        speed_unit: str | None,
    ) -> None:
        chosen = {role: column for role, column in wanted.items() if column is not None}
        for role, value, choices in (
            ("time", time_unit, [*NANOSECONDS, "iso"]),
            ("speed", speed_unit, METRES_A_SECOND),
        ):
            if role in chosen:
                check_choice(f"{role}_unit", value, choices)
            elif value is not None:
                raise ConfigError(f"data.source.{role}_unit needs data.source.{role}_column.")
        self._table, self._unit, self._time_unit = table, unit, time_unit
        self._metres_a_second = METRES_A_SECOND[speed_unit or "m/s"]
        places, self._width = _locate(table, list(chosen.values()))
        self.places = dict(zip(chosen, places, strict=True))  # from 0

    def cells(self, text: str) -> dict[str, str]:
        """The wanted cells of one row. Raises ValueError if it has another number of fields than the table."""
        row = self._table.fields(text, self._width)
        return {role: row[place] for role, place in self.places.items()}

    def label(self, image: str, cells: Mapping[str, str]) -> Label:
        """Raises ValueError for an angle or a time that cannot be read."""
        return Label(
            image,
            self._unit.radians(parse_angle(cells["angle"])),
            parse_time(cells["time"], self._time_unit) if self._time_unit else None,
            speed=number_or_nan(cells.get("speed", "")) * self._metres_a_second,
            throttle=number_or_nan(cells.get("throttle", "")),
        )


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Raise ConfigError unless `data.source.OPTION` is one of the choices."""
    if value not in list(choices):
        raise ConfigError(f"data.source.{option} must be one of {', '.join(choices)}, not {value!r}.")


def parse_time(text: str, unit: str) -> int:
    """Nanoseconds, from a time in one of NANOSECONDS or `iso`. Raises ValueError."""
    try:
        if unit == "iso":
            return nanoseconds(datetime.fromisoformat(text))
        ticks = Decimal(plain_number(text))  # exact, where a float would round nanoseconds
        return int((ticks * NANOSECONDS[unit]).quantize(1))  # refuses NaN, infinity and absurd exponents
    except (ValueError, ArithmeticError) as error:
        expected = "like 2024-05-31 14:07:09.250" if unit == "iso" else f"a number of {unit}"
        raise ValueError(f"the time {excerpt(text)} is not {expected}") from error


def parse_frame_number(text: str) -> int:
    """A whole number from 0, which pandas may have written as `12.0`. Raises ValueError."""
    number = number_or_nan(text)
    if not (number.is_integer() and number >= 0):
        raise ValueError(f"the frame number {excerpt(text)} is not a whole number")
    return int(text) if text.isdecimal() else int(number)


def _locate(table: Table, wanted: list[Column]) -> tuple[list[int], int]:
    """The wanted columns' places from 0, and how many fields a row has."""
    if not table.sample:
        return [0] * len(wanted), 0
    names = [column_key(str(column)) for column in wanted if not isinstance(column, int)]
    header = table.header(*names)
    if header is None and names:
        found = f"Its header has {excerpt(', '.join(table.heading[-1]))}" if table.heading else "It has no header"
        raise DataError(
            f"{table.path} does not have all the columns {', '.join(map(repr, names))}. {found}. "
            "Give each column by its name, or by its number from 1, as in data.source.angle_column=2."
        )
    if header is None or (not names and len(header) != table.usual_width()):  # a title is no header
        header = [""] * table.usual_width()
        if any(len(row) > len(wanted) for row in table.sample) and _may_have_decimal_commas(table):
            raise DataError(
                f"{table.path} is ambiguous: its commas may separate fields or be decimal commas. "
                "Add a header that names each column, or save it with semicolons."
            )
    if repeated := [name for name in names if header.count(name) > 1]:
        raise DataError(f"{table.path} has several columns named {repeated[0]!r}. Give the column's number, from 1.")
    columns = [column - 1 if isinstance(column, int) else header.index(column_key(str(column))) for column in wanted]
    if len(set(columns)) < len(columns) or not all(0 <= column < len(header) for column in columns):
        raise DataError(f"{table.path} has columns 1 to {len(header)}, and {wanted} must be different ones of them.")
    return columns, len(header)


def _may_have_decimal_commas(table: Table) -> bool:
    """One decimal point anywhere shows that commas only separate."""
    return table.may_split_numbers([field for row in table.sample for field in (*row, "")])
