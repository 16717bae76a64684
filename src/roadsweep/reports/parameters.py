"""What mattered in a search: its parameters' importance, and parallel coordinates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from roadsweep.reports.candidates import Candidate
from roadsweep.reports.figures import COLOURS, GREY, Picture, wrapped
from roadsweep.reports.page import Block
from roadsweep.reports.tables import as_text
from roadsweep.runs.sweep import Sweep

_FEWEST_FOR_IMPORTANCE = 10
_FEWEST_GOOD_TRIALS = 5  # as PED-ANOVA's documentation advises


@dataclass(frozen=True)
class _Scale:
    """One parameter's values, as places from 0 to 1."""

    places: np.ndarray  # one for each trial
    ticks: dict[float, str]
    continuous: bool


def parameter_blocks(sweep: Sweep, trials: list[Candidate]) -> list[Block]:
    """Importance and parallel coordinates. `trials` are those that may win, best first."""
    objective = sweep.objectives[0]
    scores = np.array([each.metrics[objective] for each in trials])
    scales = {key: _scale(trials, key, expression) for key, expression in sweep.space.items()}
    blocks: list[Block] = []
    if len(trials) >= _FEWEST_FOR_IMPORTANCE and scores[0] != scores[-1]:
        blocks.append(_importance(scales, [sweep.cost(objective, score) for score in scores]))
    if len(trials) < 2:
        return blocks
    with_score = scales | {objective: _continuous(scores, log=bool(scores.min() > 0))}
    caption = f"A line for each complete trial{' within the limits' * bool(sweep.limits)}: the darker, the better. "
    caption += "The best before the confirmation is orange." if sweep.confirm else "The best is orange."
    return [*blocks, Picture("parallel", "Parallel coordinates", partial(_draw_parallel, with_score), caption, 3.2)]


def _continuous(values: np.ndarray, log: bool) -> _Scale:
    places = np.asarray(Normalize()(np.log(values) if log else values))
    return _Scale(places, {0: f"{values.min():.3g}", 1: f"{values.max():.3g}"} if places.any() else {}, True)


def _scale(trials: list[Candidate], key: str, expression: str) -> _Scale:
    values = [each.trial.params.get(key, "unused") for each in trials]  # a condition may switch it off
    if "interval(" in expression and "unused" not in values:
        return _continuous(np.array(values, float), log="log" in expression)
    numbers = sorted(value for value in values if isinstance(value, int | float))
    in_order = [*numbers, *sorted((value for value in values if value not in numbers), key=str)]
    names = list(dict.fromkeys(map(as_text, in_order)))
    places = {name: rank / max(len(names) - 1, 1) for rank, name in enumerate(names)}
    ticks = {places[name]: name for name in names[:: len(names) // 12 + 1]}
    return _Scale(np.array([places[as_text(value)] for value in values]), ticks, False)


def _shares(scales: dict[str, _Scale], costs: list[float], good: float) -> dict[str, float]:
    """Each parameter's share of 1, largest first, in reaching the lowest `good` of the costs (PED-ANOVA)."""
    import optuna  # only searches pay for it
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    distributions: dict[str, BaseDistribution] = {
        key: FloatDistribution(0, 1) if scale.continuous else CategoricalDistribution(np.unique(scale.places).tolist())
        for key, scale in scales.items()
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # it announces each new study
    try:
        study = optuna.create_study()
    finally:
        optuna.logging.set_verbosity(verbosity)
    for index, cost in enumerate(costs):
        params = {key: float(scale.places[index]) for key, scale in scales.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=cost))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=good)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _importance(scales: dict[str, _Scale], costs: list[float]) -> Picture:
    good = max(0.1, _FEWEST_GOOD_TRIALS / len(costs))
    shares = _shares(scales, costs, good)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar_label(axes.barh(list(shares), list(shares.values()), height=0.6), fmt="{:.0%}", padding=3)
        axes.invert_yaxis()
        axes.set(xlabel="share of importance")

    caption = (
        f"How far each parameter's values in the best {good:.0%} of {len(costs)} trials differ from its values "
        "in all of them (PED-ANOVA). It is a rough guide when trials are few."
    )
    return Picture("importance", "Parameter importance", draw, caption, 0.8 + 0.22 * len(shares))


def _draw_parallel(scales: dict[str, _Scale], figure: Figure) -> None:
    axes = figure.subplots()
    places = np.stack([scale.places for scale in scales.values()], axis=1)[::-1]  # the best is drawn last
    lines = [list(enumerate(row)) for row in places]
    darkness = (np.arange(len(lines)) / len(lines)) ** 3  # so that only the best few are dark
    collection = LineCollection(lines, array=darkness, cmap="Blues", linewidth=0.8, alpha=0.7)
    collection.set_clim(-0.25, 1)  # keeps the worst from turning white
    axes.add_collection(collection)
    axes.plot(places[-1], color=COLOURS[1], linewidth=2)
    for column, scale in enumerate(scales.values()):
        axes.plot([column, column], [0, 1], color=GREY, linewidth=0.8)
        for place, text in scale.ticks.items():
            backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
            axes.text(column, place, wrapped(text, 14), ha="center", va="center", fontsize=7, bbox=backing)
    axes.set_xticks(range(len(scales)), [key.replace(".", ".\n") for key in scales], fontsize=7)
    axes.set(yticks=[], ylim=(-0.05, 1.05))
    axes.spines[:].set_visible(False)
