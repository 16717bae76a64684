"""KITTI laser scans as depth maps of the left colour camera, made the way published Eigen scores make them."""

from pathlib import Path

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.camera import Calibration

LASER_FILE = "calib_velo_to_cam.txt"
POINT_BYTES = 16  # forward, left, up and reflectance, each a little-endian float32
MAX_SCAN_BYTES = 64 << 20


def laser_projection(cameras: Calibration) -> np.ndarray:
    """The (3, 4) matrix from homogeneous laser points to the left image."""
    laser = Calibration(cameras.path.with_name(LASER_FILE))
    to_camera, rectify = np.eye(4), np.eye(4)
    to_camera[:3, :3], to_camera[:3, 3] = laser.matrix("R", 3, 3), laser.matrix("T", 3)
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
