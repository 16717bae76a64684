"""Videos of a steering model: its wheel and the pixels that it looks at, or its path in closed loop."""

import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadsweep.formats.images import kept_rows
from roadsweep.inference.predict import video_writer

_PANEL_WIDTH, _PANEL_HEIGHT = 320, 96  # pixels; a panel holds one wheel
_PREDICTED, _TRUE, _HEAT = (255, 170, 40), (120, 200, 255), (60, 255, 60)  # RGB
_OFF_PATH = (255, 70, 70)
_PATH_HEIGHT, _PATH_FRAMES = 128, 400  # the plot's pixels, and the frames that it spans


def video_size(height: int, width: int) -> tuple[int, int]:
    """The size at which a frame is shown: two panels wide, and an even number of rows for the encoder."""
    return 2 * math.ceil(_PANEL_WIDTH * min(height / width, 2)), 2 * _PANEL_WIDTH


def saliency(network: Callable[[Tensor], Tensor], inputs: Tensor) -> NDArray[np.float32]:
    """(N, H, W): the size of the angle's gradient, summed over a window's frames and colours (Simonyan et al. 2014)."""
    inputs = inputs.detach().requires_grad_()
    [gradient] = torch.autograd.grad(network(inputs).sum(), inputs)
    return gradient.abs().sum((1, 2)).cpu().numpy()


def annotated(
    image: NDArray[np.uint8], heat: NDArray[np.float32], crop: tuple[float, float], angle: float, true: float | None
) -> NDArray[np.uint8]:
    """`image` (H, W, 3) with its cropped rows dimmed and `heat` (h, w) over the others, above two wheels.

    `angle` and `true` are in radians, right positive.
    """
    rows = kept_rows(len(image), crop)
    seen = image[rows]
    smooth = cv2.GaussianBlur(heat, (0, 0), 1.0)  # strided convolutions leave a grid in the gradient
    strength = cv2.resize(smooth, seen.shape[1::-1]) / max(smooth.max(), 1e-12)  # from 0 to 1
    opacity = 0.7 * strength[..., None] ** 2
    picture = image // 2
    picture[rows] = seen + opacity * (np.array(_HEAT, np.float32) - seen)
    wheels = np.hstack([_wheel("predicted", angle, _PREDICTED), _wheel("true", true, _TRUE)])
    return np.vstack([picture, wheels])


def _wheel(label: str, angle: float | None, colour: tuple[int, int, int]) -> NDArray[np.uint8]:
    panel = np.full((_PANEL_HEIGHT, _PANEL_WIDTH, 3), 24, np.uint8)
    if angle is None or not math.isfinite(angle):
        return panel
    middle, radius = _PANEL_HEIGHT // 2, 36

    def rim(turn: float) -> tuple[int, int]:
        """`turn` runs clockwise from the top of the wheel."""
        return round(middle + radius * math.sin(angle + turn)), round(middle - radius * math.cos(angle + turn))

    cv2.circle(panel, (middle, middle), radius, colour, 4, cv2.LINE_AA)
    for spoke in (0.5, 1, 1.5):
        cv2.line(panel, (middle, middle), rim(spoke * math.pi), colour, 4, cv2.LINE_AA)
    cv2.circle(panel, rim(0), 5, (255, 255, 255), cv2.FILLED, cv2.LINE_AA)
    _write_lines(panel, label, f"{math.degrees(angle):+.1f} deg", colour)
    return panel


def _write_lines(panel: NDArray[np.uint8], upper: str, lower: str, colour: tuple[int, int, int]) -> None:
    for text, baseline in ((upper, _PANEL_HEIGHT // 2 - 6), (lower, _PANEL_HEIGHT // 2 + 22)):
        cv2.putText(panel, text, (_PANEL_HEIGHT + 8, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 1, cv2.LINE_AA)


def write_driving_video(
    path: Path, trace: pd.DataFrame, view: Callable[[int], NDArray[np.uint8]], rate: float, max_offset_m: float
) -> None:
    """A closed-loop trace: each row's `view` (H, W, 3), above the wheel, the score so far and a plot of the path."""
    offsets, angles, lapses = (trace[name].to_numpy() for name in ("offset_m", "steered_rad", "intervention"))
    metres, counts = trace["metres"].cumsum().to_numpy(), lapses.cumsum()
    with video_writer(path, rate) as add:
        for row in range(len(trace)):
            image = view(row)
            picture = cv2.resize(image, video_size(*image.shape[:2])[::-1], interpolation=cv2.INTER_CUBIC)
            score = _wheel("", None, _TRUE)
            _write_lines(score, f"{metres[row]:,.0f} m", f"interventions: {counts[row]}", _TRUE)
            recent = slice(max(row + 1 - _PATH_FRAMES, 0), row + 1)
            plot = _path_plot(offsets[recent] / max_offset_m, lapses[recent], max_offset_m)
            add(np.vstack([picture, np.hstack([_wheel("steered", angles[row], _PREDICTED), score]), plot]))


def _path_plot(offsets: NDArray, interventions: NDArray, max_offset_m: float) -> NDArray[np.uint8]:
    """Seen from above, with the car going to the right. `offsets` are shares of the largest that is allowed."""
    width, middle, reach = 2 * _PANEL_WIDTH, _PATH_HEIGHT // 2, _PATH_HEIGHT // 2 - 20
    plot = np.full((_PATH_HEIGHT, width, 3), 24, np.uint8)
    plot[middle - reach : middle + reach] = 48
    plot[middle, ::4] = 160
    for side, baseline in (("left", 14), ("right", _PATH_HEIGHT - 6)):
        words = f"{max_offset_m:g} m {side} of the path"
        cv2.putText(plot, words, (6, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (160, 160, 160), 1, cv2.LINE_AA)
    columns = 8 + np.arange(len(offsets)) * (width - 16) / _PATH_FRAMES
    points = np.stack([columns, middle + reach * offsets], axis=1).round().astype(np.int32)
    cv2.polylines(plot, [points], False, _PREDICTED, 2, cv2.LINE_AA)
    for point in points[interventions].tolist():
        cv2.drawMarker(plot, point, _OFF_PATH, cv2.MARKER_TILTED_CROSS, 12, 2, cv2.LINE_AA)
    cv2.circle(plot, points[-1].tolist(), 5, (255, 255, 255), cv2.FILLED, cv2.LINE_AA)
    return plot
