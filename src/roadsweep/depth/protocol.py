"""The evaluation protocols: their settings, and the test scenes that they find under `data.eval_root`."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from roadsweep.data.cache import cached_frames, cached_sketches, stamp
from roadsweep.depth.cameras import Cameras, GivenCamera, Size
from roadsweep.depth.scenes import DepthScene, DisparityScene, LaserScene, SceneSplit, scorable
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE, Calibration, Camera, laser_projection
from roadsweep.formats.faults import Fault, image_faults
from roadsweep.formats.images import ImageError, image_size
from roadsweep.formats.kitti2015 import images_without_truth, read_kitti2015
from roadsweep.formats.kitti_depth import ANNOTATED, MAPS, SelectedScene, annotated_map, read_focal_px, read_selection
from roadsweep.formats.kitti_raw import check_protocol, find_drives, read_pair_list, scan_path
from roadsweep.formats.stereo import StereoPair, some_of
from roadsweep.stereo.metrics import CROPS, KITTI_BASELINE_M, Crop
from roadsweep.task import is_amount

EIGEN_LIST = "eigen_test_files.txt"
LISTED = ("eigen", "annotated")  # the protocols that score listed frames of KITTI raw


@dataclass(frozen=True)
class ProtocolSettings:
    """The keys of conf/data/base_stereo.yaml that say which scenes are scored and how, checked."""

    protocol: str | None
    eval_root: str | None
    eval_list: str | None
    laser_cap_m: float
    laser_crop: Crop

    def __post_init__(self) -> None:
        check_protocol(self.protocol)
        if self.eval_root and not self.protocol:
            raise ConfigError("data.eval_root needs data.protocol=kitti2015, eigen or annotated.")
        if self.eval_list and not (self.eval_root and self.protocol in LISTED):
            raise ConfigError(
                "data.eval_list needs data.protocol=eigen or annotated, and data.eval_root set to KITTI raw."
            )
        if self.laser_crop not in CROPS or not (is_amount(self.laser_cap_m) and self.laser_cap_m):
            raise ConfigError("data.laser_crop must be garg, eigen or null, and data.laser_cap_m above 0.")

    def laser_scene(self, pair: StereoPair, size: Size, camera: Camera, calibration: Calibration) -> LaserScene:
        """The left view of a pair that is stored at `size`, to be scored against its laser scan."""
        return LaserScene(
            pair.name,
            pair.clip,
            pair.left,
            origin=pair.scan or scan_path(pair),
            camera=camera,
            projection=laser_projection(calibration),
            size=calibration.size(size),
            cap_m=self.laser_cap_m,
            crop=self.laser_crop,
        )


PROTOCOL_KEYS = tuple(field.name for field in fields(ProtocolSettings))


class EvaluationScenes:
    """`scenes` have an image and ground truth, going by headers alone. Each of the rest has one of `faults`."""

    def __init__(self, settings: ProtocolSettings, cameras: Cameras) -> None:
        self._settings, self._cameras = settings, cameras
        self.scenes: list[DisparityScene | DepthScene] = []
        self.faults: list[Fault] = []
        self._without_truth: list[Path] = []
        self._unannotated = 0  # listed frames
        if not settings.eval_root:
            return
        root = Path(settings.eval_root)
        if settings.protocol == "eigen":
            self._add_eigen(root)
        elif settings.protocol == "annotated" and (selection := read_selection(root)):
            self._add_selection(selection)
        elif settings.protocol == "annotated":
            self._add_annotated(root)
        else:
            self._add_kitti2015(root)
        if not self.scenes:
            raise DataError(f"No scene under {root} can be scored. The first fault is {self.faults[0]}")

    @property
    def images(self) -> list[Path]:
        """Each scene's left image."""
        return [scene.left for scene in self.scenes]

    def sketches(self) -> np.ndarray:
        """(scenes, 24, 32): the thumbnails by which copies are found."""
        return cached_sketches(self.images, stamp(self.images))

    def split(self, height: int, width: int) -> SceneSplit:
        """Decode the images at a network's input size. The split's faults are those that the headers did not show."""
        if not self.scenes:
            return scorable([], np.empty((0, height, width, 3), np.uint8), np.empty(0, np.intp))
        images = self.images
        frames, problems = cached_frames(images, stamp(images), height, width)
        rows = np.setdiff1d(np.arange(len(images)), list(problems))
        split = scorable([self.scenes[row] for row in rows], frames, rows)
        faults = image_faults(images, problems) + split.faults
        if not split.scenes:
            raise DataError(f"No scene under {self._settings.eval_root} can be scored. The first fault is {faults[0]}")
        return replace(split, faults=faults)

    def warnings(self, scored: int) -> list[str]:
        """What is left out, if `scored` of the scenes are sound."""
        found = []
        if scored != (listed := len(self.scenes) + len(self.faults)):
            found.append(
                f"Only {scored} of the {listed} test scenes can be scored, "
                "so the test scores do not compare with those of the whole set."
            )
        if self._unannotated:
            found.append(
                f"{self._unannotated:,} of the {listed + self._unannotated:,} listed frames have no annotated depth "
                "map, and are left out. Published scores are on 652 of Eigen's 697."
            )
        if self._without_truth:
            found.append(
                f"These test images are left out: {some_of([path.name for path in self._without_truth])}. "
                f"To score them, put ground truth of the same names in {self.scenes[0].origin.parent}."
            )
        return found

    def _add_kitti2015(self, root: Path) -> None:
        found = read_kitti2015(root)
        self._without_truth = images_without_truth(found)
        for files in found:
            if self._size(files.left) and (size := self._size(files.truth)):
                camera = self._cameras.of_scene(files.left, files.calibration, size)
                self.scenes.append(DisparityScene(files.truth.stem, "evaluation", files.left, files.truth, camera))

    def _listed_pairs(self, root: Path) -> list[StereoPair]:
        protocol = f"data.protocol={self._settings.protocol}"
        if not find_drives(root):
            raise DataError(
                f"{root} holds no KITTI raw drive, which {protocol} scores on. Set data.eval_root to the "
                "folder above the days, or for KITTI stereo 2015 set data.protocol=kitti2015."
            )
        if not self._settings.eval_list and not (root / EIGEN_LIST).is_file():
            raise DataError(f"{protocol} needs the test frames: set data.eval_list, or put {EIGEN_LIST} in {root}.")
        return read_pair_list(root, Path(self._settings.eval_list or root / EIGEN_LIST))

    def _add_eigen(self, root: Path) -> None:
        for pair in self._listed_pairs(root):
            if not (size := self._size(pair.left)):
                continue
            if not scan_path(pair).is_file():
                self.faults.append(Fault(scan_path(pair), None, "the laser scan is missing"))
                continue
            calibration = self._cameras.calibration(pair.left.parents[3] / CAMERA_FILE)
            camera = self._cameras.of_scene(pair.left, calibration.path, size)
            self.scenes.append(self._settings.laser_scene(pair, size, camera, calibration))

    def _add_annotated(self, root: Path) -> None:
        for pair in self._listed_pairs(root):
            if not (truth := annotated_map(root, pair)):
                self._unannotated += 1
            elif self._size(pair.left) and (size := self._size(truth)):
                camera = self._cameras.of_scene(pair.left, pair.calibration, size)
                self._add_depth_scene(pair.name, pair.clip, pair.left, truth, camera)
        if not (self.scenes or self.faults):
            raise DataError(
                f"No listed frame has an annotated depth map, such as {ANNOTATED}/val/DRIVE/{MAPS}/FRAME.png. "
                f"Put or link {ANNOTATED} in {root}, or beside it."
            )

    def _add_selection(self, selection: list[SelectedScene]) -> None:
        if self._settings.eval_list:
            raise ConfigError("The cropped set is scored whole. Leave out data.eval_list.")
        for files in selection:
            if self._size(files.left) and (size := self._size(files.truth)):
                given = self._cameras.for_scenes or GivenCamera(read_focal_px(files.intrinsics), KITTI_BASELINE_M)
                self._add_depth_scene(files.name, files.drive, files.left, files.truth, given.at(size[1]))

    def _add_depth_scene(self, name: str, drive: str, left: Path, truth: Path, camera: Camera) -> None:
        cap_m, crop = self._settings.laser_cap_m, self._settings.laser_crop
        self.scenes.append(DepthScene(name, drive, left, truth, camera, cap_m, crop))

    def _size(self, image: Path) -> Size | None:
        """None, and a new fault, if the header cannot be read."""
        try:
            return image_size(image)
        except ImageError as error:
            self.faults.append(Fault(image, None, error.problem))
            return None
