"""Drives as samples: windows of cached frames, each with its last frame's angle."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadsweep.data.cache import cached_folder, cached_frames, stamp
from roadsweep.data.samples import Samples
from roadsweep.errors import ConfigError
from roadsweep.formats import read_drives
from roadsweep.formats.drive import Drive
from roadsweep.formats.faults import damage_error, image_faults
from roadsweep.formats.frame_paths import JoinedPaths
from roadsweep.formats.images import is_crop
from roadsweep.formats.synthetic_road import write_synthetic_road
from roadsweep.steering.windows import assign_splits, windows
from roadsweep.task import SPLITS

_WHEEL_LIMIT = 4 * math.pi  # two turns each way, more than a road car's steering wheel has
_BARELY_TURNING = math.radians(1)


class SteeringData:
    """Every argument is explained in conf/data/base_steering.yaml. No image is decoded until it is needed."""

    def __init__(
        self,
        source: Sequence[Drive],
        *,
        name: str,
        root: str | None,
        synthetic: bool,
        batch_size: int,
        height: int,
        width: int,
        crop_top: float,
        crop_bottom: float,
        frames: int,
        frame_step: int,
        max_rows: int | None,
        split: dict[str, float],
        whole_drives: dict[str, Sequence[str]],
        skip_damaged: bool,
        repair_glitches: bool,
        side_angle_offset: float,
    ) -> None:
        if not is_crop(crop_top, crop_bottom):
            raise ConfigError("data.crop_top and data.crop_bottom are fractions of the height, together below 1.")
        if min(split.values()) < 0 or sum(split.values()) >= 1:
            raise ConfigError("data.split.val and data.split.test are fractions of a drive, together below 1.")
        self.drives, self.name, self.root, self.synthetic = list(source), name, root, synthetic
        self.batch_size, self.height, self.width, self.crop = batch_size, height, width, (crop_top, crop_bottom)
        self.frames, self.frame_step = frames, frame_step
        self.skip_damaged, self.side_angle_offset = skip_damaged, side_angle_offset

        # One entry a frame, with the drives laid end to end.
        self.drive_index = np.repeat(np.arange(len(source)), [len(drive.frames) for drive in source])[:max_rows]
        self.angles = np.concatenate([drive.angles for drive in source])[:max_rows]
        self.starts = np.concatenate([drive.starts for drive in source])[:max_rows]
        lengths = np.bincount(self.drive_index, minlength=len(source)).tolist()
        whole = {part: list(map(str, names)) for part, names in whole_drives.items()}  # YAML reads 2018 as a number
        self.split_index = assign_splits([drive.name for drive in source], lengths, split, whole)
        self.training_angles = self.angles
        if repair_glitches:
            self.training_angles = np.concatenate([drive.repaired_angles() for drive in source])[:max_rows]

        # Centre camera first, then all left frames, then all right frames.
        cameras = [[drive.frames for drive in source]]
        sides = [drive.side_frames for drive in source if drive.side_frames is not None]
        if len(sides) == len(source):
            cameras += [[left for left, _ in sides], [right for _, right in sides]]
        self.paths = JoinedPaths([part for camera in cameras for part in zip(camera, lengths, strict=True)])
        self._stamp = stamp(self.paths)
        # Of the centre camera alone, so that runs with and without side cameras can be compared.
        scored = stamp(islice(self.paths, len(self.angles))) if len(cameras) > 1 else self._stamp
        self.fingerprint = hashlib.sha256(scored.fingerprint.encode() + self.angles.tobytes()).hexdigest()[:16]

    @cached_property
    def _decoded(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """The cached frames, and a (cameras, frames) mask of those that could be read."""
        frames, problems = cached_frames(self.paths, self._stamp, self.height, self.width, self.crop)
        faults = [fault for drive in self.drives for fault in drive.faults]
        faults += image_faults(self.paths, problems)
        if faults and not self.skip_damaged:
            raise damage_error(faults)
        readable = np.ones(len(frames), bool)
        readable[list(problems)] = False
        return frames, readable.reshape(-1, len(self.angles))

    def targets(self, split: str, camera: int = 0) -> NDArray[np.intp]:
        """The frames whose angle is predicted, in time order. Splits join with `+`, as in `train+val`."""
        wanted = np.isin(self.split_index, [SPLITS.index(name) for name in split.split("+")])
        return np.flatnonzero(wanted & self._decoded[1][camera])

    def samples(self, split: str) -> Samples:
        frames, readable = self._decoded
        training = split.startswith("train")
        # The left camera sees what the centre one would if the car had drifted left, so it steers right.
        offsets = (0, self.side_angle_offset, -self.side_angle_offset)[: len(readable) if training else 1]
        rows, angles = [], []
        for camera, offset in enumerate(offsets):
            starts = self.starts.copy()
            starts[1:] |= (np.diff(self.split_index) != 0) | ~readable[camera, :-1]
            targets = self.targets(split, camera)
            rows.append(windows(targets, starts, self.frames, self.frame_step) + camera * len(starts))
            angles.append((self.training_angles if training else self.angles)[targets] + offset)
        return Samples(frames, np.concatenate(rows), {"angle_rad": np.concatenate(angles).astype(np.float32)})

    def identity(self) -> dict[str, str]:
        return {"fingerprint": self.fingerprint}

    def signature(self, split: str) -> None:
        return None

    def counts(self) -> dict[str, int]:
        return {split: len(self.samples(split)) for split in SPLITS}

    def preprocessing(self) -> dict[str, Any]:
        return {
            "height": self.height,
            "width": self.width,
            "crop_top": self.crop[0],
            "crop_bottom": self.crop[1],
            "frames": self.frames,
            "frame_step": self.frame_step,
        }

    def describe(self) -> dict[str, Any]:
        repaired = (self.training_angles != self.angles) & (self.split_index == 0)
        return {
            **self.identity(),
            "synthetic": self.synthetic,
            "drives": [drive.name for drive in self.drives],
            "skipped": sum(len(drive.faults) for drive in self.drives) + int((~self._decoded[1]).sum()),
            "repaired_training_labels": int(repaired.sum()),
            "scored_labels": "as recorded",
            **{key: value for drive in self.drives for key, value in drive.notes.items()},
        }

    def warnings(self) -> list[str]:
        found = [
            f"Every angle in drive {drive.name} is the same. Check that steering was recorded, or leave the drive out."
            for drive in self.drives
            if len(drive.angles) > 1 and np.ptp(drive.angles) == 0
        ]
        largest = np.abs(self.angles).max()
        if largest > _WHEEL_LIMIT:
            found.append(
                f"Angles reach {largest:.0f} rad, more than any wheel turns. Are they degrees read as radians?"
            )
        elif 0 < largest < _BARELY_TURNING:
            found.append(f"No angle exceeds {math.degrees(largest):.2f}°. Are they radians read as degrees?")
        return found


def synthetic_road(frames: int, seed: int) -> list[Drive]:
    """The embedded synthetic road, rendered into the cache on first use."""

    def write(folder: Path) -> None:
        write_synthetic_road(folder / "synthetic_road", frames, seed)

    return read_drives(cached_folder(f"synthetic road {frames} {seed}", write) / "synthetic_road")
