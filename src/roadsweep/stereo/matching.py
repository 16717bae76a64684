"""Semi-global matching (Hirschmüller 2008): disparity measured from both views, with no learning."""

import cv2
import numpy as np

MAX_DISPARITY = 0.3  # of the width: the most that the networks can predict
MATCHING_WIDTH = 512

_BLOCK = 5
_SUBPIXELS = 16  # OpenCV's fixed-point unit, and the step in which it takes the number of disparities


def matching_size(height: int, width: int) -> tuple[int, int]:
    """The size at which to match an image: its own, shrunk to at most MATCHING_WIDTH."""
    scale = min(1.0, MATCHING_WIDTH / width)
    return max(1, round(height * scale)), round(width * scale)


def small_grey(image: np.ndarray) -> np.ndarray:
    """A uint8 (H, W, 3) RGB image in grey, at its `matching_size`."""
    height, width = matching_size(*image.shape[:2])
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (width, height), interpolation=cv2.INTER_AREA)


def match_views(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Left- and right-view disparities of two RGB images, (2, *matching_size); 0 unless the two views agree."""
    left, right = small_grey(left), small_grey(right)
    from_left = _match(left, right)
    from_right = _match(right[:, ::-1], left[:, ::-1])[:, ::-1]  # in a mirror, the right camera is the left one
    views = [_confirmed(from_left, from_right, direction=-1), _confirmed(from_right, from_left, direction=1)]
    return np.stack(views) / np.float32(left.shape[1])


def resize_sparse(disparity: np.ndarray, height: int, width: int) -> np.ndarray:
    """Nearest-neighbour, because averaging would blend known values with the zeros that mean unknown."""
    return cv2.resize(disparity.astype(np.float32), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def _match(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Left-view disparity in pixels, 0 where unknown."""
    reach = _SUBPIXELS * int(np.ceil(MAX_DISPARITY * left.shape[1] / _SUBPIXELS))
    matcher = cv2.StereoSGBM.create(
        numDisparities=reach,
        blockSize=_BLOCK,
        P1=8 * _BLOCK**2,
        P2=32 * _BLOCK**2,
        preFilterCap=63,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    # OpenCV leaves the first `reach` columns unmatched, so it is given that many to waste.
    padded_left, padded_right = (np.pad(view, ((0, 0), (reach, 0)), "edge") for view in (left, right))
    subpixels = matcher.compute(padded_left, padded_right)[:, reach:]  # negative where there is no match
    return np.maximum(subpixels, 0).astype(np.float32) / _SUBPIXELS


def _confirmed(own: np.ndarray, other: np.ndarray, direction: int) -> np.ndarray:
    """Keep the pixels whose partner lies inside the other view and points back to within a pixel."""
    width = own.shape[1]
    partners = np.arange(width) + direction * np.rint(own).astype(int)
    seen = np.take_along_axis(other, partners.clip(0, width - 1), axis=1)
    inside = (partners >= 0) & (partners < width)
    agrees = (seen > 0) & (np.abs(own - seen) <= 1)
    return own * (inside & agrees)
