"""The usual causes of black depth maps, found from where corners of the left view lie in the right one."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from roadsweep.stereo.matching import MAX_DISPARITY, small_grey

MIN_MATCHES = 30
MAX_ROW_ERROR_PX = 1.5  # at the matching size; corners lie on whole pixels, so rectified pairs give 0 or 1
MAX_SHARE_TOO_NEAR = 0.05


@dataclass(frozen=True)
class Geometry:
    """Matched corners of one or more pairs."""

    disparities: np.ndarray  # left column minus right column, as fractions of the width
    row_errors: np.ndarray  # pixels

    @classmethod
    def of(cls, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Geometry":
        """From pairs of uint8 (H, W, 3) RGB views, left then right."""
        offsets = np.concatenate([np.empty((0, 2)), *(_offsets(left, right) for left, right in pairs)])
        return cls(offsets[:, 0], np.abs(offsets[:, 1]))

    def defect(self) -> str | None:
        """Why nothing could be learned from these pairs, with the remedy."""
        if len(self.disparities) < MIN_MATCHES:
            return None
        if np.median(self.row_errors) > MAX_ROW_ERROR_PX:
            return (
                "the pairs are not rectified: most matching points lie on different rows. Set data.calibration to "
                "the OpenCV stereo calibration of this very rig, and check that partners were taken at the same moment."
            )
        if np.mean(self.disparities < 0) > 0.5:
            return (
                "left and right are swapped: most matching points lie further right in the right image. "
                "Exchange the two sides."
            )
        if np.mean(self.disparities == 0) > 0.95:
            return "left and right show the same view, with no disparity. Check that they come from two cameras."
        return None

    def doubt(self) -> str | None:
        """What may spoil training without ruling it out."""
        if len(self.disparities) < MIN_MATCHES:
            return (
                "too few points match to check sides and rectification. The images may be small or plain, or "
                "partners may show different moments."
            )
        if (too_near := np.mean(self.disparities > MAX_DISPARITY)) > MAX_SHARE_TOO_NEAR:
            return (
                f"{too_near:.0%} of matching points have a disparity beyond {MAX_DISPARITY} of the width, the most "
                "that the networks can predict. Use a narrower baseline or more distant scenes."
            )
        return None


def _offsets(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(n, 2) left minus right position of distinctive corners: columns as fractions of the width, rows in pixels."""
    left, right = small_grey(left), small_grey(right)
    orb = cv2.ORB.create(nfeatures=500, nlevels=1, edgeThreshold=12, patchSize=21, fastThreshold=7)
    left_points, left_codes = orb.detectAndCompute(left, None)
    right_points, right_codes = orb.detectAndCompute(right, None)
    if min(len(left_points), len(right_points)) < 2:
        return np.empty((0, 2))
    offsets = [
        np.subtract(left_points[best.queryIdx].pt, right_points[best.trainIdx].pt)
        for best, second in cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(left_codes, right_codes, k=2)
        if best.distance < 0.7 * second.distance  # Lowe's ratio test
    ]
    return np.reshape(offsets, (-1, 2)) / (left.shape[1], 1)
