"""KITTI's annotated depth maps (Uhrig et al. 2017): for the frames of KITTI raw, or as the benchmark's cropped set."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.images import list_images
from roadsweep.formats.kitti_raw import DRIVE
from roadsweep.formats.stereo import StereoPair

ANNOTATED, SELECTION = "data_depth_annotated", "val_selection_cropped"
MAPS = "proj_depth/groundtruth/image_02"  # in a drive's folder
CROPPED_SIZE = (352, 1216)  # of the benchmark's images

_SELECTED_TRUTH = "groundtruth_depth"
_FRAME = re.compile(rf"{DRIVE}\D(?:.*\D)?(\d{{10}})(?!\d)")


@dataclass(frozen=True)
class SelectedScene:
    """The files of one scene of the cropped set. All but `truth` may be missing."""

    name: str
    drive: str
    left: Path
    truth: Path
    intrinsics: Path


def frame_name(path: str) -> str | None:
    """DRIVE/FRAME, if a path names both in any of KITTI's ways. The right camera's frames end in `/image_03`."""
    if not (match := _FRAME.search(path)):
        return None
    return f"{match[1]}/{match[2]}" + "/image_03" * ("image_03" in path[match.start() :])


def annotated_map(root: Path, pair: StereoPair) -> Path | None:
    """The left view's map: in its own drive, or where the download was unpacked, in or beside KITTI raw's `root`."""
    downloads = (root, root / ANNOTATED, root.absolute().parent / ANNOTATED)
    drives = [pair.left.parents[2], *(place / part / pair.clip for place in downloads for part in ("train", "val"))]
    return next((path for drive in drives if (path := drive / MAPS / f"{pair.left.stem}.png").is_file()), None)


def read_selection(root: Path) -> list[SelectedScene]:
    """The cropped set's scenes, in `root` or where its download unpacks below that. Empty if there is none."""
    places = (root, root / SELECTION, root / "depth_selection" / SELECTION)
    if not (folder := next((place for place in places if (place / _SELECTED_TRUTH).is_dir()), None)):
        return []
    scenes = []
    for truth in list_images(folder / _SELECTED_TRUTH):
        if not (name := frame_name(truth.name)):
            raise DataError(f"{truth} names no KITTI drive and frame. Restore its name from the download.")
        stem = truth.stem.replace(_SELECTED_TRUTH, "image")
        left, intrinsics = folder / "image" / f"{stem}.png", folder / "intrinsics" / f"{stem}.txt"
        scenes.append(SelectedScene(name, name.partition("/")[0], left, truth, intrinsics))
    return scenes


def read_focal_px(intrinsics: Path) -> float:
    """From a file of the camera matrix's nine numbers."""
    try:
        focal_px = float(np.array(intrinsics.read_text("utf-8-sig").split(), float).reshape(3, 3)[0, 0])
    except (OSError, ValueError):
        focal_px = 0
    if not 0 < focal_px < np.inf:
        raise DataError(f"{intrinsics} is missing, or is not a camera matrix of 9 numbers. Unpack the download again.")
    return focal_px
