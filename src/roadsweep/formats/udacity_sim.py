"""The Udacity simulator's driving_log.csv: centre, left and right images, then steering, throttle, brake, speed."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.faults import excerpt
from roadsweep.formats.label_text import (
    METRES_A_SECOND,
    clock_nanoseconds,
    from_normalized,
    full_lock_radians,
    number_or_nan,
    parse_angle,
)
from roadsweep.formats.table import Table, image_columns

TIMED_NAME = re.compile(r"center_(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{1,3})\.", re.IGNORECASE)
_NUMBERS = ("steering", "throttle", "brake", "speed")  # the speed is in miles an hour
_RANGES = ((-1, 1), (0, 1), (0, 1), (0, 1000))
_SIMULATOR_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?(E[-+]\d+)?", re.IGNORECASE)  # it pads with no zeros


def read(labels: Path, *, full_lock_degrees: float = 25.0, side_cameras: bool = False) -> Drive:
    """The frames in time order. A label of 1 is `full_lock_degrees` to the right."""
    full_lock = full_lock_radians(full_lock_degrees)
    table = Table(labels)
    header = table.header("center", "steering") or []
    timed = any(TIMED_NAME.search(field) for row in table.sample for field in row)
    finder = FrameFinder(labels.parent, ["IMG/", "img/"])

    def parse(text: str) -> Label:
        if text.count(", ") >= 6:  # with a space after each separator, a bare comma is a decimal comma
            text = re.sub(r"(?<=\d),(?=\d)", ".", text)
        row = table.fields(text)
        images, numbers = _by_name(header, row) if len(row) == len(header) else _by_place(row, table.separator)
        if side_cameras and len(images) < 3:
            raise ValueError("it names no left and right images, which data.source.side_cameras=true needs")
        centre, *sides = images
        for side in sides:
            finder.set_aside(side)
        time = _time(centre) if timed else None
        steering, throttle, brake, speed = numbers
        return Label(
            centre,
            from_normalized(steering, full_lock),
            time,
            sides=tuple(sides) if side_cameras else (),
            speed=speed * METRES_A_SECOND["mph"],
            throttle=throttle - brake,  # as the simulator takes them from a model: one number, which brakes below 0
        )

    builder = DriveBuilder(labels, finder)
    builder.read(labels, table.lines, parse)
    order = np.argsort(builder.times, kind="stable") if timed else None
    return builder.build("udacity_sim", order, full_lock_degrees=full_lock_degrees)


def _by_name(header: list[str], row: list[str]) -> tuple[list[str], list[float]]:
    named = dict(zip(header, row, strict=True))
    sides = [named[camera] for camera in ("left", "right") if named.get(camera)]
    return [named["center"], *sides], _parsed([named.get(name, "") for name in _NUMBERS])


def _by_place(row: list[str], separator: str) -> tuple[list[str], list[float]]:
    """Counting from the images allows for commas in folder names, and for side images left blank."""
    columns = image_columns(row)
    numbers = row[columns[-1] + 1 :] if columns else []
    blank_sides = 2 - (columns[-1] - columns[0]) if columns else 0
    while blank_sides > 0 and len(numbers) > len(_RANGES) and not numbers[0]:
        numbers, blank_sides = numbers[1:], blank_sides - 1
    while len(numbers) > len(_RANGES) and not numbers[-1]:
        numbers.pop()
    is_whole = len(columns) in (1, 3) or (len(columns) == 2 and blank_sides == 0)
    if not is_whole or len(numbers) < len(_RANGES):
        raise ValueError(f"expected 3 images and 4 numbers, found {len(columns)} and {len(numbers)}")
    images = [row[column] for column in columns]
    if separator == "," and len(numbers) > len(_RANGES) and not any("." in number for number in numbers):
        return images, _rejoined([numbers[0], *(number or "0" for number in numbers[1:])])
    return images, _parsed(numbers)


def _parsed(numbers: list[str]) -> list[float]:
    return [parse_angle(numbers[0]), *map(number_or_nan, numbers[1 : len(_NUMBERS)])]


def _rejoined(fields: list[str]) -> list[float]:
    """In some locales the simulator writes decimal commas. The four values' ranges mostly leave one reading."""
    readings = [sorted(set(values)) for values in zip(*_readings(fields, _RANGES), strict=True)]
    if not readings:
        raise ValueError(f"{excerpt(','.join(fields))} is not steering, throttle, brake and speed")
    if len(steering := readings[0]) > 1:
        raise ValueError(
            f"the decimal commas in {excerpt(','.join(fields))} are ambiguous: steering may be "
            f"{steering[0]:g} or {steering[1]:g}, so write this line with decimal points"
        )
    return [values[0] if len(values) == 1 else math.nan for values in readings]


def _readings(fields: list[str], ranges: tuple[tuple[int, int], ...]) -> Iterator[list[float]]:
    """Every way to make one number for each range, of one field or two."""
    if not fields or not ranges:
        if not fields and not ranges:
            yield []
        return
    low, high = ranges[0]
    for taken in (1, 2):
        text = ".".join(fields[:taken])
        if _SIMULATOR_NUMBER.fullmatch(text) and low <= float(text) <= high:
            yield from ([float(text), *rest] for rest in _readings(fields[taken:], ranges[1:]))


def _time(image: str) -> int:
    if not (named := TIMED_NAME.search(image)):
        raise ValueError(f"unlike the other rows, the name {excerpt(image[-50:])} holds no time")
    return clock_nanoseconds(named.groups())
