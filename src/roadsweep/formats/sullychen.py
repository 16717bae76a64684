"""Sully Chen's data.txt: `N.jpg degrees`, and in the 2018 version `,YYYY-MM-DD HH:MM:SS:ms` after it."""

import math
import re
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.faults import excerpt
from roadsweep.formats.label_text import clock_nanoseconds, parse_angle, split_heading
from roadsweep.formats.table import SAMPLE_ROWS

GLITCH_ROWS = 3
GLITCH_NEIGHBOUR_DEGREES = 5  # nearer the centre, a zero may be real

_CLOCK = r"(\d{4})-(\d\d?)-(\d\d?)\s+(\d\d?):(\d\d?):(\d\d?):(\d{1,3})"
_LINE = re.compile(
    rf"""((?:.*[/\\])?(\d+)\.[a-zA-Z]+)   # image, and its number
    [\s,;]+([^\s,;]+?(?:,\d[\deE+-]*)??)  # angle, perhaps with a decimal comma
    (?:[\s,;]+{_CLOCK})?[\s,;]*""",
    re.VERBOSE,
)
_LONGEST_LINE = 1000


def read(labels: Path, *, require_frames: bool = True) -> Drive:
    """One drive. With `require_frames=False` the label file is read alone, and no image is looked for."""
    _, lines = split_heading(labels)
    first = list(islice(lines, SAMPLE_ROWS))
    with_clock = sum(bool(re.search(_CLOCK, text)) for _, text in first)
    timed = with_clock >= len(first) / 2
    builder = DriveBuilder(labels, FrameFinder(labels.parent, ["", "data/"]) if require_frames else None)
    builder.read(labels, chain(first, lines), partial(_parse, timed=timed))
    drive = builder.build("sullychen", np.argsort(builder.numbers, kind="stable"))
    glitches = find_glitches(drive.angles, drive.starts)
    return replace(drive, glitches=glitches, notes=drive.notes | {"glitch_zeros": len(glitches)})


def find_glitches(angles: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The rows that read exactly 0 in the middle of a turn, as in −122.12°, 0, −124.34°. `angles` are radians."""
    turning = np.flatnonzero(angles)
    before, after = turning[:-1], turning[1:]
    stretch = np.cumsum(starts)
    side = np.sign(angles) * (np.abs(angles) > math.radians(GLITCH_NEIGHBOUR_DEGREES))
    brief = (after - before > 1) & (after - before <= GLITCH_ROWS + 1)
    false = brief & (side[before] * side[after] > 0) & (stretch[before] == stretch[after])
    runs = zip(before[false] + 1, after[false], strict=True)
    return np.array([row for first, end in runs for row in range(first, end)], np.intp)


def _parse(text: str, timed: bool) -> Label:
    match = len(text) < _LONGEST_LINE and _LINE.fullmatch(text.replace('"', "").strip())
    if not match or timed != bool(match[4]):
        example = "12.jpg -3.5,2018-07-01 17:09:45:11" if timed else "12.jpg -3.5"
        raise ValueError(f"expected a line like {example!r}, found {excerpt(text)}")
    time = clock_nanoseconds(match.groups()[3:]) if timed else None
    return Label(match[1], math.radians(parse_angle(match[3])), time, int(match[2]))
