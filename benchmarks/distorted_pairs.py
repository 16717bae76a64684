"""Rectified pairs as a rig with cheap lenses and a slightly bent mount would have recorded them, with its calibration.

python -m benchmarks.distorted_pairs PAIRS OUT --focal 0.581 --baseline-m 0.54

Training on OUT with data.calibration=OUT/stereo.yml should then give what training on PAIRS gives. The script also
says how far semi-global matching on the rectified copy lies from matching on the original.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from roadsweep.data.samples import spread
from roadsweep.formats.images import image_size, read_image
from roadsweep.formats.rectification import read_calibration
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.stereo.matching import match_views

CALIBRATION = "stereo.yml"
DISTORTIONS = np.array([[-0.26, 0.09, 0.0008, -0.0005, -0.010], [-0.24, 0.08, -0.0006, 0.0007, -0.008]])
TURNS_DEGREES = np.array([[0.5, -0.8, 0.3], [-0.5, 0.6, -0.4]])  # about x, y and z. Opposite pitches keep the horizon
ZOOMS = 1.10, 1.09  # of the lenses, so that the squeezed edges of the frame lose little detail
PAIRS_COMPARED = 40


class DistortedRig:
    """Two lenses that just cover the view of an ideal camera of this size, whose `focal` is a fraction of the width."""

    def __init__(self, height: int, width: int, focal: float, baseline_m: float) -> None:
        self.size, self.baseline_m = (height, width), baseline_m
        self.ideal = np.array([[focal * width, 0, (width - 1) / 2], [0, focal * width, (height - 1) / 2], [0, 0, 1]])
        self.rotations = [cv2.Rodrigues(turn)[0] for turn in np.radians(TURNS_DEGREES)]
        self.matrices = [np.diag([zoom * focal * width, zoom * focal * width, 1]) for zoom in ZOOMS]
        corners = np.array([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]])
        edges = np.linspace(corners, np.roll(corners, 1, axis=0), 50).reshape(-1, 2)
        reached = [self.raw_positions(edges, side) for side in (0, 1)]
        extent = np.max([np.ptp(points, axis=0) for points in reached], axis=0).round().astype(int) + 1
        for matrix, points in zip(self.matrices, reached, strict=True):
            matrix[:2, 2] = (extent - 1 - points.min(axis=0) - points.max(axis=0)) / 2
        self.raw_size = int(extent[1]), int(extent[0])
        self._maps = [self._ideal_positions(side) for side in (0, 1)]

    def raw_positions(self, pixels: np.ndarray, side: int) -> np.ndarray:
        """(n, 2): where these x and y of the ideal image lie in the raw frame of the left (0) or right (1) camera."""
        rays = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(self.ideal).T
        turn = np.radians(TURNS_DEGREES[side])
        return cv2.projectPoints(rays, turn, np.zeros(3), self.matrices[side], DISTORTIONS[side])[0][:, 0]

    def _ideal_positions(self, side: int) -> np.ndarray:
        pixels = np.indices(self.raw_size, np.float32)[::-1].reshape(2, -1).T[:, None]
        lens = self.matrices[side], DISTORTIONS[side]
        exactly = (cv2.TERM_CRITERIA_COUNT, 50, 0)
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 has merged the two
        ideal = undistort(pixels, *lens, R=self.rotations[side].T, P=self.ideal, criteria=exactly)
        return ideal.reshape(*self.raw_size, 2)

    def record(self, image: np.ndarray, side: int) -> np.ndarray:
        """The raw frame of an ideal image. Its corners, which see further than the image goes, repeat the edge."""
        if image.shape[:2] != self.size:
            image = cv2.resize(image, self.size[::-1], interpolation=cv2.INTER_CUBIC)
        return cv2.remap(image, self._maps[side], None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def calibration(self) -> dict[str, np.ndarray]:
        """What OpenCV's stereoCalibrate would find, in metres, and the frames' `imageSize`."""
        left, right = self.rotations
        lenses = {"M1": self.matrices[0], "D1": DISTORTIONS[:1], "M2": self.matrices[1], "D2": DISTORTIONS[1:]}
        pose = {"R": right @ left.T, "T": right @ [[-self.baseline_m], [0], [0]]}
        return lenses | pose | {"imageSize": np.array([self.raw_size[::-1]], np.int32)}


def write_storage(path: Path, entries: dict[str, np.ndarray]) -> Path:
    """Save matrices with cv2.FileStorage, in the form that the suffix names."""
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in entries.items():
        storage.write(name, value)
    storage.release()
    return path


def distort_pairs(root: Path, out: Path, focal: float, baseline_m: float) -> DistortedRig:
    """Write the pairs under `root` into `out` as PNG, with the calibration. All take the first one's size."""
    pairs = read_stereo_folder(root)
    rig = DistortedRig(*image_size(pairs[0].left), focal, baseline_m)
    for pair in pairs:
        for side, (folder, path) in enumerate((("left", pair.left), ("right", pair.right))):
            target = out / folder / f"{pair.name}.png"
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rig.record(read_image(path), side)).save(target, compress_level=1)
    write_storage(out / CALIBRATION, rig.calibration())
    return rig


def compare(root: Path, out: Path, rig: DistortedRig) -> None:
    """Print the rectified camera, and the difference between the depths that matching finds in the two folders."""
    calibration = read_calibration(out / CALIBRATION, rig.raw_size)
    rectification, (height, width) = calibration.rectification, rig.size
    view_height, view_width = rectification.view_size
    focal = rig.ideal[0, 0] / width
    print(f"Original: {width}×{height}, focal length {focal:.4f} of the width. Raw: {rig.raw_size[::-1]}")
    print(f"Rectified: {view_width}×{view_height}, focal length {rectification.focal:.4f} of the width, ", end="")
    print(f"principal point {np.round(rectification.centre, 4)}, baseline {calibration.baseline:.4f} m")

    ratios, shares = [], []
    both = list(zip(read_stereo_folder(root), read_stereo_folder(out), strict=True))
    for original, copy in (both[index] for index in spread(np.arange(len(both)), PAIRS_COMPARED)):
        expected = match_views(read_image(original.left), read_image(original.right))[0]
        views = (rectification.apply(read_image(path), side) for side, path in enumerate((copy.left, copy.right)))
        found = match_views(*views)[0]
        # Along the same rays: each pixel of the copy, as a fraction of the original's width and height.
        zoom = focal / rectification.focal
        y, x = ((np.arange(length) + 0.5) / length for length in found.shape)
        x = 0.5 + (x - rectification.centre[0]) * zoom
        y = 0.5 + (y - rectification.centre[1]) * zoom * (view_height / view_width) / (height / width)
        rows, columns = ((at * n).astype(int).clip(0, n - 1) for at, n in zip((y, x), expected.shape, strict=True))
        expected = expected[np.ix_(rows, columns)]
        known = (expected > 0.004) & (found > 0)
        ratios.append(found[known] * zoom / expected[known])
        shares.append([np.mean(expected > 0), np.mean(found > 0)])
    errors = np.abs(np.concatenate(ratios) - 1)
    print(f"Matched pixels in {len(shares)} pairs, original and copy: {np.mean(shares, axis=0).round(3)}")
    print(f"The copy's disparity over the original's: median {np.median(np.concatenate(ratios)):.4f}")
    print(f"Relative difference: median {np.median(errors):.4f}, mean {errors.mean():.4f}, ", end="")
    print(f"under 5% on {np.mean(errors < 0.05):.1%} of the pixels")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--focal", type=float, default=0.581, help="as a fraction of the width (default: KITTI's)")
    parser.add_argument("--baseline-m", type=float, default=0.54)
    options = parser.parse_args()
    compare(options.pairs, options.out, distort_pairs(options.pairs, options.out, options.focal, options.baseline_m))
