"""Pairs from a left and a right folder, with a clip in each subfolder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE
from roadsweep.formats.images import IMAGE_SUFFIXES, is_image_name, list_images, natural_key, with_padded_fractions
from roadsweep.formats.stereo import Sides, StereoPair, StereoPairs, find_sides, some_of, subfolders

_USUAL_FOLDERS = [("left", "right"), ("image_2", "image_3"), ("image_02", "image_03")]
_USUAL_MARKS = [("L", "R"), ("l", "r"), ("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT")]
_SIDE_WORD = re.compile("left|right", re.IGNORECASE)
_UNREAD_SUFFIXES = (".tif", ".tiff", ".pgm", ".gif", ".heic", ".avif", ".jp2", ".exr", ".dng")

_Key = tuple[str, str]  # an image's subfolder, and its name without the suffix and the words "left" and "right"


def read_stereo_folder(
    root: str | Path, left: str = "left", right: str = "right", marks: Sequence[str] | None = None
) -> StereoPairs:
    """The pairs in the folders `left` and `right` of `root`, or else in every such two further down.

    Partners share a subfolder and a name, apart from the suffix and a mark of the side: "left" and "right", L and R,
    or the two `marks`. An image without a partner is paired with the path where its partner should be, and so is
    reported as damage.
    """
    root = Path(root)
    if marks is not None and (not isinstance(marks, list | tuple) or len(marks) != 2 or "" in marks):
        raise ConfigError("data.source.marks takes what sets the two sides' names apart, such as [cam0,cam1].")
    side_marks = [(str(marks[0]), str(marks[1]))] if marks else _USUAL_MARKS
    found = _sides(root, str(left), str(right))
    pairs = [pair for sides in found for pair in _pairs(root, sides, side_marks)]
    return StereoPairs(pairs, _left_out(root, found))


def _sides(root: Path, left: str, right: str) -> list[Sides]:
    if (root / left).is_dir() and (root / right).is_dir():
        return [Sides(root, root / left, root / right)]
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. Set data.root to the one that holds the left and the right folder.")
    if found := find_sides(root, _USUAL_FOLDERS if (left, right) == _USUAL_FOLDERS[0] else [(left, right)]):
        return found
    missing = root / right if (root / left).is_dir() else root / left
    present = some_of([folder.name for folder in subfolders(root)]) or "none"
    raise DataError(
        f"{missing} is not a folder. data=stereo_folder needs a folder for each side in data.root; name them "
        f"with data.source.left and data.source.right. The folders there: {present}."
    )


def _pairs(root: Path, sides: Sides, marks: list[tuple[str, str]]) -> Iterator[StereoPair]:
    lefts, rights = _images(sides.left), _images(sides.right)
    _join_marked(lefts, rights, marks)
    if not lefts.keys() & rights.keys():
        left_example, right_example = (next(iter(images.values())) for images in (lefts, rights))
        raise DataError(
            f"None of the {len(lefts)} images in {sides.left} has a partner among the {len(rights)} in {sides.right}. "
            f"Their names are like {left_example.relative_to(sides.left)} and {right_example.relative_to(sides.right)}"
            ". Give partners the same subfolder and name, or say what sets them apart, as in "
            "'+data.source.marks=[cam0,cam1]'."
        )
    place = sides.folder.relative_to(root).parts
    calibrations = (folder / CAMERA_FILE for folder in (sides.folder, root))
    calibration = next((path for path in calibrations if path.is_file()), None)
    for key in _in_time_order(lefts.keys() | rights.keys()):
        yield StereoPair(
            left=lefts.get(key) or sides.left / rights[key].relative_to(sides.right),
            right=rights.get(key) or sides.right / lefts[key].relative_to(sides.left),
            clip="/".join([*place, key[0]]).strip("/") or "clip",
            calibration=calibration,
        )


def _in_time_order(keys: set[_Key]) -> Iterator[_Key]:
    """Clip by clip, by the counters or the clock readings in the names."""
    names_by_clip = defaultdict(list)
    for clip, name in sorted(keys):
        names_by_clip[clip].append(name)
    for clip in sorted(names_by_clip, key=natural_key):
        names = names_by_clip[clip]
        times = map(natural_key, with_padded_fractions(names))
        yield from ((clip, name) for _, name in sorted(zip(times, names, strict=True)))


def _images(side: Path) -> dict[_Key, Path]:
    """One side's images, by what partners share."""
    images: dict[_Key, Path] = {}
    for folder, _ in _walk(side):
        clip = "/".join(folder.relative_to(side).parts)
        for path in list_images(folder):
            other = images.setdefault((clip, _SIDE_WORD.sub("", path.stem)), path)
            if other != path:
                raise DataError(f"{other} and {path.name} would have the same partner. Remove or rename one.")
    if not images:
        raise DataError(f"{side} holds no image of a kind that can be read: {', '.join(IMAGE_SUFFIXES)}.")
    return images


def _join_marked(lefts: dict[_Key, Path], rights: dict[_Key, Path], marks: list[tuple[str, str]]) -> None:
    """Put each lone right image under the key of the lone left one that differs from it only by the side's mark."""
    lone_rights = {key for key in rights if key not in lefts}
    for key in [key for key in lefts if key not in rights]:
        clip, name = key
        candidates = {
            (right_clip, right_name)
            for mark in marks
            for right_clip in _remarked(clip, *mark)
            for right_name in _remarked(name, *mark)
        }
        if len(partners := candidates & lone_rights) == 1:
            lone_rights -= partners
            rights[key] = rights.pop(partners.pop())


def _remarked(name: str, old: str, new: str) -> list[str]:
    """The name itself, and with `new` for each one occurrence of `old`."""
    places = re.finditer(re.escape(old), name)
    return [name, *(name[: place.start()] + new + name[place.end() :] for place in places)]


def _left_out(root: Path, found: list[Sides]) -> list[str]:
    """Sentences about the images that are in neither side's folder, and those of a kind that is not read."""
    read = {folder for sides in found for folder in (sides.left, sides.right)}
    above = {parent for folder in read for parent in folder.parents if parent.is_relative_to(root)}
    skipped = [folder for folder in sorted(above) if any(is_image_name(path.name) for path in folder.iterdir())]
    for folder in sorted(above):
        others = [other for other in subfolders(folder) if other not in read and other not in above]
        skipped += [other for other in others if _holds_images(other)]
    unread = [
        folder / name
        for side in sorted(read)
        for folder, names in _walk(side)
        for name in sorted(names)
        if name.lower().endswith(_UNREAD_SUFFIXES)
    ]
    sentences = []
    if skipped:
        sentences.append(
            f"The images in {some_of(skipped)} are left out, since they are in neither side's folder. "
            f"If they are pairs, move each clip into {found[0].left} and {found[0].right}."
        )
    if unread:
        sentences.append(f"Images of a kind that is not read are left out: {some_of(unread)}. Save them as PNG.")
    return sentences


def _holds_images(folder: Path) -> bool:
    with suppress(DataError):  # a folder that is no part of the data need not be readable
        return any(is_image_name(name) for _, names in _walk(folder) for name in names)
    return False


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, less what is hidden."""

    def refuse(error: OSError) -> None:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}.") from error

    for folder, inside, names in os.walk(top, onerror=refuse, followlinks=True):
        inside[:] = sorted(name for name in inside if not name.startswith("."))
        yield Path(folder), [name for name in names if not name.startswith(".")]
