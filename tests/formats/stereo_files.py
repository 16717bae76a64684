"""Tiny stereo data in each real layout: a textured wall at one known disparity."""

import cv2
import numpy as np
from PIL import Image

HEIGHT, WIDTH, SHIFT = 64, 160, 8
FOCAL_PX, BASELINE_M = 100.0, 0.8
WALL_M = FOCAL_PX * BASELINE_M / SHIFT
DISPARITY = SHIFT / WIDTH

BOTH_PROTOCOLS = "2011_09_26_drive_0001_sync"
EIGEN_TEST = "2011_09_26_drive_0002_sync"  # KITTI 2015 trains on it
KITTI2015_TEST = "2011_09_26_drive_0005_sync"  # Eigen trains on it

CAMERAS = f"""calib_time: 09-Jan-2012 13:57:47
R_rect_00: 1 0 0 0 1 0 0 0 1
S_rect_02: 1.6e+02 6.4e+01
P_rect_02: {FOCAL_PX} 0 80 5 0 {FOCAL_PX} 32 0 0 0 1 0
P_rect_03: {FOCAL_PX} 0 80 {5 - FOCAL_PX * BASELINE_M} 0 {FOCAL_PX} 32 0 0 0 1 0
"""
LASER = "calib_time: 15-Mar-2012 11:37:16\nR: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0\n"


def wall(seed, shift=SHIFT, rise=0):
    """Left and right RGB views. `rise` moves the right one by whole rows, as if it were not rectified."""
    blotches = np.random.default_rng(seed).integers(0, 256, (40, 100, 3), np.uint8)
    texture = cv2.resize(blotches, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    return texture[:HEIGHT, :WIDTH], texture[rise : rise + HEIGHT, shift : shift + WIDTH]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=90, compress_level=1)
    return path


def write_stereo_folder(root, clips=(("a", 9), ("b", 1)), **geometry):
    frames = [f"{clip}/{index}.png".lstrip("/") for clip, count in clips for index in range(count)]
    for seed, frame in enumerate(frames):
        for side, view in zip(("left", "right"), wall(seed, **geometry), strict=True):
            save(root / side / frame, view)
    return root


def write_kitti_raw(root, drives=(BOTH_PROTOCOLS,), frames=3, suffix=".png", scans=True):
    day = root / "2011_09_26"
    across, up = np.mgrid[-7:7:0.25, -3:3:0.25].reshape(2, -1)
    points = np.column_stack([np.full_like(up, WALL_M), across, up, np.zeros_like(up)]).astype("<f4")
    for drive in drives:
        for frame in range(frames):
            views = wall([int(drive[17:21]), frame, 1])
            for camera, view in zip(("image_02", "image_03"), views, strict=True):
                save(day / drive / camera / f"data/{frame:010}{suffix}", view)
            if scans:
                (day / drive / "velodyne_points/data").mkdir(parents=True, exist_ok=True)
                points.tofile(day / drive / f"velodyne_points/data/{frame:010}.bin")
    (day / "calib_cam_to_cam.txt").write_text(CAMERAS)
    (day / "calib_velo_to_cam.txt").write_text(LASER)
    return root


def list_line(drive, frame):
    return " ".join(f"2011_09_26/{drive}/image_0{camera}/data/{frame:010}.jpg" for camera in (2, 3))


def write_list(path, drive, frames):
    path.write_text("".join(f"{list_line(drive, frame)}\n" for frame in frames))
    return path


def write_kitti2015(root, scenes=2, width=WIDTH):
    """Scene i's true disparity is SHIFT + i pixels."""
    for index in range(scenes):
        name = f"{index:06}_10.png"
        save(root / "image_2" / name, cv2.resize(wall(1000 + index)[0], (width, HEIGHT)))
        save(root / "disp_noc_0" / name, np.full((HEIGHT, width), 256 * (SHIFT + index), np.uint16))
    return root


def calibrate_kitti2015(root):
    (root / "calib_cam_to_cam").mkdir()
    for truth in (root / "disp_noc_0").iterdir():
        (root / "calib_cam_to_cam" / truth.name.replace("_10.png", ".txt")).write_text(CAMERAS)
    return root


def enlarged_copy(source, target):
    """Every image of a folder, twice as large and as JPEG."""
    for path in source.rglob("*.png"):
        pixels = cv2.resize(np.asarray(Image.open(path)), None, fx=2, fy=2)
        save(target / path.relative_to(source).with_suffix(".jpg"), pixels)
    return target


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
