"""The winner against each rival, on the fairest split that both were scored on."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
import pandas as pd

from roadsweep.errors import ConfigError
from roadsweep.reports.candidates import Candidate, stored_table
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import FEWEST_BLOCKS, LEVEL, fold_reach, gain_interval, seed_choices, seed_reach
from roadsweep.task import MetricName, constant_of, mean_sample_scores, on_test

ONE_SEED = "with one seed, the luck of training is unknown"

_LABELS_SHOWN = 10


@dataclass(frozen=True)
class Comparison:
    """The winner's score beside one rival's, and whether the difference exceeds the noise."""

    rival: str  # in words
    parties: list[Candidate]  # as chosen on validation: the winner, and the rival unless it is the constant
    metric: str
    maximized: bool
    tested: bool  # the scores are from the test split
    retrained: bool  # the scores are those of the parties' retrained twins
    ours: float
    theirs: float
    number_of_comparisons: int  # that could have been reported in this one's place, for Bonferroni's correction
    choices: int = 1  # likewise for the seeds alone, where they chose the winner before it was tested
    interval: tuple[float, float] | None = None  # of `gain`
    obstacle: str | None = None  # why there is no interval, or why it is from the seeds alone
    by_fold: tuple[float, ...] = ()  # the gain in each fold, if the interval is from those

    @property
    def gain(self) -> float:
        """How much better the winner's score is, in the metric's unit. It is negative for a loss."""
        return self.ours - self.theirs if self.maximized else self.theirs - self.ours

    @property
    def seeds_alone(self) -> bool:
        """Whether the interval leaves out the luck of which samples were scored."""
        return self.interval is not None and self.obstacle is not None

    @property
    def finding(self) -> str:
        """One of "better", "worse", "within the noise" and "cannot tell"."""
        if self.interval is None:
            return "cannot tell"
        low, high = self.interval
        if low > 0:
            return "better"
        return "worse" if high < 0 else "within the noise"


def comparisons_of(group: ComparisonGroup) -> list[Comparison]:
    """With the default config (or failing that the runner-up), and with the trivial baseline."""
    winner, tried = group.ranking[0], len(group.contenders)
    baseline = f"the trivial baseline ({group.task.baseline})" if group.task else "the trivial baseline"
    comparisons = _with_rival(group, group.metric)
    if with_constant := baseline_metric(group):
        comparisons.append(_compare(group, baseline, [winner], with_constant, tried))
    for metric in group.task.headline if group.task else ():
        if metric != group.metric and {metric, constant_of(metric)} <= winner.metrics.keys():
            comparisons += [*_with_rival(group, metric), _compare(group, baseline, [winner], metric, tried)]
    return comparisons


def _with_rival(group: ComparisonGroup, metric: str) -> list[Comparison]:
    winner, default, tried = group.ranking[0], group.default, len(group.contenders)
    others = [each for each in group.ranking[1:] if metric in each.metrics]
    if metric not in winner.metrics:
        return []
    if default and default is not winner and metric in default.metrics:
        return [_compare(group, f"the default config ({default.label})", [winner, default], metric, tried - 1)]
    if others:
        return [_compare(group, f"the runner-up ({others[0].label})", [winner, others[0]], metric, comb(tried, 2))]
    return []


def candidate_named(name: str, groups: list[ComparisonGroup]) -> list[Candidate | None]:
    """For each group, its complete candidate with this label, or with this as a setting or value, or "default"."""

    def names(group: ComparisonGroup, candidate: Candidate) -> list[str]:
        settings = candidate.label.rpartition(": ")[2]
        default = ["default"] if candidate is group.default else []
        return [settings, settings.partition("=")[2], *default, *(run.path.name for run in candidate.runs)]

    found = []
    for group in groups:
        exact = [each for each in group.complete if each.label == name]
        matches = exact or [each for each in group.complete if name in names(group, each)]
        if len(matches) > 1:
            raise ConfigError(f"The baseline {name} could be any of: {'; '.join(each.label for each in matches)}")
        found.append(matches[0] if matches else None)
    if not any(found):
        labels = [each.label for group in groups for each in group.complete][:_LABELS_SHOWN]
        raise ConfigError(f"No complete candidate is named {name}. Give a label, such as one of: {'; '.join(labels)}")
    return found


def against(group: ComparisonGroup, reference: Candidate, among: list[Candidate] | None = None) -> list[Comparison]:
    """Every other complete candidate beside this one, all on one split, with intervals that hold together."""
    metric = group.metric
    others = [each for each in among or group.complete if each is not reference and metric in each.metrics]
    if metric not in reference.metrics:
        raise ConfigError(f"The baseline {reference.label} has no {metric}. Choose another.")
    tested = all(on_test(metric) in each.metrics for each in (reference, *others))
    name, maximized = on_test(metric) if tested else metric, metric in group.maximized
    comparisons = []
    for each in others:
        scores = each.metrics[name], reference.metrics[name]
        comparison = Comparison(
            reference.label, [each, reference], name, maximized, tested, False, *scores, len(others)
        )
        comparisons.append(_with_interval(comparison, group, comparison.parties))
    return comparisons


def against_baseline(group: ComparisonGroup, candidates: list[Candidate], metric: str) -> list[Comparison]:
    """Each candidate beside the trivial baseline on one metric, with intervals that hold together."""
    tested, maximized = MetricName.parse(metric).split == "test", metric in group.maximized
    comparisons = []
    for each in candidates:
        scores = each.metrics[metric], each.metrics[constant_of(metric)]
        comparison = Comparison("the baseline", [each], metric, maximized, tested, False, *scores, len(candidates))
        comparisons.append(_with_interval(comparison, group, [each]))
    return comparisons


def baseline_metric(group: ComparisonGroup) -> str | None:
    """What the winner meets the trivial baseline on. That has no score for a metric which a module logged."""
    metrics = group.complete[0].metrics
    preferred = [group.metric, group.task.monitor if group.task else group.result.monitor]
    for name in [*preferred, *metrics]:
        parsed = MetricName.parse(name)
        if parsed.split == "val" and not parsed.constant and name in metrics and constant_of(name) in metrics:
            return name
    return None


def same_samples(tables: list[pd.DataFrame]) -> bool:
    """Whether these results of `Task.sample_scores` are of the same samples, in the same order."""
    return all(table["sample"].equals(tables[0]["sample"]) for table in tables)


def adds_up(scores: pd.DataFrame, stored: float) -> bool:
    """Whether a result of `Task.sample_scores` gives the run's stored score. That of a cut file does not."""
    return bool(np.isclose(scores["score"].to_numpy(float).mean(), stored, rtol=1e-5, atol=1e-9))


def _compare(group: ComparisonGroup, rival: str, parties: list[Candidate], metric: str, number: int) -> Comparison:
    maximized = metric in group.maximized
    tested = _tested(group, parties, metric)
    choices = 1
    if tested:
        # The choice of a winner flatters its validation score. Its test score shares only the luck of its seeds.
        if tested is parties and parties[0].is_confirmation:
            choices = seed_choices(len(group.contenders) - 1)
        metric, number = on_test(metric), 1
    scored = tested or parties
    ours = scored[0].metrics[metric]
    theirs = scored[1].metrics[metric] if len(scored) > 1 else scored[0].metrics[constant_of(metric)]
    retrained = scored is not parties
    comparison = Comparison(rival, parties, metric, maximized, bool(tested), retrained, ours, theirs, number, choices)
    return _with_interval(comparison, group, scored)


def _tested(group: ComparisonGroup, parties: list[Candidate], metric: str) -> list[Candidate]:
    """The parties or their retrained twins, whichever were all tested; if both were, those with more seeds."""
    needed = {on_test(metric)}
    if len(parties) == 1:
        needed.add(constant_of(on_test(metric)))
    twins = [twin for party in parties if (twin := group.retrained_twin(party))]
    choices = [
        sides
        for sides in (parties, twins)
        if len(sides) == len(parties) and all(needed <= each.metrics.keys() for each in sides)
    ]
    return max(choices, key=lambda sides: min(len(each.runs) for each in sides), default=[])


def _with_interval(comparison: Comparison, group: ComparisonGroup, scored: list[Candidate]) -> Comparison:
    """The same comparison, with the best interval that the stored files allow."""
    if any(len(each.runs) < 2 for each in scored):
        return replace(comparison, obstacle=ONE_SEED)
    level = LEVEL / comparison.number_of_comparisons

    if len(scored[0].folds) > 1 and not _scored_alike(group, scored[0], comparison.metric):
        return _from_folds(comparison, scored, level / comparison.choices)

    sides = []
    for candidate in scored:
        tables = scores_by_sample(group, candidate, comparison.metric)
        if isinstance(tables, str):
            return _from_seeds_alone(comparison, scored, level, reason=tables)
        sides.append(tables)
    first = sides[0][0]
    if not same_samples([table for tables in sides for table in tables]):
        reason = "the runs were not scored on the same samples and labels, so their scores do not compare"
        return replace(comparison, obstacle=reason)
    if len(first) < FEWEST_BLOCKS:
        return replace(comparison, obstacle=f"only {len(first)} samples were scored")

    scores = [np.stack([table["score"].to_numpy(float) for table in tables]) for tables in sides]  # (seeds, samples)
    ours = scores[0]
    theirs = scores[1] if len(scores) > 1 else first["constant"].to_numpy(float)[None]
    clips, _ = pd.factorize(first["clip"], use_na_sentinel=False)
    sign = -1 if comparison.maximized else 1
    low, high = gain_interval(sign * ours, sign * theirs, clips, level, comparison.choices)
    if not comparison.maximized and min(ours.min(), theirs.min()) >= 0:
        high = min(high, comparison.theirs)  # an error can fall no further than to zero
    return replace(comparison, interval=(low, high))


def _scored_alike(group: ComparisonGroup, candidate: Candidate, metric: str) -> bool:
    """Whether all folds were scored on the same samples, as with test scenes of their own. They then count as seeds."""
    tables = scores_by_sample(group, candidate, metric)
    return not isinstance(tables, str) and same_samples(tables)


def _from_folds(comparison: Comparison, scored: list[Candidate], level: float) -> Comparison:
    """The folds' gains vary with the road, the samples and the seeds, so their spread holds all three."""
    metric = comparison.metric
    theirs = scored[1].fold_scores(metric) if len(scored) > 1 else scored[0].fold_scores(constant_of(metric))
    gains = np.subtract(theirs, scored[0].fold_scores(metric)) * (-1 if comparison.maximized else 1)
    if not np.ptp(gains):
        return replace(comparison, obstacle="the folds show no spread to judge by")
    reach = fold_reach(gains, scored[0].result.config["data"]["folds"], level)
    high = comparison.gain + reach
    if not comparison.maximized and min(comparison.ours, *theirs) >= 0:
        high = min(high, comparison.theirs)  # an error can fall no further than to zero
    return replace(comparison, interval=(comparison.gain - reach, high), by_fold=tuple(gains))


def _from_seeds_alone(comparison: Comparison, scored: list[Candidate], level: float, reason: str) -> Comparison:
    seeds = [np.array(each.seed_scores(comparison.metric)) for each in scored]
    if not any(np.ptp(scores) for scores in seeds):
        return replace(comparison, obstacle=f"{reason}, and the seeds show no spread to judge by")
    reach = seed_reach(seeds, level / comparison.choices)
    return replace(comparison, interval=(comparison.gain - reach, comparison.gain + reach), obstacle=reason)


def scores_by_sample(group: ComparisonGroup, candidate: Candidate, metric: str) -> list[pd.DataFrame] | str:
    """Each seed's scores by sample, or why there are none."""
    name = MetricName.parse(metric)
    no_mean = f"{metric} has no score for each sample"
    if not name.split or name.variant:
        return no_mean
    sample_scores = group.task.sample_scores if group.task else mean_sample_scores

    tables = []
    for run, result in candidate.trial_result.runs:
        file = run.predictions_file(name.split)
        stored = stored_table(file)
        if stored is None:
            return f"{file} is missing or damaged"
        scores = sample_scores(stored, name.metric)
        if scores is None:
            return no_mean if group.task else f"{no_mean} that can be read without the task's code"
        if not adds_up(scores, result.metrics[metric]):
            return f"the samples in {file} do not average to the run's {metric}"
        tables.append(scores)
    return tables
