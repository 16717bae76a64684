"""The inspection of steering recordings: drives, angles, splits and the crop."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from roadsweep.data.samples import spread
from roadsweep.errors import DataError
from roadsweep.formats.drive import MAX_RATE, Drive, frame_rate
from roadsweep.formats.faults import image_faults
from roadsweep.formats.images import ImageError, fit_image, kept_rows, read_image
from roadsweep.reports.figures import COLOURS, INK, Picture, add_legend, wrapped
from roadsweep.reports.inspection import Inspection, image_grid, scan_damage
from roadsweep.reports.page import Section
from roadsweep.reports.tables import Table, counted
from roadsweep.runs.targets import build
from roadsweep.steering.data import SteeringData
from roadsweep.task import SPLITS

FRAMES_SHOWN = 4
TIMELINE_POINTS = 2000  # longer recordings are drawn as the least and the greatest angle of each stretch
_MIN_RATE = 1  # frames a second. A car goes too far between slower ones
_ANGLE = "angle (rad, right positive)"
# Each one's name on an axis, and the setting that uses it.
_READINGS = {
    "throttle": ("throttle", "'data.targets=[angle,throttle]'"),
    "speed": ("speed (m/s)", "'data.inputs=[speed]'"),
}

# What a drive's notes count as left out, in words.
_LEFT_OUT = {
    "autopilot_records": "autopilot record",
    "deleted_records": "deleted record",
    "repeated_rows": "repeated row",
    "unlabelled_images": "unlabelled image",
    "unlabelled_frames": "unlabelled video frame",
    "rows_beyond_video": "frameless log row",
    "further_images": "further camera image",
}


def inspect_steering(settings: dict[str, Any]) -> Inspection:
    """The facts, tables and pictures of a config's `data` section."""
    data: SteeringData = build({"data": settings}, "data", skip_damaged=True)
    drives, splits = _drives(data), _splits(data)
    drives_caption = "A gap is a pause, or a missing or skipped frame; no window spans one. A glitch is a false zero."
    splits_caption = "The constant is the training mean. A model that does not beat its error has learned nothing."
    timeline_caption = "The drives lie end to end, with a dotted line between them."
    crop_caption = "Above, the frames with the crop shaded; below, the network's input. Positive angles turn right."
    sections = [
        Section("Drives", [Table("drives", "Drives", drives, drives_caption)]),
        Section(
            "Angles",
            [
                Table("splits", "Splits", splits, splits_caption),
                Picture(
                    "timeline", "Time line", partial(_draw_timeline, data, data.angles, _ANGLE), timeline_caption, 2.2
                ),
                Picture("histogram", "Histogram", partial(_draw_histogram, data), height=2.2),
            ],
        ),
        *(
            Section(
                name.capitalize(),
                [Picture(name, "Time line", partial(_draw_timeline, data, values, label), height=2.2)],
            )
            for name, (label, _) in _READINGS.items()
            if (values := data.readings.get(name)) is not None
        ),
        Section("Frames", [Picture("crop", "The crop", partial(_draw_crop, data), crop_caption, 2.4)]),
    ]
    faults = [fault for drive in data.drives for fault in drive.faults]
    faults += image_faults(data.paths, data.missing_readings())
    scan, refusals = scan_damage(data.paths), []
    facts = _facts(data, drives, splits)
    if data.calibration.settings.score:
        facts.append(data.calibration.summary())
    if scan.decoded < scan.images:
        facts.append("Copies of training frames in the other splits are looked for when training begins.")
    else:
        try:
            data.refuse_copies()
        except DataError as error:
            refusals.append(error)
    return Inspection(facts, data.warnings() + _rate_doubts(drives), faults, scan, sections, refusals)


def _facts(data: SteeringData, drives: pd.DataFrame, splits: pd.DataFrame) -> list[str]:
    constant_errors = splits.dropna().set_index("split")["constant's MSE"]
    errors = ", ".join(f"{split} {error:.4g}" for split, error in constant_errors.items())
    timing = _timing(drives) if all(drive.in_order for drive in data.drives) else "in no known order"
    facts = [
        f"{data.name}: {counted(len(data.angles), 'frame')} in {counted(len(drives), 'drive')}, {timing}.",
        f"Angles run from {data.angles.min():.3f} to {data.angles.max():.3f} rad.",
        "Frames: " + ", ".join(f"{row.split} {row.frames:,}" for row in splits.itertuples()) + ".",
        f"MSE of always steering the training mean: {errors}.",
    ]
    for name, (label, setting) in _READINGS.items():
        if all(name in drive.recorded for drive in data.drives):
            values = np.concatenate([getattr(drive, name) for drive in data.drives])
            unused = "" if name in data.readings else f" To use it, add {setting}"
            facts.append(f"The {label} runs from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}.{unused}")
    totals = {words: int(drives[note].sum()) for note, words in _LEFT_OUT.items() if note in drives}
    left_out = [counted(total, words) for words, total in totals.items() if total]
    if beyond := sum(map(len, data.drives)) - len(data.angles):
        left_out.append(f"{counted(beyond, 'frame')} beyond data.max_rows")
    if any(drive.format in ("udacity", "udacity_sim") and not drive.side_frames for drive in data.drives):
        left_out.append("any frames of the side cameras")
    if left_out:
        facts.append(f"Left out: {', '.join(left_out)}.")
    return facts


def _rate_doubts(drives: pd.DataFrame) -> list[str]:
    """A question for the first drive whose clock cannot be a camera's."""
    rates = drives.set_index("drive")["frames a second"]
    doubted = rates[(rates > MAX_RATE) | (rates < _MIN_RATE)]
    if doubted.empty:
        return []
    name, rate = doubted.index[0], doubted.iloc[0]
    others = f" (and {counted(len(doubted) - 1, 'other')})" if len(doubted) > 1 else ""
    if rate < _MIN_RATE:
        return [f"Drive {name}{others} has a frame every {1 / rate:,.1f} s. Is data.source.time_unit right?"]
    return [
        f"Did drive {name}{others} really have {rate:,.0f} frames a second? Its times may be those of a conversion, as "
        "from a v1 tub, or in another unit. The rate counts as unknown, and pauses may be missed."
    ]


def _timing(drives: pd.DataFrame) -> str:
    """The time spent driving and the gaps, as far as the drives' clocks show them."""
    if (drives["frames a second"] > MAX_RATE).any():
        return "with time stamps that cannot be a camera's"
    gaps, timed = int(drives["gaps"].sum()), drives["seconds"].notna()
    duration = timedelta(seconds=round(drives["seconds"].sum()))
    if timed.all():
        return f"{duration} of driving, {counted(gaps, 'gap')}"
    known_gaps = f", at least {counted(gaps, 'gap')}" if gaps else ""
    if timed.any():
        return f"over {duration} of driving{known_gaps}; pauses cannot be found in the drives with no time stamps"
    return f"no time stamps, so pauses cannot be found{known_gaps}"


def _drives(data: SteeringData) -> pd.DataFrame:
    """Of the frames in use, which `data.max_rows` may cut short."""
    in_use = zip(data.drives, data.lengths, strict=True)
    return pd.DataFrame(_drive_row(drive, frames) for drive, frames in in_use if frames)


def _drive_row(drive: Drive, frames: int) -> dict[str, Any]:
    rate = None if drive.times is None else frame_rate(drive.times[:frames], drive.starts[:frames])
    gaps = drive.starts[1:frames].sum() if drive.in_order else 0
    return {
        "drive": drive.name,
        "frames": frames,
        "seconds": frames / rate if rate else np.nan,  # without the pauses
        "frames a second": rate or np.nan,
        "gaps": gaps if rate or gaps else np.nan,
        "glitches": (drive.glitches < frames).sum(),
        "faults": len(drive.faults),
        **drive.notes,
    }


def _splits(data: SteeringData) -> pd.DataFrame:
    constant = pd.Series(data.training_angles[data.rows("train")]).mean()
    parts = {split: pd.Series(data.angles[data.rows(split)]) for split in SPLITS}
    return pd.DataFrame(
        {
            "split": split,
            "frames": len(angles),
            "mean (rad)": angles.mean(),
            "deviation (rad)": angles.std(ddof=0),
            "constant's MSE": ((angles - constant) ** 2).mean(),
            "constant's MAE": (angles - constant).abs().mean(),
        }
        for split, angles in parts.items()
    )


def _draw_timeline(data: SteeringData, values: np.ndarray, label: str, figure: Figure) -> None:
    axes = figure.subplots()
    starts = spread(np.arange(len(data.angles)), TIMELINE_POINTS)
    extremes = np.column_stack([extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax)])
    axes.plot(starts.repeat(2), extremes.ravel(), color=INK, linewidth=0.6)
    edges = [0, *(np.flatnonzero(np.diff(data.split_index)) + 1), len(data.angles)]
    colours = [COLOURS[split] for split in data.split_index[edges[:-1]]]
    upright = axes.get_xaxis_transform()
    spans = list(zip(edges, np.diff(edges), strict=False))
    axes.broken_barh(spans, (0, 1), transform=upright, facecolors=colours, alpha=0.2)
    axes.vlines(np.flatnonzero(np.diff(data.drive_index)) + 1, 0, 1, INK, "dotted", transform=upright, linewidth=0.6)
    axes.set(xlabel="frame", ylabel=label, xlim=(0, len(data.angles)))
    add_legend(figure, {split: Patch(color=COLOURS[index], alpha=0.3) for index, split in enumerate(SPLITS)})


def _draw_histogram(data: SteeringData, figure: Figure) -> None:
    axes = figure.subplots()
    edges = np.histogram_bin_edges(data.angles, 61)
    counts = {split: np.histogram(data.angles[data.rows(split)], edges)[0] for split in SPLITS}
    add_legend(figure, {split: axes.stairs(frames, edges) for split, frames in counts.items()})
    axes.set(xlabel=_ANGLE, ylabel="frames", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


def _draw_crop(data: SteeringData, figure: Figure) -> None:
    """Frames from the sharpest left to the sharpest right, so that a wrong sign shows."""
    by_angle = np.argsort(data.angles)
    shown = by_angle[np.linspace(0, len(by_angle) - 1, FRAMES_SHOWN).astype(int)]
    for index, above, below in zip(shown, *image_grid(figure, 2, FRAMES_SHOWN), strict=True):
        with suppress(ImageError):  # the damage scan reports it
            image = read_image(data.paths[index])
            kept = kept_rows(len(image), data.crop)
            shaded = image // 3
            shaded[kept] = image[kept]
            above.imshow(shaded)
            above.set_title(f"{wrapped(data.paths[index].name, 26)}\n{data.angles[index]:+.3f} rad")
            below.imshow(fit_image(image, data.height, data.width, data.crop))
