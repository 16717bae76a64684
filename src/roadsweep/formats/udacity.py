"""Udacity's challenge 2 interpolated.csv: three cameras' rows interleaved, in radians with left positive."""

import re
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.faults import excerpt
from roadsweep.formats.label_text import number_or_nan, parse_angle
from roadsweep.formats.table import Table, image_columns

_SIDE_FOLDER = re.compile(r"(?:^|[/\\])(?:left|right)[/\\][^/\\]*$", re.IGNORECASE)
_NANOSECONDS_NAME = re.compile(r"(?<!\d)(\d{19})\.\w+$")
_LAST_COLUMNS = ["torque", "speed", "lat", "long", "alt"]  # of a whole export, after the angle


def read(labels: Path) -> Drive:
    """The centre camera's frames, in time order."""
    table = Table(labels)
    header = table.header("filename", "angle") or _unnamed_columns(table)
    finder = FrameFinder(labels.parent, ["center/"])

    def parse(text: str) -> Label | None:
        row = dict(zip(header, table.fields(text, len(header)), strict=False))
        if row.get("frame_id", "").lower().startswith(("left", "right")) or _SIDE_FOLDER.search(row["filename"]):
            if not _SIDE_FOLDER.search(row["filename"]):  # it may lie among the centre camera's
                finder.set_aside(row["filename"])
            return None
        speed = number_or_nan(row.get("speed", ""))
        return Label(row["filename"], -parse_angle(row["angle"]), _time(row), speed=speed)

    builder = DriveBuilder(labels, finder)
    builder.read(labels, table.lines, parse)
    return builder.build("udacity", np.argsort(builder.times, kind="stable"))


def _unnamed_columns(table: Table) -> list[str]:
    """Every export has the angle straight after the file name."""
    if table.header("filename"):
        raise DataError(f"{table.path} has no column 'angle'. For other columns, use data=steering_csv.")
    width = table.usual_width()
    row = next((row for row in table.sample if len(row) == width), [])
    before = min(image_columns(row), default=0)
    if table.may_split_numbers(row[before:]):
        raise DataError(f"{table.path} is ambiguous: it has no header, and may have decimal commas. Use semicolons.")
    after = _LAST_COLUMNS if width - before - 2 == len(_LAST_COLUMNS) else [""] * (width - before - 2)
    return [""] * before + ["filename", "angle", *after]


def _time(row: dict[str, str]) -> int:
    """An image is named after its timestamp, and a spreadsheet rounds the column but leaves the name."""
    if named := _NANOSECONDS_NAME.search(row["filename"]):
        return int(named[1])
    if not row.get("timestamp", "").isdecimal():
        raise ValueError(f"neither the timestamp nor the name of {excerpt(row['filename'])} is whole nanoseconds")
    return int(row["timestamp"])
