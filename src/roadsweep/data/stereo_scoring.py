"""Which scenes are scored, against what, and with which camera."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from roadsweep.data.stereo_scenes import DisparityScene, LaserScene, Scene
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE, Calibration, Camera
from roadsweep.formats.drive import Fault
from roadsweep.formats.images import ImageError, image_size
from roadsweep.formats.kitti2015 import read_kitti2015
from roadsweep.formats.kitti_raw import check_protocol, read_pair_list, scan_path
from roadsweep.formats.laser import laser_projection
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.metrics import CROPS, KITTI_BASELINE_M, KITTI_FOCAL_PX

EIGEN_LIST = "eigen_test_files.txt"


@dataclass(eq=False)
class Scoring:
    """The data config's scoring keys, and the scenes that they make."""

    protocol: str | None
    eval_root: Path | None
    eval_list: Path | None
    focal_px: float | None
    baseline_m: float | None
    laser_cap_m: float
    laser_crop: Literal["garg", "eigen"] | None

    def __post_init__(self) -> None:
        check_protocol(self.protocol)
        if self.eval_root and not self.protocol:
            raise ConfigError("data.eval_root needs data.protocol=kitti2015 or data.protocol=eigen.")
        if self.eval_list and not (self.eval_root and self.protocol == "eigen"):
            raise ConfigError("data.eval_list needs data.protocol=eigen, and data.eval_root set to KITTI raw.")
        given = [value for value in (self.focal_px, self.baseline_m) if value is not None]
        if len(given) == 1 or any(value <= 0 for value in given):
            raise ConfigError("Set both data.focal_px and data.baseline_m, each above 0, or neither.")
        if self.laser_crop not in CROPS or self.laser_cap_m <= 0:
            raise ConfigError("data.laser_crop must be garg, eigen or null, and data.laser_cap_m above 0.")
        self._calibration = cache(Calibration)

    def camera(self, calibration: Path | None, size: tuple[int, int]) -> Camera | None:
        """For images stored at (height, width): from the config, else the calibration file, else KITTI's widths."""
        width = size[1]
        if self.focal_px and self.baseline_m:
            return Camera(self.focal_px / width, self.baseline_m)
        if calibration:
            return self._calibration(calibration).camera(size)
        return Camera(KITTI_FOCAL_PX[width] / width, KITTI_BASELINE_M) if width in KITTI_FOCAL_PX else None

    def test_scenes(self) -> tuple[list[Scene], list[Fault]]:
        """The scenes under `eval_root`, and a fault for each that lacks a readable image or its ground truth."""
        scenes: list[Scene] = []
        faults: list[Fault] = []

        def size_of(path: Path) -> tuple[int, int] | None:
            try:
                return image_size(path)
            except ImageError as error:
                faults.append(Fault(path, None, error.problem))
                return None

        if self.eval_root and self.protocol == "eigen":
            for pair in read_pair_list(self.eval_root, self._eigen_list(self.eval_root)):
                if not (size := size_of(pair.left)):
                    continue
                if scan_path(pair).is_file():
                    scenes.append(self.laser_scene(pair, size))
                else:
                    faults.append(Fault(scan_path(pair), None, "the laser scan is missing"))
        elif self.eval_root:
            for scene in read_kitti2015(self.eval_root):
                if size_of(scene.left) and (size := size_of(scene.truth)):
                    camera = self._required_camera(scene.truth, scene.calibration, size)
                    scenes.append(DisparityScene(scene.truth.stem, "evaluation", scene.left, scene.truth, camera))
        return scenes, faults

    def laser_scene(self, pair: StereoPair, size: tuple[int, int]) -> Scene:
        calibration = self._calibration(pair.left.parents[3] / CAMERA_FILE)
        camera = self._required_camera(pair.left, calibration.path, size)
        geometry = laser_projection(calibration), calibration.size(size)
        return LaserScene(
            pair.name, pair.clip, pair.left, scan_path(pair), camera, *geometry, self.laser_cap_m, self.laser_crop
        )

    def _required_camera(self, image: Path, calibration: Path | None, size: tuple[int, int]) -> Camera:
        if camera := self.camera(calibration, size):
            return camera
        raise DataError(
            f"The camera of {image} is unknown: it has no calibration file, and its width of {size[1]} pixels is none "
            f"of KITTI's ({', '.join(map(str, sorted(KITTI_FOCAL_PX)))}). Set data.focal_px (in pixels at that "
            "width) and data.baseline_m."
        )

    def _eigen_list(self, root: Path) -> Path:
        if self.eval_list is None and not (root / EIGEN_LIST).is_file():
            raise DataError(
                f"data.protocol=eigen needs the test frames: set data.eval_list, or put {EIGEN_LIST} in {root}."
            )
        return self.eval_list or root / EIGEN_LIST
