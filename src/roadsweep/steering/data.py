"""Drives as samples: windows of cached frames, each with its last frame's angle."""

import hashlib
import logging
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

from roadsweep.data import copies
from roadsweep.data.cache import cached_folder, cached_frames, cached_sketches, content_hash, stamp
from roadsweep.data.samples import Samples
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import read_drives
from roadsweep.formats.drive import Drive, JoinedPaths, frame_intervals
from roadsweep.formats.faults import damage_error, image_faults
from roadsweep.formats.images import ImageError, is_crop, opened_image, orientation
from roadsweep.formats.synthetic_road import write_synthetic_road
from roadsweep.formats.synthetic_track import write_track_drive
from roadsweep.steering.driving.calibration import Calibration, DrivingSettings, side_frames
from roadsweep.steering.driving.geometry import NoFitError
from roadsweep.steering.windows import WindowTiming, assign_fold, assign_splits, same_rate, windows
from roadsweep.task import SPLITS, is_count

log = logging.getLogger(__name__)

_WHEEL_LIMIT = 4 * math.pi  # two turns each way, more than a road car's steering wheel has
_THROTTLE_LIMIT = 1.1  # a badly calibrated joystick overshoots a little
_TABLE_FORMATS = ("steering_csv", "video_log")
_BARELY_TURNING = math.radians(1)
_MOST_TRACK_FRAMES = 200_000  # three cameras' JPEG files take 3 GB
_WARNINGS_SHOWN = 8  # of the readers', since a folder of many drives may have one for each


# The notes of a drive that count something, and so add up over drives.
_COUNTED_NOTES = (
    "autopilot_records",
    "deleted_records",
    "further_images",
    "glitch_zeros",
    "reordered_rows",
    "repeated_rows",
    "rows_beyond_video",
    "unlabelled_frames",
    "unlabelled_images",
)
# The notes that mark a drive which runs of format 1 read wrongly, with what has changed since.
_CORRECTIONS = {
    "autopilot_records": "records that the autopilot steered are now left out",
    "numbers_out_of_order": "frames are no longer sorted by numbers in their names that do not follow time",
}


class SteeringData:
    """Drives laid end to end, and cut into splits. No image is decoded until it is needed.

    conf/data/base_steering.yaml explains the arguments. `evaluate` also gives `timing`, the trained model's window,
    for recordings that are not the run's own: their splits were never trained on, and may have another frame rate.

    Arrays have one entry for each frame in use: `angles` and `training_angles` (radians, right positive), `starts`,
    `drive_index`, and `split_index` (in SPLITS). `paths` has the centre camera's, then any left and right ones.
    `readings` has the throttle and the speed by name, if they are among the `targets` and `inputs`.
    """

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
        driving: dict[str, Any] | None = None,
        recovery: dict[str, Any] | None = None,
        timing: WindowTiming | None = None,
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
        folds: int | None = None,
        fold: int = 0,
    ) -> None:
        if not is_crop(crop_top, crop_bottom):
            raise ConfigError("data.crop_top and data.crop_bottom are fractions of the height, together below 1.")
        if min(split.values()) < 0 or sum(split.values()) >= 1:
            raise ConfigError("data.split.val and data.split.test are fractions of a drive, together below 1.")
        if frames > 1 and (unordered := [drive.name for drive in source if not drive.in_order]):
            raise ConfigError(
                f"This model sees {frames} frames, but the order of those in {unordered[0]} is unknown. "
                "Use a model of one frame, such as model=pilotnet."
            )
        self.drives, self.name, self.root, self.synthetic = list(source), name, root, synthetic
        self.batch_size, self.height, self.width, self.crop = batch_size, height, width, (crop_top, crop_bottom)
        self.frames, self.frame_step, self.timing = frames, frame_step, timing
        self.skip_damaged, self.side_angle_offset = skip_damaged, side_angle_offset

        self.drive_index = np.repeat(np.arange(len(source)), [len(drive.frames) for drive in source])[:max_rows]
        self.angles = np.concatenate([drive.angles for drive in source])[:max_rows]
        self.starts = np.concatenate([drive.starts for drive in source])[:max_rows]
        self.readings = {name: _readings(source, name)[:max_rows] for name in (*targets[1:], *inputs)}
        self.outputs = output_names(targets)
        self._chosen = {"targets": list(targets)} if len(targets) > 1 else {}
        self._chosen |= {"inputs": list(inputs)} if inputs else {}
        self.lengths = lengths = np.bincount(self.drive_index, minlength=len(source)).tolist()  # in use, by drive
        whole = {part: list(map(str, names)) for part, names in whole_drives.items()}  # YAML reads 2018 as a number
        if folds and any(whole.values()):
            raise ConfigError("data.folds chooses the held-out drives itself. Leave out data.whole_drives.")
        if folds:
            self.split_index = assign_fold(lengths, split, folds, fold)
        else:
            self.split_index = assign_splits([drive.name for drive in source], lengths, split, whole)
        self.repaired_angles = np.concatenate([drive.repaired_angles() for drive in source])[:max_rows]
        self.training_angles = self.repaired_angles if repair_glitches else self.angles
        self.calibration = Calibration(self, DrivingSettings.checked(driving or {}))
        self._recovery = recovery or {}

        cameras = [[drive.frames for drive in source]]
        found = (side_frames(drive) if self._recovery.get("side_cameras") else drive.side_frames for drive in source)
        sides = [pair for pair in found if pair is not None]
        if len(sides) == len(source):
            cameras += [[left for left, _ in sides], [right for _, right in sides]]
        self.paths = JoinedPaths([part for camera in cameras for part in zip(camera, lengths, strict=True)])
        self._stamp = stamp(self.paths)
        # The identity is of the centre camera alone, so that runs with and without side cameras can be compared.
        self._centre = JoinedPaths(list(zip(cameras[0], lengths, strict=True)))
        self._centre_stamp = stamp(self._centre) if len(cameras) > 1 else self._stamp
        self.files_key = self._centre_stamp.key  # it changes whenever one of those files may have
        self._turned = any(_is_turned(drive.frames[0]) for drive in self._drives_in_use())
        named = self._centre_stamp.fingerprint + (" upright" if self._turned else "")
        self.fingerprint = hashlib.sha256(named.encode() + self.angles.tobytes()).hexdigest()[:16]
        self._signatures: dict[str, NDArray[np.uint8]] = {}  # a sweep's trials share one object

    @cached_property
    def _decoded(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """The cached frames, and a (cameras, frames) mask of those that could be read."""
        frames, problems = cached_frames(self.paths, self._stamp, self.height, self.width, self.crop)
        faults = [fault for drive in self.drives for fault in drive.faults]
        faults += image_faults(self.paths, problems | (unread := self.missing_readings()))
        if faults and not self.skip_damaged:
            raise damage_error(faults)
        readable = np.ones(len(frames), bool)
        readable[list(problems)] = False
        readable.reshape(-1, len(self.angles))[:, list(unread)] = False
        if not self.timing:
            self.refuse_copies()
        return frames, readable.reshape(-1, len(self.angles))

    def missing_readings(self) -> dict[int, str]:
        """The problem with each frame that lacks one of the `readings`."""
        return {
            row: f"its {name} is blank, or not a finite number"
            for name, values in self.readings.items()
            for row in np.flatnonzero(np.isnan(values)).tolist()
        }

    @cached_property
    def _content(self) -> str:
        return content_hash(self._centre, self._centre_stamp)

    def rows(self, split: str) -> NDArray[np.intp]:
        """A split's frames in time order, readable or not. Splits join with `+`, as in `train+val`."""
        return np.flatnonzero(np.isin(self.split_index, [SPLITS.index(name) for name in split.split("+")]))

    def targets(self, split: str, camera: int = 0) -> NDArray[np.intp]:
        """The frames of a split whose angle is predicted: those that can be read."""
        _, readable = self._decoded
        rows = self.rows(split)
        return rows[readable[camera, rows]]

    def sketches(self, split: str) -> NDArray[np.uint8]:
        """(n, 24, 32): the centre camera's thumbnail for each of `rows(split)`, as `data.copies` compares them."""
        return cached_sketches(self.paths, self._stamp)[self.rows(split)]

    def refuse_copies(self) -> None:
        """Raise DataError if a held-out split has a copy of frames that are trained on, or that choose the model."""
        for held_out, seen in (("val", "train"), ("test", "train+val")):
            if not (len(self.rows(held_out)) and len(self.rows(seen))):
                continue
            if matches := copies.find_copied_stretch(self.sketches(held_out), self.sketches(seen)):
                copy, original = self.rows(held_out)[matches[0].query], self.rows(seen)[matches[0].reference]
                raise DataError(
                    f"The {held_out} split holds a copy of {len(matches):,} frames of the "
                    f"{SPLITS[self.split_index[original]]} split, so its scores would be too good: {self.paths[copy]} "
                    f"shows the same as {self.paths[original]}. Remove the copy, or list the drives that hold either "
                    "under data.whole_drives.train."
                )

    def samples(self, split: str) -> Samples:
        """Windows (samples, frames), with `angle_rad` and the readings. Only training has side cameras and repairs."""
        frames, readable = self._decoded
        training = split.startswith("train")
        labels = self.training_angles if training else self.angles
        # The left camera sees what the centre one would if the car had drifted left, so it steers right.
        towards_centre = self._side_angle() if training and len(readable) > 1 else 0
        offsets = (0, towards_centre, -towards_centre)
        rows, angles, last_frames = [], [], []
        for camera in range(len(readable) if training else 1):
            targets = self.targets(split, camera)
            own_rows = windows(targets, self.window_starts(camera), self.frames, self.frame_step)
            rows.append(own_rows + camera * len(labels))
            angles.append(labels[targets] + offsets[camera])
            last_frames.append(targets)
        columns = {"angle_rad": np.concatenate(angles)}
        columns |= {name: values[np.concatenate(last_frames)] for name, values in self.readings.items()}
        return Samples(frames, np.concatenate(rows), {name: each.astype(np.float32) for name, each in columns.items()})

    def recovery_reach(self) -> float:
        """The metres in which a model learns to get back to the path."""
        try:
            return float(self._recovery["seconds"] * self.calibration.geometry.speed)
        except NoFitError as error:
            raise ConfigError(
                f"Recovery cannot be learned from this recording, whose geometry is unknown: {error}. "
                "`roadsweep inspect` shows the fit. Without one, use experiment=steering_single_frame."
            ) from None

    def _side_angle(self) -> float:
        if not self._recovery.get("side_cameras"):
            return self.side_angle_offset
        reach = self.recovery_reach()
        return float(self.calibration.geometry.steering_back(-(self.calibration.side_camera_m or 0), 0, reach))

    def timed_windows(self, split: str) -> NDArray[np.float64] | None:
        """(samples, frames) positions that replace a held-out split's windows, if a drive has another frame rate."""
        if not self.timing or not any(self.timing.ticks_a_second(drive.rate) for drive in self._drives_in_use()):
            return None
        ticks = []
        for drive in self._drives_in_use():
            pace = self.timing.ticks_a_second(drive.rate)
            if pace and drive.times is not None:
                ticks.append(pace * frame_intervals(drive.times, drive.starts))
            else:
                ticks.append(np.ones(len(drive)))
        return self.timing.positions(self.targets(split), self.window_starts(0), np.concatenate(ticks).cumsum())

    def window_starts(self, camera: int = 0) -> NDArray[np.bool_]:
        """A window also starts anew with each split, and after a frame that cannot be read."""
        _, readable = self._decoded
        starts = self.starts.copy()
        starts[1:] |= (np.diff(self.split_index) != 0) | ~readable[camera, :-1]
        return starts

    def _drives_in_use(self) -> list[Drive]:
        return [drive for drive, length in zip(self.drives, self.lengths, strict=True) if length]

    def _training_rates(self) -> list[tuple[float | None, int]]:
        """The frame rate and the number of training frames of each drive that has some."""
        counts = np.bincount(self.drive_index[self.rows("train")], minlength=len(self.drives)).tolist()
        return [(drive.rate, count) for drive, count in zip(self.drives, counts, strict=True) if count]

    def frame_rate(self) -> float | None:
        """The training split's frames a second, or None unless all of its drives have a usable clock."""
        rates = self._training_rates()
        seconds = [count / rate for rate, count in rates if rate]
        if not rates or len(seconds) < len(rates):
            return None
        return round(sum(count for _, count in rates) / sum(seconds), 3)

    def identity(self) -> dict[str, str]:
        """The hashes. `read_differently` says why a run of format 1 has another fingerprint for the same files."""
        identity = {"fingerprint": self.fingerprint, "content": self._content}
        if self.readings:
            identity["labels"] = hashlib.sha256(np.stack(list(self.readings.values())).tobytes()).hexdigest()[:16]
        corrections = [text for note, text in _CORRECTIONS.items() if self._notes().get(note)]
        if self._turned:
            corrections.append("images are now turned upright, as their EXIF orientation says")
        if corrections:
            identity["read_differently"] = ", and ".join(corrections)
        return identity

    def signature(self, split: str) -> NDArray[np.uint8]:
        """(k, 12, 16) thumbnails, by which `evaluate` knows a copy of a training split."""
        if split not in self._signatures:
            self._signatures[split] = copies.signature(self.sketches(split))
        return self._signatures[split]

    def counts(self) -> dict[str, int]:
        """The number of samples in each split."""
        return {split: len(self.samples(split)) for split in SPLITS}

    def preprocessing(self) -> dict[str, Any]:
        """The input's size in pixels, the crop in shares of the height, the window in frames, and any readings."""
        return {
            "height": self.height,
            "width": self.width,
            "crop_top": self.crop[0],
            "crop_bottom": self.crop[1],
            "frames": self.frames,
            "frame_step": self.frame_step,
            **self._chosen,
        }

    def describe(self) -> dict[str, Any]:
        """What is kept with a run, and in its checkpoints' cards."""
        _, readable = self._decoded
        repaired = (self.training_angles != self.angles)[self.rows("train")]
        return {
            **self.identity(),
            "synthetic": self.synthetic,
            "drives": [drive.name for drive in self.drives],
            "frame_rate": self.frame_rate(),
            "skipped": sum(len(drive.faults) for drive in self.drives) + int((~readable).sum()),
            "beyond_max_rows": sum(map(len, self.drives)) - len(self.angles),
            "repaired_training_labels": int(repaired.sum()),
            "scored_labels": "as recorded",
            **self._notes(),
        }

    def _notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = {}
        for drive in self.drives:
            for name, value in drive.notes.items():
                notes[name] = notes.get(name, 0) + value if name in _COUNTED_NOTES else value
        return notes

    def warnings(self) -> list[str]:
        """What the readers left out or chose, and what is suspicious about the labels and the frame rates."""
        found = [warning for drive in self.drives for warning in drive.warnings]
        if (more := len(found) - _WARNINGS_SHOWN) > 1:
            found[_WARNINGS_SHOWN:] = [f"The drives have {more:,} more such warnings. `roadsweep inspect` counts them."]
        return found + self._label_warnings() + self._rate_warnings()

    def _rate_warnings(self) -> list[str]:
        if self.timing:
            remarks = (self.timing.remark(drive.rate) for drive in self._drives_in_use())
            return list(dict.fromkeys(filter(None, remarks)))
        rates = [rate for rate, _ in self._training_rates() if rate]
        mean = self.frame_rate()
        if self.frames == 1 or not mean or all(same_rate(rate, mean) for rate in rates):
            return []
        return [
            f"The training drives have from {min(rates):.3g} to {max(rates):.3g} frames a second. "
            "In training a window counts frames, so it spans another time in each."
        ]

    def _label_warnings(self) -> list[str]:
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


def _readings(drives: Sequence[Drive], name: str) -> NDArray[np.float64]:
    """The `speed` or the `throttle` of drives laid end to end."""
    for drive in drives:
        if (values := getattr(drive, name)) is None:
            column = f" Give its column as data.source.{name}_column." if drive.format in _TABLE_FORMATS else ""
            raise DataError(f"Drive {drive.name} records no {name}. It has: {', '.join(drive.recorded)}.{column}")
        if name == "throttle" and (largest := np.nanmax(np.abs(values))) > _THROTTLE_LIMIT:
            raise DataError(f"The throttle in drive {drive.name} reaches {largest:g}. Scale it to run from -1 to 1.")
    return np.concatenate([getattr(drive, name) for drive in drives])


def output_names(targets: Sequence[str]) -> tuple[str, ...]:
    """The names that `data.targets` have in a batch, and as a model's outputs."""
    return ("angle_rad", *targets[1:])


def _is_turned(path: Path) -> bool:
    with suppress(ImageError), opened_image(path) as image:  # damage is reported when it is decoded
        return orientation(image) != 1
    return False


def synthetic_road(frames: int, seed: int) -> list[Drive]:
    """The embedded synthetic road, rendered into the cache on first use."""

    def write(folder: Path) -> None:
        write_synthetic_road(folder / "synthetic_road", frames, seed)

    return read_drives(cached_folder(f"synthetic road {frames} {seed}", write) / "synthetic_road")


def synthetic_track(tracks: int, frames: int, seed: int, side_cameras: bool) -> list[Drive]:
    """The expert's drives on the synthetic track, `track_01` and so on, recorded into the cache on first use."""
    if not (is_count(tracks) and is_count(frames) and tracks * frames <= _MOST_TRACK_FRAMES):
        raise ConfigError(
            f"data.source.tracks and data.source.frames are whole numbers from 1, for {_MOST_TRACK_FRAMES:,} frames "
            "in all at most."
        )

    def write(folder: Path) -> None:
        def record(number: int) -> None:
            write_track_drive(folder / f"track_{number:02d}", (seed, number), frames)

        log.info(f"Recording {tracks * frames:,} frames on the synthetic track. This is done once.")
        with ThreadPoolExecutor(cpu_count()) as pool:
            list(pool.map(record, range(1, tracks + 1)))

    folder = cached_folder(f"synthetic track {tracks} {frames} {seed}", write)
    return read_drives(folder, "udacity_sim", side_cameras=side_cameras)
