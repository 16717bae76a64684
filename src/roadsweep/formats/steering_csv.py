"""Any table of images and angles. Its columns, unit and sign come from the config and are never guessed."""

import math
import re
from array import array
from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, Label
from roadsweep.formats.frame_finder import FrameFinder
from roadsweep.formats.label_text import excerpt, full_lock_radians, nanoseconds, parse_angle, plain_number
from roadsweep.formats.table import Table, column_key

EXAMPLE = (
    "data=steering_csv data.source.image_column=NAME data.source.angle_column=NAME "
    "data.source.unit=radians|degrees|normalized data.source.positive=right|left"
)
_SIGNS = {"right": 1, "left": -1}
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NUMBERED_NAME = re.compile(r"(.*\D|)(\d+)\D*")
_SHUFFLED = 1 / 3  # time runs backwards in half the steps of a shuffled table, and in few when a clock restarts

Column = str | int  # a name in the header, or a number from 1


def read(
    labels: Path,
    *,
    image_column: Column,
    angle_column: Column,
    unit: str,
    positive: str,
    full_lock_degrees: float | None = None,
    time_column: Column | None = None,
    time_unit: str | None = None,
    image_folder: str | None = None,
) -> Drive:
    _check_choice("positive", positive, _SIGNS)
    scale = _SIGNS[positive] * _radians_per_unit(unit, full_lock_degrees)
    if time_column is not None:
        _check_choice("time_unit", time_unit, [*_NANOSECONDS, "iso"])
    elif time_unit is not None:
        raise ConfigError("data.source.time_unit needs data.source.time_column.")

    table = Table(labels)
    wanted = [image_column, angle_column] + ([] if time_column is None else [time_column])
    columns, width = _locate(table, wanted)

    def parse(text: str) -> Label:
        row = table.fields(text, width)
        time = _time(row[columns[2]], time_unit) if time_unit else None
        return Label(row[columns[0]], parse_angle(row[columns[1]]) * scale, time)

    builder = DriveBuilder(labels, FrameFinder(labels.parent / Path(str(image_folder or "")).expanduser()))
    builder.read(labels, table.lines, parse)
    images = [name.replace("\\", "/") for name in builder.written_names]
    order, builder.numbers = _recording_order(images, np.asarray(builder.times))
    notes = {} if full_lock_degrees is None else {"full_lock_degrees": full_lock_degrees}
    return builder.build("steering_csv", order, unit=unit, positive=positive, **notes)


def _check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise ConfigError(f"data.source.{option} must be one of {', '.join(choices)}, not {value!r}.")


def _radians_per_unit(unit: str, full_lock_degrees: float | None) -> float:
    _check_choice("unit", unit, ["radians", "degrees", "normalized"])
    if (unit == "normalized") != (full_lock_degrees is not None):
        raise ConfigError(
            "data.source.unit=normalized and data.source.full_lock_degrees go together: set both or neither."
        )
    if full_lock_degrees is not None:
        return full_lock_radians(full_lock_degrees)
    return math.radians(1) if unit == "degrees" else 1.0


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


def _time(text: str, unit: str) -> int:
    try:
        if unit == "iso":
            return nanoseconds(datetime.fromisoformat(text))
        ticks = Decimal(plain_number(text))  # exact, where a float would round nanoseconds
        return int((ticks * _NANOSECONDS[unit]).quantize(1))  # refuses NaN, infinity and absurd exponents
    except (ValueError, ArithmeticError) as error:
        expected = "like 2024-05-31 14:07:09.250" if unit == "iso" else f"a number of {unit}"
        raise ValueError(f"the time {excerpt(text)} is not {expected}") from error


def _recording_order(images: Sequence[str], times: np.ndarray) -> tuple[np.ndarray, array]:
    """The rows in order, and for each row a number that is one above the last wherever a frame follows on."""
    folders: dict[str, int] = {}
    folder = np.array([folders.setdefault(image.rpartition("/")[0], len(folders)) for image in images], np.int64)
    counter = _name_numbers(images)
    order = np.argsort(folder, kind="stable") if counter is None else np.lexsort((counter, folder))
    gaps = np.diff(folder[order]) != 0
    if len(times) > 1 and np.mean(np.diff(times[order]) < 0) > _SHUFFLED:
        order = np.lexsort((times, folder))
    elif counter is not None and len(gaps) and np.median(counted := np.diff(counter[order])) == 1:
        gaps |= counted != 1  # names count frames, so a missing number is a missing frame
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum(np.where(gaps, 2, 1))
    return order, array("q", numbers.tobytes())


def _name_numbers(images: Sequence[str]) -> np.ndarray | None:
    """The number in each image's name, if the names differ by nothing else."""
    prefixes, numbers = set(), array("Q")
    for image in images:
        match = _NUMBERED_NAME.fullmatch(image.rpartition("/")[2][:255])
        if not match or int(match[2]) >= 2**63:
            return None
        prefixes.add(match[1].lower())
        numbers.append(int(match[2]))
    return np.asarray(numbers, np.int64) if len(prefixes) == 1 else None
