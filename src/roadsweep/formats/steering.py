"""Read the drives under a path, each with its format's reader."""

import inspect
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import donkey, labelled_names, steering_csv, sullychen, udacity, udacity_sim, video_log
from roadsweep.formats.drive import Drive
from roadsweep.formats.faults import damage_error, excerpt, list_faults
from roadsweep.formats.recognition import (
    MAX_DEPTH,
    STEREO_FORMATS,
    Recording,
    find_recordings,
    find_unmarked,
    no_recording_error,
    unread_label_files,
)
from roadsweep.formats.video import VIDEO_SUFFIXES

READERS: dict[str, Callable[..., Drive]] = {
    "sullychen": sullychen.read,
    "udacity": udacity.read,
    "udacity_sim": udacity_sim.read,
    "donkey": donkey.read,
    "steering_csv": steering_csv.read,
    "labelled_names": labelled_names.read,
    "video_log": video_log.read,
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
    neighbours = defaultdict(list)  # recordings by the folder that holds them
    for recording in recordings:
        neighbours[_folder_of(recording)].append(recording)
    drives = [drive for group in neighbours.values() for drive in _read_folder(group, root, options)]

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
    if format == "video_log":
        return find_videos(root)
    if format == "labelled_names":
        if root.is_file() or not (folders := find_unmarked(root, format)):
            raise DataError(f"{root} is no folder with images in it, or up to {MAX_DEPTH} folders below it.")
        return folders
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
    if not chosen and format == "steering_csv":
        chosen = find_unmarked(root, format)
    if not chosen:
        raise no_recording_error(root)
    for recording in chosen:
        _check_format(recording, format)
    return chosen


def find_videos(root: Path) -> list[Recording]:
    """The videos that have logs. `root` is a folder, one video, or its log."""
    videos = [recording.path for recording in find_unmarked(root if root.is_dir() else root.parent, "video_log")]
    if root.suffix.lower() in VIDEO_SUFFIXES and root.is_file():
        videos = [root]
    elif root.is_file():
        videos = video_log.most_alike(root, [video for video in videos if video.parent == root.parent])
    if not videos:
        raise DataError(f"Found no video ({' '.join(VIDEO_SUFFIXES)}) with a .csv, .tsv or .txt log at {root}.")
    logs = [video_log.log_of(video) for video in videos]
    log, count = Counter(logs).most_common(1)[0]
    if count > 1:
        names = ", ".join(video.name for video, its_log in zip(videos, logs, strict=True) if its_log == log)
        raise DataError(f"{log} may be the log of any of {names}. Set data.root to one of them.")
    if root.is_file() and root not in (*videos, log):
        raise DataError(f"The log of {videos[0]} is {log.name}, not {root.name}. Name it {videos[0].stem}.csv.")
    return [Recording("video_log", video) for video in videos]


def _check_format(recording: Recording, format: str | None) -> None:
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


def _folder_of(recording: Recording) -> Path:
    return recording.path if recording.format == "labelled_names" else recording.path.parent


def _read_folder(recordings: list[Recording], root: Path, options: dict[str, Any]) -> list[Drive]:
    """The drives of one folder. Several are named after their files, and may share a folder of images."""
    folder = _folder_of(recordings[0])
    drives = [_read(recording, options) for recording in recordings]
    place = folder.relative_to(root) if root in folder.parents else None
    if len(drives) == 1:
        name = place.as_posix() if place else drives[0].name
        return [_with_unlabelled(replace(drives[0], name=name), recordings[0], drives[0].unlabelled)]

    frames = Counter(frame for drive in drives for frame in drive.frames)
    if max(frames.values(), default=1) > 1:
        names = ", ".join(recording.path.name for recording in recordings)
        raise DataError(
            f"{folder} has several label files: {names}. They label the same images, such as "
            f"{frames.most_common(1)[0][0].name}, so set data.root to one of them."
        )
    unlabelled = sorted({image for drive in drives for image in drive.unlabelled} - frames.keys())
    named: list[Drive] = []
    for drive, recording in zip(drives, recordings, strict=True):
        name = ((place or Path()) / recording.path.name).as_posix()
        named.append(_with_unlabelled(replace(drive, name=name), recording, [] if named else unlabelled))
    return named


def _with_unlabelled(drive: Drive, recording: Recording, images: Sequence[Path]) -> Drive:
    if not images:
        return replace(drive, unlabelled=())
    example = excerpt(os.path.relpath(min(images), _folder_of(recording))[-60:])
    warning = f"{recording.path}: images with no usable label are left out ({len(images):,}, such as {example})."
    notes = drive.notes | {"unlabelled_images": len(images)}
    return replace(drive, unlabelled=images, notes=notes, warnings=[warning, *drive.warnings])


def _read(recording: Recording, options: dict[str, Any]) -> Drive:
    reader = READERS[recording.format]
    try:
        inspect.signature(reader).bind(recording.path, **options)
    except TypeError as error:
        accepted = ", ".join(list(inspect.signature(reader).parameters)[1:]) or "none"
        raise ConfigError(f"data.source for {recording.format}: {error}. Its options are: {accepted}.") from error
    return reader(recording.path, **options)
