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
_ANGLE = "angle (rad, right positive)"


def inspect_steering(settings: dict[str, Any]) -> Inspection:
    """`settings` are a config's `data` section."""
    data: SteeringData = build({"data": settings}, "data", skip_damaged=True)
    drives, splits = _drives(data), _splits(data)
    seconds = drives["seconds"].sum()
    duration = str(timedelta(seconds=round(seconds))) if seconds else "no time stamps"
    errors = splits.dropna().set_index("split")["constant's MSE"]
    facts = [
        f"{data.name}: {counted(len(data.angles), 'frame')} in {counted(len(drives), 'drive')}, {duration}, "
        f"{counted(drives['gaps'].sum(), 'gap')}.",
        f"Angles run from {data.angles.min():.3f} to {data.angles.max():.3f} rad.",
        "Frames: " + ", ".join(f"{row.split} {row.frames:,}" for row in splits.itertuples()) + ".",
        "MSE of always steering the training mean: " + ", ".join(f"{s} {e:.4g}" for s, e in errors.items()) + ".",
    ]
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
                Picture("timeline", "Time line", partial(_draw_timeline, data), timeline_caption, 2.2),
                Picture("histogram", "Histogram", partial(_draw_histogram, data), height=2.2),
            ],
        ),
        Section("Frames", [Picture("crop", "The crop", partial(_draw_crop, data), crop_caption, 2.4)]),
    ]
    faults = [fault for drive in data.drives for fault in drive.faults]
    return Inspection(facts, data.warnings(), faults, scan_damage(data.paths), sections)


def _drives(data: SteeringData) -> pd.DataFrame:
    """Of the frames in use, which `data.max_rows` may cut short."""
    return pd.DataFrame(
        {
            "drive": drive.name,
            "frames": frames,
            "seconds": np.nan if drive.times is None else drive.times[frames - 1],
            "gaps": drive.starts[1:frames].sum(),
            "glitches": (drive.glitches < frames).sum(),
            "faults": len(drive.faults),
            **drive.notes,
        }
        for drive, frames in zip(data.drives, np.bincount(data.drive_index), strict=False)
        if frames
    )


def _splits(data: SteeringData) -> pd.DataFrame:
    constant = pd.Series(data.training_angles[data.split_index == 0]).mean()
    parts = {split: pd.Series(data.angles[data.split_index == index]) for index, split in enumerate(SPLITS)}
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


def _draw_timeline(data: SteeringData, figure: Figure) -> None:
    axes = figure.subplots()
    starts = spread(np.arange(len(data.angles)), TIMELINE_POINTS)
    extremes = np.column_stack([extreme.reduceat(data.angles, starts) for extreme in (np.minimum, np.maximum)])
    axes.plot(starts.repeat(2), extremes.ravel(), color=INK, linewidth=0.6)
    edges = [0, *(np.flatnonzero(np.diff(data.split_index)) + 1), len(data.angles)]
    colours = [COLOURS[split] for split in data.split_index[edges[:-1]]]
    upright = axes.get_xaxis_transform()
    spans = list(zip(edges, np.diff(edges), strict=False))
    axes.broken_barh(spans, (0, 1), transform=upright, facecolors=colours, alpha=0.2)
    axes.vlines(np.flatnonzero(np.diff(data.drive_index)) + 1, 0, 1, INK, "dotted", transform=upright, linewidth=0.6)
    axes.set(xlabel="frame", ylabel=_ANGLE, xlim=(0, len(data.angles)))
    add_legend(figure, {split: Patch(color=COLOURS[index], alpha=0.3) for index, split in enumerate(SPLITS)})


def _draw_histogram(data: SteeringData, figure: Figure) -> None:
    axes = figure.subplots()
    edges = np.histogram_bin_edges(data.angles, 61)
    counts = {split: np.histogram(data.angles[data.split_index == i], edges)[0] for i, split in enumerate(SPLITS)}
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
