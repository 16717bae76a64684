"""What one setting of a grid does, averaged over the grid's other settings and paired by seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from roadsweep.reports.candidates import Candidate, describe
from roadsweep.reports.comparisons import ONE_SEED, Comparison, same_samples, scores_by_sample
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import FEWEST_BLOCKS, LEVEL, gain_interval
from roadsweep.runs.ranking import trial_result
from roadsweep.runs.sweep import SweepFolder
from roadsweep.task import MetricName


@dataclass(frozen=True)
class Effect:
    """One value of a setting against its reference value."""

    key: str
    value: Any
    reference: Any
    comparison: Comparison  # its parties are the cells with the value, and then as many with the reference


def grid_cells(group: ComparisonGroup, member: Candidate) -> list[Candidate]:
    """The group's complete trials of `member`'s grid, on the grid's own seeds even if a confirmation had others."""
    if member.folder is None:
        return []
    cells = []
    own = [each for each in group.complete if each.sweep is member.sweep]
    for trial in member.sweep.trials:
        each = next((each for each in own if each.trial.params == trial.params), None)
        if each and trial.role == "trial":
            stored = each.trial_result if each.trial is trial else trial_result(SweepFolder(member.folder), trial)
            cells.append(replace(each, trial_result=stored))
    return [each for each in cells if each.status == "complete"]


def effects_of(group: ComparisonGroup, cells: list[Candidate], keys: Sequence[str], metric: str) -> list[Effect]:
    """Each value of each setting against the default's, or else against the first. The intervals hold together.

    A cell counts only if the grid also has it with the reference value, so that both means are over the same settings.
    """
    default = next((each for each in cells if each.trial.is_default), cells[0])
    partners = {repr(each.trial.params): each for each in cells}
    found = []
    for key in keys:
        reference = default.trial.params[key]
        for value in {repr(each.trial.params[key]): each.trial.params[key] for each in cells}.values():
            same = [each for each in cells if each.trial.params[key] == value]
            pairs = [(each, partners.get(repr(each.trial.params | {key: reference}))) for each in same]
            paired = [(each, partner) for each, partner in pairs if partner and partner is not each]
            if paired:
                found.append((key, value, reference, paired))

    tables = {each: scores_by_sample(group, each, metric) for each in cells}
    maximized, tested = metric in group.maximized, MetricName.parse(metric).split == "test"
    effects = []
    for key, value, reference, paired in found:
        ours, theirs = zip(*paired, strict=True)
        means = fmean(each.metrics[metric] for each in ours), fmean(each.metrics[metric] for each in theirs)
        rival = describe({key: reference})
        comparison = Comparison(rival, [*ours, *theirs], metric, maximized, tested, False, *means, len(found))
        effects.append(Effect(key, value, reference, _with_paired_interval(comparison, tables)))
    return effects


def _with_paired_interval(comparison: Comparison, tables: dict[Candidate, list[pd.DataFrame] | str]) -> Comparison:
    """What a seed does to both sides cancels: its first weights, and the order in which it sees the data."""
    seeds = {tuple((each.seed, each.fold) for each in cell.results) for cell in comparison.parties}
    if len(seeds) > 1:
        return replace(comparison, obstacle="the cells were not trained with the same seeds")
    if len(seeds.pop()) < 2:
        return replace(comparison, obstacle=ONE_SEED)
    every: list[pd.DataFrame] = []
    for cell in comparison.parties:
        if isinstance(own := tables[cell], str):
            return replace(comparison, obstacle=own)
        every += own
    if not same_samples(every):
        return replace(comparison, obstacle="the runs were not scored on the same samples")
    if len(every[0]) < FEWEST_BLOCKS:
        return replace(comparison, obstacle=f"only {len(every[0])} samples were scored")

    scores = np.stack([table["score"].to_numpy(float) for table in every])
    ours, theirs = scores.reshape(2, len(comparison.parties) // 2, -1, len(every[0])).mean(axis=1)  # (seeds, samples)
    costs = theirs - ours if comparison.maximized else ours - theirs
    clips, _ = pd.factorize(every[0]["clip"], use_na_sentinel=False)
    level = LEVEL / comparison.number_of_comparisons
    return replace(comparison, interval=gain_interval(costs, np.zeros_like(costs[:1]), clips, level))
