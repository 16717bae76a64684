"""Depth results: the table of every post-processing, the map of the two loss weights, and disparities side by side."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from roadsweep.depth import POST_PROCESSINGS, DepthTask, metric_name
from roadsweep.depth.loss_weights import WEIGHTS, grid_findings
from roadsweep.depth.pictures import gallery_blocks
from roadsweep.reports.candidates import Candidate, follows_protocol
from roadsweep.reports.figures import INK, Picture, wrapped
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.leaderboard import spread_caption
from roadsweep.reports.page import Block, Note
from roadsweep.reports.tables import Table, as_text
from roadsweep.runs.files import read_arrays
from roadsweep.stereo.metrics import METRICS
from roadsweep.task import on_test

_HIGHER_IS_BETTER = {metric.name for metric in DepthTask.metrics if metric.higher_is_better}
_UNITS = {metric.name: metric.unit for metric in DepthTask.metrics}
_SCENES_SHOWN = 3

# The depth paper's Appendix B: its default and its best cell. Its one a2 that repeats a1 is a misprint, left out.
_DEPTH = {
    ("α_lr 1, α_ds 0.5", "none"): (0.1128, 1.1528, 5.735, 0.201, 27.367, 0.857, 0.946, 0.978),
    ("α_lr 1, α_ds 0.5", "flip"): (0.1063, 0.9913, 5.400, 0.191, 26.021, 0.864, 0.951, 0.982),
    ("α_lr 1, α_ds 0.5", "edge_guided"): (0.1057, 0.9815, 5.309, 0.187, 25.727, 0.867, None, 0.983),
    ("α_lr 0.25, α_ds 0.5", "none"): (0.1116, 1.0944, 5.688, 0.202, 27.264, 0.856, 0.944, 0.978),
    ("α_lr 0.25, α_ds 0.5", "flip"): (0.1047, 0.9482, 5.397, 0.191, 25.505, 0.862, 0.949, 0.981),
    ("α_lr 0.25, α_ds 0.5", "edge_guided"): (0.1041, 0.9424, 5.292, 0.186, 25.117, 0.866, 0.952, 0.983),
}
_DEPTH_PROTOCOL = {"data.name": "kitti", "data.height": 256, "data.width": 512, "trainer.max_epochs": 100}
_HELD_OUT = 0.15  # the paper trains on all 29,000 pairs, where we keep whole drives back for validation


def depth_blocks(group: ComparisonGroup) -> list[Block]:
    """Every metric of a grid's cells and a search's best, the map of the loss weights, and pictures of scenes."""
    candidates = [each for each in group.complete if each.sweep.kind == "grid" or each in group.finalists]
    candidates = sorted(candidates, key=lambda each: each is not group.default) + group.retrained
    if not candidates:
        return []
    blocks: list[Block] = [
        _table(candidates, group.default, split)
        for split in ("test", "val")
        if any(f"{split}/abs_rel" in each.metrics for each in candidates)
    ]
    return blocks + _heat_map(group) + grid_findings(group) + _galleries(group) + _side_by_side(group)


def _galleries(group: ComparisonGroup) -> list[Block]:
    """The winner and the rival that the verdict compares it with."""
    if not group.ranking:
        return []
    winner, *others = group.ranking
    rivals = [group.default] if group.default and group.default is not winner else others[:1]
    shown = [winner, *rivals]
    split = "test" if all("test/abs_rel" in each.metrics for each in shown) else "val"
    roles = ["Winner: ", "Default: " if group.default in rivals else "Runner-up: "] if rivals else [""]
    return gallery_blocks({role + each.label: each.runs for role, each in zip(roles, shown, strict=True)}, split)


def _table(candidates: list[Candidate], default: Candidate | None, split: str) -> Table:
    scored = [each for each in candidates if f"{split}/abs_rel" in each.metrics]
    rows: list[dict[str, object]] = []
    spreads: dict[tuple[int, str], float | None] = {}
    bold = []
    for each, method in product(scored, POST_PROCESSINGS):
        if scores := _scores_of(each, split, method):
            to_beat = _scores_of(default, split, method) if default else {}
            bold += [(len(rows), metric) for metric in scores if _improves(metric, scores, to_beat)]
            spreads |= {(len(rows), metric): each.spread(metric_name(split, method, metric)) for metric in scores}
            label = each.label + (" (default)" if each is default else "")
            rows.append({"Model": label, "Post-processing": method, **scores})
    rows.append({"Model": "Constant", "Post-processing": "none", **_scores_of(scored[0], split, "constant")})
    if split == "test":
        title, caption = "Scores on the test scenes", "Test scores play no part in choosing the winner."
        if published := published_depth(scored):
            rows += published
            caption += " The published rows are from Appendix B of Barrett and Bessho (2020)."
            caption += f" They trained on 29,000 pairs, and these runs on {scored[0].result.samples['train']:,}."
    else:
        title, caption = "Scores on validation", f"Against {scored[0].result.data['validation_reference']}."
    caption += f" Higher is better for a1, a2 and a3, and lower for the rest. {spread_caption(scored)}".rstrip()
    if default:
        caption += " Bold improves on the default with the same post-processing, perhaps only by chance."
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    return Table(f"depth_{split}", title, frame, caption, bold, page_rows=64, units=_UNITS, spreads=spreads)


def _scores_of(candidate: Candidate, split: str, method: str) -> dict[str, float]:
    names = {metric: metric_name(split, method, metric) for metric in METRICS}
    return {metric: candidate.metrics[name] for metric, name in names.items() if name in candidate.metrics}


def _improves(metric: str, ours: dict[str, float], theirs: dict[str, float]) -> bool:
    if metric not in theirs:
        return False
    return ours[metric] > theirs[metric] if metric in _HIGHER_IS_BETTER else ours[metric] < theirs[metric]


def _heat_map(group: ComparisonGroup) -> list[Block]:
    """Each cell shows its best candidate, should other settings vary too."""
    cells = {
        tuple(each.trial.params[key] for key in WEIGHTS): each
        for each in reversed(group.complete)
        if each.sweep.kind == "grid" and all(key in each.trial.params for key in WEIGHTS)
    }
    names = [group.metric, on_test(group.metric)]
    names = [name for name in names if all(name in each.metrics for each in cells.values())]
    if len(cells) < 2 or not names:
        return []
    rows, columns = (sorted(set(weights)) for weights in zip(*cells, strict=True))
    maximized = group.metric in group.maximized

    def draw(figure: Figure) -> None:
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            means = np.full((len(rows), len(columns)), np.nan)
            for (row, column), each in cells.items():
                means[rows.index(row), columns.index(column)] = each.metrics[name]
            image = axes.imshow(means, cmap="Blues" if maximized else "Blues_r", origin="lower", aspect="auto")
            for (row, column), each in cells.items():
                text = _cell_text(group, each, name)
                share = image.norm(each.metrics[name])
                darkness = share if maximized else 1 - share
                colour = "white" if darkness > 0.55 else INK
                axes.text(columns.index(column), rows.index(row), text, ha="center", va="center", c=colour, size=7)
            axes.set_xticks(range(len(columns)), map(as_text, columns))
            axes.set_yticks(range(len(rows)), map(as_text, rows))
            axes.set(title=group.with_unit(name), xlabel="α_ds (smoothness)", ylabel="α_lr (left-right consistency)")

    caption = "The darker, the better. With several seeds, ± is the standard deviation across them."
    return [Picture("loss_weights", "Score by loss weights", draw, caption, 3.2)]


def _cell_text(group: ComparisonGroup, candidate: Candidate, metric: str) -> str:
    lines = [f"{candidate.metrics[metric]:.4f}"]
    if (spread := candidate.spread(metric)) is not None:
        lines.append(f"± {spread:.4f}")
    if candidate in group.ranking[:1]:
        lines.append("winner")
    if candidate is group.default:
        lines.append("default")
    return "\n".join(lines)


def _side_by_side(group: ComparisonGroup) -> list[Block]:
    """The paper's Fig. 1: the image, the default without and with post-processing, and the winner with it."""
    if not group.ranking:
        return []
    winner = group.ranking[0]
    shown = [group.default or winner, winner]
    tested = all("test/abs_rel" in each.metrics for each in shown)
    split, best = ("test", "edge_guided") if tested else ("val", "none")
    examples = {}
    for each in shown:
        file = each.runs[0].examples_file(split)
        if (arrays := read_arrays(file)) is None:
            return [Note(f"The example disparities are left out: {file} is missing or damaged.")]
        examples[each] = arrays
    panels = list(dict.fromkeys([(shown[0], "none"), (shown[0], best), (winner, best)]))
    images = examples[winner]["images"][:_SCENES_SHOWN]

    def draw(figure: Figure) -> None:
        grid = figure.subplots(len(images), 1 + len(panels), squeeze=False)
        for scene, row in enumerate(grid):
            row[0].imshow(images[scene])
            maps = [examples[each][kind][scene].astype(np.float32) for each, kind in panels]
            for axes, disparity in zip(row[1:], maps, strict=True):
                axes.imshow(disparity, cmap="magma", vmin=0, vmax=np.percentile(maps[-1], 98))
            for axes in row:
                axes.set_axis_off()
        titles = [f"{wrapped(each.label, 26)}\npost-processing: {kind}" for each, kind in panels]
        for axes, title in zip(grid[0], ["Image", *titles], strict=True):
            axes.set_title(title, fontsize=7)

    height = 0.7 + len(images) * 7 / (1 + len(panels)) * images.shape[1] / images.shape[2]
    caption = f"From the {split} split, with the first seed. Brighter is nearer, on one scale along each row."
    return [Picture("disparities", "Disparities side by side", draw, caption, height)]


def published_depth(candidates: list[Candidate]) -> list[dict[str, Any]]:
    """The paper's rows, if every candidate follows its protocol."""
    if not all(
        follows_protocol(each, ("depth_paper", "depth_grid"), _DEPTH_PROTOCOL)
        and each.result.samples["test"] == 200
        and abs(each.result.samples["train"] / 29_000 - 1) <= _HELD_OUT
        for each in candidates
    ):
        return []
    return [
        {"Model": f"Published: {cell}", "Post-processing": kind, **dict(zip(METRICS, scores, strict=True))}
        for (cell, kind), scores in _DEPTH.items()
    ]


def sample_scores(table: pd.DataFrame, metric: str) -> pd.DataFrame | None:
    """`Task.sample_scores`, without post-processing."""
    if metric not in METRICS or metric not in table:
        return None
    own, fixed = (table[table["post_processing"] == kind].reset_index() for kind in ("none", "constant"))
    return pd.DataFrame({"clip": own["clip"], "sample": own["scene"], "score": own[metric], "constant": fixed[metric]})
