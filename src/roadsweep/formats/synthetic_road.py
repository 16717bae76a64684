"""A synthetic drive: a rendered road whose curvature sets the steering angle, saved in SullyChen's 2018 layout."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from PIL import Image

HEIGHT, WIDTH = 120, 160
HORIZON = 48  # just above the default crop, which keeps the bottom 58% of the rows
FRAME_SECONDS = 0.05
ANGLE_STD = 0.3  # radians

_GRASS = np.array([60, 125, 50], np.float32)
_ASPHALT = np.array([62, 62, 68], np.float32)
_PAINT = np.array([240, 235, 205], np.float32)
_SKY = np.linspace([95, 145, 220], [195, 215, 235], HORIZON, dtype=np.float32)[:, None]
_NEARNESS = np.linspace(0.08, 1, HEIGHT - HORIZON, dtype=np.float32)[:, None]  # of each ground row: 1 / distance
_ACROSS = np.linspace(-1, 1, WIDTH, dtype=np.float32)


def write_synthetic_road(folder: Path, frames: int, seed: int) -> None:
    """Write `frames` JPEG images and their data.txt. The same seed gives the same drive."""
    rng = np.random.default_rng(seed)
    # Bends last about a second, so that even a short split turns both ways.
    angles = ANGLE_STD * _waves(rng, frames, periods=(23, 37, 59))
    drifts = 0.05 * _waves(rng, frames, periods=(31, 83))
    lights = 1 + 0.08 * _waves(rng, frames, periods=(17, 71))
    grain = rng.normal(0, 5, (2 * HEIGHT, WIDTH, 1)).astype(np.float32)

    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for index, (angle, drift, light) in enumerate(zip(angles.tolist(), drifts.tolist(), lights.tolist(), strict=True)):
        image = np.empty((HEIGHT, WIDTH, 3), np.float32)
        image[:HORIZON] = _SKY
        image[HORIZON:] = _ground(angle, drift, travelled=0.23 * index)
        image = image * light + grain[-3 * index % HEIGHT :][:HEIGHT]
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(folder / f"{index}.jpg", quality=85)
        time = datetime(2020, 1, 1) + timedelta(seconds=index * FRAME_SECONDS)
        lines.append(f"{index}.jpg {np.degrees(angle):.6f},{time:%Y-%m-%d %H:%M:%S}:{time.microsecond // 1000}\n")
    (folder / "data.txt").write_text("".join(lines), encoding="utf-8")


def _waves(rng: np.random.Generator, frames: int, periods: tuple[int, ...]) -> np.ndarray:
    """A smooth signal of mean 0 and variance 1: sines of about these periods, in frames."""
    rates = 2 * np.pi / (np.array(periods) * rng.uniform(0.9, 1.1, len(periods)))
    phases = rng.uniform(0, 2 * np.pi, len(periods))
    return np.sin(np.arange(frames)[:, None] * rates + phases).sum(axis=1) * np.sqrt(2 / len(periods))


def _ground(angle: float, drift: float, travelled: float) -> np.ndarray:
    """The rows below the horizon. `drift` is the car's place across the lane, which does not change the angle."""
    centre = 1.2 * angle * (1 - 0.8 * _NEARNESS) ** 1.5 - drift * _NEARNESS
    half_width = 0.08 + 0.62 * _NEARNESS
    from_centre = np.abs(_ACROSS - centre) / half_width  # 1 at the road's edges
    pixel = 2 / WIDTH / half_width

    def within(distance: np.ndarray, reach: float) -> np.ndarray:
        return np.clip((reach - distance) / pixel + 0.5, 0, 1)  # the share of each pixel that is covered

    along = 1 / _NEARNESS + travelled
    road = within(from_centre, 1)
    paint = within(np.abs(from_centre - 0.92), 0.035) + within(from_centre, 0.035) * (along % 1.5 < 0.8)
    grass = (1 - road) * (1 + 0.08 * np.sin(4 * along))
    return np.stack([grass, road - paint, paint], axis=-1) @ np.stack([_GRASS, _ASPHALT, _PAINT])
