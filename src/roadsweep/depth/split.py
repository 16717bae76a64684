"""Holding pairs out for validation, so that no near copy of them is trained on."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from roadsweep.errors import DataError

LARGEST_SHARE = 1 / 3  # of all pairs, for a clip that is held out whole
GAP = 10  # pairs left unused before the held-out end of a clip: a second of KITTI


def split_clips(clips: Sequence[str], fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Training and held-out indices of pairs in time order, from each pair's clip. No seed enters."""
    if len(clips) < 2:
        raise DataError(f"Training needs at least 2 usable pairs, one of them for validation, and found {len(clips)}.")
    sizes, names = Counter(clips), np.array(clips)
    if whole := _whole_clips(sizes, fraction):
        held = np.isin(names, whole)
        return np.flatnonzero(~held), np.flatnonzero(held)
    longest = np.flatnonzero(names == sizes.most_common(1)[0][0])
    count = max(1, min(round(fraction * len(clips)), len(longest) // 2))
    unused = longest[-count - min(GAP, count // 2) :]
    return np.delete(np.arange(len(clips)), unused), longest[-count:]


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
