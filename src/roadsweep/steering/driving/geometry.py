"""How a recording's camera sees the ground, and how its car answers the wheel, fitted from the recording itself.

Image places are in *widths* of the frame, from its top left corner. Between two frames, a point that stands still
moves by the camera's turn and nod, and straight away from the point that the car heads for. On flat ground, it moves
down by `flow × drop²`, where `drop` is how far below the horizon it is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsweep.data.samples import spread
from roadsweep.errors import DataError
from roadsweep.formats.images import ImageError, read_image, resize_area

Floats = NDArray[np.float64]

_PAIRS, _FEWEST_PAIRS = 240, 40  # of neighbouring frames
_WIDTH = 240  # pixels; larger frames are shrunk
_CORNERS, _FEWEST_CORNERS = 100, 10  # in a frame
_TRACKING_ERROR = 0.002  # widths
_LAGS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)  # seconds
_LEAST_CORRELATION = 0.7  # between the steering and the turn that the pictures show
_FLOWS = np.geomspace(0.02, 6, 42)  # per width, in a frame
_LEAST_LIKENESS = 0.02  # that the right flow must add to the correlation of two pictures of the ground
_STILL = 0.6  # a row is the car's own if it changes this much less than moving ground would
_STEADY = 0.6  # the share of pairs that must agree on the flow, where no speed is recorded


class NoFitError(DataError):
    """Why a recording cannot be replayed."""


class Recording(NamedTuple):
    """Drives laid end to end. Each array has an entry for each frame."""

    paths: Sequence[Path]
    angles: Floats  # radians, right positive
    seconds: Floats  # until the next frame
    speeds: Floats | None  # m/s
    starts: NDArray[np.bool_]  # True where a frame does not follow on from the one before


class Fit(NamedTuple):
    """What the pictures show. *Travel* is in metres where speed is recorded, and else in seconds."""

    horizon: float  # share of the frame's height, from the top
    bonnet: float  # likewise, where the car itself begins; 1 if it is out of view
    aspect: float  # the frame's height over its width
    turn: float  # widths that the scene moves aside, per travel and radian of steering
    flow: float  # of the ground, per travel
    lag: float  # seconds; the time constant with which the turn follows the steering
    correlation: float  # between that steering and the turn


@dataclass(frozen=True)
class Geometry:
    """What redrawing a frame and moving a car need."""

    horizon: float  # share of the frame's height, from the top
    bonnet: float  # likewise
    aspect: float  # the frame's height over its width
    focal: float  # widths
    camera_height_m: float
    curvature_per_rad: float  # 1/m
    lag_seconds: float
    speed: float  # m/s; the usual one
    speed_is_recorded: bool  # if not, metres follow from the assumed field of view and camera height

    @classmethod
    def of(
        cls,
        fit: Fit,
        speeds: Floats | None,
        camera_height_m: float,
        field_of_view_degrees: float,
        curvature_per_rad: float | None = None,
    ) -> "Geometry":
        """In metres. Pictures give only products such as focal × height, so one length must be assumed, or two."""
        if speeds is None:
            focal = 0.5 / math.tan(math.radians(field_of_view_degrees) / 2)
            speed = metres_a_travel = fit.flow * focal * camera_height_m
        else:
            focal, metres_a_travel = 1 / (fit.flow * camera_height_m), 1.0
            speed = float(np.median(speeds[speeds > 0]))
        curvature = curvature_per_rad or fit.turn / focal / metres_a_travel
        view = fit.horizon, fit.bonnet, fit.aspect, focal
        return cls(*view, camera_height_m, curvature, fit.lag, speed, speeds is not None)

    def steering_back(self, offset: Any, heading: Any, reach: float) -> Any:
        """The angle to add, off the path, for an arc that meets it `reach` metres ahead: pure pursuit."""
        return -2 * (offset + reach * heading) / reach**2 / self.curvature_per_rad


class _Corners(NamedTuple):
    """Tracked points of all pairs, in widths."""

    pair: NDArray[np.intp]
    across: Floats
    down: Floats
    rightward: Floats
    downward: Floats


def fit_recording(recording: Recording, rows: NDArray[np.intp], horizon: float | None = None) -> Fit:
    """From some of `rows` and the frames after them. A given `horizon` is kept. Raises NoFitError."""
    travel = recording.seconds * (1 if recording.speeds is None else recording.speeds)
    rows = rows[np.isin(rows + 1, rows)]
    rows = rows[~recording.starts[rows + 1] & (travel[rows] > 0)]
    if len(rows) < _FEWEST_PAIRS:
        raise NoFitError(f"it has fewer than {_FEWEST_PAIRS} pairs of neighbouring frames in which the car moves")
    rows = spread(rows[travel[rows] > 0.3 * np.median(travel[rows])], _PAIRS)

    readable = {row: pair for row in rows.tolist() if (pair := _grey_pair(recording.paths, row))}
    rows, pairs = np.array(list(readable), np.intp), list(readable.values())
    if len({picture.shape for pair in pairs for picture in pair}) > 1:
        raise NoFitError("its frames differ in shape, so they are not from one camera")
    tracks = [_tracked(pair) for pair in pairs]
    kept = [number for number, track in enumerate(tracks) if len(track) >= _FEWEST_CORNERS]
    if len(kept) < _FEWEST_PAIRS:
        raise NoFitError("too little can be followed from one frame to the next")
    rows, pairs, tracks = rows[kept], [pairs[number] for number in kept], [tracks[number] for number in kept]
    corners = _Corners(np.repeat(np.arange(len(kept)), [len(track) for track in tracks]), *np.concatenate(tracks).T)

    aspect = pairs[0][0].shape[0] / pairs[0][0].shape[1]
    ahead = _point_ahead(corners, aspect, horizon)
    shifts, _ = _camera_shifts(corners, ahead)
    turn, lag, correlation = _steering_response(recording, travel, rows, -shifts[:, 0])
    flow = _ground_flow(pairs, shifts, ahead, travel[rows], must_be_steady=recording.speeds is None)
    bonnet = _bonnet(pairs, shifts, ahead, flow * travel[rows])
    return Fit(ahead[1] / aspect, bonnet, aspect, turn, flow, lag, correlation)


def lagged(angles: Floats, seconds: Floats, starts: NDArray[np.bool_], lag: float) -> Floats:
    """The angles that wheels reach which follow their command with the time constant `lag`."""
    shares = np.where(starts, 1, wheel_shares(seconds, lag))
    reached, wheel = [], 0.0
    for angle, share in zip(angles.tolist(), shares.tolist(), strict=True):
        wheel += (angle - wheel) * share
        reached.append(wheel)
    return np.array(reached)


def wheel_shares(seconds: Floats, lag: float) -> Floats:
    """How much of the way to their command the wheels turn in these times."""
    return -np.expm1(-seconds / lag) if lag else np.ones_like(seconds)


def _grey_pair(paths: Sequence[Path], row: int) -> tuple[NDArray, NDArray] | None:
    def grey(path: Path) -> NDArray:
        image = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY)
        width = min(_WIDTH, image.shape[1])
        return resize_area(image, max(round(len(image) * width / image.shape[1]), 1), width)

    try:
        return grey(paths[row]), grey(paths[row + 1])
    except ImageError:  # reported when the frames are cached
        return None


def _tracked(pair: tuple[NDArray, NDArray]) -> Floats:
    """(points, 4): places and movements, in widths, of the corners that move and can be followed there and back."""
    first, second = pair
    width = first.shape[1]
    before = cv2.goodFeaturesToTrack(first, _CORNERS, qualityLevel=0.003, minDistance=width / 30)
    if before is None:
        return np.empty((0, 4))
    after, found, _ = cv2.calcOpticalFlowPyrLK(first, second, before, None, winSize=(11, 11))  # type: ignore[call-overload]
    back, *_ = cv2.calcOpticalFlowPyrLK(second, first, after, None, winSize=(11, 11))  # type: ignore[call-overload]
    before, after, back = before[:, 0], after[:, 0], back[:, 0]
    # What does not move at all is the bonnet, or dirt on the glass.
    sound = (found[:, 0] == 1) & (np.abs(back - before).max(1) < 0.3) & (np.abs(after - before).max(1) > 0.05)
    return np.hstack([(before + after) / 2 + 0.5, after - before])[sound].astype(np.float64) / width


def _camera_shifts(corners: _Corners, ahead: tuple[float, float]) -> tuple[Floats, float]:
    """(pairs, 2): the shift right and down that leaves only movement away from `ahead`. Also how badly that fits."""
    right, below = corners.across - ahead[0], corners.down - ahead[1]
    normals = np.stack([below, -right], axis=1) / np.hypot(np.hypot(right, below), 0.01)[:, None]
    aside = normals[:, 0] * corners.rightward + normals[:, 1] * corners.downward  # what going straight cannot explain
    firsts = np.flatnonzero(np.diff(corners.pair, prepend=-1))
    weights = np.ones(len(aside))
    for _ in range(4):  # least squares, reweighted for Cauchy's loss
        weighted = normals * weights[:, None]
        products = np.add.reduceat(weighted[:, :, None] * normals[:, None], firsts) + 1e-6 * np.eye(2)
        shifts = np.linalg.solve(products, np.add.reduceat(weighted * aside[:, None], firsts)[..., None])[..., 0]
        misfits = ((aside - (normals * shifts[corners.pair]).sum(1)) / _TRACKING_ERROR) ** 2
        weights = 1 / (1 + misfits)
    return shifts.astype(np.float64), float(np.log1p(misfits).mean())


def _point_ahead(corners: _Corners, aspect: float, horizon: float | None) -> tuple[float, float]:
    """The point that the scene flows from. Its column is the middle one, which the camera's turns would blur."""
    if horizon is not None:
        return 0.5, horizon * aspect

    def best(horizons: Floats) -> float:
        return float(min(horizons, key=lambda share: _camera_shifts(corners, (0.5, share * aspect))[1]))

    coarse = np.linspace(0.05, 0.85, 17)
    horizon = best(coarse)
    if horizon in (coarse[0], coarse[-1]):
        raise NoFitError("the scene does not flow from a horizon within the frame. Set data.driving.horizon")
    return 0.5, best(horizon + np.linspace(-0.04, 0.04, 17)) * aspect


def _steering_response(
    recording: Recording, travel: Floats, rows: NDArray[np.intp], turns: Floats
) -> tuple[float, float, float]:
    """`Fit`'s turn, lag and correlation, from each pair's turn to the right in widths."""
    if np.ptp(recording.angles[rows]) == 0:
        raise NoFitError("the steering never changes")
    rates, lines = turns / travel[rows], {}
    for lag in _LAGS:
        wheel = lagged(recording.angles, recording.seconds, recording.starts, lag)[rows]
        lines[lag] = _robust_line(wheel, rates)
    lag = max(_LAGS, key=lambda lag: abs(lines[lag][1]))
    slope, correlation = lines[lag]
    if correlation < -_LEAST_CORRELATION:
        raise NoFitError("the pictures turn left where the labels steer right. Check the labels' sign")
    if not correlation >= _LEAST_CORRELATION:
        raise NoFitError(f"the pictures do not turn with the steering (correlation {correlation:.2f})")
    return slope, lag, correlation


def _robust_line(x: Floats, y: Floats) -> tuple[float, float]:
    """The slope and the correlation, without the tenth of the points that fit worst, as badly tracked pairs do."""
    rises, runs = np.subtract.outer(y, y), np.subtract.outer(x, x)
    apart = runs > x.std()
    slope = float(np.median(rises[apart] / runs[apart]))  # after Theil and Sen
    misfits = np.abs(y - slope * x - np.median(y - slope * x))
    kept = misfits <= np.percentile(misfits, 90)
    if not (np.ptp(x[kept]) and np.ptp(y[kept])):
        return slope, 0.0
    return slope, float(np.corrcoef(x[kept], y[kept])[0, 1])


def _ground_flow(
    pairs: list[tuple[NDArray, NDArray]],
    shifts: Floats,
    ahead: tuple[float, float],
    travel: Floats,
    must_be_steady: bool,
) -> float:
    """The flow per travel under which the ground of one frame is most like that of the next."""
    usual = float(np.median(travel))
    likeness = np.array(
        [
            _ground_likeness(pair, shift, ahead, _FLOWS * length / usual)
            for pair, shift, length in zip(pairs, shifts, travel, strict=True)
        ]
    )
    mean = likeness.mean(axis=0)
    # Lane lines fit every flow, and marks on the glass fit none at all, so look for a peak that stands alone.
    inner = np.arange(4, len(_FLOWS) - 4)
    prominence = mean[inner] - np.maximum(mean[inner - 4], mean[inner + 4])
    peak = inner[prominence.argmax()]
    if prominence.max() < _LEAST_LIKENESS:
        raise NoFitError("the ground shows too little texture to tell how fast it passes")
    if must_be_steady and np.mean(np.abs(likeness.argmax(axis=1) - peak) <= 3) < _STEADY:
        raise NoFitError("it records no speed, and the ground does not pass at a steady one")
    before, at, after = mean[peak - 1 : peak + 2]
    between = np.clip(0.5 * (after - before) / (2 * at - before - after), -1, 1)  # the top of a parabola
    return float(_FLOWS[peak] * (_FLOWS[1] / _FLOWS[0]) ** between / usual)


def _ground_likeness(pair: tuple[NDArray, NDArray], shift: Floats, ahead: tuple[float, float], flows: Floats) -> Floats:
    """For each flow, the correlation between the second frame's ground ahead and the first's, moved on by it."""
    height, width = pair[0].shape
    ground = height / width - ahead[1]
    drop = np.linspace(0.2, 0.7, 20)[:, None] * ground  # the rows below may show a bonnet
    right = np.linspace(-1, 1, 48) * np.minimum(1.5 * drop, 0.45)
    shrink = 1 / (1 + np.append(0, flows)[:, None, None] * drop)  # where each point was a frame earlier
    columns, rows = ahead[0] + right * shrink, np.broadcast_to(ahead[1] + drop * shrink, (len(shrink), *right.shape))

    def texture(picture: NDArray, columns: Floats, rows: Floats) -> NDArray:
        """Its changes along the road, (flows, points), which lane lines do not have."""
        maps = [(places * width - 0.5).reshape(-1, right.shape[1]).astype(np.float32) for places in (columns, rows)]
        smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.8)
        taken = cv2.remap(smooth, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        changes = np.diff(taken.reshape(columns.shape), axis=1).reshape(len(columns), -1)
        changes -= changes.mean(axis=1, keepdims=True)
        return changes / (np.linalg.norm(changes, axis=1, keepdims=True) + 1e-6)

    [later] = texture(pair[1], columns[:1], rows[:1])
    return (texture(pair[0], columns[1:] - shift[0], rows[1:] - shift[1]) @ later).astype(np.float64)


def _bonnet(pairs: list[tuple[NDArray, NDArray]], shifts: Floats, ahead: tuple[float, float], flows: Floats) -> float:
    """The first row, as a share of the height, whose middle is better taken to stand still than to flow as ground."""
    height, width = pairs[0][0].shape
    first = round(ahead[1] * width + 0.3 * (height - ahead[1] * width))  # further ground hardly moves
    middle = slice(width // 3, 2 * width // 3)
    down, across = (np.mgrid[first:height, middle] + 0.5) / width
    drop, right = down - ahead[1], across - ahead[0]
    still, flowing = np.zeros(len(drop)), np.zeros(len(drop))
    for (earlier, later), shift, flow in zip(pairs, shifts, flows, strict=True):
        shrink = 1 / (1 + flow * drop)
        places = ahead[0] + right * shrink - shift[0], ahead[1] + drop * shrink - shift[1]
        columns, rows = ((place * width - 0.5).astype(np.float32) for place in places)
        moved = cv2.remap(earlier, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        still += cv2.absdiff(later[first:, middle], earlier[first:, middle]).mean(axis=1)
        flowing += cv2.absdiff(later[first:, middle], moved).mean(axis=1)
    own = np.flatnonzero(still < _STILL * flowing)
    return float((first + own[0] - 1) / height) if len(own) else 1.0
