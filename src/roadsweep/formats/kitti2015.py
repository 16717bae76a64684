"""Evaluation scenes in the layout of KITTI stereo 2015: image_2/NAME.png with disp_noc_0/NAME.png."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.images import ImageError, list_images, opened_image

IMAGES, TRUTH, CALIBRATIONS = "image_2", "disp_noc_0", "calib_cam_to_cam"
STEPS = 256  # for a pixel of disparity or a metre of depth, in KITTI's 16-bit maps


@dataclass(frozen=True)
class Kitti2015Scene:
    """The files of one scene."""

    left: Path  # may be missing
    truth: Path
    calibration: Path | None


def read_kitti2015(root: Path) -> list[Kitti2015Scene]:
    """One scene for each ground-truth file, in `root` or its training/ folder, with the image of the same name."""
    places = (root / "training", root)
    folder = next((place for place in places if (place / TRUTH).is_dir() and (place / IMAGES).is_dir()), None)
    if folder is None or not (truths := list_images(folder / TRUTH)):
        raise DataError(
            f"{root} has no {IMAGES} folder beside a {TRUTH} folder of ground truth. Set data.eval_root to KITTI "
            "stereo 2015, or for KITTI raw with laser scans add data.protocol=eigen."
        )
    images = {path.stem: path for path in list_images(folder / IMAGES)}
    scenes = []
    for truth in truths:
        calibration = folder / CALIBRATIONS / f"{truth.stem.removesuffix('_10')}.txt"
        left = images.get(truth.stem, folder / IMAGES / truth.name)
        scenes.append(Kitti2015Scene(left, truth, calibration if calibration.is_file() else None))
    return scenes


def images_without_truth(scenes: list[Kitti2015Scene]) -> list[Path]:
    """The images beside the scenes' own that cannot be scored, apart from each scene's next frame, NAME_11."""
    names = {scene.truth.stem for scene in scenes}
    names |= {name.removesuffix("_10") + "_11" for name in names}
    return [path for path in list_images(scenes[0].left.parent) if path.stem not in names]


def read_map(path: Path) -> np.ndarray:
    """(H, W) pixels of disparity or metres of depth, 0 where unknown."""
    with opened_image(path) as image:
        steps = np.asarray(image)
    if steps.dtype != np.uint16:
        raise ImageError(path, "not a 16-bit grey PNG; a map does not survive conversion to JPEG or 8 bits")
    return steps.astype(np.float32) / STEPS
