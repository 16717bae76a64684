"""Stereo cameras, and the KITTI calibration files that describe them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError

CAMERA_FILE = "calib_cam_to_cam.txt"
MAX_CALIBRATION_BYTES = 1 << 20


@dataclass(frozen=True)
class Camera:
    focal: float  # as a fraction of the image width, so it survives resizing
    baseline_m: float

    def focal_baseline(self, width: int) -> float:
        """Depth in metres times disparity in pixels, in an image of this width."""
        return self.focal * width * self.baseline_m


class Calibration:
    """A file of `name: numbers` lines. Lines that nobody asks for, such as the date, may hold anything."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise DataError(f"{path} is missing. It comes with the calibration download of the recording day.")
        if path.stat().st_size > MAX_CALIBRATION_BYTES:
            raise DataError(f"{path} is over {MAX_CALIBRATION_BYTES >> 20} MB, so it is not a calibration file.")
        self.path = path
        self._lines: dict[str, tuple[int, str]] = {}
        for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
            name, _, values = line.partition(":")
            self._lines[name.strip()] = number, values

    def matrix(self, name: str, *shape: int) -> np.ndarray:
        if name not in self._lines:
            raise DataError(f"{self.path} has no line '{name}: ...'. Use KITTI's calibration format, saved as UTF-8.")
        number, text = self._lines[name]
        try:
            return np.asarray_chkfinite(text.split(), np.float64).reshape(shape)
        except ValueError:
            raise DataError(
                f"{self.path}, line {number}: {name} must be {np.prod(shape)} numbers with decimal points, "
                "separated by spaces."
            ) from None

    def size(self, stored: tuple[int, int]) -> tuple[int, int]:
        """The (height, width) that the projections refer to: the file's own if it has one, else the stored images'."""
        if "S_rect_02" not in self._lines:
            return stored
        width, height = self.matrix("S_rect_02", 2)
        if min(width, height) < 1:
            raise DataError(f"{self.path}: S_rect_02 must be the images' width and height in pixels.")
        return int(height), int(width)

    def camera(self, stored: tuple[int, int]) -> Camera:
        """The colour cameras, 2 on the left and 3 on the right, for images stored at (height, width)."""
        left, right = self.matrix("P_rect_02", 3, 4), self.matrix("P_rect_03", 3, 4)
        focal_px, shift = left[0, 0], left[0, 3] - right[0, 3]
        if focal_px <= 0 or shift <= 0:
            raise DataError(
                f"{self.path} gives a focal length or baseline that is not positive. "
                "P_rect_02 must be the left camera and P_rect_03 the right."
            )
        return Camera(float(focal_px / self.size(stored)[1]), float(shift / focal_px))
