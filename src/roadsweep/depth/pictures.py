"""Disparity as colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

_WORST_ERROR = 0.5  # the relative error at the top of the colour scale


def _coloured(shares: NDArray, colour_map: int) -> NDArray[np.uint8]:
    levels = (255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, colour_map)[..., ::-1], np.uint8)


def coloured_disparity(disparity: NDArray) -> NDArray[np.uint8]:
    """(H, W) → RGB, with the nearest things brightest."""
    return _coloured(disparity / max(np.percentile(disparity, 98), 1e-6), cv2.COLORMAP_MAGMA)


def preview_rows(images: NDArray[np.uint8], predicted: NDArray, references: NDArray) -> NDArray[np.uint8]:
    """A row a scene: image, disparity, and relative depth error, which is black where there is no reference."""
    rows = []
    for image, disparity, reference in zip(images, predicted, references, strict=True):
        error = np.abs(reference / np.maximum(disparity, 1e-6) - 1)
        shown = _coloured(error / _WORST_ERROR, cv2.COLORMAP_TURBO) * (reference > 0)[..., None]
        rows.append(np.hstack([image, coloured_disparity(disparity), shown]))
    return np.vstack(rows)
