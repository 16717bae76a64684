"""Which held-out pairs are scored after each epoch, and against what."""

import numpy as np

from roadsweep.data.samples import spread
from roadsweep.depth.images import DecodedPairs, PairImages, view_rows
from roadsweep.depth.matches import cached_matches
from roadsweep.depth.protocol import Scoring
from roadsweep.depth.scenes import MatchedScene, Scene, SceneSplit, scorable
from roadsweep.stereo.matching import matching_size


class ValidationPairs:
    def __init__(self, images: PairImages, held_out: np.ndarray, limit: int, scoring: Scoring) -> None:
        self._images, self._scoring = images, scoring
        scanned = held_out[[pair.scan is not None for pair in images.select(held_out)]]
        self._has_scans = 2 * len(scanned) >= len(held_out)  # KITTI lacks a scan here and there
        self.reference = "laser scans" if self._has_scans else "semi-global matching"
        self.indices = spread(scanned if self._has_scans else held_out, limit)

        cameras = {index: scoring.camera(images.pairs[index].calibration, images.size(index)) for index in self.indices}
        self._cameras = cameras if all(cameras.values()) else {}  # all pairs are scored by the same metrics
        self.camera = self._cameras.get(self.indices[0])

    def split(self, decoded: DecodedPairs) -> SceneSplit:
        indices = np.intersect1d(self.indices, decoded.sound)
        scenes = self._laser_scenes(indices) if self._has_scans else self._matched_scenes(indices)
        return scorable(scenes, decoded.frames, view_rows(indices)[:, 0])

    def _laser_scenes(self, indices: np.ndarray) -> list[Scene]:
        return [self._scoring.laser_scene(self._images.pairs[index], self._images.size(index)) for index in indices]

    def _matched_scenes(self, indices: np.ndarray) -> list[Scene]:
        if not len(indices):
            return []
        pairs = self._images.select(indices)
        left_matches = cached_matches(pairs, *matching_size(*self._images.size(indices[0])))[:, 0]
        return [
            MatchedScene(pair.name, pair.clip, pair.left, pair.left, self._cameras.get(index), matched)
            for index, pair, matched in zip(indices, pairs, left_matches, strict=True)
        ]
