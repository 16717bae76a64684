"""Which recordings a path holds, and in which formats."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from roadsweep.errors import DataError
from roadsweep.formats.images import natural_key
from roadsweep.formats.label_text import IMAGE_NAME, MAX_HEADING_LINES, label_lines
from roadsweep.formats.udacity_sim import TIMED_NAME

MAX_DEPTH = 3  # folders between the path and a drive's labels
STEREO_FORMATS = ("kitti", "stereo_folder")

_LABEL_FILES = {
    "manifest.json": "donkey",
    "interpolated.csv": "udacity",
    "driving_log.csv": "udacity_sim",
    "data.txt": "sullychen",
}
_STEREO_FOLDERS = {
    ("image_02", "image_03"): "kitti",
    ("image_2", "image_3"): "stereo_folder",
    ("left", "right"): "stereo_folder",
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_VERSION_1_RECORD = re.compile(r"record_\d+\.json")


class Recording(NamedTuple):
    format: str  # a `data=` name, or donkey_v1
    path: Path  # the label file; for stereo pairs and v1 tubs, the folder


def find_recordings(path: Path) -> list[Recording]:
    """In natural order. A table in no known layout counts as steering_csv."""
    if path.is_file():
        return [Recording(_LABEL_FILES.get(path.name.lower()) or _format_by_content(path) or "steering_csv", path)]
    if not path.is_dir():
        raise DataError(f"{path} does not exist. Set data.root to a drive's folder, or to a folder of drives.")
    return list(_search(path, MAX_DEPTH, set()))


def _search(folder: Path, depth: int, seen: set[Path]) -> Iterator[Recording]:
    if folder.resolve() in seen:  # a drive reached again through a link would be in two splits
        return
    seen.add(folder.resolve())
    files, folders = _contents(folder)
    by_name = {name.lower(): folder / name for name in files}
    if known := [Recording(format, by_name[name]) for name, format in _LABEL_FILES.items() if name in by_name]:
        yield known[0]
        return
    if any(_VERSION_1_RECORD.fullmatch(name) for name in files):
        yield Recording("donkey_v1", folder)
        return
    tables = sorted((name for name in files if name.lower().endswith(_TABLE_SUFFIXES)), key=natural_key)
    yield from (Recording(format, folder / name) for name in tables if (format := _format_by_content(folder / name)))
    names = {name.lower() for name in folders}
    if stereo := [format for pair, format in _STEREO_FOLDERS.items() if names.issuperset(pair)]:
        yield Recording(stereo[0], folder)
    if depth:
        for name in sorted(folders, key=natural_key):
            yield from _search(folder / name, depth - 1, seen)


def _contents(folder: Path) -> tuple[list[str], list[str]]:
    """The names of the files that may hold labels, and of the folders. Hidden ones, such as `._x`, are left out."""
    files, folders = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in ("__MACOSX", "lost+found"):
                    continue
                if entry.is_dir():
                    folders.append(entry.name)
                elif entry.name.lower().endswith((*_TABLE_SUFFIXES, ".json")):
                    files.append(entry.name)
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {error.strerror}.") from error
    return files, folders


def _format_by_content(path: Path) -> str | None:
    """For label files that were renamed. None if the file names no images."""
    rows = [text for _, text in islice(label_lines(path), MAX_HEADING_LINES) if IMAGE_NAME.search(text)]
    if not rows:
        return None
    if TIMED_NAME.search(rows[0]) and len(IMAGE_NAME.findall(rows[0])) == 3:
        return "udacity_sim"
    if any("center_camera" in row for row in rows):
        return "udacity"
    if re.fullmatch(r"data.*\.txt", path.name.lower()) and re.match(r"\d+\.jpg \S", rows[0]):
        return "sullychen"
    return "steering_csv"
