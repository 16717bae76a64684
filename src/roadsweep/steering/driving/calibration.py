"""A data set's geometry: the settings that bear on it, its fit, and its true side views."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import joblib
import numpy as np
from numpy.typing import NDArray

from roadsweep.data.cache import cached_array
from roadsweep.data.samples import spread
from roadsweep.errors import ConfigError
from roadsweep.formats.drive import USUAL_RATE, Drive, frame_intervals
from roadsweep.formats.images import ImageError, read_image, resize_area
from roadsweep.steering.driving.geometry import Fit, Floats, Geometry, NoFitError, Recording, fit_recording

if TYPE_CHECKING:
    from roadsweep.steering.data import SteeringData

_SIDE_FRAMES = 12  # that the side cameras' distance is fitted on


@dataclass(frozen=True)
class DrivingSettings:
    """`data.driving`, which conf/data/base_steering.yaml explains."""

    score: bool = True
    horizon: float | None = None
    curvature_per_rad: float | None = None
    camera_height_m: float | None = None
    field_of_view_degrees: float | None = None
    max_offset_m: float | None = None

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> "DrivingSettings":
        """Raises ConfigError for a setting that is unknown or impossible."""
        names = [field.name for field in fields(cls)]
        for name, value in settings.items():
            if name not in names:
                raise ConfigError(f"Nothing reads data.driving.{name}. Its settings are: {', '.join(names)}.")
            limit = {"horizon": 1, "field_of_view_degrees": 180}.get(name, math.inf)
            if name != "score" and value is not None and not (type(value) in (int, float) and 0 < value < limit):
                bounds = "above 0" if limit == math.inf else f"between 0 and {limit}"
                raise ConfigError(f"data.driving.{name} must be a number {bounds}, or null, not {value!r}.")
        return cls(**settings)


class Calibration:
    """Nothing is fitted until it is asked for. Whatever needs the fit raises NoFitError if there is none."""

    def __init__(self, data: "SteeringData", settings: DrivingSettings) -> None:
        self._data, self.settings = data, settings
        is_small_car = data.drives[0].format == "donkey"
        height, view, offset = (0.2, 100.0, 0.3) if is_small_car else (1.3, 60.0, 1.0)
        self.camera_height_m = settings.camera_height_m or height
        self.field_of_view_degrees = settings.field_of_view_degrees or view
        self.max_offset_m = settings.max_offset_m or offset  # further from the path is an intervention

    @cached_property
    def recording(self) -> Recording:
        """The frames in use."""
        data, count = self._data, len(self._data.angles)
        seconds = np.concatenate([_seconds(drive) for drive in data.drives])[:count]
        speeds = None
        if all(drive.speed is not None and np.isfinite(drive.speed).any() for drive in data.drives):
            speeds = np.concatenate([_without_gaps(drive.speed) for drive in data.drives])[:count].clip(0)
        return Recording(data.paths, data.repaired_angles, seconds, speeds, data.starts)

    def _fitted_rows(self) -> NDArray[np.intp]:
        """Training may use the fit, so held-out frames take part only where there are no others."""
        rows = self._data.rows("train")
        return rows if len(rows) else self._data.rows("val+test")

    @cached_property
    def _fit(self) -> Fit | str:
        """The fit, which is kept in the cache, or why there is none."""
        if not all(drive.in_order for drive in self._data.drives):
            return "the order of its frames is unknown"
        recording, rows, horizon = self.recording, self._fitted_rows(), self.settings.horizon
        key = f"geometry {self._data.files_key} {joblib.hash((recording[1:], rows, horizon))}"

        def fit(_: int) -> Floats:
            return np.array(fit_recording(recording, rows, horizon))

        [values], problems = cached_array(key, (1, len(Fit._fields)), np.float64, fit, "a camera's geometry")
        return problems.get(0) or Fit(*values.tolist())

    @property
    def fit(self) -> Fit:
        """What the pictures show."""
        if isinstance(self._fit, str):
            raise NoFitError(self._fit)
        return self._fit

    @cached_property
    def geometry(self) -> Geometry:
        """The fit in metres."""
        assumed = self.camera_height_m, self.field_of_view_degrees
        return Geometry.of(self.fit, self.recording.speeds, *assumed, self.settings.curvature_per_rad)

    def metres(self, rows: NDArray[np.intp]) -> Floats:
        """From each of these frames to the next."""
        speeds = self.recording.speeds
        return self.recording.seconds[rows] * (self.geometry.speed if speeds is None else speeds[rows])

    def side_views(self, row: int) -> list[NDArray[np.uint8]] | None:
        """A frame's left and right views, if they can be read, whether or not they are trained on."""
        number = self._data.drive_index[row]
        paths = _side_paths(self._data.drives[number], row - sum(self._data.lengths[:number]))
        try:
            return [read_image(path) for path in paths] if paths else None
        except ImageError:
            return None

    @cached_property
    def side_camera_m(self) -> float | None:
        """How far the side cameras are from the centre one: the offset that best makes its ground into theirs."""
        offsets, errors = np.linspace(0.05, 1.5, 59), []  # in camera heights
        for row in spread(self._fitted_rows(), _SIDE_FRAMES).tolist():
            if sides := self.side_views(row):
                with suppress(ImageError):
                    errors.append(_mismatches([read_image(self._data.paths[row]), *sides], self.geometry, offsets))
        return float(offsets[np.mean(errors, axis=0).argmin()] * self.camera_height_m) if errors else None

    def summary(self) -> str:
        """The fit, or why there is none, in a few sentences."""
        try:
            fit, geometry = self.fit, self.geometry
        except NoFitError as error:
            return f"It cannot be replayed, so it gets no driving scores: {error}."
        words = (
            f"Replay: the horizon is at {geometry.horizon:.3f} of the height. One radian of steering turns the car in "
            f"a radius of {1 / geometry.curvature_per_rad:.3g} m, {geometry.lag_seconds:g} s late "
            f"(correlation {fit.correlation:.2f}). The camera is taken to be {self.camera_height_m:g} m high"
        )
        view = math.degrees(2 * math.atan(0.5 / geometry.focal))
        if geometry.speed_is_recorded:
            words += f", which makes its view {view:.0f}° wide."
        else:
            words += f" and {view:.0f}° wide. No speed is recorded, and these give a steady {geometry.speed:.2g} m/s."
        if geometry.bonnet < 1:
            words += f" The bottom {1 - geometry.bonnet:.2f} of the height is the car itself."
        if self.side_camera_m:
            words += f" The side cameras are {self.side_camera_m:.2f} m from it."
        return words


def _side_paths(drive: Drive, index: int) -> tuple[Path, Path] | None:
    """Where a frame's left and right views are, if its format has any. The files may be absent."""
    if drive.side_frames:
        return drive.side_frames[0][index], drive.side_frames[1][index]
    centre = drive.frames[index]
    if drive.format != "udacity_sim" or not centre.name.startswith("center"):
        return None
    rest = centre.name.removeprefix("center")
    return centre.with_name(f"left{rest}"), centre.with_name(f"right{rest}")


def side_frames(drive: Drive) -> tuple[Sequence[Path], Sequence[Path]] | None:
    """A drive's left and right frames, if they were kept."""
    first = _side_paths(drive, 0)
    if drive.side_frames or not (first and all(path.is_file() for path in first)):
        return drive.side_frames
    sides = [pair for index in range(len(drive)) if (pair := _side_paths(drive, index))]
    return ([left for left, _ in sides], [right for _, right in sides]) if len(sides) == len(drive) else None


def _seconds(drive: Drive) -> Floats:
    if drive.times is None or not drive.rate:
        return np.full(len(drive), 1 / USUAL_RATE)
    return np.roll(frame_intervals(drive.times, drive.starts), -1)


def _without_gaps(speeds: Any) -> Floats:
    known = np.flatnonzero(np.isfinite(speeds))
    return np.interp(np.arange(len(speeds)), known, speeds[known])


def _mismatches(views: list[NDArray[np.uint8]], geometry: Geometry, offsets: Floats) -> Floats:
    """For each offset, how unlike the left and right views the centre one's ground is once it is redrawn."""
    width = 160
    height = round(width * geometry.aspect)
    centre, left, right = (resize_area(view, height, width).astype(np.float32) for view in views)
    horizon = geometry.horizon * height
    ground = slice(round(horizon + 0.1 * (height - horizon)), round(horizon + 0.6 * (height - horizon)))

    def mismatch(side: NDArray, offset: float) -> float:
        shear = np.array([[1, offset, offset * (0.5 - horizon)], [0, 1, 0]])
        redrawn = cv2.warpAffine(centre, shear, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return float(np.abs(redrawn - side)[ground, width // 4 : -width // 4].mean())

    return np.array([mismatch(left, -offset) + mismatch(right, offset) for offset in offsets.tolist()])
