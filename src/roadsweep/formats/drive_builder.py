"""From a format's labels to a Drive: joining images, noting faults, dropping repeats and finding gaps."""

import math
import os
import re
from array import array
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.drive import Drive, FramePaths, time_gaps
from roadsweep.formats.faults import Fault, excerpt, list_faults
from roadsweep.formats.images import is_image_name
from roadsweep.formats.label_text import BeyondFullLockError

HOPELESS_LINES = 1000  # this many unreadable lines before any readable one: it is some other kind of file
STRAY_SHARE = 0.01  # so many labels beyond full lock are damage, and more are in another unit
_LAST_NUMBER = re.compile(r"(\d+)\D*$")


class Label(NamedTuple):
    """What one row of a label file says."""

    image: str  # as written
    angle: float  # radians, right positive
    time: int | None = None  # nanoseconds
    number: int | None = None  # from a counter that goes up by one with each frame
    sides: tuple[str, ...] = ()  # the left and right images, where they are wanted
    speed: float = math.nan  # metres a second
    throttle: float = math.nan


class FrameFinder:
    """From an image's name as a label file has it, perhaps written on another machine, to the file here.

    Each folder that the labels name is matched to one folder here, which is listed once.
    """

    def __init__(self, root: Path, usual_folders: Sequence[str] = ()) -> None:
        """`usual_folders` are where the format keeps its images: `IMG/`, say, or an empty name for the root."""
        self.root, self._usual_folders = root, usual_folders
        self._matches: dict[str, str] = {}
        self._listings: dict[str, dict[str, str]] = {}
        self._numbered: dict[str, dict[int, list[str]]] = {}
        self._set_aside: set[str] = set()

    def find(self, written: str) -> str:
        """The image's path from the root, given its name or its number. Raises ValueError if it is missing or empty."""
        written_folder, slash, name = written.replace("\\", "/").rpartition("/")
        written_folder += slash
        match = self._matches.get(written_folder)
        for folder in self._candidates(written_folder) if match is None else [match]:
            listing = self._listing(folder)
            if found := listing.get(name) or listing.get(name.lower()) or self._by_number(folder, name):
                self._matches[written_folder] = folder
                self._check_size(folder + found)
                return folder + found
        raise ValueError(f"the image {excerpt((match or '') + name)} is missing")

    def has(self, written: str) -> bool:
        """Whether `find` would succeed."""
        try:
            return bool(self.find(written))
        except ValueError:
            return False

    def set_aside(self, written: str) -> None:
        """Note an image that has a label but is not wanted, so that it does not count as unlabelled."""
        self._set_aside.add(written.replace("\\", "/").rpartition("/")[2].lower())

    def unlabelled(self, found: Container[str]) -> list[str]:
        """The other images in the folders where some were `found`, as paths from the root."""
        return [
            folder + name
            for folder in sorted(set(self._matches.values()))
            for key, name in self._listings[folder].items()
            if key == name and folder + name not in found
            if is_image_name(name) and name.lower() not in self._set_aside
        ]

    def _candidates(self, written_folder: str) -> list[str]:
        """The format's own folders, the folder as written, then ever shorter ends of it, down to the root."""
        parts = written_folder.split("/")
        if written_folder.startswith("//"):  # looking up a network share could hang
            parts = parts[2:]
        ends = ["/".join(parts[start:]) for start in range(len(parts))]
        is_relative = written_folder and not written_folder.startswith("/")
        if is_relative and self._listing(written_folder):
            ends = ends[:1]  # the folder is here, so a namesake elsewhere is another image
        return [*self._usual_folders, *ends]

    def _listing(self, folder: str) -> dict[str, str]:
        """File names, also under their lower-case spelling: Windows and macOS ignore the case."""
        if folder not in self._listings:
            try:
                names = os.listdir(self.root / folder)  # noqa: PTH208 (a Path for each of many files is slow)
            except (OSError, ValueError):
                names = []
            listing = {name.lower(): name for name in names if not name.islower()}
            listing.update(zip(names, names, strict=True))
            self._listings[folder] = listing
        return self._listings[folder]

    def _by_number(self, folder: str, written: str) -> str | None:
        """The image whose name ends in this number, however it is padded."""
        if not written.isdecimal():
            return None
        if folder not in self._numbered:
            self._numbered[folder] = {}
            for name in sorted(set(self._listing(folder).values())):
                if is_image_name(name) and (number := _LAST_NUMBER.search(name)):
                    self._numbered[folder].setdefault(int(number[1]), []).append(name)
        first, *others = self._numbered[folder].get(int(written), [""])
        if others:
            raise DataError(
                f"Frame {written} may be {first} or {others[0]}, in {self.root / folder}. "
                "Give each camera's images a folder, or name the images in the table."
            )
        return first

    def _check_size(self, name: str) -> None:
        try:
            size = os.stat(name if name.startswith("/") else f"{self.root}/{name}").st_size  # noqa: PTH116 (as above)
        except OSError as error:
            raise ValueError(f"the image {excerpt(name)} cannot be read: {error.strerror}") from error
        if size == 0:
            raise ValueError(f"the image {excerpt(name)} is empty")


class DriveBuilder:
    """Collects labels in columns. A label whose image is lost keeps its row until `build`, to mark the break."""

    def __init__(self, labels: Path, finder: FrameFinder | None) -> None:
        """With no finder, images are taken to be where the labels say."""
        self._labels, self._finder = labels, finder
        self._root = finder.root if finder else labels.parent
        self._find_image: Callable[[str], str] = finder.find if finder else str
        self.faults: list[Fault] = []
        self.warnings: list[str] = []
        self.written_names: list[str] = []
        self._images: list[str] = []
        self.times = array("q")  # nanoseconds
        self.numbers = array("q")
        self.angles = array("d")  # radians
        self._speed, self._throttle = array("d"), array("d")
        self._sides: list[tuple[str, ...]] = []
        self._usable, self._after_damage = bytearray(), bytearray()
        self._rows: dict[str, int] = {}
        self._repeats = 0
        self._beyond_full_lock: list[Fault] = []

    def read(self, path: Path, lines: Iterable[tuple[int | None, str]], parse: Callable[[str], Label | None]) -> None:
        """`parse` raises ValueError for a damaged line, and gives None for a sound one that is not wanted.

        A line has no number where it is all of its file, or the file's name.
        """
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
                if isinstance(error, BeyondFullLockError):
                    self._beyond_full_lock.append(self.faults[-1])
                damaged = True
                if not self._images and len(self.faults) == HOPELESS_LINES:
                    self._check_unit()
                    raise DataError(
                        f"None of the first {HOPELESS_LINES:,} rows can be read:\n{list_faults(self.faults, 3)}"
                    ) from error

    def _add(self, label: Label, path: Path, line: int | None, after_damage: bool) -> None:
        if not (0 <= (label.number or 0) < 2**62 and abs(label.time or 0) < 2**62):
            raise ValueError("its time or frame number is out of range")
        try:
            image = self._find_image(label.image)
            sides, usable = tuple(map(self._find_image, label.sides)), True
        except ValueError as error:
            self.faults.append(Fault(path, line, str(error)))
            image, sides, usable = label.image, label.sides, False
        row = self._rows.setdefault(image, len(self._images)) if usable else len(self._images)
        if row < len(self._images):
            if self.angles[row] != label.angle:
                raise ValueError(f"{excerpt(image)} already has another angle")
            self._repeats += 1
            return
        self._images.append(image)
        self.written_names.append(image if image == label.image else label.image)  # one string where one will do
        self.angles.append(label.angle)
        self._speed.append(label.speed)
        self._throttle.append(label.throttle)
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
        self._check_unit()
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
        if not self._images and not self.faults and not self.warnings:
            self.faults.append(Fault(self._labels, None, "it labels no frames"))
        notes |= self._announce(order)
        unlabelled = self._finder.unlabelled(self._rows) if self._finder else []
        left, right = ([sides[camera] for sides in self._sides] for camera in (0, 1))
        return Drive(
            name=self._labels.parent.name,
            format=format,
            frames=self._paths(self._images, rows),
            angles=np.asarray(self.angles)[rows] + 0.0,  # no negative zeros
            times=None if times is None else (times - times[:1]) / 1e9,
            starts=starts[usable],
            side_frames=(self._paths(left, rows), self._paths(right, rows)) if self._sides else None,
            faults=self.faults,
            notes=notes,
            warnings=[f"{self._labels}: {warning}" for warning in self.warnings],
            speed=_if_recorded(np.asarray(self._speed)[rows]),
            throttle=_if_recorded(np.asarray(self._throttle)[rows]),
            unlabelled=self._paths(unlabelled, np.arange(len(unlabelled))),
        )

    def _check_unit(self) -> None:
        """Skipping such rows as damage would leave the others, in the wrong unit."""
        beyond = self._beyond_full_lock
        if len(beyond) > max(1, STRAY_SHARE * len(self._images)):
            raise DataError(
                f"{len(beyond):,} labels leave the range -1 to 1, so they are not normalized:\n"
                f"{list_faults(beyond, 3)}\n"
                "Divide them by their full lock, or read a table of angles with data=steering_csv "
                "data.source.unit=degrees (or radians) and no data.source.full_lock_degrees."
            )

    def _announce(self, order: np.ndarray) -> dict[str, int]:
        """Warn of the ways in which the drive differs from its files, and return the counts for its notes."""
        out_of_order = int((np.diff(order) < 0).sum())
        if self._repeats:
            self.warnings.append(f"rows that repeat an earlier one are left out ({self._repeats:,}).")
        if out_of_order:
            self.warnings.append(
                f"the rows were sorted by their times or their images' names ({out_of_order:,} were out of order)."
            )
        counts = {"repeated_rows": self._repeats, "reordered_rows": out_of_order}
        return {name: count for name, count in counts.items() if count}

    def _paths(self, names: list[str], rows: np.ndarray) -> FramePaths:
        return FramePaths(self._root, np.array(names, np.dtypes.StringDType())[rows])


def _if_recorded(values: np.ndarray) -> np.ndarray | None:
    return None if np.isnan(values).all() else values
