"""The image files of stereo pairs, and which pairs have two sound views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roadsweep.data.cache import cached_array, cached_frames, stamp
from roadsweep.formats.faults import Fault, image_faults
from roadsweep.formats.images import image_size
from roadsweep.formats.stereo import StereoPair


class DecodedPairs(NamedTuple):
    frames: np.ndarray
    sound: np.ndarray  # the usable pairs of which both views could be decoded
    faults: list[Fault]  # of the other usable pairs


def view_rows(pairs: np.ndarray) -> np.ndarray:
    """(n, 2): where the left and the right view of each pair lie among paths and frames."""
    return 2 * pairs[:, None] + np.arange(2)


class PairImages:
    """A pair is known by its index. It is usable if its views' headers can be read, and give one size."""

    def __init__(self, pairs: Sequence[StereoPair]) -> None:
        self.pairs = list(pairs)
        self.paths = [path for pair in self.pairs for path in (pair.left, pair.right)]
        self.stamp = stamp(self.paths)
        self._sizes, problems = cached_array(
            f"sizes-{self.stamp.key}",
            (len(self.paths), 2),
            np.int32,
            lambda row: np.array(image_size(self.paths[row])),
            "image sizes",
        )
        problems |= self._mismatches(_without(np.arange(len(self.pairs)), problems))
        self.usable = _without(np.arange(len(self.pairs)), problems)
        self.faults = image_faults(self.paths, problems)

    def select(self, pairs: np.ndarray) -> list[StereoPair]:
        return [self.pairs[pair] for pair in pairs]

    def size(self, pair: int) -> tuple[int, int]:
        """Height and width, as stored."""
        height, width = self._sizes[2 * pair].tolist()
        return height, width

    def decode(self, height: int, width: int) -> DecodedPairs:
        frames, problems = cached_frames(self.paths, self.stamp, height, width)
        usable = set(self.usable.tolist())
        new_problems = {row: problem for row, problem in problems.items() if row // 2 in usable}
        return DecodedPairs(frames, _without(self.usable, problems), image_faults(self.paths, new_problems))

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
