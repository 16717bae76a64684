"""Writes that leave either the old file or the whole new one, whenever the process dies."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsweep.errors import FolderError

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1  # of everything stored in run and sweep folders

# Spreadsheets evaluate a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Store a JSON object, stamped with the format version."""
    write_text(path, json.dumps({"format": FORMAT, **record}, indent=2, allow_nan=False) + "\n")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise FolderError(f"{path} is damaged ({error}). Restore it from a copy, or use another folder.") from error
    if record.pop("format", None) != FORMAT:
        raise FolderError(f"{path} is not in format {FORMAT}. If a newer roadsweep wrote it, upgrade.")
    return record


def as_text_cell(value: Any) -> Any:
    """A table cell that a spreadsheet will not take for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_table(path: Path, table: "pd.DataFrame") -> None:
    safe = table.rename(columns=as_text_cell)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(as_text_cell)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def read_table(path: Path) -> "pd.DataFrame":
    import pandas as pd  # half a second that `--help` and config errors should not pay

    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].map(lambda cell: cell.removeprefix("'") if isinstance(cell, str) else cell)
    return table
