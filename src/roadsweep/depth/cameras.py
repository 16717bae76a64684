"""Which camera took an image. Depth in metres depends on it, so it is never guessed."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import Calibration, Camera
from roadsweep.formats.kitti2015 import CALIBRATIONS
from roadsweep.formats.rectification import Size, StereoCalibration
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.metrics import KITTI_BASELINE_M, KITTI_FOCAL_PX
from roadsweep.task import is_amount

_KITTI_SIZES = {(375, 1242), (376, 1241), (374, 1238), (370, 1226), (370, 1224)}  # one for each recording day
_KITTI_FOLDERS = {"image_2", "image_02"}
_BASELINES_M = (0.02, 0.8)  # in centimetres, millimetres or chessboard squares, a rig's baseline is above these
_TOLERANCE = 0.02  # KITTI's own widths differ by 1.5%, and its calibrated baseline from the nominal one by 1.3%


@dataclass(frozen=True)
class GivenCamera:
    """A camera from the settings. Its focal length is in pixels of the images that it was given for."""

    focal_px: float
    baseline_m: float

    def at(self, width: int) -> Camera:
        """The camera, if those images are `width` pixels wide."""
        return Camera(self.focal_px / width, self.baseline_m)


def given_camera(focal_px: float | None, baseline_m: float | None, prefix: str = "data.") -> GivenCamera | None:
    """Two settings, checked. `prefix` completes their keys in the message."""
    if focal_px is None and baseline_m is None:
        return None
    if not (focal_px and baseline_m and is_amount(focal_px) and is_amount(baseline_m)):
        raise ConfigError(f"Set both {prefix}focal_px and {prefix}baseline_m, each above 0, or neither.")
    return GivenCamera(focal_px, baseline_m)


class UnknownCameraError(DataError):
    """A test scene cannot be scored, for want of its camera. `cause` says why, and the message adds the remedy."""

    def __init__(self, cause: str, prefix: str = "+data.eval_") -> None:
        super().__init__(cause, prefix)
        self.cause, self.prefix = cause, prefix

    def __str__(self) -> str:
        return (
            f"{self.cause} Give the scenes' camera with {self.prefix}focal_px (in pixels at their width) and "
            f"{self.prefix}baseline_m, or put their calibration files in {CALIBRATIONS}/ beside the ground truth."
        )


class Cameras:
    """Chooses each image's camera, from what was given for the pairs and for the test scenes, and from files.

    `pair_width` is the width of the images that `for_pairs` describes. It is None if the scenes have nothing to do
    with those pairs.
    """

    def __init__(
        self,
        for_pairs: GivenCamera | None = None,
        for_scenes: GivenCamera | None = None,
        pair_width: float | None = None,
    ) -> None:
        self.for_pairs, self.for_scenes, self.pair_width = for_pairs, for_scenes, pair_width
        self.calibration = cache(Calibration)  # thousands of pairs share one file

    def of_pair(self, pair: StereoPair, size: Size) -> Camera | None:
        """The given one, else the calibration file's, else KITTI's for its own images."""
        if self.for_pairs:
            return self.for_pairs.at(size[1])
        if pair.calibration:
            return self.calibration(pair.calibration).camera(size)
        return _kitti_camera(pair.left, size)

    def of_scene(self, image: Path, calibration: Path | None, size: Size) -> Camera:
        """The one given for the scenes, else the calibration file's, else KITTI's, or the pairs' at their width."""
        if self.for_scenes:
            return self.for_scenes.at(size[1])
        if calibration:
            return self.calibration(calibration).camera(size)

        kitti, borrowed = _kitti_camera(image, size), None
        if self.for_pairs and self.pair_width and is_close(self.pair_width, size[1]):
            borrowed = self.for_pairs.at(size[1])
        if kitti and borrowed and not is_close(kitti.focal_baseline(1), borrowed.focal_baseline(1)):
            raise UnknownCameraError(
                f"The camera of {image} is in doubt: it is as wide as the pairs, but it also looks like KITTI's, "
                f"which has {KITTI_FOCAL_PX[size[1]]} pixels and {KITTI_BASELINE_M} m."
            )
        if camera := borrowed or kitti:
            return camera

        cause = (
            f"The camera of {image} is unknown: it has no calibration file, "
            f"and at {size[1]}×{size[0]} it is not one of KITTI's images."
        )
        if self.for_pairs:
            cause += (
                f" The run's {self.for_pairs.focal_px} pixels and {self.for_pairs.baseline_m} m were given for other "
                + (f"images, {self.pair_width:.0f} wide." if self.pair_width else "images.")
            )
        raise UnknownCameraError(cause)

    def warnings(self) -> list[str]:
        """What the user should know about the pairs' camera."""
        return []


class CalibratedCameras(Cameras):
    """The pairs have the camera of their rectified views. Test scenes are framed otherwise, so they never borrow it.

    `focal_px` and `baseline_m` are the settings, which complete what the file leaves open.
    """

    def __init__(
        self,
        calibration: StereoCalibration,
        focal_px: float | None,
        baseline_m: float | None,
        for_scenes: GivenCamera | None,
    ) -> None:
        super().__init__(for_scenes=for_scenes)
        focal, self._length = calibration.rectification.focal, calibration.baseline
        if focal and focal_px is not None:
            raise ConfigError("data.calibration gives the focal length. Leave out data.focal_px.")
        if not focal and (given := given_camera(focal_px, baseline_m)):
            focal = given.at(calibration.rectification.frame_size[1]).focal / calibration.kept_width
        if baseline_m is None and self._length and _BASELINES_M[0] <= self._length <= _BASELINES_M[1]:
            baseline_m = self._length
        self.camera = Camera(focal, baseline_m) if focal and baseline_m else None

    def of_pair(self, pair: StereoPair, size: Size) -> Camera | None:
        """The same for all."""
        return self.camera

    def warnings(self) -> list[str]:
        """Why the camera is unknown, if it is."""
        if self.camera:
            return []
        if not self._length:
            return ["The calibration's maps come without Q, so there are no metres. Save Q too, or give the camera."]
        return [
            f"The calibration's baseline, {self._length:.4g}, is in the unit of its chessboard's squares, and does not "
            f"look like metres. For depth in metres, add data.baseline_m: {self._length / 1000:.4g} if that unit is "
            f"the millimetre, or {self._length:.4g} times a square's side in metres if it is the square."
        ]


def _kitti_camera(image: Path, size: Size) -> Camera | None:
    """A width alone proves nothing: KITTI's images are known by their exact size together with their folder."""
    folders = {image.parent.name, image.parent.parent.name}
    if size not in _KITTI_SIZES or not folders & _KITTI_FOLDERS:
        return None
    return Camera(KITTI_FOCAL_PX[size[1]] / size[1], KITTI_BASELINE_M)


def is_close(one: float, other: float) -> bool:
    """Whether two measures may be of one camera."""
    return abs(one / other - 1) <= _TOLERANCE
