"""What the core asks of a data set, in the same form for every task."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Samples:
    """One split. Sample i is `frames[rows[i]]`, such as a window in time order, with row i of each column."""

    frames: NDArray[np.uint8]  # (cached frames, H, W, 3), memory-mapped
    rows: NDArray[np.integer]  # (samples, frames in each)
    columns: dict[str, NDArray]  # targets and other inputs, each (samples, ...), under their names in a batch

    def __len__(self) -> int:
        return len(self.rows)


class Data(Protocol):
    """What `data._target_` builds. Building it should be quick, with images decoded only when they are needed."""

    batch_size: int

    def identity(self) -> dict[str, str]:
        """Hashes that survive moving the data: `fingerprint`, of names and labels, and `content`, of the images.

        `labels` may hash further labels, which must not change during a run, but leave runs comparable.
        `read_differently` may say why an earlier release gave another fingerprint for the same files.
        """

    def samples(self, split: str) -> Samples:
        """Of "train", "val", "test" or "train+val"."""

    def counts(self) -> dict[str, int]:
        """The number of samples in "train", "val" and "test"."""

    def preprocessing(self) -> dict[str, Any]:
        """How a camera's image becomes an input: `height`, `width`, and any of `frames`, `crop_top`, `crop_bottom`.

        `inputs` may name columns of one number a sample, which the network takes after the frames.
        """

    def describe(self) -> dict[str, Any]:
        """Plain values to keep with a run: the identity, whether the data is `synthetic`, and what was `skipped`."""

    def signature(self, split: str) -> NDArray[np.uint8] | None:
        """A training split's `copies.signature`, to keep with a run, or None to keep nothing."""

    def warnings(self) -> list[str]:
        """What the user should know about the data."""


def spread(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the items, evenly spaced, and the same on every run."""
    count = min(limit, len(items))
    return items[np.arange(count) * len(items) // max(count, 1)]
