"""Files in a run's or a sweep's folder: atomic writes, records, tables, and the lock that gives it one owner."""

import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from filelock import FileLock, Timeout

from roadsweep.errors import FolderError
from roadsweep.migration import FORMAT, READABLE_FORMATS

if TYPE_CHECKING:
    import pandas as pd

COMMAND_FILE = "command.json"  # what was typed to start the work in a folder

_LOCK_NAME = ".lock"
_GRACE_SECONDS = 1  # outlasts a report that is only checking whether the folder is live

# Spreadsheets evaluate a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class DamagedRecordError(FolderError):
    """A stored JSON file is cut short or garbled."""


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
    """Replace a file with UTF-8 text, atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Store a JSON object, stamped with the format version."""
    write_text(path, json.dumps({"format": FORMAT, **record}, indent=2, allow_nan=False) + "\n")


def read_record(path: Path, migrate: Callable[[dict[str, Any], int], dict[str, Any]] | None = None) -> dict[str, Any]:
    """A stored JSON object. `migrate` is handed it and its format version."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        message = f"{path} is damaged ({error}). Restore it from a copy, or use another folder."
        raise DamagedRecordError(message) from error
    stored_format = record.pop("format", None)
    if stored_format not in READABLE_FORMATS:
        raise FolderError(f"{path} is not in a format up to {FORMAT}. If a newer roadsweep wrote it, upgrade.")
    return migrate(record, stored_format) if migrate else record


def as_text_cell(value: Any) -> Any:
    """A table cell that a spreadsheet will not take for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_table(path: Path, table: "pd.DataFrame") -> None:
    """Store a table as CSV, atomically, with its text kept as text."""
    safe = table.rename(columns=as_text_cell)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(as_text_cell)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def read_table(path: Path) -> "pd.DataFrame":
    """The table that `write_table` stored."""
    import pandas as pd  # half a second that `--help` and config errors should not pay

    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].map(lambda cell: cell.removeprefix("'") if isinstance(cell, str) else cell)
    return table


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Store named arrays as a compressed `.npz`, atomically."""
    import numpy as np

    with atomic(path) as scratch:
        np.savez_compressed(scratch, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, Any] | None:
    """What `write_arrays` stored, or None if the file is missing or damaged."""
    import numpy as np

    try:
        with path.open("rb") as stream, np.load(stream) as arrays:  # NumPy leaves a damaged file open
            return dict(arrays)
    except (OSError, EOFError, ValueError, BadZipFile, zlib.error):
        return None


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Own `folder` for the block. If it is taken, refuse, or with `wait` queue for it.

    The system releases the lock when its holder dies.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_NAME)
    try:
        lock.acquire(timeout=-1 if wait else _GRACE_SECONDS)
    except Timeout:
        raise FolderError(f"Another process is working in {folder}. Wait for it, or use another folder.") from None
    try:
        yield
    finally:
        lock.release()


def is_live(folder: Path) -> bool:
    """Whether a process is working in `folder` now."""
    if not (folder / _LOCK_NAME).exists():
        return False
    try:
        with FileLock(folder / _LOCK_NAME, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy
        return False
