"""Cutting drives into splits in time order, and splits into windows of frames."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from roadsweep.errors import ConfigError
from roadsweep.task import SPLITS


def assign_splits(
    names: Sequence[str], lengths: Sequence[int], shares: dict[str, float], whole: Mapping[str, Sequence[str]]
) -> NDArray[np.int8]:
    """Each frame's index in SPLITS, for drives laid end to end.

    A drive that `whole` lists under a split goes there entirely. The others are cut in time order,
    giving `shares` of their frames to each held-out split that has no whole drives.
    """
    listed = [name for drives in whole.values() for name in drives]
    for name in listed:
        if name not in names:
            raise ConfigError(f"data.whole_drives names '{name}', but the drives are: {', '.join(names)}.")
        if not lengths[names.index(name)]:
            raise ConfigError(f"data.whole_drives names '{name}', which lies beyond data.max_rows. Raise that.")
        if listed.count(name) > 1:
            raise ConfigError(f"data.whole_drives names '{name}' twice. A drive belongs to one split.")
    owner = {name: SPLITS.index(split) for split, drives in whole.items() for name in drives}
    val, test = (0 if whole.get(split) else shares[split] for split in SPLITS[1:])

    def cut(name: str, length: int) -> NDArray:
        if name in owner:
            return np.full(length, owner[name])
        return np.digitize(np.arange(length), [round(length * (1 - val - test)), round(length * (1 - test))])

    return np.concatenate([cut(name, length) for name, length in zip(names, lengths, strict=True)]).astype(np.int8)


def windows(targets: NDArray[np.intp], starts: NDArray[np.bool_], frames: int, step: int) -> NDArray[np.intp]:
    """(targets, frames) indices, oldest first, of the window that ends at each target.

    A window never reaches back past a start: it repeats that frame instead. So every model is
    scored on every frame, however much history it needs.
    """
    latest_start = np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))
    return np.maximum(targets[:, None] - step * np.arange(frames)[::-1], latest_start[targets, None])
