"""Pairs from a left and a right folder, with a clip in each subfolder."""

import os
import re
from pathlib import Path

from roadsweep.errors import DataError
from roadsweep.formats.camera import CAMERA_FILE
from roadsweep.formats.images import list_images, natural_key
from roadsweep.formats.stereo import StereoPair

_SIDE_WORD = re.compile("left|right", re.IGNORECASE)


def read_stereo_folder(root: str | Path, left: str = "left", right: str = "right") -> list[StereoPair]:
    """Partners share a subfolder and a name, apart from the suffix and the words "left" and "right".

    An image without a partner is paired with the path where its partner should be, and so is reported as damage.
    """
    root = Path(root)
    left_root, right_root = root / left, root / right
    for folder in left_root, right_root:
        if not folder.is_dir():
            raise DataError(
                f"{folder} is not a folder. data=stereo_folder needs a folder for each side in data.root; name them "
                "with data.source.left and data.source.right. For KITTI raw, use data=kitti."
            )
    lefts, rights = _images(left_root), _images(right_root)
    if not lefts.keys() & rights.keys():
        raise DataError(
            f"None of the {len(lefts)} images in {left_root} has a partner among the {len(rights)} in {right_root}. "
            "Give the two views of a pair the same subfolder and name."
        )
    calibration = root / CAMERA_FILE if (root / CAMERA_FILE).is_file() else None
    return [
        StereoPair(
            left=lefts.get(key) or left_root / rights[key].relative_to(right_root),
            right=rights.get(key) or right_root / lefts[key].relative_to(left_root),
            clip=key[0] or "clip",
            calibration=calibration,
        )
        for key in sorted(lefts.keys() | rights.keys(), key=lambda key: (*map(natural_key, key), key))
    ]


def _images(side: Path) -> dict[tuple[str, str], Path]:
    """One side's images, by subfolder and by the part of the name that partners share."""
    images: dict[tuple[str, str], Path] = {}
    for folder, subfolders, _ in os.walk(side, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        clip = "/".join(Path(folder).relative_to(side).parts)
        for path in list_images(Path(folder)):
            other = images.setdefault((clip, _SIDE_WORD.sub("", path.stem)), path)
            if other != path:
                raise DataError(f"{other} and {path.name} would have the same partner. Remove or rename one.")
    return images
