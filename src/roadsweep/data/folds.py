"""Cross-validation: which samples each fold holds out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roadsweep.errors import ConfigError


def held_out_stretches(lengths: Sequence[int], folds: int, fold: int) -> list[range]:
    """For each recording, the samples that a fold holds out, counted from that recording's start.

    With at least `folds` recordings, each goes whole to one fold, longest first, so that the folds come out about
    equal. Otherwise each is cut into that many long blocks. No seed enters.
    """
    if sum(length > 0 for length in lengths) < folds:
        if max(lengths, default=0) < 2 * folds:
            raise ConfigError(f"There is too little data for data.folds={folds}. Lower that, or give more.")
        return [range(length * fold // folds, length * (fold + 1) // folds) for length in lengths]
    sizes: NDArray[np.intp] = np.zeros(folds, np.intp)
    stretches = [range(0)] * len(lengths)
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        smallest = sizes.argmin()
        sizes[smallest] += lengths[index]
        if smallest == fold:
            stretches[index] = range(lengths[index])
    return stretches
