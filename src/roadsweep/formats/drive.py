"""What every steering reader returns: a drive, with its clock and its long sequences of paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, overload

import numpy as np

from roadsweep.formats.faults import Fault

# A gap is a step longer than both of these. Recorders stall: SullyChen's 2018 steps reach 0.34 s, 6 times the median.
GAP_SECONDS = 0.4
GAP_MEDIAN_STEPS = 3
USUAL_RATE = 20.0  # frames a second, for footage with no usable clock
MAX_RATE = 150  # frames a second. Faster time stamps are of a conversion, as in a DonkeyCar tub made from a v1 tub


@dataclass(frozen=True, eq=False)
class Drive:
    """One recording's usable frames, in the order they were taken. Each array has one entry for each frame."""

    name: str
    format: str  # its name in `data=`
    frames: Sequence[Path]
    angles: np.ndarray  # float64 radians, right positive, glitches left in
    times: np.ndarray | None  # seconds since the first frame
    starts: np.ndarray  # True where a frame does not follow on from the one before
    side_frames: tuple[Sequence[Path], Sequence[Path]] | None = None  # left, right
    faults: Sequence[Fault] = ()  # their frames are already left out
    notes: dict[str, Any] = field(default_factory=dict)  # plain values, kept with a run's result
    glitches: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))  # rows whose angle is a false zero
    warnings: Sequence[str] = ()  # what the reader left out, reordered or chose, in sentences for the user
    # These are None unless the recording has them, and NaN for a frame whose row has no such number.
    speed: np.ndarray | None = None  # metres a second
    throttle: np.ndarray | None = None  # from −1 (full brake or reverse) to 1
    in_order: bool = True  # False for single frames whose order is unknown: each is a start, and none has a time
    unlabelled: Sequence[Path] = ()  # the other images in its frames' folders

    def __len__(self) -> int:
        return len(self.frames)

    def repaired_angles(self) -> np.ndarray:
        """The angles in radians, with each glitch replaced by the straight line between its neighbours."""
        sound = np.delete(np.arange(len(self)), self.glitches)
        angles = self.angles.copy()
        angles[self.glitches] = np.interp(self.glitches, sound, self.angles[sound])
        return angles

    @property
    def recorded(self) -> list[str]:
        """Which of the angle, the throttle and the speed it has."""
        return ["angle", *(name for name in ("throttle", "speed") if getattr(self, name) is not None)]

    @property
    def rate(self) -> float | None:
        """Frames a second, or None if the time stamps are absent or cannot be a camera's."""
        rate = None if self.times is None else frame_rate(self.times, self.starts)
        return rate if rate and rate <= MAX_RATE else None


def time_gaps(steps: np.ndarray) -> np.ndarray:
    """Which steps, in seconds, are a pause in the recording or a clock that was set back."""
    forward = steps[steps > 0]
    usual = np.quantile(forward, 0.5, method="lower") if len(forward) else 0.0
    return (steps < 0) | (steps > max(GAP_SECONDS, GAP_MEDIAN_STEPS * usual))


def frame_rate(times: np.ndarray, starts: np.ndarray) -> float | None:
    """The mean number of frames a second between the gaps, or None if no time passes there. `times` are seconds."""
    steps = np.diff(times)[~np.asarray(starts[1:], bool)]
    return float(1 / steps.mean()) if steps.sum() > 0 else None


def frame_intervals(times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each frame's seconds since the one before. The mean stands in after a gap, and for a clock too coarse to tell."""
    mean = 1 / (frame_rate(times, starts) or np.inf)
    intervals = np.where(starts, mean, np.diff(times, prepend=times[0] - mean))
    return intervals if (intervals > 0).all() else np.full(len(times), mean)


class FramePaths(Sequence[Path]):
    """Paths made on demand: a packed name takes a tenth of the memory of a Path."""

    def __init__(self, folder: Path, names: np.ndarray) -> None:
        self._folder, self._names = folder, names

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> "FramePaths": ...
    def __getitem__(self, index: int | slice) -> "Path | FramePaths":
        if isinstance(index, slice):
            return FramePaths(self._folder, self._names[index])
        return self._folder / self._names[index]

    def __iter__(self) -> Iterator[Path]:
        return (self._folder / name for name in self._names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} frames under {self._folder}>"


class JoinedPaths(Sequence[Path]):
    """The first `length` paths of several sequences, end to end, without copying any."""

    def __init__(self, parts: list[tuple[Sequence[Path], int]]) -> None:
        self._parts = parts
        self._offsets = np.cumsum([0, *(length for _, length in parts)])

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def __getitem__(self, index: Any) -> Any:
        part = int(np.searchsorted(self._offsets, index, side="right")) - 1
        paths, _ = self._parts[part]
        return paths[int(index - self._offsets[part])]

    def __iter__(self) -> Iterator[Path]:
        return chain.from_iterable(islice(paths, length) for paths, length in self._parts)
