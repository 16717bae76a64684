"""The synthetic wall of `stereo_files`, as an unrectified rig records it."""

import cv2
import numpy as np

from benchmarks.distorted_pairs import CALIBRATION, DistortedRig, distort_pairs, write_storage
from tests.formats import stereo_files as files

FOCAL = files.FOCAL_PX / files.WIDTH
RIG = DistortedRig(files.HEIGHT, files.WIDTH, FOCAL, files.BASELINE_M / 2)
WALL_M = files.WALL_M / 2


def raw_wall(seed):
    return [RIG.record(view, side) for side, view in enumerate(files.wall(seed))]


def write_raw_folder(folder, clips=(("a", 2), ("b", 1))):
    """The pairs' root and their calibration file."""
    distort_pairs(files.write_stereo_folder(folder / "ideal", clips), folder / "raw", FOCAL, RIG.baseline_m)
    return folder / "raw", folder / "raw" / CALIBRATION


def write_calibration(path, without=(), **changes):
    entries = {name: value for name, value in (RIG.calibration() | changes).items() if name not in without}
    return write_storage(path, entries)


def opencv_rectification(kind=cv2.CV_32FC1, flags=cv2.CALIB_ZERO_DISPARITY):
    """What the usual script saves. It keeps every pixel, so its images have empty borders."""
    m1, d1, m2, d2, rotation, translation, _ = RIG.calibration().values()
    size = RIG.raw_size[::-1]
    r1, r2, p1, p2, q, *_ = cv2.stereoRectify(m1, d1, m2, d2, size, rotation, translation, flags=flags, alpha=1)
    maps = [cv2.initUndistortRectifyMap(*camera, size, kind) for camera in ((m1, d1, r1, p1), (m2, d2, r2, p2))]
    return [*maps[0], *maps[1]], {"R1": r1, "R2": r2, "P1": p1, "P2": p2, "Q": q}


def write_video(path, frames, rate=10):
    """Without loss."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), rate, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()
    return path
