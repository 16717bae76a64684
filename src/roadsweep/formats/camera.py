"""Stereo cameras, the KITTI calibration files that describe them, laser scans, and point clouds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError

CAMERA_FILE = "calib_cam_to_cam.txt"
LASER_FILE = "calib_velo_to_cam.txt"
MAX_CALIBRATION_BYTES = 1 << 20
MAX_SCAN_BYTES = 64 << 20
POINT_BYTES = 16  # forward, left, up and reflectance, each a little-endian float32


@dataclass(frozen=True)
class Camera:
    """What turns disparity into metres: depth = focal × baseline_m / disparity, as a fraction of the width."""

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
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        for number, line in enumerate(text.splitlines(), 1):
            name, _, values = line.partition(":")
            self._lines[name.strip()] = number, values

    def matrix(self, name: str, *shape: int) -> np.ndarray:
        """The numbers on the line `name`, row by row, in this shape."""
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
        focal_px = left[0, 0]
        shift = left[0, 3] - right[0, 3]  # the focal length times the baseline
        if focal_px <= 0 or shift <= 0:
            raise DataError(
                f"{self.path} gives a focal length or baseline that is not positive. "
                "P_rect_02 must be the left camera and P_rect_03 the right."
            )
        return Camera(float(focal_px / self.size(stored)[1]), float(shift / focal_px))


def point_cloud(
    image: np.ndarray, depth: np.ndarray, focal_px: float, centre: tuple[float, float], furthest_m: float
) -> bytes:
    """A binary PLY file of the RGB pixels (H, W, 3) at their depths (H, W): x right, y down and z ahead, in metres.

    `centre` is the principal point's column and row. Pixels beyond `furthest_m` are left out.
    """
    rows, columns = np.nonzero(depth <= furthest_m)
    rays = np.column_stack([(columns - centre[0]) / focal_px, (rows - centre[1]) / focal_px, np.ones(len(rows))])
    points = np.empty(len(rows), [("place", "<f4", 3), ("colour", "u1", 3)])
    points["place"], points["colour"] = rays * depth[rows, columns, None], image[rows, columns]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property float {axis}" for axis in "xyz"]
    header += [f"property uchar {colour}" for colour in ("red", "green", "blue")]
    return "\n".join([*header, "end_header\n"]).encode() + points.tobytes()


def laser_projection(cameras: Calibration) -> np.ndarray:
    """The (3, 4) matrix from homogeneous laser points to the left image."""
    laser = Calibration(cameras.path.with_name(LASER_FILE))
    to_camera, rectify = np.eye(4), np.eye(4)
    to_camera[:3, :3] = laser.matrix("R", 3, 3)
    to_camera[:3, 3] = laser.matrix("T", 3)
    rectify[:3, :3] = cameras.matrix("R_rect_00", 3, 3)
    return cameras.matrix("P_rect_02", 3, 4) @ rectify @ to_camera


def read_scan(path: Path) -> np.ndarray:
    """(n, 3) points in metres: forward, left, up."""
    size = path.stat().st_size
    if size % POINT_BYTES or not 0 < size <= MAX_SCAN_BYTES:
        raise DataError(f"{path}: not a whole laser scan of at most {MAX_SCAN_BYTES >> 20} MB ({size} bytes)")
    return np.fromfile(path, "<f4").reshape(-1, 4)[:, :3]


def depth_map(points: np.ndarray, projection: np.ndarray, height: int, width: int) -> np.ndarray:
    """(height, width) metres, 0 where no point lands; the nearest point wins a pixel.

    Two habits of the published evaluation are kept so that scores compare: depth is the distance ahead of the laser,
    which sits 0.27 m behind the camera, and pixel coordinates are taken to count from one.
    """
    ahead = points[points[:, 0] > 0]
    projected = ahead.astype(np.float64) @ projection[:, :3].T + projection[:, 3]
    columns, rows = (np.round(projected[:, :2] / projected[:, 2:]) - 1).T
    inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    depth = np.full((height, width), np.inf, np.float32)
    np.minimum.at(depth, (rows[inside].astype(int), columns[inside].astype(int)), ahead[inside, 0])
    depth[np.isinf(depth)] = 0
    return depth
