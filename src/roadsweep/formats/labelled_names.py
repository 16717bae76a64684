"""Images with their labels in their names, such as DeepPiCar's `video01_017_085.png` or JetRacer's `X_Y_UUID.jpg`."""

import hashlib
import re
from array import array
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.columns import NANOSECONDS, AngleUnit, check_choice, parse_time
from roadsweep.formats.drive import MAX_RATE, Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.images import ImageError, image_size, is_image_name, natural_key
from roadsweep.formats.label_text import number_or_nan, parse_angle

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_FIELDS = {
    "ANGLE": _NUMBER,
    "X": _NUMBER,  # a target point's column, in pixels
    "THROTTLE": _NUMBER,
    "FRAME": r"\d+",
    "TIME": r"\d+(?:\.\d+)?",
    "CLIP": r".+?",
}
_IGNORED = ("*", "Y", "UUID")
_FIELD = re.compile(rf"(\*|(?<![A-Z])(?:{'|'.join([*_FIELDS, *_IGNORED[1:]])})(?![A-Z]))")


def read(
    folder: Path,
    *,
    pattern: str,
    unit: str,
    positive: str,
    zero: float = 0,
    full_lock_degrees: float | None = None,
    time_unit: str | None = None,
) -> Drive:
    """The images directly in `folder` as a drive. conf/data/labelled_names.yaml explains the options."""
    angle_unit, expression = AngleUnit(unit, positive, full_lock_degrees, zero), compile_pattern(pattern)
    _check_fields(set(expression.groupindex), angle_unit, time_unit)
    names = sorted((path.name for path in folder.iterdir() if is_image_name(path.name)), key=natural_key)
    matches = {name: match.groupdict() for name in names if (match := expression.fullmatch(name.rpartition(".")[0]))}
    if names and not matches:
        raise DataError(f"No image in {folder} is named like {pattern}: one is {names[0]}. Mend data.source.pattern.")

    def parse(name: str) -> Label:
        fields = matches[name]
        label = _across(folder / name, float(fields["X"])) if "X" in fields else parse_angle(fields["ANGLE"])
        time = parse_time(fields["TIME"], time_unit) if time_unit else None
        return Label(name, angle_unit.radians(label), time, throttle=number_or_nan(fields.get("THROTTLE", "")))

    builder = DriveBuilder(folder, FrameFinder(folder))
    clock = next((field for field in ("FRAME", "TIME") if field in expression.groupindex), None)
    if clock:
        ordered = sorted(
            matches, key=lambda name: (natural_key(matches[name].get("CLIP", "")), float(matches[name][clock]))
        )
    else:
        ordered, how = _by_file_time(folder, list(matches))
        builder.warnings.append(f"the names give no order, so these are single frames, {how}.")
    for name in ordered:
        builder.read(folder / name, [(None, name)], parse)
    places = {name: place for place, name in enumerate(ordered)}
    counter = _counter([matches[name] for name in ordered])
    builder.numbers = array("q", [counter[places[name]] for name in builder.written_names])
    drive = replace(builder.build("labelled_names", None, **angle_unit.notes), name=folder.name)
    return drive if clock else replace(drive, in_order=False, starts=np.ones(len(drive), bool))


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """The expression for a name without its suffix, with a named group for each field that is read."""
    stem = pattern.rpartition(".")[0] if is_image_name(str(pattern)) else str(pattern)
    parts = _FIELD.split(stem)
    fields = [field for field in parts[1::2] if field not in _IGNORED]
    if len(set(fields)) < len(fields) or ("ANGLE" in fields) == ("X" in fields):
        raise ConfigError(
            "data.source.pattern must hold ANGLE or X, and no field twice, as CLIP_FRAME_ANGLE and X_Y_UUID do. "
            f"It is {pattern!r}. The fields are {', '.join(_FIELDS)}, and * stands for any text."
        )
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [".*?" if field in _IGNORED else f"(?P<{field}>{_FIELDS[field]})" for field in parts[1::2]]
    return re.compile("".join(parts), re.IGNORECASE)


def _check_fields(fields: set[str], unit: AngleUnit, time_unit: str | None) -> None:
    if "X" in fields and not unit.is_normalized:
        raise ConfigError("X runs from -1 to 1 across the image, so it needs data.source.unit=normalized.")
    if "TIME" in fields:
        check_choice("time_unit", time_unit, NANOSECONDS)
    elif time_unit is not None:
        raise ConfigError("data.source.time_unit needs TIME in data.source.pattern.")


def _across(image: Path, column: float) -> float:
    """From −1 at the image's left edge to 1 at its right."""
    try:
        return 2 * column / image_size(image)[1] - 1
    except ImageError as error:
        raise ValueError(error.problem) from error


def _counter(fields: list[dict[str, str]]) -> list[int]:
    """For frames in order, numbers that skip at each new clip and each missing frame. A script may save every fifth."""
    steps = np.diff([float(each.get("FRAME", 0)) for each in fields])
    usual = np.quantile(steps, 0.5, method="lower") if len(steps) else 0
    clips = np.array([each.get("CLIP", "") for each in fields])
    gaps = (clips[1:] != clips[:-1]) | (steps > 1.5 * usual)
    return [0, *np.cumsum(1 + gaps).tolist()]


def _by_file_time(folder: Path, names: list[str]) -> tuple[list[str], str]:
    """The names in the order that their files were saved, and how they were ordered, in words."""
    saved = {name: (folder / name).lstat().st_mtime for name in names}
    shuffled = sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    ordered = sorted(shuffled, key=saved.__getitem__)
    # A copy has the times of the copying, which often goes by name and so by label: a split would all turn one way.
    in_turn = [saved[name] for name in sorted(names)]
    if len(names) < MAX_RATE * (max(in_turn) - min(in_turn)) and in_turn != sorted(in_turn):
        return ordered, "split by the times of their files"
    return shuffled, "split at random since their files' times are those of a copy. Like views may flatter the scores"
