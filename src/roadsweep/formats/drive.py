"""What every steering reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from roadsweep.formats.faults import Fault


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
