"""How a search went: best seen by trial, what mattered, and which acquisition function did best."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roadsweep.reports.candidates import Candidate, Source, distinct, grouped
from roadsweep.reports.figures import COLOURS, GREY, INK, Picture, add_legend, widen_to_log, wrapped
from roadsweep.reports.page import Block
from roadsweep.reports.tables import Table, as_text

_FEWEST_FOR_IMPORTANCE = 10
_FEWEST_GOOD_TRIALS = 5  # as PED-ANOVA's documentation advises


@dataclass(frozen=True)
class _Scale:
    """One parameter's values, as places from 0 to 1."""

    places: np.ndarray  # one for each trial
    ticks: dict[float, str]
    continuous: bool


def search_blocks(source: Source) -> list[Block]:
    sweep, ranking = source.sweep, source.ranking()
    if sweep.kind != "gp" or not ranking:
        return []
    objective = sweep.objectives[0]
    values = _values_by_study(source, ranking)
    if len(values.columns) > 1:
        blocks = _acquisition_blocks(source, values)
    else:
        caption = "Dots are the trials that may win."
        blocks = [Picture("best_seen", "Best seen by trial", partial(_draw_progress, source, values), caption)]

    trials = distinct(ranking)
    scores = np.array([each.metrics[objective] for each in trials])
    scales = {key: _scale(trials, key, expression) for key, expression in sweep.space.items()}
    if len(trials) >= _FEWEST_FOR_IMPORTANCE and scores[0] < scores[-1]:
        blocks += _importance_blocks(scales, scores)
    scales[objective] = _continuous(scores, log=bool(scores[0] > 0))
    caption = "A line for each complete trial: the darker, the better. The winner is orange."
    return [*blocks, Picture("parallel", "Parallel coordinates", partial(_draw_parallel, scales), caption, 3.2)]


def _values_by_study(source: Source, ranking: list[Candidate]) -> pd.DataFrame:
    """(trials from 1, studies): the objective, infinite for a trial that cannot win, and missing if it is to come."""
    values = {each: each.metrics[source.sweep.objectives[0]] for each in ranking}
    ended = [each for each in source.candidates if each.trial.role == "trial" and each.standing.status != "interrupted"]
    columns = {
        study[0].trial.study: pd.Series({each.trial.number + 1: values.get(each, np.inf) for each in study})
        for study in grouped(ended, lambda each: each.trial.study)
    }
    return pd.DataFrame(columns).sort_index()


def _best_seen(values: pd.DataFrame) -> pd.DataFrame:
    return values.cummin().replace(np.inf, np.nan)


def _draw_progress(source: Source, values: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    legend: dict[str, Artist] = {
        "Starting trials": axes.axvspan(
            0.5, min(source.sweep.studies[0].n_initial, len(values)) + 0.5, color="#f3f7fa"
        ),
        "Trial": axes.plot(values, "o", color=GREY)[0],
        "Best seen": axes.plot(_best_seen(values), color=COLOURS[0], drawstyle="steps-post")[0],
    }
    axes.set(xlabel="trials run", ylabel=source.sweep.objectives[0])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    widen_to_log(axes)
    add_legend(figure, legend)


def _acquisition_blocks(source: Source, values: pd.DataFrame) -> list[Block]:
    """Figs. 3 and 4 of Riboni et al."""
    objective, best = source.sweep.objectives[0], _best_seen(values).dropna(axis=1, how="all")
    studies = grouped((study for study in source.sweep.studies if study.name in best), lambda study: study.acquisition)
    curves = {same[0].acquisition.upper(): best[[study.name for study in same]] for same in studies}
    finals = {name: curve.ffill().iloc[-1] for name, curve in curves.items()}
    start = min(source.sweep.studies[0].n_initial, best.index[-1])

    def draw_curves(figure: Figure) -> None:
        axes = figure.subplots()
        legend: dict[str, Artist] = {}
        for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
            mean, spread = curve.loc[start:].mean(axis=1), curve.loc[start:].std(axis=1)
            (legend[name],) = axes.plot(mean.index - start, mean, ".-", color=colour)
            axes.fill_between(mean.index - start, mean - spread, mean + spread, color=colour, alpha=0.14, linewidth=0)
        axes.set(xlabel="trials after the starting ones", ylabel=f"best {objective} seen")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        add_legend(figure, legend)

    def draw_finals(figure: Figure) -> None:
        axes = figure.subplots()
        axes.boxplot(list(finals.values()), tick_labels=list(finals), showfliers=False, medianprops={"color": INK})
        for place, (final, colour) in enumerate(zip(finals.values(), COLOURS, strict=False), 1):
            axes.plot(place + np.linspace(-0.08, 0.08, len(final) + 2)[1:-1], final, "o", color=colour)
        axes.set(ylabel=f"best {objective} seen")

    rows = [
        {"Acquisition": name, "Studies": len(final), "Fewest trials": values[final.index].count().min()}
        | {"Mean": final.mean(), "SD": final.std(), "Best": final.min(), "Worst": final.max()}
        for name, final in finals.items()
    ]
    caption = "Mean and standard deviation over the studies that have come that far, as in Fig. 3 of Riboni et al."
    return [
        Picture("best_seen", "Best seen, by acquisition function", draw_curves, caption),
        Picture("best_found", "Best found by each study", draw_finals, "A dot for each study, as in their Fig. 4."),
        Table("acquisitions", f"Best {objective} found, by acquisition function", pd.DataFrame(rows)),
    ]


def _continuous(values: np.ndarray, log: bool) -> _Scale:
    places = np.asarray(Normalize()(np.log(values) if log else values))
    return _Scale(places, {0: f"{values.min():.3g}", 1: f"{values.max():.3g}"} if places.any() else {}, True)


def _scale(trials: list[Candidate], key: str, expression: str) -> _Scale:
    values = [each.trial.params.get(key, "unused") for each in trials]  # a condition may switch it off
    if "interval" in expression and "unused" not in values:
        return _continuous(np.array(values, float), log="log" in expression)
    in_order = sorted(values, key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value)))
    names = list(dict.fromkeys(map(as_text, in_order)))
    places = {name: rank / max(len(names) - 1, 1) for rank, name in enumerate(names)}
    ticks = {places[name]: name for name in names[:: len(names) // 12 + 1]}
    return _Scale(np.array([places[as_text(value)] for value in values]), ticks, False)


def _importance_blocks(scales: dict[str, _Scale], scores: np.ndarray) -> list[Block]:
    import optuna  # only searches pay for this import

    distributions: dict[str, optuna.distributions.BaseDistribution] = {
        key: optuna.distributions.FloatDistribution(0, 1)
        if scale.continuous
        else optuna.distributions.CategoricalDistribution(np.unique(scale.places).tolist())
        for key, scale in scales.items()
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces a new study
    study = optuna.create_study()
    optuna.logging.set_verbosity(verbosity)
    for index, score in enumerate(scores):
        params = {key: float(scale.places[index]) for key, scale in scales.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=score))
    good = max(0.1, _FEWEST_GOOD_TRIALS / len(scores))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=good)
    shares = optuna.importance.get_param_importances(study, evaluator=evaluator)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar_label(axes.barh(list(shares), list(shares.values()), height=0.6), fmt="{:.0%}", padding=3)
        axes.invert_yaxis()
        axes.set(xlabel="share of importance")

    caption = (
        f"How far each parameter's values in the best {good:.0%} of {len(scores)} trials differ from its values "
        "in all of them (PED-ANOVA). It is a rough guide when trials are few."
    )
    return [Picture("importance", "Parameter importance", draw, caption, 0.8 + 0.22 * len(shares))]


def _draw_parallel(scales: dict[str, _Scale], figure: Figure) -> None:
    axes = figure.subplots()
    places = np.stack([scale.places for scale in scales.values()], axis=1)[::-1]  # the best is drawn last
    lines = [list(enumerate(row)) for row in places]
    axes.add_collection(LineCollection(lines, array=np.arange(len(lines)) ** 3, cmap="Blues", linewidth=0.8, alpha=0.7))
    axes.collections[0].set_clim(-0.25 * len(lines) ** 3, len(lines) ** 3)  # keeps the worst from turning white
    axes.plot(places[-1], color=COLOURS[1], linewidth=2)
    for column, scale in enumerate(scales.values()):
        axes.plot([column, column], [0, 1], color=GREY, linewidth=0.8)
        for place, text in scale.ticks.items():
            backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
            axes.text(column, place, wrapped(text, 14), ha="center", va="center", fontsize=7, bbox=backing)
    axes.set_xticks(range(len(scales)), [key.replace(".", ".\n") for key in scales], fontsize=7)
    axes.set(yticks=[], ylim=(-0.05, 1.05))
    axes.spines[:].set_visible(False)
