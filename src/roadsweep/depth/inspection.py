"""The inspection of stereo pairs: clips, splits, and whether the two views fit together."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from roadsweep.data.samples import spread
from roadsweep.depth.data import StereoData
from roadsweep.depth.pairs import geometry_error
from roadsweep.depth.rig import Rig
from roadsweep.errors import DataError
from roadsweep.formats.camera import Camera
from roadsweep.formats.images import ImageError, fit_image
from roadsweep.formats.stereo import StereoPair
from roadsweep.reports.figures import COLOURS, INK, PALE, Picture, wrapped
from roadsweep.reports.inspection import Inspection, image_grid, scan_damage
from roadsweep.reports.page import Section
from roadsweep.reports.tables import Table, counted
from roadsweep.runs.targets import build
from roadsweep.stereo.checks import MAX_ROW_ERROR_PX
from roadsweep.stereo.matching import MAX_DISPARITY, match_views

PAIRS_SHOWN = 4
SCENES_TRIED = 50  # test scenes whose ground truth is read
_GUIDE_LINES = 5
_WITHOUT_SCENES = dict.fromkeys(["eval_root", "eval_list", "eval_focal_px", "eval_baseline_m"])
_NEARNESS = colormaps["magma"].with_extremes(bad=PALE)


def inspect_stereo(settings: dict[str, Any]) -> Inspection:
    """The inspection in spite of unusable test scenes or geometry, and the errors that those would give."""
    lenient = settings | {"skip_damaged": True, "check_geometry": False}
    refusals = []
    try:
        data = build({"data": lenient}, "data")
    except DataError as error:
        if not settings["eval_root"]:
            raise
        data = build({"data": lenient}, "data", **_WITHOUT_SCENES)
        refusals.append(error)
    inspection = _inspection(data)
    if settings["check_geometry"] and (defects := geometry_error(data.geometries, data.rig)):
        refusals.append(defects)
        inspection = replace(inspection, warnings=[text for text in inspection.warnings if text not in str(defects)])
    return replace(inspection, refusals=[*refusals, *inspection.refusals])


def _inspection(data: StereoData) -> Inspection:
    scenes, clips = data.evaluation.scenes, _clips(data)
    images = [path for pair in data.images.select(data.images.usable) for path in (pair.left, pair.right)]
    scan = scan_damage(images + data.evaluation.images)
    tried = (scenes[index] for index in spread(np.arange(len(scenes)), SCENES_TRIED))
    faults = [*data.header_faults, *filter(None, (scene.fault() for scene in tried))]

    facts, refusals = _facts(data, len(clips)), []
    warnings = data.pair_warnings() + data.evaluation.warnings(scored=len(scenes))
    warnings += data.trained.warnings(scenes)
    if scan.decoded < scan.images:
        facts.append("Copies among the splits are looked for when training starts, since that needs every image.")
    else:
        warnings += data.copy_warnings()
        for split in "val", "test":
            try:
                data.refuse_leaks(split)
            except DataError as error:
                refusals.append(error)
    return Inspection(facts, warnings, faults, scan, _sections(data, clips), refusals)


def _facts(data: StereoData, clips: int) -> list[str]:
    usable, scenes = len(data.images.usable), data.evaluation.scenes
    train, val = len(data.train_indices), len(data.validation.indices)
    test = f"{counted(len(scenes), 'scene')}, protocol {data.protocol.protocol}" if scenes else "none"
    facts = [
        f"{data.name}: {counted(usable, 'pair')} in {counted(clips, 'clip')}.",
        f"Pairs: train {train:,}, val {val:,}, scored against {data.validation.reference}. Test: {test}.",
    ]
    if unused := usable - train - val:
        facts.append(
            f"Neither trained on nor scored: {counted(unused, 'pair')}, in the gap before validation or among the "
            "held-out ones (data.val_fraction, data.max_val_pairs)."
        )
    if data.rig.key:
        facts.append(_views_in_words(data))
    if camera := data.validation.camera:
        facts.append(f"Camera: {_in_words(camera)}.")
    else:
        has_focal = data.rig.calibration and data.rig.calibration.rectification.focal
        wanted = "data.baseline_m" if has_focal else "data.focal_px and data.baseline_m"
        facts.append(f"Camera: unknown, so validation has no sq_rel or rms. Set {wanted}.")
    if scenes:
        facts.append(f"Camera of the first test scene: {_in_words(scenes[0].camera)}.")
    return facts


def _views_in_words(data: StereoData) -> str:
    stored = data.images.size(data.images.usable[0])
    steps = [("Frames of", stored)]
    if data.rig.calibration:
        steps.append(("rectified, without their empty borders, to", data.rig.rectified_size(stored)))
    if any(data.rig.crop):
        steps.append(("cropped to", data.rig.view_size(stored)))
    return ", ".join(f"{step} {width}×{height}" for step, (height, width) in steps) + "."


def _in_words(camera: Camera) -> str:
    return f"focal length {camera.focal:.3f} of the width, baseline {camera.baseline_m:.3f} m"


def _sections(data: StereoData, clips: pd.DataFrame) -> list[Section]:
    usable = data.images.usable
    shown = data.images.select(spread(usable, PAIRS_SHOWN))
    height, width = data.rig.view_size(data.images.size(usable[0]))
    pairs_height = len(shown) * (2.3 * min(height / width, 1) + 0.25)  # inches, with a title over each row
    clips_caption = "The last two columns are medians over matched corners, in the clips that were sampled."
    corners_caption = (
        f"Disparities belong between the dashed lines, 0 and {MAX_DISPARITY}; swapped sides make them negative. "
        "In rectified pairs, matching corners lie on the same row. A few wrong matches are normal."
    )
    pairs_caption = (
        "Left view and right view as they are trained on, and the disparity that semi-global matching finds (bright is "
        "near, grey is unmatched). Each object should meet the same line in both, and lie further left in the right."
    )
    return [
        Section("Clips", [Table("clips", "Clips", clips, clips_caption)]),
        Section(
            "Geometry",
            [
                Picture("pairs", "Sample pairs", partial(_draw_pairs, shown, data.rig), pairs_caption, pairs_height),
                Picture("corners", "Matched corners", partial(_draw_corners, data), corners_caption, 2.0),
            ],
        ),
    ]


def _clips(data: StereoData) -> pd.DataFrame:
    usable = data.images.usable
    pairs = pd.DataFrame(
        {
            "clip": [pair.clip for pair in data.images.select(usable)],
            "size": [f"{width}×{height}" for height, width in map(data.images.size, usable)],
            "train": np.isin(usable, data.train_indices),
            "val": np.isin(usable, data.validation.indices),
        }
    )
    clips = pairs.groupby("clip", sort=False).agg(
        sizes=("size", lambda sizes: ", ".join(sizes.unique())),
        pairs=("size", "size"),
        train=("train", "sum"),
        val=("val", "sum"),
    )
    clips["disparity"] = clips["rows apart"] = np.nan
    for clip, geometry in data.geometries.items():
        if len(geometry.disparities):
            clips.loc[clip, "disparity"] = np.median(geometry.disparities)
            clips.loc[clip, "rows apart"] = np.median(geometry.row_errors)
    return clips.reset_index()


def _draw_pairs(pairs: list[StereoPair], rig: Rig, figure: Figure) -> None:
    for pair, (*view_axes, match_axes) in zip(pairs, image_grid(figure, len(pairs), 3), strict=True):
        with suppress(ImageError):  # the damage scan reports it
            views = rig.views(pair)
            disparity = match_views(*views)[0]
            height, width = disparity.shape
            for axes, view in zip(view_axes, views, strict=True):
                axes.imshow(fit_image(view, height, width))
                for row in np.linspace(0, height, _GUIDE_LINES + 2)[1:-1]:
                    axes.axhline(row, color=COLOURS[4], linewidth=0.3)
            view_axes[0].set_title(wrapped(pair.name, 44), loc="left")
            nearest = max(np.percentile(disparity, 99), 1 / width)
            match_axes.imshow(np.ma.masked_equal(disparity, 0), cmap=_NEARNESS, vmin=0, vmax=nearest)


def _draw_corners(data: StereoData, figure: Figure) -> None:
    across, down = figure.subplots(1, 2, width_ratios=(2, 1))
    disparities = np.concatenate([geometry.disparities for geometry in data.geometries.values()])
    row_errors = np.concatenate([geometry.row_errors for geometry in data.geometries.values()])
    across.hist(disparities.clip(-0.5, 0.5), 200, range=(-0.5, 0.5), histtype="stepfilled")
    across.set(xlabel="disparity (fraction of the width)", ylabel="corners")
    down.hist(row_errors.clip(0, 12), 13, range=(-0.5, 12.5))
    down.set(xlabel="rows apart (12: or more)")
    for axes, limit in (across, 0), (across, MAX_DISPARITY), (down, MAX_ROW_ERROR_PX):
        axes.axvline(limit, color=INK, linestyle="dashed", linewidth=0.7)
