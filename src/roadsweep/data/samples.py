"""One split's samples, in the same form for every task."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Samples:
    """Sample i is `frames[rows[i]]`: a window in time order, or a left and a right view."""

    frames: NDArray[np.uint8]  # (cached frames, H, W, 3), memory-mapped
    rows: NDArray[np.integer]  # (samples, frames in each)
    targets: NDArray  # (samples, ...)

    def __len__(self) -> int:
        return len(self.rows)
