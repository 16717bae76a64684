"""An image, a folder of images, a recording or a video, as one stream of frames."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from roadsweep.formats.drive import Drive
from roadsweep.formats.faults import list_faults
from roadsweep.formats.images import IMAGE_SUFFIXES, MAX_PIXELS, ImageError, list_images, read_image
from roadsweep.formats.recognition import STEREO_FORMATS, find_recordings

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts")
_USUAL_RATE = 20.0  # frames a second, for footage with no clock
_SKIP = "To leave such frames out, add --skip-damaged."
_FAULTS_SHOWN = 5
_NORMALIZED = {"donkey", "udacity_sim"}  # formats whose labels run from −1 to 1


class Frame(NamedTuple):
    name: str
    image: NDArray[np.uint8]  # (H, W, 3) RGB
    starts: bool  # it does not follow on from the frame before
    angle: float | None = None  # as recorded, in radians


class _File(NamedTuple):
    name: str
    path: Path
    starts: bool = False
    angle: float | None = None


@dataclass(frozen=True)
class Footage:
    frames: Iterator[Frame]  # decoded one at a time
    count: int | None  # a video's is an estimate, and may be unknown
    place: Path  # the file or folder that holds all of it
    rate: float = _USUAL_RATE
    labelled: bool = False


def open_footage(path: Path, skip_damaged: bool = False, full_lock_degrees: float | None = None) -> Footage:
    """`full_lock_degrees` is what a label of 1 stands for, in recordings whose labels run from −1 to 1."""
    if not path.exists():
        raise DataError(f"{path} does not exist. Give an image, a video, a folder of images or a recording.")
    if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES:
        return Footage(iter([Frame(path.name, read_image(path), starts=True)]), 1, path)
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        return _video(path)
    formats = {recording.format for recording in find_recordings(path)} - {*STEREO_FORMATS, "steering_csv"}
    if formats:
        options = {"full_lock_degrees": full_lock_degrees} if full_lock_degrees and formats <= _NORMALIZED else {}
        drives = read_drives(path, None, skip_damaged=True, **options)
        return _recording(drives, path if path.is_dir() else path.parent, skip_damaged)
    if path.is_dir() and (images := list_images(path)):
        return Footage(_decoded((_File(image.name, image) for image in images), skip_damaged), len(images), path)
    raise DataError(
        f"{path} is not an image ({' '.join(IMAGE_SUFFIXES)}), a video ({' '.join(VIDEO_SUFFIXES)}), "
        "a folder with images directly in it, or a recording in a known layout."
    )


def _recording(drives: list[Drive], folder: Path, skip_damaged: bool) -> Footage:
    if faults := [fault for drive in drives for fault in drive.faults]:
        listed = list_faults(faults, _FAULTS_SHOWN)
        if not skip_damaged:
            raise DataError(f"The recording is damaged:\n{listed}\n{_SKIP}")
        log.warning("Left out:\n%s", listed)
    files = (
        _File(f"{drive.name}/{path.name}", path, bool(starts), float(angle))
        for drive in drives
        for path, starts, angle in zip(drive.frames, drive.starts, drive.angles, strict=True)
    )
    times = drives[0].times
    interval = float(np.median(np.diff(times))) if times is not None and len(times) > 1 else 0
    rate = 1 / interval if interval > 0 else _USUAL_RATE
    return Footage(_decoded(files, skip_damaged), sum(map(len, drives)), folder, rate, labelled=True)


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
            yield Frame(file.name, image, file.starts or after_gap, file.angle)
            after_gap, any_read = False, True
    if not any_read:
        raise DataError("None of the images can be read.")


def _video(path: Path) -> Footage:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)  # absolute, so that no name passes for a URL
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise DataError(f"{path} has frames of over {MAX_PIXELS // 10**6} megapixels. Shrink it.")
    if not capture.grab():
        raise DataError(f"{path} is not a readable video. Restore it, or convert it to MP4.")
    stated, rate = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0), capture.get(cv2.CAP_PROP_FPS)

    def frames() -> Iterator[Frame]:
        for number in count():
            _, bgr = capture.retrieve()
            yield Frame(f"{number:06d}", np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)), starts=number == 0)
            if not capture.grab():
                break
        if number + 1 < stated:
            log.warning(
                "Warning: %s states %d frames, but %d could be read. Is it cut short?", path, stated, number + 1
            )

    return Footage(frames(), stated or None, path, rate if rate > 0 else _USUAL_RATE)
