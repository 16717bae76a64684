"""A synthetic track that can be drawn from any pose, a car for it, and an imperfect expert who records drives on it.

Lengths are metres and angles radians. Right is positive, for offsets, headings and curvature alike.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

HEIGHT, WIDTH = 96, 160  # of a frame, in pixels
HORIZON, FOCAL_PX = 36, 120  # the horizon's row, and a view 67° wide
CAMERA_HEIGHT_M, SIDE_CAMERA_M = 1.5, 0.9
FRAME_SECONDS = 0.05
FULL_LOCK = math.radians(25)
CURVATURE_PER_RAD = 1 / 15  # 1/m
LAG_SECONDS = 0.15  # the wheels follow the command with this time constant
MPH = 0.44704  # m/s

_TOP_SPEED = 17.0  # m/s
_SPACING = 0.5  # between the centre line's points
_SIGHT = 70.0  # the road fades into haze by this distance
_FINE = 2  # frames are drawn this many times larger, then shrunk
_TEXEL, _GROUND_WIDTH, _GROUND_LENGTH = 0.06, 60.0, 54.0  # the ground's texture, which repeats along the road
_SUBPIXEL_BITS = 4

_BELOW_HORIZON = (np.arange((HEIGHT - HORIZON) * _FINE) + 0.5) / _FINE
_AHEAD = FOCAL_PX * CAMERA_HEIGHT_M / _BELOW_HORIZON  # the distance of each ground row
_TANGENTS = (((np.arange(WIDTH * _FINE) + 0.5) / _FINE - WIDTH / 2) / FOCAL_PX).astype(np.float32)  # of each column
_CLEARNESS = np.clip(1.25 - 1.25 * _AHEAD / _SIGHT, 0, 1).astype(np.float32)
_PANORAMA_WIDTH = round(2 * math.pi * FOCAL_PX * _FINE)


class Track:
    """`length` metres of one lane, with bends down to a radius of 50 m. The seed settles its shape and its looks."""

    def __init__(self, seed: int | tuple[int, ...], length: float = 1000.0) -> None:
        self.length = length
        shape, looks, roadside = np.random.default_rng(seed).spawn(3)
        self.along = np.arange(0, length + 2 * _SIGHT, _SPACING)
        self.curvature = np.tanh(0.55 * _waves(shape, self.along, (75, 130, 210, 370))) / 50
        self.curvature *= np.minimum(self.along / 20, 1)  # so that a car can start with its wheels straight
        self.heading = np.cumsum(self.curvature) * _SPACING
        self.speed = _TOP_SPEED * (0.8 + 0.08 * _waves(shape, self.along, (310, 530)))  # m/s
        self.light = shape.uniform(0.75, 1.1) + 0.12 * _waves(shape, self.along, (47, 113, 290))
        # A place is a complex number, forward + right × i, so that turning right multiplies it by exp(i × angle).
        self.centre = np.cumsum(np.exp(1j * self.heading)) * _SPACING

        self._haze = looks.uniform(175, 215) + looks.uniform(-12, 12, 3)
        self._ground, self._panorama = _ground_texture(looks), _panorama(looks, self._haze)
        self._hazy_rows = np.broadcast_to(self._haze, (len(_AHEAD), WIDTH * _FINE, 3)).astype(np.uint8)
        self._place_uprights(roadside)

    def _place_uprights(self, rng: np.random.Generator) -> None:
        """Posts near the road, and trees further off. Sizes are (half-width, height)."""
        points = np.flatnonzero(rng.random(len(self.along)) < _SPACING / 4)
        self._upright_points, self._is_tree = points, rng.random(len(points)) < 0.65
        offsets = np.where(self._is_tree, rng.uniform(6, 22, len(points)), rng.uniform(3.4, 5, len(points)))
        sides = rng.choice([-1, 1], len(points))
        self._upright_places = self.centre[points] + 1j * sides * offsets * np.exp(1j * self.heading[points])
        sizes = np.where(self._is_tree[:, None], [1.3, 5.5], [0.12, 1.3])
        self._upright_sizes = sizes * rng.uniform(0.6, 1.4, (len(points), 2))
        colours = np.where(self._is_tree[:, None], [45, 90, 45], [190, 170, 160])
        self._upright_colours = colours * rng.uniform(0.6, 1.3, (len(points), 3))

    def value(self, series: NDArray, along: float) -> float:
        """One of the track's arrays, at a distance from the start."""
        return float(np.interp(along, self.along, series))

    def view(self, along: float, offset: float = 0.0, heading: float = 0.0) -> NDArray[np.uint8]:
        """RGB (HEIGHT, WIDTH, 3) from a camera with this offset from the lane's centre, and heading against it."""
        road_heading = self.value(self.heading, along)
        camera = np.interp(along, self.along, self.centre) + 1j * offset * np.exp(1j * road_heading)
        yaw = road_heading + heading
        first = max(int(along / _SPACING) - 4, 0)
        near = slice(first, first + int(1.2 * _SIGHT / _SPACING))

        bearings = math.pi + yaw + np.arctan(_TANGENTS)  # the panorama's seam is behind the start
        columns = (bearings * FOCAL_PX * _FINE % _PANORAMA_WIDTH).astype(np.float32)
        across, down = np.meshgrid(columns, np.arange(HORIZON * _FINE, dtype=np.float32))
        sky = cv2.remap(self._panorama, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        picture = np.vstack([sky, self._ground_view(near, camera, yaw)])
        self._draw_uprights(picture, near, camera, yaw)
        frame = cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        return cv2.convertScaleAbs(frame, alpha=self.value(self.light, along))  # type: ignore[return-value]

    def _ground_view(self, near: slice, camera: complex, yaw: float) -> NDArray:
        """Each row of the picture crosses the road once, and the road is taken to be straight where it does."""
        seen = (self.centre[near] - camera) * np.exp(-1j * yaw)
        forward = np.maximum.accumulate(seen.real)
        crossing, along, slant = (
            np.interp(_AHEAD, forward, series).astype(np.float32)[:, None]
            for series in (seen.imag, self.along[near], self.heading[near] - yaw)
        )
        sideways = _AHEAD.astype(np.float32)[:, None] * _TANGENTS - crossing
        across = (sideways * (np.cos(slant) / _TEXEL) + _GROUND_WIDTH / 2 / _TEXEL).clip(0, self._ground.shape[1] - 1)
        lengthwise = sideways * (np.sin(slant) / _TEXEL) + along % _GROUND_LENGTH / _TEXEL
        ground = cv2.remap(self._ground, across, lengthwise, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        clearness = np.repeat(_CLEARNESS[:, None], ground.shape[1], axis=1)
        return cv2.blendLinear(ground, self._hazy_rows, clearness, 1 - clearness)

    def _draw_uprights(self, picture: NDArray[np.uint8], near: slice, camera: complex, yaw: float) -> None:
        nearby = np.arange(*np.searchsorted(self._upright_points, [near.start - 20, near.stop]))
        seen = (self._upright_places[nearby] - camera) * np.exp(-1j * yaw)
        visible = (seen.real > 1) & (seen.real < _SIGHT) & (np.abs(seen.imag) < seen.real + 2)
        far_first = np.argsort(-seen.real[visible])
        for index, place in zip(nearby[visible][far_first], seen[visible][far_first].tolist(), strict=True):
            half_width, height = self._upright_sizes[index]
            top = 0.0 if self._is_tree[index] else half_width
            corners = np.array([(-half_width, 0), (-top, -height), (top, -height), (half_width, 0)])
            pixels = (corners + np.array([place.imag, CAMERA_HEIGHT_M])) * FOCAL_PX / place.real + (WIDTH / 2, HORIZON)
            colour = self._upright_colours[index] + (self._haze - self._upright_colours[index]) * place.real / _SIGHT
            outline = ((pixels * _FINE - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillConvexPoly(picture, outline, colour.tolist(), cv2.LINE_8, _SUBPIXEL_BITS)


@dataclass
class Car:
    """A car on a track. It keeps to the track's own speed, so steering is all that there is to get right."""

    track: Track
    along: float = 0.0
    offset: float = 0.0  # from the lane's centre
    heading: float = 0.0  # against the lane's
    wheel: float = 0.0  # the angle that the steering has reached

    @property
    def speed(self) -> float:
        """In m/s."""
        return self.track.value(self.track.speed, self.along)

    @property
    def lane_angle(self) -> float:
        """The steering angle that follows the lane where the car is."""
        return self.track.value(self.track.curvature, self.along) / CURVATURE_PER_RAD

    def view(self, side: float = 0.0) -> NDArray[np.uint8]:
        """From a camera `side` metres right of the car's middle."""
        along, offset = self.along - side * math.sin(self.heading), self.offset + side * math.cos(self.heading)
        return self.track.view(along, offset, self.heading)

    def steer(self, angle: float) -> None:
        """Move on by one frame, with this command."""
        self.wheel += (min(max(angle, -FULL_LOCK), FULL_LOCK) - self.wheel) * -math.expm1(-FRAME_SECONDS / LAG_SECONDS)
        step, bend = self.speed * FRAME_SECONDS, self.lane_angle * CURVATURE_PER_RAD
        progress = step * math.cos(self.heading) / (1 - bend * self.offset)
        self.heading += step * CURVATURE_PER_RAD * self.wheel - progress * bend
        self.offset += step * math.sin(self.heading)
        self.along += progress

    def put_back(self) -> None:
        """An intervention: to the lane's centre, heading and turning along it."""
        self.offset, self.heading, self.wheel = 0.0, 0.0, self.lane_angle


def expert_angle(car: Car, aim: float = 0.0) -> float:
    """The command of a driver who sees the bend coming, and eases towards the offset `aim` over 18 m."""
    bend = car.track.value(car.track.curvature, car.along + LAG_SECONDS * car.speed)
    return (bend - 2 * (car.offset - aim + 18 * car.heading) / 18**2) / CURVATURE_PER_RAD


def recorded_track(seed: int | tuple[int, ...], frames: int) -> Track:
    """The track that `write_track_drive` drives on. It is longer than the drive."""
    return Track(seed, length=1.1 * frames * FRAME_SECONDS * _TOP_SPEED)


def write_track_drive(folder: Path, seed: int | tuple[int, ...], frames: int) -> None:
    """Record the expert on one track, as the Udacity simulator would: three cameras, steering, throttle and speed."""
    car = Car(recorded_track(seed, frames))
    rng, seconds = np.random.default_rng(seed), FRAME_SECONDS * np.arange(frames)
    aims, tremor = 0.12 * _waves(rng, seconds, (7, 13)), 0.012 * _waves(rng, seconds, (0.7, 1.3, 2.3))

    (folder / "IMG").mkdir(parents=True)
    lines = []
    for second, aim, error in zip(seconds.tolist(), aims.tolist(), tremor.tolist(), strict=True):
        time = datetime(2020, 1, 1) + timedelta(milliseconds=round(1000 * second))
        names = []
        for camera, side in (("center", 0.0), ("left", -SIDE_CAMERA_M), ("right", SIDE_CAMERA_M)):
            names.append(f"IMG/{camera}_{time:%Y_%m_%d_%H_%M_%S}_{time.microsecond // 1000:03d}.jpg")
            Image.fromarray(car.view(side)).save(folder / names[-1], quality=90)
        steering = min(max((expert_angle(car, aim) + error) / FULL_LOCK, -1), 1)
        lines.append(f"{','.join(names)},{steering:.6f},{0.8 * car.speed / _TOP_SPEED:.4f},0,{car.speed / MPH:.4f}\n")
        car.steer(steering * FULL_LOCK)
    (folder / "driving_log.csv").write_text("".join(lines), encoding="utf-8")


def _waves(rng: np.random.Generator, places: NDArray, periods: tuple[float, ...]) -> NDArray[np.float64]:
    """A smooth signal of mean 0 and variance 1: sines of about these periods."""
    rates = 2 * np.pi / (np.array(periods) * rng.uniform(0.9, 1.1, len(periods)))
    phases = rng.uniform(0, 2 * np.pi, len(periods))
    return np.sin(places[:, None] * rates + phases).sum(axis=1) * np.sqrt(2 / len(periods))


def _grain(rng: np.random.Generator, shape: tuple[int, int], size: float) -> NDArray:
    """Blotches of about `size` pixels, with a spread of about 1."""
    coarse = rng.standard_normal((max(int(shape[0] / size), 2), max(int(shape[1] / size), 2)), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _ground_texture(rng: np.random.Generator) -> NDArray[np.uint8]:
    """(along, across, 3): a verge, asphalt with a shoulder of its own width on each side, and two lane lines."""
    along = np.arange(round(_GROUND_LENGTH / _TEXEL)) * _TEXEL
    across = np.arange(round(_GROUND_WIDTH / _TEXEL)) * _TEXEL - _GROUND_WIDTH / 2
    half_lane, shoulders = rng.uniform(1.65, 1.95), rng.uniform(0.3, 1.3, 2)
    is_road = (across > -half_lane - shoulders[0]) & (across < half_lane + shoulders[1])
    verge = np.array([70, 120, 55]) + rng.uniform() * np.array([85, 15, 35])  # from grass to sand
    asphalt = rng.uniform(55, 105) + rng.uniform(-5, 5, 3)
    ground = np.tile(np.where(is_road[:, None], asphalt, verge).astype(np.float32), (len(along), 1, 1))
    for side in (-1, 1):
        painted = along % 6 < rng.choice([3, 6])  # dashed or solid
        paint = rng.choice([(225, 225, 220), (225, 195, 70)], p=(0.7, 0.3))
        ground[np.ix_(painted, np.abs(across - side * half_lane) < 0.09)] = paint
    shape = len(along), len(across)
    shade = 1 + 0.08 * _grain(rng, shape, 3) + 0.07 * _grain(rng, shape, 12) + 0.06 * _grain(rng, shape, 60)
    return (ground * shade[..., None]).clip(0, 255).astype(np.uint8)


def _panorama(rng: np.random.Generator, haze: NDArray) -> NDArray[np.uint8]:
    """(rows above the horizon, all the way round, 3): clouds and hills, infinitely far away."""
    shape = HORIZON * _FINE, _PANORAMA_WIDTH
    height = np.linspace(1, 0, shape[0])[:, None]
    sky = haze + height[..., None] * (np.array([95, 145, 220]) - haze) + 9 * _grain(rng, shape, 18)[..., None]
    hills = haze * rng.uniform(0.6, 0.8, 3) * (1 + 0.07 * _grain(rng, shape, 6)[..., None])
    skyline = 0.25 + 0.1 * _grain(rng, shape, 50)[0]
    return np.where((height < skyline)[..., None], hills, sky).clip(0, 255).astype(np.uint8)
