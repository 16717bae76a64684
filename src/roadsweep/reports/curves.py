"""Learning curves: of the metric that decides, and of those that the user's code logged."""

from functools import partial
from math import ceil

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roadsweep.reports.candidates import Candidate, stored_table
from roadsweep.reports.figures import COLOURS, INK, PALE, Picture, add_legend, widen_to_log
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.page import Block, Note
from roadsweep.reports.tables import listed
from roadsweep.task import constant_of

Curves = dict[Candidate, list[pd.DataFrame]]  # each seed's `metrics.csv`

_FAINT_CURVES = 40
_LOGGED_PANELS = 6
_FILES_NAMED = 3


def curve_blocks(group: ComparisonGroup) -> list[Block]:
    """The finalists' curves over a sample of the others', and a note of the files that could not be read."""
    if not group.ranking:
        return []
    rest = [each for each in group.candidates if each not in group.finalists]
    shown = [*rest[:: len(rest) // _FAINT_CURVES + 1], *group.finalists]  # the last are drawn on top
    curves, unread = _read_curves(shown)

    blocks: list[Block] = []
    each_run = " A candidate has a line for each of its runs." * any(len(each.runs) > 1 for each in group.finalists)
    if _points(curves, shown, group.metric):
        caption = f"{group.direction(group.metric).capitalize()} is better.{each_run}"
        if _points(curves, [each for each in shown if each not in group.finalists], group.metric):
            caption += " Faint lines are other trials."
        blocks.append(Picture("curves", "Learning curves", partial(_draw_deciding, group, curves), caption))
    logged = [name for name in group.logged if name != group.metric and _points(curves, group.finalists, name) > 1]
    if logged:
        names = logged[:_LOGGED_PANELS]
        caption = each_run.strip()
        if len(logged) > len(names):
            caption += f" Each run's metrics.csv also has {', '.join(logged[len(names) :])}."
        draw = partial(_draw_logged, group, curves, names)
        blocks.append(
            Picture("logged_curves", "Curves of logged metrics", draw, caption, 0.4 + 1.9 * ceil(len(names) / 2))
        )
    if unread:
        blocks.append(Note(f"Left out of the curves, as missing or damaged: {listed(unread, _FILES_NAMED)}."))
    return blocks


def _read_curves(candidates: list[Candidate]) -> tuple[Curves, list[str]]:
    """The curves that are whole, and the files of those that are not."""
    curves: Curves = {candidate: [] for candidate in candidates}
    unread = []
    for candidate in candidates:
        for run, result in candidate.trial_result.runs:
            curve = stored_table(run.curves_file)
            if curve is None or "epoch" not in curve or curve["epoch"].iloc[-1] != result.epochs:
                unread.append(str(run.curves_file))
            else:
                curves[candidate].append(curve)
    return curves, unread


def _points(curves: Curves, candidates: list[Candidate], name: str) -> int:
    """How many values of a metric the longest of these candidates' curves has."""
    return max((curve[name].count() for each in candidates for curve in curves[each] if name in curve), default=0)


def _plot(axes: Axes, group: ComparisonGroup, curves: Curves, name: str) -> dict[str, Artist]:
    """Draw one metric, and return the finalists' lines by label."""
    colours = dict(zip(group.finalists, COLOURS, strict=False))
    lines = {}
    for candidate, seeds in curves.items():
        for curve in seeds:
            if name in curve:
                colour = colours.get(candidate, PALE)
                (lines[candidate],) = axes.plot(curve["epoch"], curve[name], ".-", color=colour, linewidth=1)
    axes.set(xlabel="epoch", ylabel=group.with_unit(name))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return {each.label: lines[each] for each in group.finalists if each in lines}


def _draw_deciding(group: ComparisonGroup, curves: Curves, figure: Figure) -> None:
    axes = figure.subplots()
    legend = _plot(axes, group, curves, group.metric)
    constant = group.ranking[0].metrics.get(constant_of(group.metric))
    if constant is not None:
        legend["Constant"] = axes.axhline(constant, color=INK, ls="--", linewidth=0.8)
    if group.metric not in group.maximized:
        widen_to_log(axes)
    add_legend(figure, legend)


def _draw_logged(group: ComparisonGroup, curves: Curves, names: list[str], figure: Figure) -> None:
    finalists = {each: curves[each] for each in group.finalists}
    columns = min(len(names), 2)
    legend: dict[str, Artist] = {}
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(ceil(len(names) / columns), columns, number)
        legend |= _plot(axes, group, finalists, name)
    add_legend(figure, legend)
