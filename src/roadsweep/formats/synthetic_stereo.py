"""Road-like stereo scenes, ray-cast with exact disparity and written in the layouts of real data."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from roadsweep.formats.camera import CAMERA_FILE, Camera
from roadsweep.formats.kitti2015 import CALIBRATIONS, IMAGES, STEPS, TRUTH

HEIGHT, WIDTH = 128, 384
CAMERA = Camera(focal=0.6, baseline_m=1.0)  # a wide baseline keeps disparities above a pixel in small inputs
PAIRS_PER_CLIP = 10

_FOCAL_PX = CAMERA.focal * WIDTH
_HORIZON = 0.4 * HEIGHT
_CAMERA_HEIGHT_M, _BACKDROP_M = 1.6, 30.0
_TILE = 256


def write_pairs(folder: Path, pairs: int) -> None:
    """Training pairs for the stereo_folder reader."""
    for index in range(pairs):
        scene = RoadScene(np.random.default_rng([0, index]))
        for side, offset in ("left", 0.0), ("right", CAMERA.baseline_m):
            image, _ = scene.view(offset)
            _save(folder / side / f"clip{index // PAIRS_PER_CLIP:02}" / f"{index:06}.png", image)
    _write_calibration(folder / CAMERA_FILE)


def write_evaluation(folder: Path, scenes: int) -> None:
    """Other scenes, with their ground truth, for the KITTI 2015 reader."""
    for index in range(scenes):
        image, depth = RoadScene(np.random.default_rng([1, index])).view(0.0)
        steps = np.round(STEPS * CAMERA.focal_baseline(WIDTH) / depth).astype(np.uint16)
        _save(folder / IMAGES / f"{index:06}_10.png", image)
        _save(folder / TRUTH / f"{index:06}_10.png", steps)
        _write_calibration(folder / CALIBRATIONS / f"{index:06}.txt")


class RoadScene:
    """Boxes on a road before a backdrop. Metres from the left camera: x to the right, y down, z ahead."""

    def __init__(self, rng: np.random.Generator) -> None:
        count = rng.integers(3, 6)
        x, z = rng.uniform(-8, 6, count), rng.uniform(6, 18, count)
        width, height, length = rng.uniform((1.8, 1.5, 2), (3.5, 4, 5), (count, 3)).T
        ground = np.full(count, _CAMERA_HEIGHT_M)
        extents = np.array([[x, x + width], [ground - height, ground], [z, z + length]], np.float32)
        self.boxes = extents.transpose(2, 0, 1)  # (box, axis, low and high)
        backdrop, road = rng.normal((130, 170, 215), 8), np.full(3, rng.uniform(95, 125))
        paints = rng.uniform((150, 40, 20), (230, 190, 90), (count, 3))
        self.colours = np.vstack([backdrop, road, paints]).astype(np.float32)
        # Coarse blotches give the loss a slope from far off; fine ones let it settle on the exact disparity.
        octaves = [rng.standard_normal((cells, cells), np.float32) for cells in (12, 32, 80)]
        layers = [cv2.resize(octave, (_TILE, _TILE), interpolation=cv2.INTER_CUBIC) for octave in octaves]
        self.texture = 1 + 0.2 * layers[0] + 0.15 * layers[1] + 0.1 * layers[2]

    def view(self, camera_x: float) -> tuple[np.ndarray, np.ndarray]:
        """The uint8 (H, W, 3) image and (H, W) depth seen from `camera_x` metres to the right."""
        # A pixel's ray passes through (camera_x + z·across, z·down, z). Neither slope is ever zero.
        across = (np.arange(WIDTH, dtype=np.float32)[None] + 0.5 - WIDTH / 2) / _FOCAL_PX
        down = (np.arange(HEIGHT, dtype=np.float32)[:, None] + 0.5 - _HORIZON) / _FOCAL_PX
        depth = np.tile(_CAMERA_HEIGHT_M / np.maximum(down, _CAMERA_HEIGHT_M / _BACKDROP_M), WIDTH)
        surface = (depth < _BACKDROP_M - 0.01).astype(np.intp)  # 0 is the backdrop, 1 the road, then the boxes
        for index, (xs, ys, zs) in enumerate(self.boxes, 2):
            # The depths at which the ray crosses the box's two sides, and its top and bottom.
            sides = (xs[:, None, None] - camera_x) / across
            levels = ys[:, None, None] / down
            enters = np.maximum(np.maximum(sides.min(0), levels.min(0)), zs[0])
            leaves = np.minimum(np.minimum(sides.max(0), levels.max(0)), zs[1])
            hit = (enters < leaves) & (enters < depth)
            depth[hit], surface[hit] = enters[hit], index
        # The texture is fixed in space, so both cameras see the same point in the same shade.
        texels_per_m = np.where(surface == 0, np.float32(4), np.float32(16))
        columns = (camera_x + depth * (across + 0.3)) * texels_per_m
        rows = depth * (down + 0.4) * texels_per_m
        shade = cv2.remap(self.texture, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        image = np.clip(self.colours[surface] * shade[..., None], 0, 255)
        return image.astype(np.uint8), depth


def _save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def _write_calibration(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [
        f"P_rect_{camera}: {_FOCAL_PX} 0 {WIDTH / 2} {-_FOCAL_PX * x} 0 {_FOCAL_PX} {_HORIZON} 0 0 0 1 0\n"
        for camera, x in (("02", 0.0), ("03", CAMERA.baseline_m))
    ]
    path.write_text("".join(lines), encoding="utf-8")
