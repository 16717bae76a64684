"""What a grid over the two loss weights shows: whether its cells learned, and which differences exceed the noise."""

import pandas as pd

from roadsweep.reports.candidates import Candidate, grouped
from roadsweep.reports.comparisons import Comparison, against, against_baseline
from roadsweep.reports.effects import Effect, effects_of, grid_cells
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import LEVEL
from roadsweep.reports.page import Block
from roadsweep.reports.tables import Table, as_text, counted
from roadsweep.task import constant_of, on_test

WEIGHTS = {"loss.alpha_lr": "α_lr", "loss.alpha_ds": "α_ds"}


def grid_findings(group: ComparisonGroup) -> list[Block]:
    """For each grid over both weights: its cells against the row baseline and the default, and each weight's effect."""
    members = [
        each for each in group.complete if each.sweep.kind == "grid" and WEIGHTS.keys() <= each.sweep.space.keys()
    ]
    grids = grouped(members, lambda each: id(each.sweep))
    blocks: list[Block] = []
    for first, *_ in grids:
        cells = [each for each in grid_cells(group, first) if group.metric in each.metrics]
        if len(cells) > 1:
            blocks += [f"In {first.folder}:"] * (len(grids) > 1) + _findings(group, cells)
    return blocks


def _findings(group: ComparisonGroup, cells: list[Candidate]) -> list[Block]:
    metrics = [name for name in (group.metric, on_test(group.metric)) if all(name in each.metrics for each in cells)]
    blocks: list[Block] = []
    for metric in metrics:
        if all(constant_of(metric) in each.metrics for each in cells):
            blocks.append(_baseline_words(against_baseline(group, cells, metric)))

    effects = effects_of(group, cells, list(WEIGHTS), metrics[-1])
    blocks += [_effect_words(same) for same in grouped(effects, lambda each: each.key)]
    if default := next((each for each in cells if each.trial.is_default), None):
        blocks.append(_cell_words(against(group, default, among=cells)))
    return [*blocks, _effects_table(group, effects)] if effects else blocks


def _baseline_words(comparisons: list[Comparison]) -> str:
    first, count = comparisons[0], len(comparisons)
    ahead = sum(each.gain > 0 for each in comparisons)
    some = {0: "None of the", count: "All"}.get(ahead, f"Only {ahead} of the")
    scores = [each.ours for each in comparisons]
    words = (
        f"{some} {count} complete cells beat the row baseline on {first.metric}: they score "
        f"{as_text(min(scores))} to {as_text(max(scores))}, against its {as_text(first.theirs)}."
    )
    if not ahead:
        return words
    if unknown := _unknown_noise(comparisons):
        return f"{words} {unknown}"
    clear = sum(each.finding == "better" for each in comparisons)
    return f"{words} The gain exceeds the noise for {clear or 'none'} of the {count}."


def _effect_words(effects: list[Effect]) -> str:
    first, name = effects[0], WEIGHTS[effects[0].key]
    words = (
        f"The effect of {name} on {first.comparison.metric}, "
        f"against {name} {as_text(first.reference)} and averaged over the other weight"
    )
    changes = {}
    for each in effects:
        change = each.comparison.ours - each.comparison.theirs
        changes[f"{name} {as_text(each.value)} ({change:+.2g})"] = each.comparison
    return _sorted_by_finding(words, changes)


def _cell_words(comparisons: list[Comparison]) -> str:
    first = comparisons[0]
    words = f"Cell by cell against the default ({as_text(first.theirs)}), on {first.metric}"
    if all(each.finding == "within the noise" for each in comparisons):
        return f"{words}: no difference exceeds the noise, allowing for {counted(len(comparisons), 'comparison')}."
    if unknown := _unknown_noise(comparisons):
        return f"{words}: {sum(each.gain > 0 for each in comparisons)} of {len(comparisons)} look better. {unknown}"
    clear = {
        f"{_cell_name(each.parties[0])} ({as_text(each.ours)})": each
        for each in comparisons
        if each.finding != "within the noise"
    }
    rest = len(comparisons) - len(clear)
    return _sorted_by_finding(words, clear) + (f" Within the noise: {counted(rest, 'other cell')}." if rest else "")


def _cell_name(cell: Candidate) -> str:
    return ", ".join(f"{WEIGHTS.get(key, key)} {as_text(value)}" for key, value in cell.trial.params.items())


def _sorted_by_finding(opening: str, comparisons: dict[str, Comparison]) -> str:
    if unknown := _unknown_noise(list(comparisons.values())):
        return f"{opening}: {'; '.join(comparisons)}. {unknown}"
    sentences = [f"{opening}."]
    for names in grouped(comparisons, lambda name: comparisons[name].finding):
        finding = comparisons[names[0]].finding
        beyond = ", beyond the noise" if finding in ("better", "worse") else ""
        sentences.append(f"{finding.capitalize()}{beyond}: {'; '.join(names)}.")
    return " ".join(sentences)


def _unknown_noise(comparisons: list[Comparison]) -> str:
    obstacle = next((each.obstacle for each in comparisons if each.obstacle), None)
    return f"This report cannot tell what exceeds the noise: {obstacle}." if obstacle else ""


def _effects_table(group: ComparisonGroup, effects: list[Effect]) -> Table:
    rows = []
    metric = effects[0].comparison.metric
    for effect in effects:
        each = effect.comparison
        low, high = each.interval or (None, None)
        row = {"Weight": WEIGHTS[effect.key], "Value": effect.value, "Against": effect.reference, metric: each.ours}
        rows.append(row | {"Gain": each.gain, "From": low, "To": high, "Finding": each.finding})
    caption = (
        "Each score is a mean over the seeds and over the other weight's values, and a positive gain is better. "
        f"The intervals are paired by seed and by scene, and all {len(rows)} hold together {1 - LEVEL:.0%} of the "
        'time. "Within the noise" does not show that a weight has no effect.'
    )
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    return Table("weight_effects", "The effect of each loss weight", frame, caption, units=group.units([metric]))
