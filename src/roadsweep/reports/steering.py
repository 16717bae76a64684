"""Steering results, laid out as in Riboni et al. (arXiv 2110.13629), always beside the constant's."""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from roadsweep.errors import DataError
from roadsweep.formats.images import fit_image, read_image
from roadsweep.reports.candidates import Candidate
from roadsweep.reports.contests import Contest
from roadsweep.reports.figures import COLOURS, GREY, INK, PALE, Picture, add_legend, wrapped
from roadsweep.reports.margins import same_samples, sample_errors
from roadsweep.reports.page import Block, Note
from roadsweep.reports.published import published_steering
from roadsweep.reports.tables import Table
from roadsweep.runs.files import read_table
from roadsweep.runs.run import constant_of

_WORST_FRAMES = 8
_THUMBNAIL_WIDTH = 320


def steering_blocks(contest: Contest) -> list[Block]:
    finalists, retrained = contest.finalists, contest.retrained
    means = "Means over seeds, in radians or their square; the lowest of our own is bold."
    blocks: list[Block] = []
    if finalists:
        errors = _names(("train", "val"), ("mse", "mae", "std_ae"))
        parts = _names(("train", "val"), ("mse", "bias2", "variance"))
        blocks += [
            _scores("errors", "Errors (the paper's Table 3)", finalists, errors, means),
            _scores("bias_variance", "Bias and variance (Table 4)", finalists, parts, "MSE = bias² + variance."),
        ]
    if tested := [each for each in finalists if "test/mse" in each.metrics]:
        names = _names(("test",), ("mse", "mae", "std_ae"))
        blocks.append(_scores("test_errors", "Errors on test frames", tested, names, "These choose nothing."))
    if retrained:
        title = "After retraining on training and validation frames (Table 5)"
        blocks.append(_scores("retrained", title, retrained, ["train/mse", "test/mse"], means))
    predicted = [each for each in finalists if each.runs[0].predictions_file("val").exists()]
    if predicted:
        best, rows = predicted[0], read_table(predicted[0].runs[0].predictions_file("val"))
        caption = f"{best.label}, seed {best.result.seed}, on the validation frames. Right is positive."
        picture = Picture("angles", "Predicted and true angle over time", partial(_draw_angles, rows), caption)
        blocks += [picture, _worst_frames(rows, caption), *_mann_whitney(predicted)]
    return blocks


def _names(splits: tuple[str, ...], metrics: tuple[str, ...]) -> list[str]:
    return [f"{split}/{metric}" for split in splits for metric in metrics]


def _scores(name: str, title: str, candidates: list[Candidate], metrics: list[str], caption: str) -> Table:
    rows = [{"Model": each.label} | {metric: each.metrics.get(metric) for metric in metrics} for each in candidates]
    rows.append({"Model": "Constant"} | {metric: candidates[0].metrics.get(constant_of(metric)) for metric in metrics})
    ours = pd.DataFrame(rows).dropna(axis=1, how="all")
    bold = [(int(ours[metric].argmin()), metric) for metric in ours.columns[1:]]
    published = published_steering(candidates).reindex(columns=ours.columns)
    published = published[published[ours.columns[1:]].notna().all(axis=1)]
    if len(published):
        caption += " The paper gives neither units nor its split: its figures fit this reading of them."
        ours = pd.concat([ours, published], ignore_index=True)
    return Table(name, title, ours, caption, bold)


def _draw_angles(rows: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    for start in np.flatnonzero(rows["drive"] != rows["drive"].shift())[1:]:
        axes.axvline(start, color=PALE, linewidth=0.8)
    legend: dict[str, Artist] = {
        "True": axes.plot(rows["angle_rad"], color=INK, linewidth=0.9)[0],
        "Predicted": axes.plot(rows["predicted_rad"], color=COLOURS[0], linewidth=0.9)[0],
        "Constant": axes.plot(rows["constant_rad"], color=GREY, linestyle="--", linewidth=0.8)[0],
    }
    axes.set(xlabel="frame (upright lines part the drives)", ylabel="steering angle (rad)")
    add_legend(figure, legend)


def _worst_frames(rows: pd.DataFrame, caption: str) -> Block:
    # One frame from each stretch, or all eight would show the same bend.
    error = (rows["predicted_rad"] - rows["angle_rad"]).abs()
    peaks = error.groupby(np.arange(len(rows)) * 3 * _WORST_FRAMES // len(rows)).idxmax()
    worst = rows.loc[error[peaks].nlargest(_WORST_FRAMES).index]
    try:
        images = [read_image(Path(frame)) for frame in worst["frame"]]
    except DataError:
        return Note(f"The worst frames are left out: the recording has moved from {Path(rows['frame'][0]).parent}.")
    aspect = images[0].shape[0] / images[0].shape[1]
    images = [fit_image(image, round(_THUMBNAIL_WIDTH * aspect), _THUMBNAIL_WIDTH) for image in images]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, _WORST_FRAMES // 2).ravel()
        for axes in panels:
            axes.set_axis_off()
        for axes, image, row in zip(panels, images, worst.to_dict("records"), strict=False):
            axes.imshow(image)
            angles = f"true {row['angle_rad']:+.2f}, predicted {row['predicted_rad']:+.2f}"
            axes.set_title(f"{wrapped(Path(row['frame']).name)}\n{angles}", fontsize=6.5)

    caption += " Radians; at most one frame from each stretch."
    return Picture("worst_frames", "The worst frames", draw, caption, 0.8 + 3.4 * aspect)


def _mann_whitney(candidates: list[Candidate]) -> list[Block]:
    if len(candidates) < 2:
        return []
    from scipy.stats import mannwhitneyu  # most of a second, which other reports need not pay

    errors = {each: sample_errors(each.runs[0], "steering", "val/mse") for each in candidates}
    rows = [
        {"Model": one.label, "Other model": other.label}
        | {"p-value": float(mannwhitneyu(errors[one]["error"], errors[other]["error"]).pvalue)}
        for one, other in combinations(candidates, 2)
        if same_samples([errors[one], errors[other]])
    ]
    caption = (
        "The paper's test, on the sizes of each first seed's validation errors. It takes neighbouring frames to be "
        "independent and ignores seeds, so these p-values are too small. The verdict does not use them."
    )
    return [Table("mann_whitney", "Pairwise Mann-Whitney tests", pd.DataFrame(rows), caption)] if rows else []
