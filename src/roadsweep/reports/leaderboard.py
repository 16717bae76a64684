"""What every task shows: the leaderboard, the margins, learning curves, trade-offs, and trials that fell out."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roadsweep.reports.candidates import Candidate
from roadsweep.reports.comparisons import Comparison
from roadsweep.reports.figures import COLOURS, GREY, INK, PALE, Picture, add_legend, widen_to_log
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.page import Block
from roadsweep.reports.tables import Table
from roadsweep.runs.files import read_table
from roadsweep.task import constant_of, on_test

_LEADERS_SHOWN = 17  # the constant and a 4 × 4 grid
_FAINT_CURVES = 40


def leaderboard_blocks(group: ComparisonGroup, margins: list[Comparison]) -> list[Block]:
    if not group.complete:
        return []
    blocks: list[Block] = [_leaderboard(group)]
    if margins:
        caption = "Faint lines are other trials, pruned ones among them. A candidate has a line for each seed."
        blocks += [_margins(margins), Picture("curves", "Learning curves", partial(_draw_curves, group), caption)]
    return blocks + _pareto(group)


def unfinished_blocks(candidates: list[Candidate]) -> list[Block]:
    rows = [
        {
            "Candidate": each.label,
            "Status": each.status,
            "Epochs": max((result.epochs for _, result in each.trial_result.runs), default=0),
            "Cause": each.trial_result.cause,
        }
        for each in sorted(candidates, key=lambda each: each.status not in ("failed", "diverged"))
        if each.status != "complete"
    ]
    caption = "None of these can win. A waiting trial has runs that have not started."
    return [Table("unfinished", "Status and cause", pd.DataFrame(rows), caption, page_rows=30)] if rows else []


def pareto_front(costs: np.ndarray) -> np.ndarray:
    """For each row of (candidates, metrics), whether no other row is as low everywhere and lower somewhere."""
    return np.array([not ((costs <= row).all(axis=1) & (costs < row).any(axis=1)).any() for row in costs])


def _searched(candidate: Candidate) -> dict[str, object]:
    """A grid cell's label already gives its parameters."""
    return candidate.trial.params if candidate.sweep.kind == "gp" else {}


def _leaderboard(group: ComparisonGroup) -> Table:
    objective, monitor = group.objective, group.result.monitor
    others = [monitor, on_test(monitor), "model/parameters", "model/latency_ms"]
    ranks = {candidate: rank for rank, candidate in enumerate(group.ranking, 1)}
    rows = [
        {
            "Rank": ranks.get(each),
            "Candidate": each.label + (" (default)" if each is group.default else ""),
            "Seeds": len(each.runs),
            objective: each.metrics.get(objective),
            "SD": each.spread(objective),
            **{name: each.metrics.get(name) for name in others},
            **_searched(each),
        }
        for each in group.complete
    ]
    scores = {name: score for each in reversed(group.complete) for name, score in each.metrics.items()}
    constant = {"Candidate": "Constant"} | {name: scores.get(constant_of(name)) for name in (objective, *others)}
    frame = pd.DataFrame([constant, *rows], columns=list({key: 0 for row in rows for key in row}))
    caption = (
        f"Ranked by {objective} alone, as the mean over seeds; SD is its standard deviation across them. "
        "A row without a rank is a reference, or breaks a limit."
    )
    bold = [(1, "Candidate"), (1, objective)] if ranks else []
    return Table("leaderboard", "Leaderboard", frame.dropna(axis=1, how="all"), caption, bold, _LEADERS_SHOWN)


def _margins(margins: list[Comparison]) -> Table:
    rows = [
        {
            "Against": margin.rival,
            "Metric": margin.metric + (", retrained" if margin.retrained else ""),
            "Winner": margin.ours,
            "Rival": margin.theirs,
            "Gain": margin.theirs - margin.ours,
            **dict(zip(("From", "To"), margin.interval or (), strict=False)),
            "Finding": margin.finding,
        }
        for margin in margins
    ]
    caption = (
        "The interval joins two kinds of noise: a paired bootstrap of whole blocks of neighbouring frames, "
        "and the spread across seeds."
    )
    return Table("margins", "The winner's margins", pd.DataFrame(rows), caption)


def _draw_curves(group: ComparisonGroup, figure: Figure) -> None:
    axes, monitor, finalists = figure.subplots(), group.result.monitor, group.finalists
    rest = [each for each in group.candidates if each not in finalists]
    colours = dict.fromkeys(rest[:: len(rest) // _FAINT_CURVES + 1], PALE) | dict(zip(finalists, COLOURS, strict=False))
    lines = {}
    for each, colour in colours.items():
        for run in each.runs:
            if run.curves_file.exists():
                curve = read_table(run.curves_file)
                (lines[each],) = axes.plot(curve["epoch"], curve[monitor], ".-", color=colour, linewidth=1)
    legend: dict[str, Artist] = {each.label: lines[each] for each in finalists if each in lines}
    legend["Constant"] = axes.axhline(finalists[0].metrics[constant_of(monitor)], color=INK, ls="--", linewidth=0.8)
    axes.set(xlabel="epoch", ylabel=monitor)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    widen_to_log(axes)
    add_legend(figure, legend)


def _pareto(group: ComparisonGroup) -> list[Block]:
    sweeps = [each.sweep for each in group.complete]
    limits = {name: bound for sweep in sweeps for name, bound in sweep.limits.items()}
    names = list(dict.fromkeys([*(name for sweep in sweeps for name in sweep.objectives), *limits]))
    measured = [each for each in group.complete if all(name in each.metrics for name in names)]
    if len(names) < 2 or not measured:
        return []
    costs = np.array([[each.metrics[name] for name in names] for each in measured])
    on_front = pareto_front(costs)

    def draw(figure: Figure) -> None:
        legend: dict[str, Artist] = {}
        for column, axes in enumerate(figure.subplots(1, len(names) - 1, squeeze=False, sharey=True)[0], 1):
            points = costs[:, [column, 0]]
            (legend["Dominated"],) = axes.plot(*points[~on_front].T, "o", color=PALE)
            front = np.array(sorted(points[on_front].tolist()))
            line = "o-" if len(names) == 2 else "o"  # with more, the front is a surface
            (legend["Pareto front"],) = axes.plot(*front.T, line, color=COLOURS[0], drawstyle="steps-post")
            if measured[0] in group.ranking:
                (legend["Winner"],) = axes.plot(*points[0], "*", color=COLOURS[1], markersize=12)
            for name, rule in ((names[column], axes.axvline), (names[0], axes.axhline)):
                if name in limits:
                    legend["Limit"] = rule(limits[name], color=GREY, linestyle="--")
            axes.set(xlabel=names[column], ylabel=names[0])
        add_legend(figure, legend)

    rows = [
        {"Candidate": each.label, **{name: each.metrics[name] for name in names}, **_searched(each)}
        for each, kept in zip(measured, on_front, strict=True)
        if kept
    ]
    caption = "No other candidate is as good in every objective and better in one."
    return [
        Picture("pareto", "Trade-offs", draw, "Lower is better on both axes."),
        Table("pareto_front", "Pareto front", pd.DataFrame(rows).sort_values(names[0]), caption),
    ]
