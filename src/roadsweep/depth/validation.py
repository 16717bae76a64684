"""Which pairs are held out, so that no near copy of them is trained on, and what they are scored against."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from roadsweep.data.folds import held_out_stretches
from roadsweep.data.samples import spread
from roadsweep.depth.cameras import Cameras
from roadsweep.depth.pairs import DecodedPairs, PairImages, cached_matches, view_rows
from roadsweep.depth.protocol import ProtocolSettings
from roadsweep.depth.scenes import MatchedScene, Scene, SceneSplit, scorable
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE
from roadsweep.stereo.matching import matching_size

LARGEST_SHARE = 1 / 3  # of all pairs, for a clip that is held out whole
GAP = 10  # pairs left unused before the held-out end of a clip: a second of KITTI


def split_pairs(
    images: PairImages, fraction: float, folds: int | None = None, fold: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the usable pairs that are trained on, and of those that are held out."""
    pairs = images.select(images.usable)
    if any(pair.held_out for pair in images.pairs):
        if folds:
            raise ConfigError("data.folds would mix the train and val folders. To allow it, add +data.source.pool=true")
        held = np.array([pair.held_out for pair in pairs], bool)
        if held.all() or not held.any():
            raise DataError("The train or the val folder has no usable pair. Mend the images, or remove that folder.")
        return images.usable[~held], images.usable[held]
    clips = [pair.clip for pair in pairs]
    train, held_out = split_fold(clips, folds, fold) if folds else split_clips(clips, fraction)
    return images.usable[train], images.usable[held_out]


def split_fold(clips: Sequence[str], folds: int, fold: int) -> tuple[np.ndarray, np.ndarray]:
    """As `split_clips`, for one fold. A block within a clip has a gap on each side."""
    names = np.array(clips)
    members = [np.flatnonzero(names == clip) for clip in dict.fromkeys(clips)]
    train, held_out = [], []
    for own, held in zip(members, held_out_stretches(list(map(len, members)), folds, fold), strict=True):
        gap = min(GAP, len(held) // 2)
        train += [own[: max(held.start - gap, 0)], own[held.stop + gap :]]
        held_out.append(own[held.start : held.stop])
    return np.sort(np.concatenate(train)), np.sort(np.concatenate(held_out))


def split_clips(clips: Sequence[str], fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Training and held-out indices of pairs in time order, from each pair's clip. No seed enters."""
    if len(clips) < 2:
        raise DataError(f"Training needs at least 2 usable pairs, one of them for validation, and found {len(clips)}.")
    sizes, names = Counter(clips), np.array(clips)
    if whole := _whole_clips(sizes, fraction):
        held = np.isin(names, whole)
        return np.flatnonzero(~held), np.flatnonzero(held)
    [(longest_clip, _)] = sizes.most_common(1)
    longest = np.flatnonzero(names == longest_clip)
    count = max(1, min(round(fraction * len(clips)), len(longest) // 2))
    gap = min(GAP, count // 2)
    return np.delete(np.arange(len(clips)), longest[-count - gap :]), longest[-count:]


def _whole_clips(sizes: Counter[str], fraction: float) -> list[str]:
    """Clips that add up to between a half and one and a half times the fraction, else the next best, else none."""
    wanted = fraction * sizes.total()
    chosen, held = [], 0
    for clip in sorted(sizes, key=lambda clip: zlib.crc32(ascii(clip).encode())):  # mixes days and places
        if held < wanted and held + sizes[clip] <= 1.5 * wanted:
            chosen.append(clip)
            held += sizes[clip]
    if held >= wanted / 2:
        return chosen
    smallest = min(sizes.keys() - chosen, key=lambda clip: (sizes[clip], clip))
    return [smallest] if sizes[smallest] <= LARGEST_SHARE * sizes.total() else []


class ValidationPairs:
    """At most `limit` of the held-out pairs, evenly spaced, which are scored after each epoch.

    `indices` are theirs among all pairs, and `reference` says in words what they are scored against. `camera` is the
    first one's, or None unless each has one.
    """

    def __init__(
        self, images: PairImages, held_out: np.ndarray, limit: int, protocol: ProtocolSettings, cameras: Cameras
    ) -> None:
        self._images, self._protocol, self._cameras = images, protocol, cameras
        scanned = held_out[[pair.scan is not None for pair in images.select(held_out)]]
        # KITTI lacks a scan here and there. Scans are projected into the frames as they are stored.
        self._has_scans = 2 * len(scanned) >= len(held_out) and not images.rig.key
        self.reference = "laser scans" if self._has_scans else "semi-global matching"
        self.indices = spread(scanned if self._has_scans else held_out, limit)

        known = {index: cameras.of_pair(images.pairs[index], images.size(index)) for index in self.indices}
        self._camera_of = known if all(known.values()) else {}  # all pairs are scored by the same metrics
        self.camera = self._camera_of.get(self.indices[0])

    def split(self, decoded: DecodedPairs) -> SceneSplit:
        """Those that could be decoded, each with its reference."""
        indices = np.intersect1d(self.indices, decoded.sound)
        scenes = [self._laser_scene(index) for index in indices] if self._has_scans else self._matched_scenes(indices)
        return scorable(scenes, decoded.frames, view_rows(indices)[:, 0])

    def _laser_scene(self, index: int) -> Scene:
        pair, size = self._images.pairs[index], self._images.size(index)
        calibration = self._cameras.calibration(pair.calibration or pair.left.parents[3] / CAMERA_FILE)
        given = self._cameras.for_pairs
        camera = given.at(size[1]) if given else calibration.camera(size)
        return self._protocol.laser_scene(pair, size, camera, calibration)

    def _matched_scenes(self, indices: np.ndarray) -> list[Scene]:
        if not len(indices):
            return []
        pairs = self._images.select(indices)
        rig = self._images.rig
        height, width = matching_size(*rig.view_size(self._images.size(indices[0])))
        left_matches = cached_matches(pairs, height, width, rig)[:, 0]
        return [
            MatchedScene(pair.name, pair.clip, pair.left, pair.left, self._camera_of.get(index), matched)
            for index, pair, matched in zip(indices, pairs, left_matches, strict=True)
        ]
