"""`roadsweep drive`: a stored steering run at the wheel, as scores, a table of every frame, and a video."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import read_image
from roadsweep.formats.synthetic_track import FRAME_SECONDS, Track
from roadsweep.inference.evaluate import Subject, open_subject
from roadsweep.inference.evaluation_data import Selection
from roadsweep.runs.files import write_record, write_table
from roadsweep.steering import SteeringTask
from roadsweep.steering.data import SteeringData
from roadsweep.steering.driving.closed_loop import MAX_OFFSET_M, drive_tracks, driving_metrics
from roadsweep.steering.driving.geometry import NoFitError
from roadsweep.steering.driving.redraw import redrawn_image
from roadsweep.steering.driving.scores import driver_of, named_metrics, replayed
from roadsweep.steering.scoring import constants_of
from roadsweep.steering.video import write_driving_video
from roadsweep.training.hardware import device_type
from roadsweep.training.scoring import exact_inference

RECORD, TRACE, VIDEO = "driving.json", "trace.csv", "driving.mp4"
MOST_KM = 1000
_TRACKS_AT_ONCE = 20  # each holds 3 MB of textures
_UNSEEN = 10**6  # added to a track's number, so that no recording was made on it


@dataclass(frozen=True)
class Driving:
    """Closed-loop scores of a run's weights. `path` is the folder that holds them, with the trace and the video."""

    path: Path
    title: str
    metrics: dict[str, float]
    warnings: list[str]


@dataclass(frozen=True)
class _Trip:
    place: str  # in words
    folder_name: str
    trace: pd.DataFrame
    metrics: dict[str, float]
    warnings: list[str]
    view: Callable[[int], NDArray[np.uint8]]  # what the camera saw at a row of the trace
    rate: float  # frames a second
    max_offset_m: float


def drive(
    path: str | Path,
    overrides: Sequence[str] = (),
    *,
    split: str | None = None,
    km: float | None = None,
    out: Path | None = None,
    video_seconds: float = 60,
    config_dir: Path | None = None,
    accept_code: bool = False,
) -> Driving:
    """Score a run, or a sweep's winner. The run's own results stay as they are.

    On `data=synthetic_track` it drives `km` of unseen tracks, unless a `split` is named. Other data is replayed.
    """
    if not 0 <= video_seconds < math.inf or not 0 < (10 if km is None else km) <= MOST_KM:
        raise ConfigError(f"--video-seconds is a number from 0, and --km is above 0 and at most {MOST_KM}.")
    subject = open_subject(Path(path), out, accept_code)
    if not isinstance(subject.model.task, SteeringTask):
        raise ConfigError(f"{path} is a {subject.model.card.task} model. Only steering models drive.")
    selection = subject.select(overrides, split, config_dir)
    subject.model.network.to(device_type("auto"))
    if selection.settings["name"] == "synthetic_track" and split is None:
        trip = _on_tracks(subject, selection.data, selection.settings["source"]["seed"], km or 10)
    elif km is not None:
        raise ConfigError("--km is for unseen tracks of data=synthetic_track. A replay covers its whole split.")
    else:
        trip = _in_replay(subject, selection)

    out = out or subject.run.path / "driving" / subject.folder_name(trip.folder_name, selection, overrides)
    title = f"{subject.result.name}, weights of epoch {subject.model.epoch}, {trip.place}"
    metrics = {name: value for name, value in trip.metrics.items() if math.isfinite(value)}
    warnings = selection.warnings + trip.warnings
    write_record(out / RECORD, {"title": title, "metrics": metrics, "warnings": warnings, "data": selection.settings})
    write_table(out / TRACE, trip.trace)
    if shown := round(video_seconds * trip.rate):
        write_driving_video(out / VIDEO, trip.trace[:shown], trip.view, trip.rate, trip.max_offset_m)
    else:
        (out / VIDEO).unlink(missing_ok=True)  # it would show other weights
    return Driving(out, title, metrics, warnings)


def unseen_track(seed: int, number: int, length: float = 1000.0) -> Track:
    """One of the tracks that no recording of `data=synthetic_track` was made on."""
    return Track((seed, _UNSEEN + number), length)


def _constant(subject: Subject) -> float:
    return float(constants_of(subject.model.card.baseline)["angle_rad"])


def _on_tracks(subject: Subject, data: SteeringData, seed: int, km: float) -> _Trip:
    count = math.ceil(km)
    length, traces, constants = 1000 * km / count, [], []
    for first in range(0, count, _TRACKS_AT_ONCE):
        tracks = [unseen_track(seed, number, length) for number in range(first, count)[:_TRACKS_AT_ONCE]]
        with exact_inference():
            trace = drive_tracks(tracks, driver_of(subject.model.network, data), (data.height, data.width), data.crop)
        traces.append(trace.assign(track=trace["track"] + first))
        constants.append(drive_tracks(tracks, _constant(subject), (data.height, data.width), data.crop))
    trace = pd.concat(traces, ignore_index=True)
    track_of = lru_cache(maxsize=1)(unseen_track)  # the video shows one after another

    def view(row: int) -> NDArray[np.uint8]:
        number, *pose = (trace[name][row] for name in ("track", "along", "offset_m", "heading_rad"))
        return track_of(seed, int(number), length).view(*pose)

    metrics = named_metrics("test", driving_metrics(trace), driving_metrics(pd.concat(constants)))
    place = f"on {km:g} km of unseen synthetic track"
    return _Trip(place, "track", trace, metrics, [], view, 1 / FRAME_SECONDS, MAX_OFFSET_M)


def _in_replay(subject: Subject, selection: Selection) -> _Trip:
    data: SteeringData = selection.data
    split, scored, title = selection.split, selection.scored_split, selection.title
    rows, calibration = data.targets(scored), data.calibration
    try:
        replay = replayed(subject.model.network, data, scored, len(rows), _constant(subject), side_samples=2000)
    except NoFitError as error:
        raise DataError(f"{title} cannot be replayed: {error}.") from None
    scores, trace = replay.scores(scored), replay.trace.assign(frame=[str(data.paths[row]) for row in rows])

    def view(row: int) -> NDArray[np.uint8]:
        pose = float(trace["offset_m"][row]), float(trace["heading_rad"][row])
        return redrawn_image(read_image(data.paths[rows[row]]), calibration.geometry, *pose)

    place = f"replayed on {'all' if split == 'all' else f'the {split} split'} of {title}"
    rate = 1 / float(calibration.recording.seconds[rows].mean())
    return _Trip(place, split, trace, scores.metrics, scores.warnings, view, rate, calibration.max_offset_m)
