"""A label file as rows of fields, however a script or a spreadsheet saved it."""

import csv
import re
from collections import Counter
from itertools import chain, islice, pairwise
from pathlib import Path

from roadsweep.formats.label_text import IMAGE_NAME, first_rows, is_row_of_numbers, split_heading

SAMPLE_ROWS = 200
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ";\t|,"  # the comma is last, because beside any other it is a decimal comma
_QUOTED = re.compile(r'"[^"]*"')
_AFTER_IMAGE = re.compile(r"\s*([;|,])| *(\t)| +[-+.\d]")


class Table:
    """`lines` yields the numbered rows once; `heading` and `sample` are the fields above them and of the first few."""

    def __init__(self, path: Path, *, may_number_frames: bool = False) -> None:
        """With `may_number_frames`, a table that names no images is taken for one of numbers."""
        self.path = path
        self.names_images = not may_number_frames or not is_table_of_numbers(path)
        is_row = IMAGE_NAME.search if self.names_images else is_row_of_numbers
        heading, lines = split_heading(path, is_row)
        first = list(islice(lines, SAMPLE_ROWS))
        self.lines = chain(first, lines)
        texts = [text for _, text in first if is_row(text) and len(text) < csv.field_size_limit()]
        votes = Counter(_separator(text) for text in texts or heading)
        self.separator = max(votes, key=votes.__getitem__, default=",")
        self.heading = [self.fields(text[: csv.field_size_limit()]) for text in heading]
        self.sample = [self.fields(text) for text in texts]

    def fields(self, text: str, width: int | None = None) -> list[str]:
        """One row's fields. Raises ValueError unless it has `width` of them, or more that are blank."""
        if self.separator == " ":
            text = text.strip()
        try:
            row = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(f"not a row of a table ({error})") from error
        row = [field.strip() for field in row]
        if width is None or len(row) == width:
            return row
        problem = f"expected {width} fields, found {len(row)}"
        if len(row) > width and self.may_split_numbers(row):
            raise ValueError(f"{problem}; if it has decimal commas it is ambiguous, so save it with semicolons")
        if len(row) < width or any(row[width:]):
            raise ValueError(problem)
        return row

    def header(self, *names: str) -> list[str] | None:
        """The column names, as `column_key` spells them, of the heading line that has all of `names`."""
        for line in reversed(self.heading):
            keys = [column_key(field) for field in line]
            if set(names) <= set(keys):
                while len(keys) > self.usual_width() and keys[-1:] == [""]:
                    keys.pop()
                return keys
        return None

    def usual_width(self) -> int:
        """The number of fields that most rows have."""
        widths = Counter(len(row) for row in self.sample)
        return max(widths, key=widths.__getitem__, default=0)

    def may_split_numbers(self, row: list[str]) -> bool:
        """Whether two neighbouring fields, such as `-0` and `25`, could be one number with a decimal comma."""
        if self.separator != "," or any(re.fullmatch(r"[-+]?\d*\.\d+([eE].*)?", field) for field in row):
            return False
        return any(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", f"{whole},{part}") for whole, part in pairwise(row))


def is_table_of_numbers(path: Path) -> bool:
    """Whether the file has rows of numbers, and names no image."""
    return not first_rows(path, IMAGE_NAME.search) and bool(first_rows(path, is_row_of_numbers))


def column_key(name: str) -> str:
    """`Steering Angle` and `steering_angle` name the same column."""
    return "_".join(name.lstrip("#").casefold().split())


def image_columns(row: list[str]) -> list[int]:
    """The places, from 0, of the fields that name an image."""
    return [column for column, field in enumerate(row) if IMAGE_NAME.search(field)]


def _separator(text: str) -> str:
    """Cells may hold other separators, so the one that follows the row's last image counts most."""
    bare = _QUOTED.sub(lambda cell: "x.jpg" if IMAGE_NAME.search(cell[0]) else "x", text).strip()
    if images := list(IMAGE_NAME.finditer(bare)):
        if following := _AFTER_IMAGE.match(bare, images[-1].end()):
            return following[1] or following[2] or " "
        bare = bare[: images[0].end()]  # the last cell may list several images
    return next((separator for separator in _SEPARATORS if separator in bare), " ")
