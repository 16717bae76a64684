"""Semi-global matching of many pairs, done once and kept in the cache."""

from collections.abc import Sequence

import numpy as np

from roadsweep.data.cache import cached_array, stamp
from roadsweep.depth.scenes import MIN_DISPARITY
from roadsweep.formats.faults import damage_error, image_faults
from roadsweep.formats.images import read_image
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.matching import match_views, resize_sparse

_VERSION = 1  # raise it when the matcher's results change


def cached_matches(pairs: Sequence[StereoPair], height: int, width: int) -> np.ndarray:
    """Float16 (n, 2, height, width): each pair's left- and right-view disparity, 0 where unknown."""

    def match(index: int) -> np.ndarray:
        views = match_views(read_image(pairs[index].left), read_image(pairs[index].right))
        return np.stack([resize_sparse(view, height, width) for view in views])

    files = stamp([path for pair in pairs for path in (pair.left, pair.right)])
    key = f"matches{_VERSION}-{files.key}-{height}x{width}"
    matches, problems = cached_array(
        key, (len(pairs), 2, height, width), np.float16, match, f"{len(pairs):,} matched pairs"
    )
    if problems:
        raise damage_error(image_faults([pair.left for pair in pairs], problems))
    return matches


def row_medians(disparities: np.ndarray) -> np.ndarray:
    """(H,) from (n, H, W) with 0 where unknown. Rows without a match take after their neighbours."""
    known = [row[row > 0].astype(np.float32) for row in disparities.swapaxes(0, 1)]
    rows = [index for index, values in enumerate(known) if values.size]
    medians = [np.median(known[index]) for index in rows]
    filled = np.interp(np.arange(len(known)), rows, medians) if rows else np.zeros(len(known))
    return np.maximum(filled, MIN_DISPARITY).astype(np.float32)
