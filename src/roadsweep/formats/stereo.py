"""What every stereo reader returns, and the search for folders that hold a left and a right side."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from roadsweep.errors import DataError
from roadsweep.formats.images import natural_key

SEARCH_DEPTH = 3  # folders between a root and the two sides, as far as `roadsweep inspect` looks
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class StereoPair:
    """Two rectified views of one moment. Readers do not open the images, so either may be missing or damaged."""

    left: Path
    right: Path
    clip: str  # pairs of one clip look alike, so a split keeps them together
    calibration: Path | None = None  # in the form of KITTI's calib_cam_to_cam.txt
    scan: Path | None = None  # KITTI laser points; calib_velo_to_cam.txt then lies beside `calibration`

    @property
    def name(self) -> str:
        """CLIP/FRAME, as tables and pictures show it."""
        return f"{self.clip}/{self.left.stem}"


class StereoPairs(list[StereoPair]):
    """Pairs in time order. A reader that leaves nothing out can return a plain list instead.

    Each sentence of `left_out` says what is on disk but not among the pairs, and how to keep it.
    """

    def __init__(self, pairs: Iterable[StereoPair] = (), left_out: Iterable[str] = ()) -> None:
        super().__init__(pairs)
        self.left_out = list(left_out)


class Sides(NamedTuple):
    """A folder, and the folders of its two cameras."""

    folder: Path
    left: Path
    right: Path


def find_sides(root: Path, names: Sequence[tuple[str, str]]) -> list[Sides]:
    """The folders at or below `root` that hold one of these pairs of names, in any case. In natural order."""
    seen = set()

    def search(folder: Path, depth: int) -> Iterator[Sides]:
        if folder.resolve() in seen:  # a clip reached again through a link would be in two splits
            return
        seen.add(folder.resolve())
        inside = subfolders(folder)
        by_name = {path.name.lower(): path for path in inside}
        for left, right in names:
            if left.lower() in by_name and right.lower() in by_name:
                yield Sides(folder, by_name[left.lower()], by_name[right.lower()])
                return
        for path in inside if depth else ():
            yield from search(path, depth - 1)

    return list(search(root, SEARCH_DEPTH)) if root.is_dir() else []


def subfolders(folder: Path) -> list[Path]:
    """In natural order, without those that are hidden or that the system made."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {error.strerror}.") from error
    return [folder / name for name in sorted(names, key=natural_key) if name not in ("__MACOSX", "lost+found")]


def some_of(names: Sequence[object]) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(str, names[:_NAMES_SHOWN]))
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN:,} more"
