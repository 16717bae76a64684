"""Cutting drives into splits in time order, and splits into windows of frames, by count or by time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsweep.data.folds import held_out_stretches
from roadsweep.errors import ConfigError
from roadsweep.task import SPLITS

if TYPE_CHECKING:
    from roadsweep.training.checkpoint import Card

SAME_RATE = 0.1  # rates that differ by this share count as one, since recorders waver as much
_NEAR_ENOUGH = 0.1  # share of a window's spacing, within which a recorded frame stands for the wanted moment
_FLOW_PIXELS = 64  # the least height and width at which optical flow is computed: OpenCV's fails on tiny images


def assign_splits(
    names: Sequence[str], lengths: Sequence[int], shares: dict[str, float], whole: Mapping[str, Sequence[str]]
) -> NDArray[np.int8]:
    """Each frame's index in SPLITS, for drives laid end to end.

    A drive that `whole` lists under a split goes there entirely. The others are cut in time order,
    giving `shares` of their frames to each held-out split that has no whole drives.
    """
    listed = [name for drives in whole.values() for name in drives]
    for name in listed:
        if name not in names:
            raise ConfigError(f"data.whole_drives names '{name}', but the drives are: {', '.join(names)}.")
        if not lengths[names.index(name)]:
            raise ConfigError(f"data.whole_drives names '{name}', which lies beyond data.max_rows. Raise that.")
        if listed.count(name) > 1:
            raise ConfigError(f"data.whole_drives names '{name}' twice. A drive belongs to one split.")
    owner = {name: SPLITS.index(split) for split, drives in whole.items() for name in drives}
    val, test = (0 if whole.get(split) else shares[split] for split in SPLITS[1:])

    def cut(name: str, length: int) -> NDArray:
        if name in owner:
            return np.full(length, owner[name])
        first_val, first_test = round(length * (1 - val - test)), round(length * (1 - test))
        return np.digitize(np.arange(length), [first_val, first_test])

    return np.concatenate([cut(name, length) for name, length in zip(names, lengths, strict=True)]).astype(np.int8)


def assign_fold(lengths: Sequence[int], shares: dict[str, float], folds: int, fold: int) -> NDArray[np.int8]:
    """As `assign_splits`, where a fold's stretches are held out: validation, then test, in the ratio of `shares`.

    So no frame is validated in one fold and tested in another.
    """
    if not shares["val"]:
        raise ConfigError("data.folds needs a data.split.val above 0.")
    parts = []
    for length, held in zip(lengths, held_out_stretches(lengths, folds, fold), strict=True):
        first_test = held.start + round(len(held) * shares["val"] / (shares["val"] + shares["test"]))
        part = np.zeros(length, np.int8)
        part[held.start : first_test], part[first_test : held.stop] = SPLITS.index("val"), SPLITS.index("test")
        parts.append(part)
    return np.concatenate(parts)


def windows(targets: NDArray[np.intp], starts: NDArray[np.bool_], frames: int, step: int) -> NDArray[np.intp]:
    """(targets, frames) indices, oldest first, of the window that ends at each target.

    A window never reaches back past a start: it repeats that frame instead. So every model is
    scored on every frame, however much history it needs.
    """
    counted_back = targets[:, None] - step * np.arange(frames)[::-1]
    return np.maximum(counted_back, _latest_starts(starts)[targets, None])


def _latest_starts(starts: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def same_rate(one: float, other: float) -> bool:
    """Whether two frame rates are so near that a window may count frames at either."""
    return abs(one / other - 1) <= SAME_RATE


@dataclass(frozen=True)
class WindowTiming:
    """A trained model's window: `frames` frames, `step` apart, of footage with `rate` frames a second, if known.

    Other footage's time is measured in *ticks*, each one frame of the training footage.
    """

    frames: int
    step: int
    rate: float | None

    @classmethod
    def from_card(cls, card: "Card") -> "WindowTiming":
        """Cards of format 1 have no rate."""
        return cls(card.preprocessing["frames"], card.preprocessing["frame_step"], card.data.get("frame_rate"))

    @property
    def span(self) -> int:
        """The ticks from a window's first frame to its last."""
        return (self.frames - 1) * self.step

    def ticks_a_second(self, rate: float | None) -> float | None:
        """For footage of `rate` frames a second. None if its frames are to be counted, as one tick each."""
        if self.frames == 1 or not (rate and self.rate) or same_rate(rate, self.rate):
            return None
        return self.rate

    def positions(self, targets: NDArray[np.intp], starts: NDArray[np.bool_], ticks: NDArray) -> NDArray[np.float64]:
        """As `windows`, for frames at the rising times `ticks`. Position 4.5 is halfway between frames 4 and 5."""
        wanted = ticks[targets, None] - self.step * np.arange(self.frames)[::-1]
        positions = np.interp(wanted, ticks, np.arange(len(ticks)))
        nearest = positions.round().astype(np.intp)
        positions = np.where(np.abs(ticks[nearest] - wanted) <= _NEAR_ENOUGH * self.step, nearest, positions)
        return np.maximum(positions, _latest_starts(starts)[targets, None])

    def remark(self, rate: float | None) -> str | None:
        """What the user should know of the windows in footage of `rate` frames a second, if anything."""
        if self.frames == 1 or not (rate or self.rate):
            return None
        if not self.rate:
            return (
                "The frame rate that this model was trained on is not recorded, so its window counts frames. "
                f"Its angles hold only if that was about this footage's {rate:.3g} a second."
            )
        if not rate:
            return (
                f"This footage has no usable clock, so it is taken to have the training rate, {self.rate:.3g} a second."
            )
        if same_rate(rate, self.rate):
            return None
        remark = (
            f"Windows are taken by time: the footage has {rate:.3g} frames a second, and training had {self.rate:.3g}."
        )
        if rate * (1 + SAME_RATE) < self.rate / self.step:
            remark += (
                " That is too few for the window, so the frames between are interpolated, which may cost accuracy."
            )
        return remark


class Interpolator:
    """Pictures at any position among numbered uint8 frames (H, W, 3), made by moving pixels along the optical flow.

    Repeated or cross-faded frames show a network motion that it never saw, and can be worse than counted ones.
    """

    def __init__(self, frames: Mapping[int, NDArray[np.uint8]] | NDArray[np.uint8], window_length: int) -> None:
        self._frames = frames
        self._flow_after = lru_cache(maxsize=2 * window_length)(self._flow)  # neighbouring windows share most

    def window(self, positions: NDArray[np.float64]) -> NDArray[np.uint8]:
        """(T, H, W, 3) for T positions."""
        return np.stack([self._picture(int(position), position % 1) for position in positions.tolist()])

    def _picture(self, before: int, share: float) -> NDArray:
        if share == 0:
            return self._frames[before]
        flow = self._flow_after(before)
        earlier = _shifted(self._frames[before], -share * flow)
        later = _shifted(self._frames[before + 1], (1 - share) * flow)
        return cv2.addWeighted(earlier, 1 - share, later, share, 0)

    def _flow(self, before: int) -> NDArray[np.float32]:
        """(H, W, 2): the pixels that each point moves right and down by the next frame (Kroeger et al. 2016)."""
        height, width, _ = self._frames[before].shape
        padding = (0, max(_FLOW_PIXELS - height, 0)), (0, max(_FLOW_PIXELS - width, 0))
        greys = [cv2.cvtColor(self._frames[row], cv2.COLOR_RGB2GRAY) for row in (before, before + 1)]
        first, second = (np.pad(grey, padding, "edge") for grey in greys)
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        flow = estimator.calc(first, second, None)  # type: ignore[call-overload]
        return flow[:height, :width]


def _shifted(image: NDArray[np.uint8], offsets: NDArray[np.float32]) -> NDArray:
    """Each pixel takes the colour that lies `offsets` (H, W, 2) to its right and below it."""
    rows, columns = np.indices(image.shape[:2], np.float32)
    across, down = columns + offsets[..., 0], rows + offsets[..., 1]
    return cv2.remap(image, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
