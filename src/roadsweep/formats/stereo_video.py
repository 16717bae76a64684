"""Pairs from videos: one with both views side by side, as a ZED records it, or one for each camera."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.stereo import (
    StereoPair,
    StereoPairs,
    folders_under,
    kept_apart,
    marked_partners,
    side_marks,
    some_of,
)
from roadsweep.formats.video import HALVES, VIDEO_SUFFIXES, frame_path, open_video
from roadsweep.formats.video_log import frame_times

_WIDE = 2  # widths to a height, from which a lone video is taken to hold two views
_SAME_LENGTH = 0.5  # seconds by which two videos may differ, and still be taken to start together


def read_stereo_video(
    root: str | Path,
    max_rate: float | None = 10,
    side_by_side: bool | None = None,
    swap: bool = False,
    marks: Sequence[str] | None = None,
    right_delay_s: float | None = None,
    pool: bool = False,
) -> StereoPairs:
    """The pairs of the video `root`, or of those under that folder. conf/data/stereo_video.yaml explains the rest."""
    if max_rate is not None and not max_rate > 0:
        raise ConfigError("data.source.max_rate is a number of pairs a second above 0, or null for every frame.")
    root = Path(root)
    folder = root.parent if root.is_file() else root
    partners, lone = _videos(root, side_marks(marks), bool(side_by_side))
    if not partners and not lone:
        raise DataError(f"{root} is no video ({' '.join(VIDEO_SUFFIXES)}), and no folder with one in it or below it.")
    if narrow := [video for video in lone if not (side_by_side or (side_by_side is None and _is_wide(video)))]:
        raise DataError(
            f"These videos have no partner, and are not taken to hold two views: {some_of(narrow)}. Name partners "
            "like left.mp4 and right.mp4, or give their marks, as in '+data.source.marks=[cam0,cam1]'. For two views "
            "squeezed into one frame, set data.source.side_by_side=true. One camera's video cannot be trained on."
        )
    if right_delay_s is not None and len(partners) != 1:
        raise ConfigError("data.source.right_delay_s is for one left and one right video. Trim several to start alike.")

    views = {left: _of_two(left, right, max_rate, right_delay_s) for left, right in partners.items()}
    views |= {video: _of_one(video, max_rate) for video in lone}
    pairs = []
    for video, frames in views.items():
        clip = video.relative_to(folder).as_posix()
        pairs += [StereoPair(right, left, clip) if swap else StereoPair(left, right, clip) for left, right in frames]
    return StereoPairs(pairs) if pool else kept_apart(pairs, [])


def holds_stereo_video(root: Path) -> bool:
    """Whether `root` is or holds videos, all of which are wide enough for two views or have a partner."""
    partners, lone = _videos(root, side_marks(None), side_by_side=False)
    return bool(partners or lone) and all(map(_is_wide, lone))


def _videos(root: Path, marks: list[tuple[str, str]], side_by_side: bool) -> tuple[dict[Path, Path], list[Path]]:
    """The right video of each left one, and the videos that have no partner. A file's partner lies beside it."""
    folder = root.parent if root.is_file() else root
    listed = folders_under(folder, 0) if root.is_file() else folders_under(folder)
    videos = [place / name for place, names in listed for name in names if name.lower().endswith(VIDEO_SUFFIXES)]
    names = [] if side_by_side else [video.relative_to(folder).as_posix() for video in videos]
    partners = {folder / left: folder / right for left, right in marked_partners(names, marks).items()}
    if root.is_file():
        partners = {left: right for left, right in partners.items() if root in (left, right)}
        videos = [video for video in videos if video == root]
    return partners, [video for video in videos if video not in (*partners, *partners.values())]


def _is_wide(video: Path) -> bool:
    frame_times(video)  # it refuses what is no video
    height, width = open_video(video).size
    return width >= _WIDE * height


def _of_one(video: Path, max_rate: float | None) -> Iterator[tuple[Path, Path]]:
    for number in _thinned(frame_times(video), max_rate):
        yield frame_path(video, number, HALVES[0]), frame_path(video, number, HALVES[1])


def _of_two(left: Path, right: Path, max_rate: float | None, delay: float | None) -> Iterator[tuple[Path, Path]]:
    """Partners are joined by time, so that a frame which one camera dropped does not shift those after it."""
    left_times, right_times = frame_times(left), frame_times(right)
    if delay is None and abs(left_times[-1] - right_times[-1]) > _SAME_LENGTH:
        raise DataError(
            f"{left} lasts {left_times[-1]:,.2f} s and {right.name} {right_times[-1]:,.2f} s, so they may not start "
            "together. Set data.source.right_delay_s to the seconds by which the right one began later, or to 0."
        )
    right_times = right_times + (delay or 0)
    nearest = np.interp(left_times, right_times, np.arange(len(right_times))).round().astype(int)
    joined = np.flatnonzero(np.abs(right_times[nearest] - left_times) <= _interval(left_times) / 2)
    if not len(joined):
        raise DataError(f"No frame of {left} has one of the same time in {right}. Check data.source.right_delay_s.")
    for number in joined[_thinned(left_times[joined], max_rate)]:
        yield frame_path(left, number), frame_path(right, nearest[number])


def _thinned(times: np.ndarray, max_rate: float | None) -> np.ndarray:
    """The indices of every nth frame. Neighbours are near copies, which would fill the cache and teach little."""
    step = np.ceil(0.95 / (max_rate * _interval(times))) if max_rate and len(times) > 1 else 1  # stamps are rounded
    return np.arange(0, len(times), int(step))


def _interval(times: np.ndarray) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else 0
