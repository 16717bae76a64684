"""An even sample of a long sequence, the same on every run."""

import numpy as np


def spread(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the items, evenly spaced."""
    count = min(limit, len(items))
    return items[np.arange(count) * len(items) // max(count, 1)]
