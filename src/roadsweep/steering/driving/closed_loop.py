"""A model at the wheel: on the synthetic track, with true views, or replayed through a recording, with redrawn ones.

Both give a *trace*, a table with a row for each frame of each stretch in turn:

- `metres`: from this frame to the next
- `steered_rad`, and `steering_rate`: its change in rad/s, which a stretch's first frame lacks
- `offset_m` and `heading_rad`: from the path, when the frame was seen. Right is positive.
- `intervention`: whether the car then went too far from the path, and was put back
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadsweep.data.cache import take
from roadsweep.formats.images import fit_image
from roadsweep.formats.synthetic_track import FRAME_SECONDS, Car, Track
from roadsweep.networks.inputs import unit_range
from roadsweep.steering.driving.geometry import Floats, wheel_shares
from roadsweep.steering.driving.redraw import Redrawer

if TYPE_CHECKING:
    from roadsweep.steering.data import SteeringData

MAX_OFFSET_M = 1.0  # on the track
_LONGEST_STRETCH = 1200  # frames. Longer ones are cut up to run side by side, and each part starts on the path
_CARS = 32  # in a batch


class Driver:
    """Steers some cars, and keeps their frames. `steer` maps windows (N, T, 3, H, W) and m/s (N,) to angles (N,)."""

    def __init__(self, steer: Callable[[Tensor, Tensor], Tensor], frames: int, step: int, device: torch.device) -> None:
        self.steer, self.step, self.device = steer, step, device
        self._seen: deque[Tensor] = deque(maxlen=(frames - 1) * step + 1)

    def start(self) -> None:
        """With other cars."""
        self._seen.clear()

    def __call__(self, views: Tensor, speeds: Floats) -> Floats:
        """Angles for the newest views (N, 3, H, W) in [0, 1]. Cars may drop out from the end."""
        self._seen.extend([views] * (1 if self._seen else self._seen.maxlen or 1))
        windows = torch.stack([frames[: len(views)] for frames in list(self._seen)[:: self.step]], dim=1)
        return self.steer(windows, torch.from_numpy(speeds).to(views)).cpu().double().numpy()


def replay(data: "SteeringData", split: str, count: int, driver: Driver | float) -> pd.DataFrame:
    """The trace through a split's first `count` frames. A number for `driver` is an angle that is always steered."""
    rows, frames = data.targets(split)[:count], data.samples(split).frames
    calibration, starts = data.calibration, data.window_starts()[rows]
    geometry, recorded = calibration.geometry, calibration.recording.angles[rows]
    metres, seconds = calibration.metres(rows), calibration.recording.seconds[rows]
    shares = wheel_shares(seconds, geometry.lag_seconds)
    steered, poses, interventions = np.zeros(len(rows)), np.zeros((len(rows), 2)), np.zeros(len(rows), bool)
    if isinstance(driver, Driver):
        redraw = Redrawer(geometry, data.height, data.crop).to(driver.device)

    stretches = _stretches(starts)
    for first in range(0, len(stretches), _CARS):
        firsts, lengths = stretches[first : first + _CARS].T
        state = np.zeros((3, len(firsts)))
        if isinstance(driver, Driver):
            driver.start()
        for frame in range(lengths[0]):
            now = firsts[lengths > frame] + frame
            offset, heading, excess = state[:, : len(now)]  # `excess`: of the wheels' angle over the recorded one
            poses[now] = state[:2, : len(now)].T
            if isinstance(driver, Driver):
                views = unit_range(torch.from_numpy(take(frames, rows[now])).to(driver.device))
                steered[now] = driver(
                    redraw(views, *torch.from_numpy(poses[now]).to(views).T), metres[now] / seconds[now]
                )
            else:
                steered[now] = driver
            excess += (steered[now] - recorded[now] - excess) * shares[now]
            heading += metres[now] * geometry.curvature_per_rad * excess
            offset += metres[now] * heading
            interventions[now] = is_off = ~(np.abs(offset) <= calibration.max_offset_m)  # also if it is not finite
            state[:, np.flatnonzero(is_off)] = 0
    is_first = np.isin(np.arange(len(rows)), stretches[:, 0])
    return _trace(metres, np.roll(seconds, 1), is_first, steered, poses, interventions)


def _stretches(starts: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(stretches, 2): each one's first frame and its length, the longest first."""
    unbroken = np.split(np.arange(len(starts)), np.flatnonzero(starts[1:]) + 1)
    parts = [part for whole in unbroken for part in np.array_split(whole, -(-len(whole) // _LONGEST_STRETCH))]
    return np.array(sorted(((part[0], len(part)) for part in parts), key=lambda part: -part[1]))


def drive_tracks(
    tracks: Sequence[Track], driver: Driver | float, size: tuple[int, int], crop: tuple[float, float]
) -> pd.DataFrame:
    """The trace of a car on each track, from start to end. It also has the `track`'s place in the list, and `along`.

    `size` and `crop` are those of the network's input.
    """
    steps: list[list[tuple[float, ...]]] = [[] for _ in tracks]
    for first in range(0, len(tracks), _CARS):
        cars = [Car(track) for track in tracks[first : first + _CARS]]
        if isinstance(driver, Driver):
            driver.start()
        while any(car.along < car.track.length for car in cars):
            if isinstance(driver, Driver):
                views = np.stack([fit_image(car.view(), *size, crop) for car in cars])
                speeds = np.array([car.speed for car in cars])
                angles = driver(unit_range(torch.from_numpy(views).to(driver.device)), speeds).tolist()
            else:
                angles = [driver] * len(cars)
            for number, (car, angle) in enumerate(zip(cars, angles, strict=True), first):
                if car.along < car.track.length:
                    steps[number].append((number, *_step(car, angle)))

    track, along, metres, steered, offset, heading, intervention = np.concatenate(steps).T
    poses, is_first = np.stack([offset, heading], axis=1), np.diff(track, prepend=-1) != 0
    trace = _trace(metres, np.full(len(track), FRAME_SECONDS), is_first, steered, poses, intervention > 0)
    return trace.assign(track=track.astype(int), along=along)


def _step(car: Car, angle: float) -> tuple[float, ...]:
    along, offset, heading = car.along, car.offset, car.heading
    car.steer(angle if np.isfinite(angle) else 0.0)
    if is_off := abs(car.offset) > MAX_OFFSET_M or not np.isfinite(angle):
        car.put_back()
    return along, car.along - along, angle, offset, heading, is_off


def _trace(
    metres: Floats, since_last: Floats, is_first: NDArray, steered: Floats, poses: Floats, interventions: NDArray
) -> pd.DataFrame:
    rates = np.where(is_first, np.nan, np.diff(steered, prepend=0) / since_last)
    columns = {"metres": metres, "steered_rad": steered, "steering_rate": rates}
    return pd.DataFrame(columns | {"offset_m": poses[:, 0], "heading_rad": poses[:, 1], "intervention": interventions})


def driving_metrics(trace: pd.DataFrame) -> dict[str, float]:
    """A trace's scores. The offset is a mean over the distance, so that standing still counts for nothing."""
    metres = float(trace["metres"].sum())
    return {
        "interventions_per_km": 1000 * float(trace["intervention"].sum()) / metres,
        "rms_offset_m": float(np.sqrt((trace["offset_m"] ** 2 * trace["metres"]).sum() / metres)),
        "whiteness": float(np.sqrt((trace["steering_rate"] ** 2).mean())),
        "km": metres / 1000,
    }
