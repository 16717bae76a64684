"""A video beside a table of angles, such as DeepTesla's `epoch01_front.mkv` and `epoch01_steering.csv`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.columns import AngleUnit, Column, Columns, parse_frame_number, parse_time
from roadsweep.formats.drive import Drive, FramePaths, time_gaps
from roadsweep.formats.drive_builder import DriveBuilder, Label
from roadsweep.formats.faults import list_faults
from roadsweep.formats.images import MAX_PIXELS
from roadsweep.formats.table import TABLE_SUFFIXES, Table, is_table_of_numbers
from roadsweep.formats.video import VIDEO_SUFFIXES, open_video

_SAME_LENGTH = 0.5  # seconds by which a log and a video may differ, and still be taken to start together


def read(
    video: Path,
    *,
    angle_column: Column,
    unit: str,
    positive: str,
    full_lock_degrees: float | None = None,
    frame_column: Column | None = None,
    first_frame: int | None = None,
    time_column: Column | None = None,
    time_unit: str | None = None,
    video_start: float | str | None = None,
    speed_column: Column | None = None,
    speed_unit: str | None = None,
    throttle_column: Column | None = None,
) -> Drive:
    """The frames that the log beside `video` labels. conf/data/video_log.yaml explains the options."""
    if frame_column is None and time_column is None:
        raise ConfigError("Say what joins the log to the video: data.source.frame_column or data.source.time_column.")
    if frame_column is None and first_frame is not None:
        raise ConfigError("data.source.first_frame needs data.source.frame_column.")
    if frame_column is not None and video_start is not None:
        raise ConfigError("data.source.video_start is for joining by time, without data.source.frame_column.")
    angle_unit, table = AngleUnit(unit, positive, full_lock_degrees), Table(log_of(video), may_number_frames=True)
    wanted = {"angle": angle_column, "frame": frame_column, "time": time_column}
    wanted |= {"speed": speed_column, "throttle": throttle_column}
    columns = Columns(table, wanted, angle_unit, time_unit, speed_unit)

    def parse(text: str) -> Label:
        cells = columns.cells(text)
        if "frame" not in cells:
            return columns.label(f"time {cells['time']}", cells)
        number = parse_frame_number(cells["frame"])
        return columns.label(f"frame {number}", cells)._replace(number=number)

    builder = DriveBuilder(table.path, None)
    builder.read(table.path, table.lines, parse)
    keys = np.asarray(builder.numbers or builder.times)
    log = builder.build("video_log", np.argsort(keys, kind="stable"), **angle_unit.notes)
    if not len(log):
        return log
    if frame_column is not None:
        return _joined_by_frame(log, video, np.sort(keys), first_frame)
    return _joined_by_time(log, video, _lead(video_start, time_unit or "", int(keys.min())))


def log_of(video: Path) -> Path:
    """The table beside `video` whose name begins most like its own, and more like it than like any other video's."""
    beside = [path for path in sorted(video.parent.iterdir()) if not path.name.startswith(".")]
    tables = [path for path in beside if path.suffix.lower() in TABLE_SUFFIXES]
    closest = [table for table in most_alike(video, tables) if is_table_of_numbers(table)]
    closest = closest or most_alike(video, list(filter(is_table_of_numbers, tables)))
    if not closest:
        raise DataError(f"{video} has no log beside it: a UTF-8 .csv, .tsv or .txt table of numbers.")
    videos = most_alike(closest[0], [path for path in beside if path.suffix.lower() in VIDEO_SUFFIXES])
    if len(closest) > 1 or video not in videos:
        raise DataError(
            f"The names in {video.parent} do not say which log is that of {video.name}. "
            f"Name it {video.stem}.csv, or move the video away if it has none."
        )
    return closest[0]


def most_alike(path: Path, others: Sequence[Path]) -> list[Path]:
    """Those of `others` whose names share the longest beginning with that of `path`."""
    shared = {other: len(os.path.commonprefix([f"{path.stem}.", f"{other.stem}."])) for other in others}  # noqa: RUF071
    most = max(shared.values(), default=0)
    return [other for other in others if shared[other] == most]


def frame_times(video: Path) -> np.ndarray:
    """Each frame's seconds from the first. Raises DataError for a video that cannot be used."""
    opened = open_video(video)
    if opened.pixels > MAX_PIXELS:
        raise DataError(f"{video} has frames of over {MAX_PIXELS // 10**6} megapixels. Shrink it.")
    if not len(opened.times):
        raise DataError(f"{video} is not a readable video. Restore it, or convert it to MP4.")
    return opened.times[: opened.length] - opened.times[0]


def _joined_by_frame(log: Drive, video: Path, numbers: np.ndarray, first_frame: int | None) -> Drive:
    times = frame_times(video)
    if first_frame is None and (numbers[0] == 0 or (numbers[0], numbers[-1]) == (1, len(times))):
        first_frame = int(numbers[0])
    if first_frame is None and log.faults:  # the first row may be among them
        raise DataError(
            f"The log of {video} is damaged:\n{list_faults(log.faults, 5)}\n"
            "Mend it, or set data.source.first_frame and data.skip_damaged=true"
        )
    if type(first_frame) is not int:
        raise DataError(
            f"{video} has {len(times):,} frames, and its log numbers them from {numbers[0]:,} to {numbers[-1]:,}. "
            "Give the number of the video's first frame, as in data.source.first_frame=0"
        )
    rows = np.flatnonzero((numbers >= first_frame) & (numbers - first_frame < len(times)))
    frames, steps = numbers[rows] - first_frame, np.diff(times)
    if numbers[-1] - first_frame >= len(times) > 1 and steps.max() > 1.5 * np.median(steps):
        raise DataError(
            f"{video} has fewer frames than its log, and skips some after frame {steps.argmax():,}, so its numbers "
            "may not be the log's. Restore it, or join them by data.source.time_column alone."
        )
    lengths = f"it has {len(times):,} frames and its log has {len(log):,} rows"
    drive = _resampled(log, video, frames, rows, len(times), lengths, len(log) - len(rows))
    if log.times is not None:
        return replace(drive, times=log.times[rows] - log.times[rows[:1]])
    return drive


def _lead(video_start: float | str | None, time_unit: str, log_start: int) -> float | None:
    """The seconds from the log's first row, at `log_start` nanoseconds, to the video's first frame."""
    try:
        return None if video_start is None else (parse_time(str(video_start), time_unit) - log_start) / 1e9
    except ValueError as error:
        raise ConfigError(f"data.source.video_start: {error}.") from error


def _joined_by_time(log: Drive, video: Path, lead: float | None) -> Drive:
    assert log.times is not None
    times = frame_times(video)
    lengths = f"it lasts {times[-1]:,.2f} s and its log {log.times[-1]:,.2f} s"
    if lead is None and abs(times[-1] - log.times[-1]) > _SAME_LENGTH:
        raise DataError(
            f"{video} and its log may not start together: {lengths}. Check data.source.time_unit, "
            "and set data.source.video_start to the log's time at the video's first frame."
        )
    wanted = times + (lead or 0)
    # A log's clock is rounded, so a frame within a millisecond of a row is that row's.
    before = np.searchsorted(log.times, wanted + 1e-3) - 1
    on_row = wanted - log.times[before] <= 1e-3
    frames = np.flatnonzero((before >= 0) & (on_row | ~np.append(log.starts[1:], True)[before]))
    rows = np.where(on_row, before, np.interp(wanted, log.times, np.arange(len(log))))[frames]
    outside = int(((log.times < wanted[0] - _SAME_LENGTH) | (log.times > wanted[-1] + _SAME_LENGTH)).sum())
    return _resampled(log, video, frames, rows, len(times), lengths, outside)


def _resampled(
    log: Drive, video: Path, frames: np.ndarray, rows: np.ndarray, length: int, lengths: str, unused_rows: int
) -> Drive:
    """The log at the `frames` of a video of `length` frames. Row 4.5 is halfway between rows 4 and 5."""

    def at_rows(values: np.ndarray) -> np.ndarray:
        return np.interp(rows, np.arange(len(log)), values)

    times = frame_times(video)[frames]
    stretches = np.cumsum(log.starts)[rows.astype(np.intp)]
    continues = (np.diff(frames) == 1) & (np.diff(stretches) == 0) & ~time_gaps(np.diff(times))
    left_out = {"unlabelled_frames": length - len(frames), "rows_beyond_video": unused_rows}
    warning = (
        f"{video}: {lengths}. Left out: frames with no label ({length - len(frames):,}), "
        f"and rows with no frame ({unused_rows:,})."
    )
    return replace(
        log,
        name=video.name,
        frames=FramePaths(
            video.parent, np.array([f"{video.name}#{frame}" for frame in frames], np.dtypes.StringDType())
        ),
        angles=at_rows(log.angles),
        times=times - times[:1],
        starts=np.append(True, ~continues)[: len(frames)],
        speed=None if log.speed is None else at_rows(log.speed),
        throttle=None if log.throttle is None else at_rows(log.throttle),
        notes=log.notes | {name: count for name, count in left_out.items() if count},
        warnings=[*log.warnings, *([warning] if any(left_out.values()) else [])],
    )
