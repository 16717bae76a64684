"""Which recordings a path holds, and in which formats."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from roadsweep.errors import DataError
from roadsweep.formats.donkey import VERSION_1_LABELS, VERSION_1_RECORD
from roadsweep.formats.images import is_image_name, natural_key
from roadsweep.formats.label_text import IMAGE_NAME, MAX_HEADING_LINES, label_lines
from roadsweep.formats.stereo import folders_under
from roadsweep.formats.table import TABLE_SUFFIXES, is_table_of_numbers
from roadsweep.formats.udacity_sim import TIMED_NAME
from roadsweep.formats.video import VIDEO_SUFFIXES

MAX_DEPTH = 3  # folders between the path and a drive's labels
STEREO_FORMATS = ("kitti", "stereo_folder", "stereo_video")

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
_FILES_LOOKED_AT = 50  # in a folder that is not read, which may have a text file for each frame


class Recording(NamedTuple):
    """One drive, or one set of stereo pairs."""

    format: str  # a `data=` name
    path: Path  # the label file; for video_log the video, and for stereo pairs and labelled_names the folder


def find_recordings(path: Path) -> list[Recording]:
    """In natural order. A table in no known layout counts as steering_csv."""
    if path.is_file():
        if path.name == VERSION_1_LABELS:
            return [Recording("donkey", path)]
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return [Recording("video_log", path)]
        return [Recording(_LABEL_FILES.get(path.name.lower()) or _format_by_content(path) or "steering_csv", path)]
    if not path.is_dir():
        raise DataError(f"{path} does not exist. Set data.root to a drive's folder, or to a folder of drives.")
    return list(_search(path, MAX_DEPTH, set()))


def find_unmarked(root: Path, format: str) -> list[Recording]:
    """The recordings under a folder that nothing marks as such, so that they count only if `format` is asked for.

    They are videos beside a table for video_log, tables of numbers for steering_csv, and otherwise folders of images.
    """
    found = []
    for folder, files in folders_under(root, MAX_DEPTH):
        tables = [folder / name for name in files if name.lower().endswith(TABLE_SUFFIXES)]
        if format == "video_log" and tables:
            found += [folder / name for name in files if name.lower().endswith(VIDEO_SUFFIXES)]
        elif format == "steering_csv" and len(tables) <= _FILES_LOOKED_AT:
            found += filter(is_table_of_numbers, tables)
        elif format == "labelled_names" and any(map(is_image_name, files)):
            found.append(folder)
    return [Recording(format, path) for path in found]


def unread_label_files(root: Path, read: Collection[Path]) -> list[Path]:
    """The files under `root` that name images and are not among those `read`, a few folders deeper than is searched."""
    unread: list[Path] = []
    seen = {path.resolve() for path in read}
    for path in _candidate_files(root, 2 * MAX_DEPTH) if root.is_dir() else ():
        with suppress(DataError):
            if path.resolve() not in seen and (path.name.lower() in _LABEL_FILES or _names_images(path)):
                unread.append(path)
        seen.add(path.resolve())
    return unread


def no_recording_error(root: Path) -> DataError:
    """The refusal of a folder in which `find_recordings` found nothing, with the likeliest cause."""
    found = f"Found no recording in {root}, or up to {MAX_DEPTH} folders below it."
    if deeper := unread_label_files(root, []):
        return DataError(f"{found} {deeper[0]} lies deeper: give a folder nearer to it.")
    tables = [path for path in _candidate_files(root, MAX_DEPTH) if path.suffix.lower() in (".csv", ".tsv")]
    if tables:
        return DataError(
            f"{found} {tables[0]} names no image file (such as 12.jpg). For frames by number use data=steering_csv, "
            "and for a video data=video_log. Save a workbook or UTF-16 text as CSV UTF-8."
        )
    return DataError(
        f"{found} A drive has data.txt (sullychen), interpolated.csv (udacity), driving_log.csv (udacity_sim), "
        "manifest.json (donkey), or a UTF-8 .csv, .tsv or .txt table of image files and angles (steering_csv). "
        "For labels in the images' names use data=labelled_names, and for a format of your own, give data=NAME."
    )


def _candidate_files(folder: Path, depth: int) -> Iterator[Path]:
    try:
        files, folders = _contents(folder)
    except DataError:  # nothing in it was to be read anyway
        return
    yield from (folder / name for name in sorted(files, key=natural_key)[:_FILES_LOOKED_AT])
    for name in sorted(folders, key=natural_key) if depth else ():
        if depth > MAX_DEPTH or not (folder / name).is_symlink():  # links may run in circles
            yield from _candidate_files(folder / name, depth - 1)


def _names_images(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_SUFFIXES) and _format_by_content(path) is not None


def _search(folder: Path, depth: int, seen: set[Path]) -> Iterator[Recording]:
    if folder.resolve() in seen:  # a drive reached again through a link would be in two splits
        return
    seen.add(folder.resolve())
    files, folders = _contents(folder)
    by_name = {name.lower(): folder / name for name in files}
    if known := [Recording(format, by_name[name]) for name, format in _LABEL_FILES.items() if name in by_name]:
        yield known[0]
        return
    if any(VERSION_1_RECORD.fullmatch(name) for name in files):
        yield Recording("donkey", folder / VERSION_1_LABELS)
        return
    tables = sorted((name for name in files if name.lower().endswith(TABLE_SUFFIXES)), key=natural_key)
    yield from (Recording(format, folder / name) for name in tables if (format := _format_by_content(folder / name)))
    names = {name.lower() for name in folders}
    if stereo := [format for pair, format in _STEREO_FOLDERS.items() if names.issuperset(pair)]:
        is_drive = folder.resolve().match("*_drive_*_sync")  # KITTI's cameras in any other folder are plain pairs
        yield Recording(stereo[0] if is_drive else "stereo_folder", folder)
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
                elif entry.name.lower().endswith((*TABLE_SUFFIXES, ".json")):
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
