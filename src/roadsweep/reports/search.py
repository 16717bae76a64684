"""How a search went: best seen by trial, and which sampler or acquisition function did best."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roadsweep.reports.candidates import Candidate, distinct, grouped
from roadsweep.reports.figures import COLOURS, GREY, INK, Picture, add_legend, widen_to_log
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.page import Block
from roadsweep.reports.parameters import parameter_blocks
from roadsweep.reports.sources import Source
from roadsweep.reports.tables import Table
from roadsweep.runs.sweep import Sweep

RIBONI = "Riboni et al. (arXiv 2110.13629)"


def search_blocks(source: Source, groups: list[ComparisonGroup]) -> list[Block]:
    """Nothing, unless the source is a search with a trial that may win."""
    sweep, ranking = source.sweep, source.ranking()
    if sweep.kind != "gp" or not ranking:
        return []
    group = next(group for group in groups if any(each.sweep is sweep for each in group.ranking))
    values = _values_by_study(source, ranking)
    label = group.with_unit(sweep.objectives[0])
    if len(values.columns) > 1:
        blocks = _acquisition_blocks(sweep, values, label)
    else:
        caption = f"Dots are the complete trials{' within the limits' * bool(sweep.limits)}. "
        caption += f"{group.direction(group.objective).capitalize()} is better."
        blocks = [Picture("best_seen", "Best seen by trial", partial(_draw_progress, sweep, values, label), caption)]
    return blocks + parameter_blocks(sweep, distinct(ranking))


def _values_by_study(source: Source, ranking: list[Candidate]) -> pd.DataFrame:
    """(trials from 1, studies): the objective, infinitely bad for a trial that cannot win, and missing if to come."""
    objective = source.sweep.objectives[0]
    values = {each: each.metrics[objective] for each in ranking}
    worst = -np.inf if _is_maximized(source.sweep) else np.inf
    trials = [each for each in source.candidates if each.trial.role == "trial"]
    ended = [each for each in trials if each.trial_result.status != "interrupted"]
    columns = {
        study[0].trial.study: pd.Series({each.trial.number + 1: values.get(each, worst) for each in study})
        for study in grouped(ended, lambda each: each.trial.study)
    }
    return pd.DataFrame(columns).sort_index()


def _is_maximized(sweep: Sweep) -> bool:
    return sweep.objectives[0] in sweep.maximized


def _best_seen(sweep: Sweep, values: pd.DataFrame) -> pd.DataFrame:
    best = values.cummax() if _is_maximized(sweep) else values.cummin()
    return best.replace([np.inf, -np.inf], np.nan)


def _draw_progress(sweep: Sweep, values: pd.DataFrame, label: str, figure: Figure) -> None:
    axes = figure.subplots()
    starting = min(sweep.studies[0].n_initial, len(values))
    legend: dict[str, Artist] = {
        "Starting trials": axes.axvspan(0.5, starting + 0.5, color="#f3f7fa"),
        "Trial": axes.plot(values, "o", color=GREY)[0],
        "Best seen": axes.plot(_best_seen(sweep, values), color=COLOURS[0], drawstyle="steps-post")[0],
    }
    axes.set(xlabel="trials run", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if not _is_maximized(sweep):
        widen_to_log(axes)
    add_legend(figure, legend)


def _acquisition_blocks(sweep: Sweep, values: pd.DataFrame, label: str) -> list[Block]:
    """Figs. 3 and 4 of Riboni et al."""
    best = _best_seen(sweep, values).dropna(axis=1, how="all")
    studies = grouped((study for study in sweep.studies if study.name in best), lambda study: study.acquisition)
    curves = {same[0].acquisition.upper(): best[[study.name for study in same]] for same in studies}
    finals = {name: curve.ffill().iloc[-1] for name, curve in curves.items()}
    kind = "sampler" if {"TPE", "RANDOM"} & curves.keys() else "acquisition function"
    start = min(sweep.studies[0].n_initial, best.index[-1])

    def draw_curves(figure: Figure) -> None:
        axes = figure.subplots()
        legend: dict[str, Artist] = {}
        for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
            mean, spread = curve.loc[start:].mean(axis=1), curve.loc[start:].std(axis=1)
            (legend[name],) = axes.plot(mean.index - start, mean, ".-", color=colour)
            axes.fill_between(mean.index - start, mean - spread, mean + spread, color=colour, alpha=0.14, linewidth=0)
        axes.set(xlabel="trials after the starting ones", ylabel=f"best {label} seen")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        add_legend(figure, legend)

    def draw_finals(figure: Figure) -> None:
        axes = figure.subplots()
        axes.boxplot(list(finals.values()), tick_labels=list(finals), showfliers=False, medianprops={"color": INK})
        for place, (final, colour) in enumerate(zip(finals.values(), COLOURS, strict=False), 1):
            axes.plot(place + np.linspace(-0.08, 0.08, len(final) + 2)[1:-1], final, "o", color=colour)
        axes.set(ylabel=f"best {label} seen")

    rows = []
    for name, final in finals.items():
        best_first = sorted(final, reverse=_is_maximized(sweep))
        row = {"Acquisition": name, "Studies": len(final), "Fewest trials": values[final.index].count().min()}
        rows.append(row | {"Mean": final.mean(), "SD": final.std(), "Best": best_first[0], "Worst": best_first[-1]})
    several = any(len(final) > 1 for final in finals.values())
    caption = "Mean ± SD over the studies that have come that far. " if several else ""
    spreads = {(row, "Mean"): final.std() for row, final in enumerate(finals.values()) if len(final) > 1}
    return [
        Picture("best_seen", f"Best seen, by {kind}", draw_curves, f"{caption}As in Fig. 3 of {RIBONI}."),
        Picture("best_found", "Best found by each study", draw_finals, "A dot for each study, as in their Fig. 4."),
        Table("acquisitions", f"Best {label} found, by {kind}", pd.DataFrame(rows), spreads=spreads, csv_only=["SD"]),
    ]
