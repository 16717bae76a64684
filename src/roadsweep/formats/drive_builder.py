"""From a format's labels to a Drive: joining images, noting faults, dropping repeats and finding gaps."""

from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.drive import Drive
from roadsweep.formats.faults import Fault, list_faults
from roadsweep.formats.frame_finder import FrameFinder
from roadsweep.formats.frame_paths import FramePaths
from roadsweep.formats.label_text import Line, excerpt

# A gap is a step longer than both of these. Recorders stall: SullyChen's 2018 steps reach 0.34 s, 6 times the median.
GAP_SECONDS = 0.4
GAP_MEDIAN_STEPS = 3
HOPELESS_LINES = 1000  # this many unreadable lines before any readable one: it is some other kind of file


class Label(NamedTuple):
    image: str  # as written
    angle: float  # radians, right positive
    time: int | None = None  # nanoseconds
    number: int | None = None  # from a counter that goes up by one with each frame
    sides: tuple[str, ...] = ()  # the left and right images, where they are wanted


class DriveBuilder:
    """Collects labels in columns. A label whose image is lost keeps its row until `build`, to mark the break."""

    def __init__(self, labels: Path, finder: FrameFinder | None) -> None:
        """With no finder, images are taken to be where the labels say."""
        self._labels = labels
        self._root = finder.root if finder else labels.parent
        self._find_image: Callable[[str], str] = finder.find if finder else str
        self.faults: list[Fault] = []
        self.written_names: list[str] = []
        self._images: list[str] = []
        self.times, self.numbers = array("q"), array("q")
        self._angles = array("d")
        self._sides: list[tuple[str, ...]] = []
        self._usable, self._after_damage = bytearray(), bytearray()
        self._rows: dict[str, int] = {}
        self._repeats = 0

    def read(self, path: Path, lines: Iterable[Line], parse: Callable[[str], Label | None]) -> None:
        """`parse` raises ValueError for a damaged line, and gives None for a sound one that is not wanted."""
        damaged = False
        for line, text in lines:
            try:
                if "\0" in text:
                    raise ValueError("filled with NUL bytes, as after a power cut")
                if label := parse(text):
                    self._add(label, path, line, damaged)
                    damaged = False
            except ValueError as error:
                self.faults.append(Fault(path, line, str(error)))
                damaged = True
                if not self._images and len(self.faults) == HOPELESS_LINES:
                    raise DataError(
                        f"None of the first {HOPELESS_LINES:,} rows can be read:\n{list_faults(self.faults, 3)}"
                    ) from error

    def _add(self, label: Label, path: Path, line: int, after_damage: bool) -> None:
        if not (0 <= (label.number or 0) < 2**62 and abs(label.time or 0) < 2**62):
            raise ValueError("its time or frame number is out of range")
        try:
            image, sides, usable = self._find_image(label.image), tuple(map(self._find_image, label.sides)), True
        except ValueError as error:
            self.faults.append(Fault(path, line, str(error)))
            image, sides, usable = label.image, label.sides, False
        if usable and (row := self._rows.setdefault(image, len(self._images))) < len(self._images):
            if self._angles[row] != label.angle:
                raise ValueError(f"{excerpt(image)} already has another angle")
            self._repeats += 1
            return
        self._images.append(image)
        self.written_names.append(image if image == label.image else label.image)  # one string where one will do
        self._angles.append(label.angle)
        self._usable.append(usable)
        self._after_damage.append(after_damage)
        if label.time is not None:
            self.times.append(label.time)
        if label.number is not None:
            self.numbers.append(label.number)
        if sides:
            self._sides.append(sides)

    def build(self, format: str, order: np.ndarray | None = None, **notes: Any) -> Drive:
        """`order` lists the rows as they were recorded, where that may not be as they were written."""
        order = np.arange(len(self._images)) if order is None else order
        usable = np.array(self._usable, bool)[order]
        starts = np.array(self._after_damage, bool)[order]
        starts[:1] = True
        starts[1:] |= ~usable[:-1]
        if self.numbers:
            starts[1:] |= np.diff(np.asarray(self.numbers)[order]) != 1
        if self.times:
            starts[1:] |= time_gaps(np.diff(np.asarray(self.times)[order]) / 1e9)

        rows = order[usable]
        times = np.asarray(self.times)[rows] if self.times else None
        if not self._images and not self.faults:
            self.faults.append(Fault(self._labels, None, "it labels no frames"))
        if self._repeats:
            notes["repeated_rows"] = self._repeats
        left, right = ([sides[camera] for sides in self._sides] for camera in (0, 1))
        return Drive(
            name=self._labels.parent.name,
            format=format,
            frames=self._paths(self._images, rows),
            angles=np.asarray(self._angles)[rows] + 0.0,  # no negative zeros
            times=None if times is None else (times - times[:1]) / 1e9,
            starts=starts[usable],
            side_frames=(self._paths(left, rows), self._paths(right, rows)) if self._sides else None,
            faults=self.faults,
            notes=notes,
        )

    def _paths(self, names: list[str], rows: np.ndarray) -> FramePaths:
        return FramePaths(self._root, np.array(names, np.dtypes.StringDType())[rows])


def time_gaps(steps: np.ndarray) -> np.ndarray:
    """Which steps, in seconds, are a pause in the recording or a clock that was set back."""
    forward = steps[steps > 0]
    usual = np.quantile(forward, 0.5, method="lower") if len(forward) else 0.0
    return (steps < 0) | (steps > max(GAP_SECONDS, GAP_MEDIAN_STEPS * usual))
