"""The tables that every task gets: the leaderboard, comparisons, metrics, trade-offs, and trials that fell out."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from roadsweep.reports.candidates import Candidate
from roadsweep.reports.comparisons import Comparison, baseline_metric
from roadsweep.reports.figures import COLOURS, GREY, PALE, Picture, add_legend
from roadsweep.reports.groups import MODEL_METRICS, ComparisonGroup
from roadsweep.reports.labels import swept_values
from roadsweep.reports.page import Block
from roadsweep.reports.tables import Table
from roadsweep.task import MetricName, constant_of, on_test

_STATUSES = {
    "pruned": "A pruned trial was stopped early, because it was behind the others.",
    "waiting": "A waiting trial has runs that have not started.",
}


def leaderboard_blocks(group: ComparisonGroup, comparisons: list[Comparison]) -> list[Block]:
    """Every complete candidate in order, and the winner against its rivals."""
    blocks: list[Block] = [_leaderboard(group)] if group.complete else []
    return blocks + ([_comparisons(group, comparisons)] if comparisons else [])


def ablation_table(group: ComparisonGroup, reference: Candidate, comparisons: list[Comparison]) -> Table:
    """The result of `comparisons.against`, under the row of the candidate that the others are held against."""
    metric = comparisons[0].metric

    def scores(candidate: Candidate) -> dict[str, object]:
        return {"Seeds": candidate.seed_count, metric: candidate.metrics[metric], "SD": candidate.spread(metric)}

    rows = [{"Candidate": reference.label, **scores(reference), "Finding": "baseline"}]
    for each in comparisons:
        low, high = each.interval or (None, None)
        row = {"Candidate": each.parties[0].label, **scores(each.parties[0]), "Gain": each.gain}
        rows.append(row | {"From": low, "To": high, "Finding": _finding(each)})
    frame = pd.DataFrame(rows, columns=["Candidate", "Seeds", metric, "SD", "Gain", "From", "To", "Finding"])
    candidates = [reference, *(each.parties[0] for each in comparisons)]
    caption = f"{spread_caption(candidates)} A positive gain favours the candidate.".strip()
    if any(each.interval for each in comparisons):
        caption += " From and To bound its 95% confidence interval"
        caption += f", widened for {len(comparisons)} comparisons (Bonferroni)." if len(comparisons) > 1 else "."
    return Table(
        "ablations",
        f"Against {reference.label}",
        frame.dropna(axis=1, how="all"),
        caption,
        units=dict.fromkeys((metric, "Gain", "From", "To"), group.unit(metric)),
        spreads=spreads_of(candidates, [metric]),
        csv_only=["SD"],
    )


def spreads_of(
    candidates: list[Candidate], metrics: list[str], first_row: int = 0
) -> dict[tuple[int, str], float | None]:
    """`Table.spreads` for a table that has a row for each of these candidates."""
    return {(row, name): each.spread(name) for row, each in enumerate(candidates, first_row) for name in metrics}


def spread_caption(candidates: list[Candidate]) -> str:
    """What a ± in these candidates' rows means. It is empty if each has one run."""
    if all(len(each.runs) < 2 for each in candidates):
        return ""
    with_folds = any(len(each.folds) > 1 for each in candidates)
    return f"Mean ± SD over {'the runs of all seeds and folds' if with_folds else 'seeds'}."


def _finding(comparison: Comparison) -> str:
    return comparison.finding + (", by seeds alone" if comparison.seeds_alone else "")


def metrics_blocks(group: ComparisonGroup, only_logged: bool) -> list[Block]:
    """The finalists' means: a table of the task's metrics, unless `only_logged`, and one of the logged metrics."""
    candidates = group.finalists + group.retrained
    names = dict.fromkeys(name for each in candidates for name in each.metrics)
    logged = [name for name in names if name in group.logged]
    scored = [name for name in names if name not in (*logged, *MODEL_METRICS) and not MetricName.parse(name).constant]

    blocks: list[Block] = []
    if scored and not only_logged:
        blocks.append(means_table(group, "metrics", "Metrics", candidates, scored, scored))
    if logged:
        directed = {name for each in candidates for name in _with_direction(each)}
        caption = "What the model's code logged at the epoch whose weights were kept."
        ranked = [name for name in logged if name in directed]
        blocks.append(means_table(group, "logged", "Logged metrics", candidates, logged, ranked, caption))
    return blocks


def unfinished_blocks(candidates: list[Candidate]) -> list[Block]:
    """The candidates that are not complete, with the failures first."""
    rows = [
        {
            "Candidate": each.label + (", confirmation" if each.is_confirmation else ""),
            "Status": each.status,
            "Epochs": max((result.epochs for result in each.results), default=0),
            "Cause": each.trial_result.cause,
        }
        for each in sorted(candidates, key=lambda each: each.status not in ("failed", "diverged"))
        if each.status != "complete"
    ]
    statuses = {row["Status"] for row in rows}
    caption = " ".join(["Only a complete trial can win.", *(_STATUSES[name] for name in _STATUSES if name in statuses)])
    return [Table("unfinished", "Status and cause", pd.DataFrame(rows), caption, sortable=True)] if rows else []


def pareto_front(costs: np.ndarray) -> np.ndarray:
    """For each row of (candidates, metrics), whether no other row is as low everywhere and lower somewhere."""
    dominated = [((costs <= row).all(axis=1) & (costs < row).any(axis=1)).any() for row in costs]
    return ~np.array(dominated)


def pareto_blocks(group: ComparisonGroup) -> list[Block]:
    """The trade-offs, as a figure and a table, where there are several objectives or a limit."""
    sweeps = [each.sweep for each in group.complete]
    limits = {name: bound for sweep in sweeps for name, bound in sweep.limits.items()}
    names = list(dict.fromkeys([*(name for sweep in sweeps for name in sweep.objectives), *limits]))
    measured = [each for each in group.complete if all(name in each.metrics for name in names)]
    if len(names) < 2 or not measured:
        return []
    values = np.array([[each.metrics[name] for name in names] for each in measured])
    costs = values * [group.cost(name, 1) for name in names]
    on_front = pareto_front(costs)

    def draw(figure: Figure) -> None:
        legend: dict[str, Artist] = {}
        panels = figure.subplots(1, len(names) - 1, squeeze=False, sharey=True)[0]
        for column, axes in enumerate(panels, 1):
            points = values[:, [column, 0]]
            (dominated,) = axes.plot(*points[~on_front].T, "o", color=PALE)
            if not on_front.all():
                legend["Dominated"] = dominated
            front = points[on_front][np.argsort(costs[on_front, column])]
            line = "o-" if len(names) == 2 else "o"  # with more, the front is a surface
            (legend["Pareto front"],) = axes.plot(*front.T, line, color=COLOURS[0], drawstyle="steps-post")
            if measured[0] in group.ranking[:1]:
                (legend["Winner"],) = axes.plot(*points[0], "*", color=COLOURS[1], markersize=12)
            for name, rule in ((names[column], axes.axvline), (names[0], axes.axhline)):
                if name in limits:
                    legend["Limit"] = rule(limits[name], color=GREY, linestyle="--")
            axes.set(xlabel=group.with_unit(names[column]), ylabel=group.with_unit(names[0]))
        add_legend(figure, legend)

    front = [measured[index] for index in np.argsort(costs[:, 0], kind="stable") if on_front[index]]
    rows = [
        {"Candidate": each.label, **{name: each.metrics[name] for name in names}, **_searched(each)} for each in front
    ]
    directions = " and ".join(f"{group.direction(name)} {name}" for name in names)
    caption = f"No other candidate is as good in every objective and better in one. {spread_caption(front)}".strip()
    spreads = spreads_of(front, names)
    return [
        Picture("pareto", "Trade-offs", draw, f"Better means {directions}."),
        Table("pareto_front", "Pareto front", pd.DataFrame(rows), caption, units=group.units(names), spreads=spreads),
    ]


def _searched(candidate: Candidate) -> dict[str, object]:
    """A grid cell's label already gives its parameters."""
    return swept_values(candidate.sweep, candidate.trial_result) if candidate.sweep.kind == "gp" else {}


def _with_direction(candidate: Candidate) -> list[str]:
    """The metrics whose direction the user has given."""
    return [*candidate.maximized, *candidate.result.config.get("minimize", ()), *candidate.sweep.objectives]


def _constant_scores(candidates: list[Candidate], names: list[str]) -> dict[str, float]:
    """The trivial baseline's score for those of the metrics that it has one for, from the first candidate with it."""
    scores = {name: score for each in reversed(candidates) for name, score in each.metrics.items()}
    return {name: scores[constant_of(name)] for name in names if constant_of(name) in scores}


def _leaderboard(group: ComparisonGroup) -> Table:
    objective = group.objective
    others = []
    headline = (group.task.monitor, *group.task.headline) if group.task else ()
    for name in filter(None, [group.metric, group.result.monitor, baseline_metric(group), *headline]):
        others += [name, on_test(name)]
    others += [*MODEL_METRICS, *group.complete[0].sweep.limits]
    ranks = {candidate: rank for rank, candidate in enumerate(group.ranking, 1)}
    rows = [
        {
            "Rank": ranks.get(each),
            "Candidate": each.label + (" (default)" if each is group.default else ""),
            "Seeds": each.seed_count,
            objective: each.metrics.get(objective),
            "SD": each.spread(objective),
            **{name: each.metrics.get(name) for name in others},
            **_searched(each),
        }
        for each in group.complete
    ]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    winner_row = 0
    if constant := _constant_scores(group.complete, [objective, *others]):
        rows.insert(0, {"Candidate": "Constant", **constant})
        winner_row = 1
    frame = pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all")
    return Table(
        "leaderboard",
        "Leaderboard",
        frame,
        _leaderboard_caption(group, bool(constant)),
        bold=[(winner_row, "Candidate"), (winner_row, objective)] if ranks else [],
        units=group.units([objective, *others]),
        spreads=spreads_of(group.complete, [objective, *others], winner_row),
        csv_only=["SD"],
        sortable=True,
    )


def _leaderboard_caption(group: ComparisonGroup, with_constant: bool) -> str:
    complete = group.complete
    sentences = [f"Ranked by {group.objective} alone: {group.direction(group.objective)} is better."]
    sentences.append(spread_caption(complete))
    if with_constant:
        sentences.append(f"Constant is the trivial baseline{f' ({group.task.baseline})' if group.task else ''}.")
    unranked = [each for each in complete if each not in group.ranking]
    if any(not each.sweep.keeps_limits(each.metrics) for each in unranked):
        sentences.append("A candidate that breaks a limit has no rank.")
    if any(each.trial.role == "default" for each in unranked):
        sentences.append("The default config is a reference, and has no rank.")
    if any(each.is_confirmation for each in complete):
        sentences.append("Confirmed configs are scored on their fresh seeds alone.")
        if not all(each.is_confirmation for each in complete):
            sentences.append("They rank above their sweep's other trials.")
    return " ".join(filter(None, sentences))


def _comparisons(group: ComparisonGroup, comparisons: list[Comparison]) -> Table:
    rows = []
    for each in comparisons:
        row = {
            "Against": each.rival,
            "Metric": each.metric + (", retrained" if each.retrained else ""),
            "Winner": each.ours,
            "Rival": each.theirs,
            "Gain": each.gain,
        }
        low, high = each.interval or (None, None)
        finding = _finding(each)
        rows.append(row | {"From": low, "To": high, "Unit": group.unit(each.metric) or None, "Finding": finding})
    caption = "A positive gain favours the winner."
    if any(each.by_fold for each in comparisons):
        caption += " From and To bound its 95% confidence interval, from how the gain varies between the folds."
    elif any(each.interval for each in comparisons):
        caption += (
            " From and To bound its 95% confidence interval, which joins the spread across seeds (Welch) "
            "with a paired block bootstrap of the samples."
        )
    if any(each.seeds_alone for each in comparisons):
        caption += " An interval by seeds alone has no bootstrap, so it is too narrow."
    # Users' documents include this table by its file name.
    return Table("margins", "The winner against its rivals", pd.DataFrame(rows).dropna(axis=1, how="all"), caption)


def means_table(
    group: ComparisonGroup,
    name: str,
    title: str,
    candidates: list[Candidate],
    metrics: list[str],
    directed: list[str],
    caption: str = "",
) -> Table:
    """A row for each candidate, and one for the constant. The best of each `directed` metric is bold."""
    rows = [{"Candidate": each.label} | {metric: each.metrics.get(metric) for metric in metrics} for each in candidates]
    if constant := _constant_scores(candidates, metrics):
        rows.append({"Candidate": "Constant", **constant})
    frame = pd.DataFrame(rows)
    bold = [(int((frame[metric] * group.cost(metric, 1)).argmin()), metric) for metric in directed]
    bold = bold if len(rows) > 1 else []
    sentences = [caption, spread_caption(candidates), "The best is bold, perhaps only by chance." if bold else ""]
    if higher := [metric for metric in directed if metric in group.maximized]:
        sentences.append(f"Higher is better for {', '.join(higher)}.")
    caption = " ".join(filter(None, sentences))
    return Table(name, title, frame, caption, bold, units=group.units(metrics), spreads=spreads_of(candidates, metrics))
