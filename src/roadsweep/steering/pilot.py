"""Drives a car with an exported roadsweep model. It needs only numpy and onnxruntime.

`roadsweep export` copies this file beside the model, as roadsweep_pilot.py, so it must import nothing from roadsweep.
"""

from __future__ import annotations

import json
import logging
import math
import os
import time
from collections import deque
from typing import Any

import numpy as np

log = logging.getLogger(__name__)

STOP = 0.0, 0.0  # steering and throttle
PAUSE_SECONDS = 0.4  # with no frame for so long, the window starts anew, as it does after a pause in a recording
FROZEN_SECONDS = 1.0  # a camera that gives one picture for so long has hung


class Pilot:
    """Keeps a model's window of frames, and gives its answers in a car's units. A subclass runs the model.

    `card` is the model's. `throttle`, from −1 to 1, stands in for the model's own. `full_lock_degrees` is the angle
    at which steering is 1, by default as in training. With `rate`, frames are taken to come so many times a second;
    without it, they are timed as they arrive.
    """

    def __init__(
        self,
        card: dict[str, Any],
        throttle: float | None = None,
        full_lock_degrees: float | None = None,
        rate: float | None = None,
    ) -> None:
        self.preprocessing = card["preprocessing"]
        self.takes_speed = "speed" in self.preprocessing.get("inputs", ())
        if throttle is None and not gives_throttle(card):
            raise ValueError("This model only steers, so give a fixed throttle, from -1 to 1.")
        if throttle is not None and not -1 <= throttle <= 1:
            raise ValueError(f"The throttle runs from -1 to 1, not to {throttle}.")
        if full_lock_degrees is None and (full_lock_degrees := card["data"].get("full_lock_degrees")) is None:
            raise ValueError("This model's labels had no full lock, so give the degrees at which steering is 1.")
        if not (0 < full_lock_degrees < math.inf and (rate is None or 0 < rate < math.inf)):
            raise ValueError("The full lock and the rate must be positive numbers.")
        self._throttle, self._full_lock, self._rate = throttle, math.radians(full_lock_degrees), rate

        self._training_rate = card["data"].get("frame_rate")
        # How old each of a window's frames is, oldest first, in frames of the training footage.
        self._ages = self.preprocessing["frame_step"] * np.arange(self.preprocessing["frames"])[::-1]
        self._recent: deque[tuple[float, np.ndarray]] = deque()  # frames after their times, in that same unit
        self._seconds = 0.0  # when the last frame came
        self._warned_of_rate = False
        self.fault: str | None = None  # why the last call stopped the car

    def shrink(self, image: np.ndarray) -> np.ndarray:
        """A camera's frame (H, W, 3) as it is kept in the window."""
        raise NotImplementedError

    def answer(self, window: np.ndarray, speed: float | None) -> dict[str, np.ndarray]:
        """The model's outputs by name, for a batch of one window (1, T, h, w, 3)."""
        raise NotImplementedError

    def check(self, image: np.ndarray, seconds: float) -> None:
        """Raise ValueError for a frame that is not fit to drive by."""
        if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size):
            raise ValueError("the frame is not a uint8 RGB array of shape (height, width, 3)")
        if image.min() == image.max():
            raise ValueError("the frame is blank")

    def run(self, image: Any, speed: float | None = None) -> tuple[float, float]:
        """Steering (right positive) and throttle, each from −1 to 1, for a uint8 RGB frame and the speed in m/s.

        Whatever goes wrong stops the car, until a frame comes that it can drive by.
        """
        try:
            controls = self._controls(image, speed)
        except Exception as error:  # one that escaped would end the car's loop with the throttle still open
            if str(error) != self.fault:
                log.warning("Stopping the car: %s", error)
            self.fault = str(error)
            self._recent.clear()
            return STOP
        self.fault = None
        return controls

    def _controls(self, image: np.ndarray, speed: float | None) -> tuple[float, float]:
        seconds = self._seconds + 1 / self._rate if self._rate else time.monotonic()
        interval, self._seconds = seconds - self._seconds, seconds
        self.check(image, seconds)
        if self.takes_speed and (speed is None or not math.isfinite(speed)):
            raise ValueError("the model needs the speed, and got none")
        outputs = self.answer(self._window(self.shrink(image), interval)[None], speed)
        steering = outputs["angle_rad"].item() / self._full_lock
        throttle = outputs["throttle"].item() if self._throttle is None else self._throttle
        if not (math.isfinite(steering) and math.isfinite(throttle)):
            raise ValueError("the model's answer is not a finite number")
        return min(max(steering, -1.0), 1.0), min(max(throttle, -1.0), 1.0)

    def _window(self, frame: np.ndarray, interval: float) -> np.ndarray:
        """(T, h, w, 3): the frames nearest to the moments that training's had. The first is repeated at a start."""
        ticks = interval * self._training_rate if self._training_rate else 1
        is_pause = interval > max(PAUSE_SECONDS, 3 / (self._rate or self._training_rate or math.inf))
        if self._recent and (is_pause or frame.shape != self._recent[-1][1].shape):
            self._recent.clear()
        now = self._recent[-1][0] + ticks if self._recent else 0
        self._recent.append((now, frame))
        while len(self._recent) > 1 and self._recent[1][0] <= now - self._ages[0]:
            self._recent.popleft()
        if len(self._recent) > 1 and ticks > 2 * self.preprocessing["frame_step"] and not self._warned_of_rate:
            self._warned_of_rate = True
            log.warning("Frames came more slowly than in training, so some are repeated in the model's window.")
        times = np.array([tick for tick, _ in self._recent])
        nearest = np.abs(times - (now - self._ages)[:, None]).argmin(axis=1)
        return np.stack([self._recent[place][1] for place in nearest])


class DonkeyPart(Pilot):
    """A DonkeyCar part for the ONNX file at `path`. Its other arguments are `Pilot`'s, and ONNX Runtime's `threads`."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        throttle: float | None = None,
        full_lock_degrees: float | None = None,
        rate: float | None = None,
        threads: int = 1,
    ) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(os.fspath(path), options, providers=["CPUExecutionProvider"])
        card = json.loads(self._session.get_modelmeta().custom_metadata_map["roadsweep"])
        super().__init__(card, throttle, full_lock_degrees, rate)
        self._outputs = [port.name for port in self._session.get_outputs()]
        self._picture, self._picture_seconds = np.empty(0), 0.0  # the camera's last, and when it first came

        # The graph crops whatever it is given, so a frame that has shrunk gets blank rows for it to cut off.
        self._padded_height = self.preprocessing["height"]
        while len(self._kept_rows(self._padded_height)) < self.preprocessing["height"]:
            self._padded_height += 1

    def check(self, image: np.ndarray, seconds: float) -> None:
        """DonkeyCar's cameras run in a thread, and go on giving their last frame if it dies."""
        super().check(image, seconds)
        if not np.array_equal(image, self._picture):
            self._picture, self._picture_seconds = image.copy(), seconds
        elif seconds - self._picture_seconds > FROZEN_SECONDS:
            raise ValueError("the camera's picture has not changed for a second")

    def shrink(self, image: np.ndarray) -> np.ndarray:
        """The graph would resize a frame again in each window that holds it, so large ones are resized here, once."""
        height, width = self.preprocessing["height"], self.preprocessing["width"]
        if len(self._ages) == 1 or image.shape[0] * image.shape[1] <= 2 * self._padded_height * width:
            return image.copy()  # a camera may write its next frame into the same array
        kept, place = self._kept_rows(len(image)), self._kept_rows(self._padded_height)
        padded = np.zeros((self._padded_height, width, 3), np.uint8)
        rows = _area_means(image[kept.start : kept.stop], height)
        padded[place.start : place.stop] = _area_means(rows.swapaxes(0, 1), width).swapaxes(0, 1).round()
        return padded

    def answer(self, window: np.ndarray, speed: float | None) -> dict[str, np.ndarray]:
        """The graph's outputs."""
        inputs = {"frames": window} | ({"speed": np.array([speed], np.float32)} if self.takes_speed else {})
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))

    def _kept_rows(self, rows: int) -> range:
        top, bottom = (int(rows * self.preprocessing[side] + 0.5) for side in ("crop_top", "crop_bottom"))
        return range(top, rows - bottom)


def gives_throttle(card: dict[str, Any]) -> bool:
    """Whether the model with this card has a throttle output."""
    return "throttle" in card["preprocessing"].get("targets", ())


def _area_means(image: np.ndarray, rows: int) -> np.ndarray:
    """(H, W, 3) → float32 (rows, W, 3), each row the mean of the band that it covers."""
    edges = np.linspace(0, len(image), rows + 1)[:, None]
    covered = np.clip(edges - np.arange(len(image)), 0, 1)  # the share of each old row that lies above each edge
    weights = (np.diff(covered, axis=0) * (rows / len(image))).astype(np.float32)
    return np.tensordot(weights, image.astype(np.float32), axes=1)
