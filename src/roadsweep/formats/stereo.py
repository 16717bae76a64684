"""What every stereo reader returns, and how readers find the two sides and the user's own splits."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import natural_key
from roadsweep.formats.video import video_frame

SEARCH_DEPTH = 3  # folders between a root and the two sides, as far as `roadsweep inspect` looks
_NAMES_SHOWN = 5
_USUAL_MARKS = [("L", "R"), ("l", "r"), ("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT")]
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val"}


@dataclass(frozen=True)
class StereoPair:
    """Two views of one moment. Readers do not open the images, so either may be missing or damaged."""

    left: Path
    right: Path
    clip: str  # pairs of one clip look alike, so a split keeps them together
    calibration: Path | None = None  # in the form of KITTI's calib_cam_to_cam.txt
    scan: Path | None = None  # KITTI laser points; calib_velo_to_cam.txt then lies beside `calibration`
    held_out: bool = False  # if any pair is, these are the validation pairs, and no others

    @property
    def name(self) -> str:
        """CLIP/FRAME, as tables and pictures show it."""
        frame = video_frame(self.left)
        return f"{self.clip}/{frame[1]:06d}" if frame else f"{self.clip}/{self.left.stem}"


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


def side_marks(marks: Sequence[str] | None) -> list[tuple[str, str]]:
    """What may set the names of a left and a right file apart: the user's two `marks`, or else the usual ones."""
    if marks is not None and (not isinstance(marks, list | tuple) or len(marks) != 2 or "" in marks):
        raise ConfigError("data.source.marks takes what sets the two sides' names apart, such as [cam0,cam1].")
    return [(str(marks[0]), str(marks[1]))] if marks else _USUAL_MARKS


def remarked(name: str, old: str, new: str) -> list[str]:
    """The name with `new` for each one occurrence of `old`, and for all of them."""
    places = re.finditer(re.escape(old), name)
    singly = [name[: place.start()] + new + name[place.end() :] for place in places]
    return [*singly, name.replace(old, new)] if len(singly) > 1 else singly


def marked_partners(names: Sequence[str], marks: Sequence[tuple[str, str]]) -> dict[str, str]:
    """For each left name, the one right name that differs from it only by the mark of the side."""
    free, partners = set(names), {}
    for name in names:
        candidates = {other for mark in marks for other in remarked(name, *mark) if other in free and other != name}
        if name in free and len(candidates) == 1:
            partners[name] = candidates.pop()
            free -= {name, partners[name]}
    return partners


def kept_apart(pairs: Sequence[StereoPair], left_out: Sequence[str]) -> StereoPairs:
    """If some clips lie in a folder `train`, those in `val` are held out, and those in `test` are left out."""
    splits = {}
    for clip in dict.fromkeys(pair.clip for pair in pairs):
        splits[clip] = next(filter(None, map(_SPLITS.get, clip.lower().split("/"))), None)
    if "train" not in splits.values():
        return StereoPairs(pairs, left_out)
    if tests := [clip for clip, split in splits.items() if split == "test"]:
        left_out = [
            *left_out,
            f"The pairs in {some_of(tests)} are kept for testing, so training and validation leave them out. To score "
            "a run on them, give `roadsweep evaluate` their folder as other data, with --split all.",
        ]
    kept = (replace(pair, held_out=splits[pair.clip] == "val") for pair in pairs if splits[pair.clip] != "test")
    return StereoPairs(kept, left_out)


def folders_under(root: Path, depth: int = SEARCH_DEPTH) -> Iterator[tuple[Path, list[str]]]:
    """`root` and each folder below it once, with the names of its files. In natural order, less what is hidden."""
    seen = set()

    def search(folder: Path, depth: int) -> Iterator[tuple[Path, list[str]]]:
        if folder.resolve() not in seen:
            seen.add(folder.resolve())
            inside = subfolders(folder)
            with os.scandir(folder) as entries:
                names = [entry.name for entry in entries if not (entry.is_dir() or entry.name.startswith("."))]
            yield folder, sorted(names, key=natural_key)
            for path in inside if depth else ():
                yield from search(path, depth - 1)

    return search(root, depth) if root.is_dir() else iter(())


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
