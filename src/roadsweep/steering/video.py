"""Frames with the predicted and the true wheel, and the pixels that the prediction depends on."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadsweep.formats.images import kept_rows, resize_area
from roadsweep.runs.files import atomic

_PANEL_WIDTH, _PANEL_HEIGHT = 320, 96  # pixels; a panel holds one wheel
_PREDICTED, _TRUE, _HEAT = (255, 170, 40), (120, 200, 255), (60, 255, 60)  # RGB
_RATES = (1, 240)  # frames a second that players cope with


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
    for text, baseline in ((label, middle - 6), (f"{math.degrees(angle):+.1f} deg", middle + 22)):
        cv2.putText(panel, text, (_PANEL_HEIGHT + 8, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 1, cv2.LINE_AA)
    return panel


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[NDArray[np.uint8]], None]]:
    """Yield a function that adds an RGB picture to an MP4 of `rate` frames a second. The first sets the size."""
    writer, size = cv2.VideoWriter(), (0, 0)

    def add(picture: NDArray[np.uint8]) -> None:
        nonlocal size
        if not writer.isOpened():
            size = picture.shape[:2]
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            frames_a_second = round(float(np.clip(rate, *_RATES)), 2)
            if not writer.open(str(scratch.absolute()), cv2.CAP_FFMPEG, codec, frames_a_second, size[::-1]):
                raise OSError(f"Cannot write {path}")
        writer.write(cv2.cvtColor(resize_area(picture, *size), cv2.COLOR_RGB2BGR))

    with atomic(path) as scratch:
        try:
            yield add
        finally:
            writer.release()
