"""The settings that scoring follows, and the camera that they give each image."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from roadsweep.depth.scenes import LaserScene, Scene
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE, Calibration, Camera, laser_projection
from roadsweep.formats.kitti_raw import check_protocol, scan_path
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.metrics import CROPS, KITTI_BASELINE_M, KITTI_FOCAL_PX, Crop


@dataclass(eq=False)
class Scoring:
    """The data config's scoring keys, checked."""

    protocol: str | None
    eval_root: str | None
    eval_list: str | None
    focal_px: float | None
    baseline_m: float | None
    laser_cap_m: float
    laser_crop: Crop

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

    def laser_scene(self, pair: StereoPair, size: tuple[int, int]) -> Scene:
        calibration = self._calibration(pair.left.parents[3] / CAMERA_FILE)
        camera = self.required_camera(pair.left, calibration.path, size)
        return LaserScene(
            pair.name,
            pair.clip,
            pair.left,
            origin=scan_path(pair),
            camera=camera,
            projection=laser_projection(calibration),
            size=calibration.size(size),
            cap_m=self.laser_cap_m,
            crop=self.laser_crop,
        )

    def required_camera(self, image: Path, calibration: Path | None, size: tuple[int, int]) -> Camera:
        if camera := self.camera(calibration, size):
            return camera
        raise DataError(
            f"The camera of {image} is unknown: it has no calibration file, and its width of {size[1]} pixels is none "
            f"of KITTI's ({', '.join(map(str, sorted(KITTI_FOCAL_PX)))}). Set data.focal_px (in pixels at that "
            "width) and data.baseline_m."
        )
