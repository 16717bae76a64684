"""The test scenes under `data.eval_root`, by either protocol."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsweep.data.cache import cached_frames, stamp
from roadsweep.depth.protocol import Scoring
from roadsweep.depth.scenes import DisparityScene, Scene, SceneSplit, scorable
from roadsweep.errors import DataError
from roadsweep.formats.faults import Fault, image_faults
from roadsweep.formats.images import ImageError, image_size
from roadsweep.formats.kitti2015 import read_kitti2015
from roadsweep.formats.kitti_raw import find_drives, read_pair_list, scan_path

EIGEN_LIST = "eigen_test_files.txt"


class EvaluationScenes:
    """`scenes` have an image and ground truth, going by headers alone. Each of the rest has one of `faults`."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self.scenes: list[Scene] = []
        self.faults: list[Fault] = []
        if not scoring.eval_root:
            return
        root = Path(scoring.eval_root)
        if scoring.protocol == "eigen":
            self._add_eigen(root)
        else:
            self._add_kitti2015(root)
        if not self.scenes:
            raise DataError(f"No scene under {root} can be scored. The first fault is {self.faults[0]}")

    def split(self, height: int, width: int) -> SceneSplit:
        """Decode the images. The split's faults are those that the headers did not show."""
        if not self.scenes:
            return scorable([], np.empty((0, height, width, 3), np.uint8), np.empty(0, np.intp))
        images = [scene.left for scene in self.scenes]
        frames, problems = cached_frames(images, stamp(images), height, width)
        rows = np.setdiff1d(np.arange(len(images)), list(problems))
        split = scorable([self.scenes[row] for row in rows], frames, rows)
        faults = image_faults(images, problems) + split.faults
        if not split.scenes:
            raise DataError(f"No scene under {self._scoring.eval_root} can be scored. The first fault is {faults[0]}")
        return replace(split, faults=faults)

    def warnings(self, scored: int) -> list[str]:
        listed = len(self.scenes) + len(self.faults)
        if scored == listed:
            return []
        return [
            f"Only {scored} of the {listed} test scenes can be scored, "
            "so the test scores do not compare with those of the whole set."
        ]

    def _add_kitti2015(self, root: Path) -> None:
        for files in read_kitti2015(root):
            if self._size(files.left) and (size := self._size(files.truth)):
                camera = self._scoring.required_camera(files.truth, files.calibration, size)
                self.scenes.append(DisparityScene(files.truth.stem, "evaluation", files.left, files.truth, camera))

    def _add_eigen(self, root: Path) -> None:
        if not find_drives(root):
            raise DataError(
                f"{root} holds no KITTI raw drive, which data.protocol=eigen scores on. Set data.eval_root to the "
                "folder above the days, or for KITTI stereo 2015 set data.protocol=kitti2015."
            )
        if not self._scoring.eval_list and not (root / EIGEN_LIST).is_file():
            raise DataError(
                f"data.protocol=eigen needs the test frames: set data.eval_list, or put {EIGEN_LIST} in {root}."
            )
        for pair in read_pair_list(root, Path(self._scoring.eval_list or root / EIGEN_LIST)):
            if not (size := self._size(pair.left)):
                continue
            if scan_path(pair).is_file():
                self.scenes.append(self._scoring.laser_scene(pair, size))
            else:
                self.faults.append(Fault(scan_path(pair), None, "the laser scan is missing"))

    def _size(self, image: Path) -> tuple[int, int] | None:
        """None, and a new fault, if the header cannot be read."""
        try:
            return image_size(image)
        except ImageError as error:
            self.faults.append(Fault(image, None, error.problem))
            return None
