"""Pairs from a left and a right folder with a clip in each subfolder, or from folders that hold both sides."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from roadsweep.errors import DataError
from roadsweep.formats.camera import CAMERA_FILE
from roadsweep.formats.images import IMAGE_SUFFIXES, is_image_name, list_images, natural_key, with_padded_fractions
from roadsweep.formats.stereo import (
    Sides,
    StereoPair,
    StereoPairs,
    find_sides,
    folders_under,
    kept_apart,
    marked_partners,
    remarked,
    side_marks,
    some_of,
    subfolders,
)

_USUAL_FOLDERS = [("left", "right"), ("image_2", "image_3"), ("image_02", "image_03")]
_MOSTLY = 0.75  # of a folder's images. The Udacity simulator's left, right and centre frames stay below it
_DIGITS = re.compile(r"\d+")
_SIDE_WORD = re.compile("left|right", re.IGNORECASE)
_UNREAD_SUFFIXES = (".tif", ".tiff", ".pgm", ".gif", ".heic", ".avif", ".jp2", ".exr", ".dng")

_Key = tuple[str, str]  # an image's subfolder, and its name without the suffix and the words "left" and "right"


def read_stereo_folder(
    root: str | Path, left: str = "left", right: str = "right", marks: Sequence[str] | None = None, pool: bool = False
) -> StereoPairs:
    """The pairs in the folders `left` and `right` of `root`, or else in every such two further down.

    Without any, they are those of the folders that hold both sides.

    Partners share a subfolder and a name, apart from the suffix and a mark of the side: "left" and "right", L and R,
    or the two `marks`. An image without a partner is paired with the path where its partner should be, and so is
    reported as damage. Folders named `train`, `val` and `test` are kept apart, unless `pool` makes them plain clips.
    """
    root = Path(root)
    known_marks, names = side_marks(marks), (str(left), str(right))
    if found := _sides(root, *names):
        pairs, left_out = [pair for sides in found for pair in _pairs(root, sides, known_marks)], _left_out(root, found)
    else:
        pairs, left_out = _mixed_pairs(root, known_marks) if names == _USUAL_FOLDERS[0] else ([], [])
    if not pairs:
        raise _no_sides_error(root, *names)
    return StereoPairs(pairs, left_out) if pool else kept_apart(pairs, left_out)


def holds_mixed_pairs(root: Path) -> bool:
    """Whether most of the images in `root`, or in a folder below it, have a partner beside them."""
    for _, names in folders_under(root):
        images = list(filter(is_image_name, names))
        if 2 * len(marked_partners(images, side_marks(None))) > _MOSTLY * len(images):
            return True
    return False


def _sides(root: Path, left: str, right: str) -> list[Sides]:
    if (root / left).is_dir() and (root / right).is_dir():
        return [Sides(root, root / left, root / right)]
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. Set data.root to the one that holds the left and the right folder.")
    return find_sides(root, _USUAL_FOLDERS if (left, right) == _USUAL_FOLDERS[0] else [(left, right)])


def _no_sides_error(root: Path, left: str, right: str) -> DataError:
    missing = root / right if (root / left).is_dir() else root / left
    present = some_of([folder.name for folder in subfolders(root)]) or "none"
    return DataError(
        f"{missing} is not a folder. data=stereo_folder needs a folder for each side in data.root; name them "
        f"with data.source.left and data.source.right. The folders there: {present}. In one folder, partners need "
        "names like left01.jpg and right01.jpg, or their marks, as in '+data.source.marks=[cam0,cam1]'."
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
    calibration = _camera_file(sides.folder, root)
    for key in _in_time_order(lefts.keys() | rights.keys()):
        yield StereoPair(
            left=lefts.get(key) or sides.left / rights[key].relative_to(sides.right),
            right=rights.get(key) or sides.right / lefts[key].relative_to(sides.left),
            clip="/".join([*place, key[0]]).strip("/") or "clip",
            calibration=calibration,
        )


def _camera_file(*folders: Path) -> Path | None:
    return next((folder / CAMERA_FILE for folder in folders if (folder / CAMERA_FILE).is_file()), None)


def _mixed_pairs(root: Path, marks: list[tuple[str, str]]) -> tuple[list[StereoPair], list[str]]:
    """The pairs of the folders that hold both sides, a clip each, and a sentence about any other images."""
    pairs, others = [], []
    for folder, names in folders_under(root):
        images = list(filter(is_image_name, names))
        partners = _with_lone_views(marked_partners(images, marks), images, marks)
        clip, calibration = "/".join(folder.relative_to(root).parts) or "clip", _camera_file(folder, root)
        for _, name in _in_time_order({(clip, name) for name in partners}):
            pairs.append(StereoPair(folder / name, folder / partners[name], clip, calibration))
        paired = {*partners, *partners.values()}
        others += [folder / name for name in names if name not in paired and _is_any_image(name)]
    sentence = f"Images that are not named like either side, or are not read, are left out: {some_of(others)}."
    return pairs, [sentence] if others else []


def _is_any_image(name: str) -> bool:
    return is_image_name(name) or name.lower().endswith(_UNREAD_SUFFIXES)


def _with_lone_views(partners: dict[str, str], names: list[str], marks: list[tuple[str, str]]) -> dict[str, str]:
    """Add the images that are named like one side's apart from their numbers, each with the partner that it lacks."""

    def forms(left: str, right: str) -> tuple[str, str]:
        return _DIGITS.sub("0", left), _DIGITS.sub("0", right)

    usual, completed = {forms(*pair) for pair in partners.items()}, dict(partners)
    for name in sorted(set(names) - {*partners, *partners.values()}) if partners else ():
        candidates = [(name, other) for left, right in marks for other in remarked(name, left, right)]
        candidates += [(other, name) for left, right in marks for other in remarked(name, right, left)]
        completed.update([pair for pair in candidates if forms(*pair) in usual and pair[0] not in completed][:1])
    return completed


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
            for right_clip in (clip, *remarked(clip, *mark))
            for right_name in (name, *remarked(name, *mark))
        }
        if len(partners := candidates & lone_rights) == 1:
            lone_rights -= partners
            rights[key] = rights.pop(partners.pop())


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
