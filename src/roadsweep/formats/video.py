"""A video's frames by number, so that they can stand wherever image files do: `drive.mp4#12` is frame 12, from 0.

`drive.mp4#12-left` and `drive.mp4#12-right` are its two halves.
"""

import os
import re
import threading
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts")
HALVES = ("left", "right")

_FRAME_NAME = re.compile(rf"(.+(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))}))#(\d+)(?:-(left|right))?", re.IGNORECASE)
_UNSTAMPED = (".avi", ".mpg", ".mpeg")  # these have one rate, and leave some frames without a time
_HIDDEN_AT_END = 5
_FAR = 250  # frames. Decoding fewer is quicker than seeking, which decodes from a key frame anyway
_RUN_UP = 0.5  # seconds before the wanted frame at which a seek aims, since it lands only roughly
_SAME_TIME = 5e-4  # seconds


def video_frame(path: Path) -> tuple[Path, int] | None:
    """The video and the frame's number, if `path` names a frame of one."""
    named = "#" in path.name and _FRAME_NAME.fullmatch(path.name)
    return (path.with_name(named[1]), int(named[2])) if named else None


def frame_path(video: Path, number: int, half: str | None = None) -> Path:
    """The name of a frame, or of one of its `HALVES`."""
    return video.with_name(f"{video.name}#{number}-{half}" if half else f"{video.name}#{number}")


def frame_half(path: Path) -> str | None:
    """Which of the `HALVES` of a video's frame `path` names, if any."""
    named = _FRAME_NAME.fullmatch(path.name)
    return named[3] if named else None


def half_of(image: NDArray[np.uint8], half: str | None) -> NDArray[np.uint8]:
    """One of the `HALVES` of an image (H, W, 3), or for None all of it."""
    width = image.shape[1] // 2
    return image if half is None else np.ascontiguousarray(image[:, :width] if half == "left" else image[:, -width:])


def open_capture(path: Path, *, packets: bool = False) -> cv2.VideoCapture:
    """A quiet reader of a video. With `packets`, `grab` steps through the file without decoding it."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    name = str(path.absolute())  # so that no name passes for a URL
    return cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1] if packets else [])


class Video:
    """An open video. Going through its frames in rising order decodes each of them once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._rewind()
        height, width = self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT), self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)
        self.size, self.pixels = (int(height), int(width)), height * width

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """Each frame's seconds from the start, by its own stamp, since phones and webcams vary their rate."""
        packets, milliseconds = open_capture(self.path, packets=True), []
        while packets.grab():
            milliseconds.append(packets.get(cv2.CAP_PROP_POS_MSEC))
        if self.path.suffix.lower() in _UNSTAMPED:
            return np.arange(len(milliseconds)) / packets.get(cv2.CAP_PROP_FPS)
        times = np.unique(milliseconds) / 1000  # packets come in the order of decoding
        return times[times >= 0]  # a video that was trimmed without encoding it again hides its first frames

    @cached_property
    def _is_stamped(self) -> bool:
        """Whether a decoded frame's stamp says which it is."""
        if self.path.suffix.lower() in _UNSTAMPED:
            return False
        capture = open_capture(self.path)
        first = [capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 for _ in self.times[:3] if capture.grab()]
        return np.allclose(first, self.times[: len(first)], rtol=0, atol=_SAME_TIME)

    @cached_property
    def length(self) -> int:
        """The number of frames, without the last few if the file hides them, as a trimmed one may."""
        last = range(len(self.times), max(len(self.times) - _HIDDEN_AT_END, 0), -1) if self._is_stamped else ()
        return next((length for length in last if self.frame(length - 1) is not None), len(self.times))

    def frame(self, number: int) -> NDArray[np.uint8] | None:
        """(H, W, 3) RGB, or None if it cannot be decoded."""
        if number >= len(self.times):
            return None
        with self._lock:
            if number <= self._previous or (self._is_stamped and number > self._current + _FAR):
                self._seek(number)
            while self._current < number and self._step():
                pass
            decoded, bgr = self._capture.retrieve() if self._current == number else (False, None)
            return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8) if decoded and bgr is not None else None

    def _rewind(self) -> None:
        self._capture = open_capture(self.path)
        self._previous = self._current = -1  # the numbers of the last two frames decoded

    def _seek(self, number: int) -> None:
        """To that frame or one before it."""
        if self._is_stamped and self.times[number] > _RUN_UP:
            self._capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * (self.times[number] - _RUN_UP))
            if self._step() and self._current <= number:
                self._previous = self._current - 1
                return
        self._rewind()

    def _step(self) -> bool:
        if not self._capture.grab():
            self._previous = self._current  # its picture is gone
            return False
        self._previous, self._current = self._current, self._current + 1
        if self._is_stamped:  # then a frame that is lost to damage does not shift the labels of those after it
            seconds = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            self._current = int(np.searchsorted(self.times, seconds - _SAME_TIME))
        return True


def open_video(path: Path) -> Video:
    """The video at `path`. The last two stay open, until their files change. Raises OSError if it is missing."""
    status = path.stat()
    return _kept_open(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=2)  # a stereo rig's
def _kept_open(path: Path, *_version: int) -> Video:
    return Video(path)
