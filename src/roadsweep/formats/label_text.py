"""The lines of a label file, and the numbers and times written in them."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.faults import excerpt
from roadsweep.formats.images import IMAGE_SUFFIXES

MAX_LABEL_BYTES = 512 * 2**20  # 640,000 Udacity frames, three rows each, take 350 MiB
MAX_LINE_CHARACTERS = 2**24  # a tub's manifest lists every deleted record on one line
MAX_HEADING_LINES = 50
MAX_CELL_LINES = 50  # of a quoted cell with line breaks
_ANY_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
IMAGE_NAME = re.compile(rf"(?<=[\w)])(?:{_ANY_SUFFIX})\b", re.IGNORECASE)
METRES_A_SECOND = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}

Line = tuple[int, str]  # its number from 1, and its text
_COMMENT = "# "  # with no space, it may be a spreadsheet's #N/A
_OPENS_CELL = re.compile(r'(?:^|[,;|\s])"([^"]*)$')
_CLOSES_CELL = re.compile(r'([^"]*)"(?:$|[,;|\s])')
_NUMBER_OR_DATE = re.compile(r"[-+−.]*\d[-+\d.:eETZ ]*")
_LOCK_TOLERANCE = 1.1  # a badly calibrated joystick overshoots a little
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class BeyondFullLockError(ValueError):
    """A label that should run from −1 to 1 does not."""


def label_lines(path: Path) -> Iterator[Line]:
    """Every line that holds more than separators. The lines of a quoted cell are joined, with spaces between them."""
    return (line for line in _with_whole_cells(_numbered_lines(path)) if line[1].strip(' \t,;"\x1a\xa0'))


def _numbered_lines(path: Path) -> Iterator[Line]:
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
                yield number, text.rstrip("\n")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error


def _with_whole_cells(lines: Iterator[Line]) -> Iterator[Line]:
    """A CSV reader would let a quote that a power cut left open swallow the rows below it."""
    ahead: deque[Line] = deque()
    while line := (ahead.popleft() if ahead else next(lines, None)):
        number, text = line
        while text.count('"') % 2:
            ahead.extend(islice(lines, MAX_CELL_LINES - len(ahead)))
            if not (rest := _lines_to_close(text, ahead)):
                break
            text = " ".join([text, *(ahead.popleft()[1] for _ in range(rest))])
        yield number, text


def _lines_to_close(text: str, ahead: deque[Line]) -> int:
    """How many of the lines ahead belong to the cell that `text` leaves open. 0 if they look like other rows."""
    opening = _OPENS_CELL.search(text.replace('""', ""))
    if not opening or IMAGE_NAME.search(opening[1]):
        return 0
    for count, (_, following) in enumerate(ahead, 1):
        following = following.replace('""', "")
        if IMAGE_NAME.search(following.partition('"')[0]):
            return 0
        if '"' in following:
            return count if _CLOSES_CELL.match(following) else 0
    return 0


def is_row_of_numbers(text: str) -> bool:
    """Whether two of a line's fields are numbers or dates, as those of a title or a header are not."""
    fields = re.split(r"[,;|\t]", text) if re.search(r"[,;|\t]", text) else text.split()
    numbers = sum(bool(_NUMBER_OR_DATE.fullmatch(field.strip(' "'))) for field in fields)
    return numbers >= 2 and (" " not in text.strip() or 2 * numbers >= len(fields))


def first_rows(path: Path, is_row: Callable[[str], object]) -> list[str]:
    """Those of a file's first lines that `is_row` accepts."""
    lines = islice(label_lines(path), MAX_HEADING_LINES)
    return [text for _, text in lines if is_row(text) and not text.startswith(_COMMENT)]


def split_heading(path: Path, is_row: Callable[[str], object] = IMAGE_NAME.search) -> tuple[list[str], Iterator[Line]]:
    """The titles and header above the first row, which by default names an image, and the lines from there on."""
    lines = label_lines(path)
    heading: list[str] = []
    damaged: list[Line] = []
    for number, text in islice(lines, MAX_HEADING_LINES):
        if is_row(text) and not text.startswith(_COMMENT):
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
            "Save a workbook or UTF-16 text as CSV UTF-8."
        )
    return heading, iter(damaged)


def plain_number(text: str) -> str:
    """A number as Python spells it. Within one field, a comma can only be a decimal comma."""
    return text.replace(",", ".").replace("−", "-")


def number_or_nan(text: str) -> float:
    """A finite number, or else NaN: a frame that lacks its speed or throttle can still teach steering."""
    try:
        number = float(plain_number(text))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def parse_angle(text: str) -> float:
    """A finite number, in the file's own unit. Raises ValueError for anything else."""
    if math.isnan(angle := number_or_nan(text)):
        raise ValueError(f"the angle {excerpt(text)} is not a finite number")
    return angle


def from_normalized(label: float, full_lock: float) -> float:
    """The angle of a label from −1 to 1. It and `full_lock` are in radians."""
    if abs(label) > _LOCK_TOLERANCE:
        raise BeyondFullLockError(f"the label {label:g} leaves the range -1 to 1")
    return label * full_lock


def nanoseconds(moment: datetime) -> int:
    """Since 1970. A time with no zone is taken as UTC, so that the reading machine's zone changes nothing."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND * 1000


def clock_nanoseconds(fields: tuple[str, ...]) -> int:
    """From year, month, day, hour, minute, second and a count of milliseconds: `45:11` is 45.011 s."""
    year, month, day, hour, minute, second, milliseconds = map(int, fields)
    return nanoseconds(datetime(year, month, day, hour, minute, second, milliseconds * 1000, UTC))


def full_lock_radians(degrees: float) -> float:
    """The angle that a label of 1 stands for, checked as the setting that it comes from."""
    if isinstance(degrees, bool) or not isinstance(degrees, int | float) or not 0 < degrees < math.inf:
        raise ConfigError(f"data.source.full_lock_degrees must be a positive number, not {degrees!r}.")
    return math.radians(degrees)
