"""What every steering reader returns: a drive, and the faults found on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import numpy as np

from roadsweep.errors import DataError

FAULTS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Fault:
    """A line that cannot be read, or an image that cannot be used."""

    path: Path
    line: int | None
    problem: str

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.problem}"


def list_faults(faults: Sequence[Fault], limit: int = FAULTS_SHOWN) -> str:
    lines = [f"  {fault}" for fault in faults[:limit]]
    if len(faults) > limit:
        lines.append(f"  ... and {len(faults) - limit:,} more")
    return "\n".join(lines)


def damage_error(faults: Sequence[Fault]) -> DataError:
    count = "1 fault" if len(faults) == 1 else f"{len(faults):,} faults"
    return DataError(
        f"Found {count} in the recordings:\n{list_faults(faults)}\n"
        "Mend the files, or leave these frames out with data.skip_damaged=true"
    )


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


@dataclass(frozen=True, eq=False)
class Drive:
    """One recording's usable frames, in the order they were taken."""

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

    def __len__(self) -> int:
        return len(self.frames)

    def repaired_angles(self) -> np.ndarray:
        """The angles, with each glitch replaced by the straight line between its neighbours."""
        sound = np.delete(np.arange(len(self)), self.glitches)
        angles = self.angles.copy()
        angles[self.glitches] = np.interp(self.glitches, sound, self.angles[sound])
        return angles
