"""An image, a folder of images, a recording or a video, as one stream of frames."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from roadsweep.formats.drive import USUAL_RATE, Drive, frame_intervals
from roadsweep.formats.faults import list_faults
from roadsweep.formats.images import IMAGE_SUFFIXES, MAX_PIXELS, ImageError, list_images, read_image
from roadsweep.formats.recognition import STEREO_FORMATS, find_recordings
from roadsweep.formats.video import VIDEO_SUFFIXES, open_capture

log = logging.getLogger(__name__)

_SKIP = "To leave such frames out, add --skip-damaged."
_FAULTS_SHOWN = 5


class Frame(NamedTuple):
    """One image of some footage, with what is known of it."""

    name: str
    image: NDArray[np.uint8]  # (H, W, 3) RGB
    starts: bool  # it does not follow on from the frame before
    angle: float | None = None  # as recorded, in radians
    rate: float | None = None  # frames a second in its drive or video, if that has a clock
    interval: float | None = None  # seconds since the frame before, if `rate` is known
    speed: float | None = None  # as recorded, in metres a second
    throttle: float | None = None  # as recorded


class _File(NamedTuple):
    name: str
    path: Path
    starts: bool = False
    angle: float | None = None
    rate: float | None = None
    interval: float | None = None
    speed: float | None = None
    throttle: float | None = None


@dataclass(frozen=True)
class Footage:
    """Frames in time order, which can be gone through once."""

    frames: Iterator[Frame]  # decoded one at a time
    count: int | None  # a video's is an estimate, and may be unknown
    place: Path  # the file or folder that holds all of it
    rate: float = USUAL_RATE  # frames a second at which to play it
    labelled: bool = False  # whether its frames have angles


def open_footage(path: Path, skip_damaged: bool = False, full_locks: Mapping[str, float] | None = None) -> Footage:
    """`full_locks` are the degrees that a label of 1 stands for, by format, where a reader's default will not do."""
    if not path.exists():
        raise DataError(f"{path} does not exist. Give an image, a video, a folder of images or a recording.")
    if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES:
        return Footage(iter([Frame(path.name, read_image(path), starts=True)]), 1, path)
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        return _video(path)
    formats = {recording.format for recording in find_recordings(path)} - {*STEREO_FORMATS, "steering_csv"}
    if formats:
        drives = read_drives(path, None, skip_damaged=True)
        return _recording(drives, path if path.is_dir() else path.parent, skip_damaged, full_locks or {})
    if path.is_dir() and (images := list_images(path)):
        return Footage(_decoded((_File(image.name, image) for image in images), skip_damaged), len(images), path)
    raise DataError(
        f"{path} is not an image ({' '.join(IMAGE_SUFFIXES)}), a video ({' '.join(VIDEO_SUFFIXES)}), "
        "a folder with images directly in it, or a recording in a known layout."
    )


def _recording(drives: list[Drive], folder: Path, skip_damaged: bool, full_locks: Mapping[str, float]) -> Footage:
    if faults := [fault for drive in drives for fault in drive.faults]:
        listed = list_faults(faults, _FAULTS_SHOWN)
        if not skip_damaged:
            raise DataError(f"The recording is damaged:\n{listed}\n{_SKIP}")
        log.warning("Left out:\n%s", listed)
    for drive in drives:
        for warning in drive.warnings:
            log.warning("Warning: %s", warning)
    files = (file for drive in drives for file in _files_of(drive, full_locks.get(drive.format)))
    rate = drives[0].rate or USUAL_RATE
    return Footage(_decoded(files, skip_damaged), sum(map(len, drives)), folder, rate, labelled=True)


def _files_of(drive: Drive, full_lock_degrees: float | None) -> Iterator[_File]:
    scale = full_lock_degrees / drive.notes["full_lock_degrees"] if full_lock_degrees else 1
    rate = drive.rate
    intervals = frame_intervals(drive.times, drive.starts) if rate and drive.times is not None else None
    for row, path in enumerate(drive.frames):
        interval = None if intervals is None else float(intervals[row])
        angle = float(drive.angles[row] * scale)
        speed, throttle = (None if values is None else float(values[row]) for values in (drive.speed, drive.throttle))
        yield _File(f"{drive.name}/{path.name}", path, bool(drive.starts[row]), angle, rate, interval, speed, throttle)


def _decoded(files: Iterable[_File], skip_damaged: bool) -> Iterator[Frame]:
    after_gap, any_read = True, False
    for file in files:
        try:
            image = read_image(file.path)
        except ImageError as error:
            if not skip_damaged:
                raise DataError(f"{error}. {_SKIP}") from error
            log.warning("Left out: %s", error)
            after_gap = True
        else:
            yield Frame(file.name, image, file.starts or after_gap, *file[3:])
            after_gap, any_read = False, True
    if not any_read:
        raise DataError("None of the images can be read.")


def _video(path: Path) -> Footage:
    capture = open_capture(path)
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise DataError(f"{path} has frames of over {MAX_PIXELS // 10**6} megapixels. Shrink it.")
    if not capture.grab():
        raise DataError(f"{path} is not a readable video. Restore it, or convert it to MP4.")
    stated = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
    rate = max(capture.get(cv2.CAP_PROP_FPS), 0) or None

    def frames() -> Iterator[Frame]:
        for number in count():
            _, bgr = capture.retrieve()
            image = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)
            yield Frame(f"{number:06d}", image, starts=number == 0, rate=rate, interval=1 / rate if rate else None)
            if not capture.grab():
                break
        if number + 1 < stated:
            log.warning(
                "Warning: %s states %d frames, but %d could be read. Is it cut short?", path, stated, number + 1
            )

    return Footage(frames(), stated or None, path, rate or USUAL_RATE)
