"""The lines of a label file, and the numbers and times written in them."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import IMAGE_SUFFIXES

MAX_LABEL_BYTES = 512 * 2**20  # 640,000 Udacity frames, three rows each, take 350 MiB
MAX_LINE_CHARACTERS = 2**24  # a tub's manifest lists every deleted record on one line
MAX_HEADING_LINES = 50
_ANY_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
IMAGE_NAME = re.compile(rf"(?<=[\w)])(?:{_ANY_SUFFIX})\b", re.IGNORECASE)

Line = tuple[int, str]  # its number from 1, and its text
_COMMENT = "# "  # with no space, it may be a spreadsheet's #N/A
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def label_lines(path: Path) -> Iterator[Line]:
    """Every line that holds more than separators."""
    try:
        if (size := path.stat().st_size) > MAX_LABEL_BYTES:
            raise DataError(
                f"{path} has {size / 2**20:,.0f} MiB, and the limit for a label file is "
                f"{MAX_LABEL_BYTES // 2**20} MiB. Divide the recording into several drives."
            )
        # Bytes that are not UTF-8 mostly sit in another machine's folder names, which are not needed.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(text) == MAX_LINE_CHARACTERS:
                    raise DataError(
                        f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters. Remove it."
                    )
                if text.strip(' \t\n,;"\x1a\xa0'):
                    yield number, text.rstrip("\n")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error


def split_heading(path: Path) -> tuple[list[str], Iterator[Line]]:
    """The titles and header above the first line that names an image, and the lines from there on."""
    lines = label_lines(path)
    heading: list[str] = []
    damaged: list[Line] = []
    for number, text in islice(lines, MAX_HEADING_LINES):
        if IMAGE_NAME.search(text) and not text.startswith(_COMMENT):
            rows = chain(damaged, [(number, text)], lines)
            # Files that were joined end to end repeat their heading.
            return heading, (row for row in rows if row[1] not in heading and not row[1].startswith(_COMMENT))
        if "\0" in text:
            damaged.append((number, text))
        else:
            heading.append(text)
    if len(heading) + len(damaged) > 1:
        raise DataError(
            f"{path} names no image file (such as 12.jpg) in its first {MAX_HEADING_LINES} lines. "
            "A label file is UTF-8 text, a line for each frame: save a workbook or UTF-16 text as CSV UTF-8."
        )
    return heading, iter(damaged)


def excerpt(text: str) -> str:
    """A user's text, short and safe to print."""
    return repr(text[:60]) + ("..." if len(text) > 60 else "")


def plain_number(text: str) -> str:
    """A number as Python spells it. Within one field, a comma can only be a decimal comma."""
    return text.replace(",", ".").replace("−", "-")


def parse_angle(text: str) -> float:
    try:
        angle = float(plain_number(text))
    except ValueError:
        angle = math.nan
    if not math.isfinite(angle):
        raise ValueError(f"the angle {excerpt(text)} is not a finite number")
    return angle


def nanoseconds(moment: datetime) -> int:
    """Since 1970. A time with no zone is taken as UTC, so that the reading machine's zone changes nothing."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND * 1000


def clock_nanoseconds(fields: tuple[str, ...]) -> int:
    """From year, month, day, hour, minute, second and a count of milliseconds: `45:11` is 45.011 s."""
    year, month, day, hour, minute, second, milliseconds = map(int, fields)
    return nanoseconds(datetime(year, month, day, hour, minute, second, milliseconds * 1000, UTC))


def full_lock_radians(degrees: float) -> float:
    """The angle that a label of 1 stands for."""
    if isinstance(degrees, bool) or not isinstance(degrees, int | float) or not 0 < degrees < math.inf:
        raise ConfigError(f"data.source.full_lock_degrees must be a positive number, not {degrees!r}.")
    return math.radians(degrees)
