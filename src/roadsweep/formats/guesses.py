"""Guesses at the settings for files that do not describe themselves. `inspect` shows them; no reader relies on them."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.columns import NANOSECONDS, Column
from roadsweep.formats.faults import excerpt
from roadsweep.formats.images import is_image_name, natural_key
from roadsweep.formats.label_text import number_or_nan
from roadsweep.formats.recognition import find_recordings, find_unmarked, no_recording_error
from roadsweep.formats.steering import find_videos
from roadsweep.formats.table import Table, column_key, image_columns
from roadsweep.formats.video_log import log_of

GUESSED_FORMATS = ("video_log", "steering_csv", "labelled_names")  # a folder is taken for the first that fits

# What a column's name may hold, the likeliest first.
_WORDS = {
    "angle": ("steer", "angle", "wheel"),
    "time": ("time", "stamp", r"(^|_)(ts?|[mun]?s|secs?|seconds|millis\w*)($|_)"),
    "frame": ("frame", "image", "index", "^id$"),
    "throttle": ("throttle",),
}
_USUAL_STEP = 0.03  # seconds from row to row
_FULL_LOCK = {"unit": "normalized", "full_lock_degrees": 25}
_JETRACER_NAME = re.compile(r"(xy_)?\d+_\d+_[0-9a-f]{8}-[0-9a-f-]{27}")
_NUMBER = re.compile(r"((?<![^\W_])-?\d+(?:\.\d+)?|\d+)")


class Guess(NamedTuple):
    """What was seen, in lines of text, and the likeliest `data.source` settings."""

    findings: list[str]
    settings: dict[str, Any]


def guess(path: Path, format: str) -> Guess:
    """For the first recording at `path`, taken to be in one of GUESSED_FORMATS."""
    if format == "video_log":
        return _guess_table(log_of(find_videos(path)[0].path), "frame_column")
    named = [
        each for each in find_recordings(path) if format == "steering_csv" and (path.is_file() or each.format == format)
    ]
    if not (found := named or (find_unmarked(path, format) if path.is_dir() else [])):
        raise no_recording_error(path)
    return _guess_table(found[0].path, "image_column") if format == "steering_csv" else _guess_names(found[0].path)


def _guess_table(path: Path, frame_option: str) -> Guess:
    table = Table(path, may_number_frames=True)
    width = table.usual_width()
    rows = [row for row in table.sample if len(row) == width]
    if not rows:
        raise DataError(f"{path} has no rows. Save a workbook or UTF-16 text as CSV UTF-8.")
    header = table.header() or []
    names = header if len(header) == width else [""] * width
    numbers = np.array([[number_or_nan(cell) for cell in row] for row in rows]).T
    steps = np.diff(numbers)
    is_number, rises = np.isfinite(numbers).any(axis=1), (steps > 0).all(axis=1)
    counts = rises & (numbers[:, 0] % 1 == 0) & (steps == 1).any(axis=1)

    free = list(range(width))

    def take(role: str, otherwise: list[int]) -> int | None:
        by_name = [place for word in _WORDS[role] for place in free if re.search(word, names[place])]
        place = next((place for place in [*by_name, *otherwise] if place in free), None)
        if place is not None:
            free.remove(place)
        return place

    def column(place: int) -> Column:
        return (
            names[place] if re.fullmatch(r"[a-z_]\w*", names[place]) and names.count(names[place]) == 1 else place + 1
        )

    frame = next(iter(image_columns(rows[0])), None)
    if frame is not None:
        free.remove(frame)
    time = take("time", np.flatnonzero(rises & ~counts).tolist())
    frame = take("frame", np.flatnonzero(counts).tolist()) if frame is None else frame
    angle = take("angle", np.flatnonzero(is_number & ~rises).tolist())
    throttle = take("throttle", [])

    settings: dict[str, Any] = {}
    time_unit = None if time is None else _time_unit(rows[0][time], steps[time])
    if frame is not None or frame_option == "image_column" or not time_unit:
        settings[frame_option] = "COLUMN" if frame is None else column(frame)
    settings["angle_column"] = "COLUMN" if angle is None else column(angle)
    settings |= _unit(np.zeros(1), "") if angle is None else _unit(numbers[angle], names[angle])
    if time is not None and time_unit:
        settings |= {"time_column": column(time), "time_unit": time_unit}
    if throttle is not None and (np.abs(numbers[throttle]) <= 1).all():
        settings["throttle_column"] = column(throttle)
    titles = table.heading[-1] if any(names) else names
    listed = [f"  {place + 1:2}  {_described(titles[place], rows[0][place], numbers[place])}" for place in range(width)]
    return Guess(
        [f"{path} is a table in no known layout. Its columns, in its first {len(rows)} rows:", *listed], settings
    )


def _described(title: str, first: str, numbers: np.ndarray) -> str:
    finite = numbers[np.isfinite(numbers)]
    values = f"from {finite.min():.10g} to {finite.max():.10g}" if len(finite) else f"such as {excerpt(first)}"
    return f"{excerpt(title)}: {values}" if column_key(title) else values


def _time_unit(first: str, steps: np.ndarray) -> str | None:
    if len(forward := steps[steps > 0]):
        step = np.median(forward)
        return min(NANOSECONDS, key=lambda unit: abs(np.log(step * NANOSECONDS[unit] / 1e9 / _USUAL_STEP)))
    with suppress(ValueError):
        datetime.fromisoformat(first)
        return "iso"
    return None


def _unit(labels: np.ndarray, name: str) -> dict[str, Any]:
    largest = np.abs(labels[np.isfinite(labels)]).max(initial=0)
    said = next((unit for unit in ("radians", "degrees") if unit[:3] in name), None)
    if not said and largest <= 1 and "wheel" not in name:
        return _FULL_LOCK | {"positive": "right"}
    is_radians = largest < np.pi and "wheel" not in name
    return {"unit": said or ("radians" if is_radians else "degrees"), "positive": "right"}


def _guess_names(folder: Path) -> Guess:
    names = sorted((path.name for path in folder.iterdir() if is_image_name(path.name)), key=natural_key)
    findings = [f"{folder} has {len(names):,} images and no table. They are named like {excerpt(names[0])}."]
    stems = [name.rpartition(".")[0] for name in names]
    if named := _JETRACER_NAME.fullmatch(stems[0]):
        return Guess(findings, {"pattern": f"{named[1] or ''}X_Y_UUID", **_FULL_LOCK, "positive": "right"})
    parts = _NUMBER.split(stems[0])  # text and numbers in turn
    alike = [each for each in map(_NUMBER.split, stems) if len(each) == len(parts)]
    if len(parts) < 5:  # one number alone is a frame's
        raise DataError(f"{findings[0]} {no_recording_error(folder)}")
    labels = np.array([float(each[-2]) for each in alike])
    before = {"".join(each[:-4]) for each in alike}
    start = before.pop() if len(before) == 1 else f"CLIP{parts[-5][-1:]}"
    settings: dict[str, Any] = {"pattern": f"{start}FRAME{parts[-3]}ANGLE{parts[-1]}"}
    if labels.min() >= 0 and 45 < np.median(labels) < 135:  # a servo's degrees
        return Guess(findings, settings | {"unit": "degrees", "zero": 90, "positive": "right"})
    return Guess(findings, settings | _unit(labels, ""))
