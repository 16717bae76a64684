"""Read the drives under a path, each with its format's reader."""

import inspect
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import donkey, steering_csv, sullychen, udacity, udacity_sim
from roadsweep.formats.drive import Drive
from roadsweep.formats.faults import damage_error, list_faults
from roadsweep.formats.recognition import (
    STEREO_FORMATS,
    Recording,
    find_recordings,
    no_recording_error,
    unread_label_files,
)

READERS: dict[str, Callable[..., Drive]] = {
    "sullychen": sullychen.read,
    "udacity": udacity.read,
    "udacity_sim": udacity_sim.read,
    "donkey": donkey.read,
    "steering_csv": steering_csv.read,
}


def read_drives(
    path: str | os.PathLike[str], format: str | None = None, *, skip_damaged: bool = False, **options: Any
) -> list[Drive]:
    """Read one drive (its folder or label file) or a folder of drives. `options` go to the format's reader.

    Damage raises one DataError that lists it, or with `skip_damaged` is left out and listed in `Drive.faults`.
    Whatever else is left out is said in `Drive.warnings`.
    """
    if format is not None and format not in READERS:
        raise ConfigError(f"{format!r} is not a steering format. Choose from {', '.join(READERS)}.")
    root = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (resolving would lose a link's name)
    recordings = _choose(root, format)
    drives = [_read(recording, root, options) for recording in recordings]

    faults = [fault for drive in drives for fault in drive.faults]
    usable = [drive for drive in drives if len(drive)]
    if not usable:
        reasons = list_faults(faults, 5) or "\n".join(f"  {text}" for drive in drives for text in drive.warnings)
        raise DataError(f"{root} has no usable frames:\n{reasons}")
    if faults and not skip_damaged:
        raise damage_error(faults)

    # The first drive speaks for those that have no frames left, and for the files that are no drive's.
    empty = [drive for drive in drives if not len(drive)]
    faults = [fault for drive in (usable[0], *empty) for fault in drive.faults]
    warnings = [text for drive in (usable[0], *empty) for text in drive.warnings]
    if unread := unread_label_files(root, [recording.path for recording in recordings]):
        warnings.append(
            f"Other files that may hold labels are left out ({len(unread):,}, such as {unread[0]}). "
            "To read one, set data.root to it."
        )
    return [replace(usable[0], faults=faults, warnings=warnings), *usable[1:]]


def _choose(root: Path, format: str | None) -> list[Recording]:
    found = find_recordings(root)
    if root.is_file() and format and "steering_csv" in (format, found[0].format):
        return [Recording(format, root)]  # the user knows better than a file's name
    stereo = [recording for recording in found if recording.format in STEREO_FORMATS]
    tables = [recording for recording in found if recording.format == "steering_csv"]
    known = [recording for recording in found if recording.format not in (*STEREO_FORMATS, "steering_csv")]
    if stereo and not known and not (tables and format == "steering_csv"):
        raise DataError(
            f"{root} holds stereo pairs, and no steering labels. For depth, use model=vgg_aspp data={stereo[0].format}."
        )
    chosen = (tables or known) if format == "steering_csv" else (known or tables)
    if not chosen:
        raise no_recording_error(root)
    for recording in chosen:
        _check_format(recording, format)
    folder, count = Counter(recording.path.parent for recording in chosen).most_common(1)[0]
    if count > 1:
        names = ", ".join(recording.path.name for recording in chosen if recording.path.parent == folder)
        raise DataError(f"{folder} has several label files: {names}. Set data.root to one of them.")
    return chosen


def _check_format(recording: Recording, format: str | None) -> None:
    if recording.format == "donkey_v1":
        raise donkey.version_1_error(recording.path)
    if recording.format == format:
        return
    if recording.format == "steering_csv":
        renamed = f"\nIf it is a renamed {format} label file, set data.root to the file itself." if format else ""
        raise DataError(
            f"{recording.path} is a table in no known layout. Say how to read it: {steering_csv.EXAMPLE}{renamed}"
        )
    if format:
        remedy = f"Use data={recording.format}"
        if format == "steering_csv":
            remedy += ", or set data.root to the file itself to read it as a plain table"
        raise DataError(f"{recording.path} is in the {recording.format} format, not {format}. {remedy}.")


def _read(recording: Recording, root: Path, options: dict[str, Any]) -> Drive:
    reader = READERS[recording.format]
    try:
        inspect.signature(reader).bind(recording.path, **options)
    except TypeError as error:
        accepted = ", ".join(list(inspect.signature(reader).parameters)[1:]) or "none"
        raise ConfigError(f"data.source for {recording.format}: {error}. Its options are: {accepted}.") from error
    drive = reader(recording.path, **options)
    folder = recording.path.parent
    return replace(drive, name=folder.relative_to(root).as_posix()) if root in folder.parents else drive
