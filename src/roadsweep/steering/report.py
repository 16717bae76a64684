"""Steering results, laid out as in Riboni et al. (arXiv 2110.13629), always beside the constant's."""

from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from roadsweep.errors import DataError
from roadsweep.formats.images import fit_image, read_image
from roadsweep.reports.candidates import Candidate, follows_protocol, stored_table
from roadsweep.reports.comparisons import adds_up, same_samples
from roadsweep.reports.figures import COLOURS, GREY, INK, PALE, Picture, add_legend, wrapped
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.leaderboard import means_table, spread_caption, spreads_of
from roadsweep.reports.page import Block, Note
from roadsweep.reports.search import RIBONI
from roadsweep.reports.tables import Table
from roadsweep.task import constant_of

_WORST_FRAMES = 8
_THUMBNAIL_WIDTH = 320

# Riboni et al. (arXiv 2110.13629), Tables 3 to 5.
_STEERING_MODELS = ["PilotNet", "J-Net", "ST-LSTM", "BO_ST-LSTM"]
_STEERING = {
    "train/mse": [0.0209, 0.0114, 0.0405, 0.1831],
    "train/mae": [0.0870, 0.0697, 0.1181, 0.1971],
    "train/std_ae": [0.1155, 0.0810, 0.1630, 0.3798],
    "train/bias2": [0.0004, 0.0002, 0.0001, 0.0002],
    "train/variance": [0.0205, 0.0112, 0.0404, 0.1829],
    "val/mse": [0.6814, 0.5842, 0.6139, 0.5019],
    "val/mae": [0.4409, 0.4262, 0.4710, 0.4042],
    "val/std_ae": [0.6979, 0.6345, 0.6263, 0.5820],
    "val/bias2": [0.0350, 0.0440, 0.0755, 0.0130],
    "val/variance": [0.6464, 0.5402, 0.5384, 0.4881],
}
_STEERING_RETRAINED = {"train/mse": [0.2917, 0.0159, 0.0442, 0.0204], "test/mse": [0.2810, 0.3204, 0.2758, 0.2700]}
_STEERING_PROTOCOL = {"data.name": "sullychen", "data.height": 66, "data.width": 200, "trainer.max_epochs": 15}


class _Target(NamedTuple):
    """A target's columns in a table of predictions, and its name on an axis."""

    true: str
    predicted: str
    constant: str
    label: str


_ANGLE = _Target("angle_rad", "predicted_rad", "constant_rad", "steering angle (rad)")
_THROTTLE = _Target("throttle", "predicted_throttle", "constant_throttle", "throttle")


def steering_blocks(group: ComparisonGroup) -> list[Block]:
    """The paper's tables for the finalists, whichever metric chose them, and the winner's predictions."""
    finalists, retrained = group.finalists, group.retrained
    blocks: list[Block] = []
    if finalists:
        errors = _names(("train", "val"), ("mse", "mae", "std_ae"))
        parts = _names(("train", "val"), ("mse", "bias2", "variance"))
        source = f"Laid out as Table 3 of {RIBONI}. std_ae is the SD of the absolute error."
        blocks.append(_scores(group, "errors", "Errors", finalists, errors, source))
        source = "Laid out as Table 4 of Riboni et al. MSE = bias² + variance."
        blocks.append(_scores(group, "bias_variance", "Bias and variance", finalists, parts, source))
    if tested := [each for each in finalists if "test/mse" in each.metrics]:
        names = _names(("test",), ("mse", "mae", "std_ae"))
        caption = "Test scores play no part in choosing the winner."
        blocks.append(_scores(group, "test_errors", "Errors on test frames", tested, names, caption))
    blocks += _driving_blocks(group, finalists)
    if retrained:
        title = "After retraining on training and validation frames"
        source = f"Laid out as Table 5 of {RIBONI}."
        blocks.append(_scores(group, "retrained", title, retrained, ["train/mse", "test/mse"], source))
    if throttled := [each for each in finalists if "val/throttle_mse" in each.metrics]:
        names = _names(("train", "val", "test"), ("throttle_mse", "throttle_mae"))
        caption = "The throttle runs from −1 to 1."
        blocks.append(_scores(group, "throttle_errors", "Errors of the throttle", throttled, names, caption))
    return blocks + _prediction_blocks(finalists)


def _driving_blocks(group: ComparisonGroup, finalists: list[Candidate]) -> list[Block]:
    """The replay's scores and the answer to side views, on the test frames too if every finalist was tested."""
    splits = ("val", "test") if all("test/mse" in each.metrics for each in finalists) else ("val",)
    replay = (
        "Each model steers through the recording, redrawn from where it has got to. An intervention puts the car back "
        "on the recorded path. Whiteness is how fast the angle changes."
    )
    sides = (
        "side_response is how much further right a model steers from the left camera than from the right one, and "
        "side_recoveries is the share of frames on which it does. redrawn_response is the same angle for the centre "
        "camera's frame, redrawn from those places. If it is much larger, the replay flatters the model."
    )
    tables = {
        "driving": ("Driving, replayed", ("interventions_per_km", "rms_offset_m", "whiteness", "km"), replay),
        "side_views": ("Steering back", ("side_response", "side_recoveries", "redrawn_response"), sides),
    }
    return [
        means_table(group, name, title, finalists, _names(splits, metrics), [], caption)
        for name, (title, metrics, caption) in tables.items()
        if any(f"val/{metrics[0]}" in each.metrics for each in finalists)
    ]


def _prediction_blocks(finalists: list[Candidate]) -> list[Block]:
    """What the first seeds' validation predictions show."""
    blocks: list[Block] = []
    tables, errors = {}, {}
    for each in finalists:
        file = each.runs[0].predictions_file("val")
        rows = stored_table(file)
        stored = each.result.metrics.get("val/mse", np.nan)
        if rows is not None and adds_up(scores := _sample_errors(rows, 2), stored):
            tables[each], errors[each] = rows, scores
        else:
            blocks.append(Note(f"The predictions of {each.label} are left out: {file} is missing or damaged."))
    if not tables:
        return blocks
    best, rows = next(iter(tables.items()))
    caption = f"{best.label}, seed {best.result.seed}, on the validation frames. Right is positive."
    blocks.append(Picture("angles", "Predicted and true angle over time", partial(_draw_series, rows, _ANGLE), caption))
    if throttled := next((each for each in tables if "throttle" in tables[each]), None):
        draw = partial(_draw_series, tables[throttled], _THROTTLE)
        whose = f"{throttled.label}, seed {throttled.result.seed}, on the validation frames."
        blocks.append(Picture("throttle", "Predicted and true throttle over time", draw, whose))
    return [*blocks, _worst_frames(rows, caption), *_mann_whitney(errors)]


def _names(splits: tuple[str, ...], metrics: tuple[str, ...]) -> list[str]:
    return [f"{split}/{metric}" for split in splits for metric in metrics]


def _scores(
    group: ComparisonGroup, name: str, title: str, candidates: list[Candidate], metrics: list[str], caption: str
) -> Table:
    rows = [{"Model": each.label} | {metric: each.metrics.get(metric) for metric in metrics} for each in candidates]
    rows.append({"Model": "Constant"} | {metric: candidates[0].metrics.get(constant_of(metric)) for metric in metrics})
    ours = pd.DataFrame(rows).dropna(axis=1, how="all")
    bold = [(int(ours[metric].argmin()), metric) for metric in ours.columns[1:]]
    published = published_steering(candidates).reindex(columns=ours.columns)
    published = published[published[ours.columns[1:]].notna().all(axis=1)]
    caption = " ".join(filter(None, [caption, spread_caption(candidates), "The lowest in each column is bold."]))
    if len(published):
        caption += " The published rows are theirs, and never bold. "
        caption += "They give neither units nor their split, but their figures fit this reading of both."
        ours = pd.concat([ours, published], ignore_index=True)
    return Table(name, title, ours, caption, bold, units=group.units(metrics), spreads=spreads_of(candidates, metrics))


def _draw_series(rows: pd.DataFrame, target: _Target, figure: Figure) -> None:
    axes = figure.subplots()
    starts = np.flatnonzero(rows["drive"] != rows["drive"].shift())[1:]
    for start in starts:
        axes.axvline(start, color=PALE, linewidth=0.8)
    legend: dict[str, Artist] = {
        "True": axes.plot(rows[target.true], color=INK, linewidth=0.9)[0],
        "Predicted": axes.plot(rows[target.predicted], color=COLOURS[0], linewidth=0.9)[0],
        "Constant": axes.plot(rows[target.constant], color=GREY, linestyle="--", linewidth=0.8)[0],
    }
    axes.set(xlabel="frame (vertical lines separate the drives)" if len(starts) else "frame", ylabel=target.label)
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


def _mann_whitney(errors: dict[Candidate, pd.DataFrame]) -> list[Block]:
    if len(errors) < 2:
        return []
    from scipy.stats import mannwhitneyu  # most of a second, which other reports need not pay

    rows = [
        {"Model": one.label, "Other model": other.label}
        | {"p-value": float(mannwhitneyu(errors[one]["score"], errors[other]["score"]).pvalue)}
        for one, other in combinations(errors, 2)
        if same_samples([errors[one], errors[other]])
    ]
    caption = (
        "The test that Riboni et al. use, on the absolute validation errors of each first seed. It takes neighbouring "
        "frames to be independent and ignores seeds, so its p-values are too small. The verdict does not use it."
    )
    return [Table("mann_whitney", "Pairwise Mann-Whitney tests", pd.DataFrame(rows), caption)] if rows else []


def published_steering(candidates: list[Candidate]) -> pd.DataFrame:
    """A row for each of the paper's models, or no rows."""
    experiments = ("steering_paper", "st_lstm_bo", "acquisition_study")
    if not all(
        follows_protocol(each, experiments, _STEERING_PROTOCOL)
        and (sum(each.result.samples.values()), each.result.samples["test"]) == (39_000, 7_800)
        for each in candidates
    ):
        return pd.DataFrame()
    scores = _STEERING_RETRAINED if candidates[0].is_retrained else _STEERING
    return pd.DataFrame({"Model": [f"Published: {model}" for model in _STEERING_MODELS], **scores})


def sample_scores(table: pd.DataFrame, metric: str) -> pd.DataFrame | None:
    """`Task.sample_scores`: only the interventions, and each target's `mse` and `mae`, are means over frames."""
    if metric == "interventions_per_km" and "intervention" in table:
        per_km = 1000 / table["metres"].mean()
        counts = {"score": table["intervention"] * per_km, "constant": table["constant_intervention"] * per_km}
        return _sample_errors(table, 1).assign(**counts)
    power = {"mse": 2, "mae": 1}.get(metric.removeprefix("throttle_"))
    target = _THROTTLE if metric.startswith("throttle_") else _ANGLE
    return _sample_errors(table, power, target) if power and target.true in table else None


def _sample_errors(table: pd.DataFrame, power: int, target: _Target = _ANGLE) -> pd.DataFrame:
    angle = table["angle_rad"]
    # Frames are known by name and label, since a recording may have moved between runs.
    sample = table["frame"].str.replace(r".*[/\\]", "", regex=True) + angle.map(" {:.5f}".format)
    score, constant = (
        (table[each] - table[target.true]).abs() ** power for each in (target.predicted, target.constant)
    )
    return pd.DataFrame({"clip": "", "sample": sample, "score": score, "constant": constant})
