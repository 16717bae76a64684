"""The images of stereo pairs: which are sound, whether their two views fit together, and what matching finds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roadsweep.data.cache import (
    Warp,
    cached_array,
    cached_digests,
    cached_frames,
    cached_sketches,
    decoding_threads,
    stamp,
)
from roadsweep.data.samples import spread
from roadsweep.depth.rig import NO_CROP, Rig
from roadsweep.errors import DataError
from roadsweep.formats.faults import Fault, damage_error, image_faults
from roadsweep.formats.images import image_size
from roadsweep.formats.rectification import read_calibration, same_shape
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.checks import Geometry
from roadsweep.stereo.matching import match_views, resize_sparse

CLIPS_CHECKED, PAIRS_CHECKED = 12, 24  # for their geometry
_MATCHER_VERSION = 1  # raise it when the matcher's results change


class DecodedPairs(NamedTuple):
    """All pairs at a network's input size."""

    frames: np.ndarray  # uint8 (2 × pairs, H, W, 3), each left view before its right one
    sound: np.ndarray  # the usable pairs of which both views could be decoded
    faults: list[Fault]  # of the other usable pairs


def view_rows(pairs: np.ndarray) -> np.ndarray:
    """(n, 2): where the left and the right view of each pair lie among paths and frames."""
    return 2 * pairs[:, None] + np.arange(2)


class PairImages:
    """A pair is known by its index. It is usable if its views' headers can be read, and give one size.

    `rig` rectifies the frames by the file `calibration`, and crops them.
    """

    def __init__(
        self, pairs: Sequence[StereoPair], calibration: str | None = None, crop: tuple[float, float] = NO_CROP
    ) -> None:
        self.pairs = list(pairs)
        self.paths = [path for pair in self.pairs for path in (pair.left, pair.right)]
        self.stamp = stamp(self.paths)
        self._sizes, problems = cached_array(
            f"sizes-{self.stamp.key}",
            (len(self.paths), 2),
            np.int32,
            lambda row: np.array(image_size(self.paths[row])),
            "image sizes",
            decoding_threads(self.paths),
        )
        every_pair = np.arange(len(self.pairs))
        problems |= self._lone_views() | self._mismatches(_without(every_pair, problems))
        self.usable = _without(every_pair, problems)
        self.faults = image_faults(self.paths, problems)
        self.rig = Rig(None, crop)
        if calibration and len(self.usable):
            self.rig = Rig(read_calibration(Path(calibration), self._only_shape()), crop)

    def select(self, pairs: np.ndarray) -> list[StereoPair]:
        """The pairs with these indices."""
        return [self.pairs[pair] for pair in pairs]

    def size(self, pair: int) -> tuple[int, int]:
        """Height and width, as stored."""
        height, width = self._sizes[2 * pair].tolist()
        return height, width

    def decode(self, height: int, width: int) -> DecodedPairs:
        """Through the cache, so that only a sweep's first trial waits for it."""
        rig = self.rig
        warp = Warp(rig.key, lambda frame, row: rig.rectified(frame, row % 2)) if rig.calibration else None
        frames, problems = cached_frames(self.paths, self.stamp, height, width, rig.crop, warp)
        usable = set(self.usable.tolist())
        new_problems = {row: problem for row, problem in problems.items() if row // 2 in usable}
        return DecodedPairs(frames, _without(self.usable, problems), image_faults(self.paths, new_problems))

    def sketches(self) -> np.ndarray:
        """(2 × pairs, 24, 32): the thumbnails by which copies are found. After `decode`, they cost nothing."""
        return cached_sketches(self.paths, self.stamp)

    def digests(self) -> np.ndarray:
        """(2 × pairs, 32): the hash of each file."""
        return cached_digests(self.paths, self.stamp)

    def _only_shape(self) -> tuple[int, int]:
        """The first pair's size, which all others must be scaled copies of, since one calibration describes them."""
        first = self.size(self.usable[0])
        for pair in self.usable:
            if not same_shape(size := self.size(pair), first):
                raise DataError(
                    f"{self.pairs[pair].left} is {size[1]}×{size[0]} and {self.pairs[self.usable[0]].left} is "
                    f"{first[1]}×{first[0]}, so data.calibration cannot fit both. Keep one rig's pairs in data.root."
                )
        return first

    def _lone_views(self) -> dict[int, str]:
        """The problem with each view that is missing beside its partner."""
        missing = set(self.stamp.missing)
        problems = {}
        for row, path in enumerate(self.paths if missing else []):
            partner = self.paths[row + 1 if row % 2 == 0 else row - 1]
            if path in missing and partner not in missing:
                problems[row] = f"the image is missing, so {partner} has no partner"
        return problems

    def _mismatches(self, pairs: np.ndarray) -> dict[int, str]:
        """The problem with each right view whose size is not its partner's."""
        rows = view_rows(pairs)
        differ = (self._sizes[rows[:, 0]] != self._sizes[rows[:, 1]]).any(axis=1)
        problems = {}
        for left, right in rows[differ].tolist():
            left_size, right_size = (f"{width}×{height}" for height, width in self._sizes[[left, right]])
            problems[right] = f"its size is {right_size}, but its partner {self.paths[left]} is {left_size}"
        return problems


def _without(pairs: np.ndarray, problems: dict[int, str]) -> np.ndarray:
    """The pairs that have a problem in neither view."""
    return np.setdiff1d(pairs, [row // 2 for row in problems])


def cached_matches(pairs: Sequence[StereoPair], height: int, width: int, rig: Rig) -> np.ndarray:
    """Float16 (n, 2, height, width): each pair's left- and right-view disparity, 0 where unknown."""

    def match(index: int) -> np.ndarray:
        views = match_views(*rig.views(pairs[index]))
        return np.stack([resize_sparse(view, height, width) for view in views])

    paths = [path for pair in pairs for path in (pair.left, pair.right)]
    key = f"matches{_MATCHER_VERSION}-{stamp(paths).key}-{height}x{width}{rig.key}"
    shape = len(pairs), 2, height, width
    label = f"{len(pairs):,} matched pairs"
    matches, problems = cached_array(key, shape, np.float16, match, label, decoding_threads(paths))
    if problems:
        raise damage_error(image_faults([pair.left for pair in pairs], problems))
    return matches


def clip_geometries(pairs: Sequence[StereoPair], rig: Rig) -> dict[str, Geometry]:
    """Matched corners from a few pairs of a few clips. Clips are judged apart, since one alone may be swapped."""
    members = defaultdict(list)
    for index, pair in enumerate(pairs):
        members[pair.clip].append(index)
    clips = spread(np.array(list(members)), CLIPS_CHECKED).tolist()

    def views(clip: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index in spread(np.array(members[clip]), PAIRS_CHECKED // len(clips)):
            with suppress(DataError):  # damage is listed when every image is decoded
                yield rig.views(pairs[index])

    return {clip: Geometry.of(views(clip)) for clip in clips}


def geometry_error(geometries: dict[str, Geometry], rig: Rig) -> DataError | None:
    """The refusal of clips that nothing could be learned from, if there are any."""
    if not (defects := _by_clip(geometries, Geometry.defect)):
        return None
    remarks = rig.calibration.remarks if rig.calibration else []
    return DataError("\n".join([*defects, *remarks, "To train on them anyway, set data.check_geometry=false"]))


def geometry_warnings(geometries: dict[str, Geometry]) -> list[str]:
    """Every defect and doubt, with its clips."""
    return _by_clip(geometries, lambda geometry: geometry.defect() or geometry.doubt())


def _by_clip(geometries: dict[str, Geometry], judge: Callable[[Geometry], str | None]) -> list[str]:
    """Each finding once, with the clips that it applies to."""
    clips = defaultdict(list)
    for clip, geometry in geometries.items():
        clips[judge(geometry)].append(clip)
    return [f"In {', '.join(names)}, {finding}" for finding, names in clips.items() if finding]
