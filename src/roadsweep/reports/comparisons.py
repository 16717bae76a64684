"""The winner's margin over each rival, on the fairest frames that both were scored on."""

from dataclasses import dataclass
from math import comb

import numpy as np
import pandas as pd

from roadsweep.reports.candidates import Candidate
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import FEWEST_BLOCKS, LEVEL, gain_interval
from roadsweep.runs.files import read_table
from roadsweep.task import MetricName, Task, constant_of, mean_sample_scores, on_test


@dataclass(frozen=True)
class Comparison:
    rival: str  # in words
    parties: list[Candidate]  # as chosen on validation: the winner, and the rival unless it is the constant
    metric: str
    retrained: bool  # the scores are those of the parties' retrained twins
    ours: float
    theirs: float
    chances: int  # comparisons that could have been reported in this one's place
    interval: tuple[float, float] | None  # of theirs - ours
    obstacle: str | None  # why there is no interval

    @property
    def finding(self) -> str:
        if self.interval is None:
            return "cannot tell"
        return "better" if self.interval[0] > 0 else "worse" if self.interval[1] < 0 else "within the noise"


ONE_SEED = "with one seed, the luck of training is unknown"


def same_samples(tables: list[pd.DataFrame]) -> bool:
    return all(table["sample"].equals(tables[0]["sample"]) for table in tables)


def comparisons_of(group: ComparisonGroup) -> list[Comparison]:
    """Over the default config (or failing that the runner-up), and over the constant."""
    winner, *others = group.ranking
    tried = len(group.candidates)
    margins = []
    if (default := group.default) and default is not winner:
        margins.append(_margin(group, f"the default config ({default.label})", [winner, default], tried - 1))
    elif others:
        margins.append(_margin(group, f"the runner-up ({others[0].label})", [winner, others[0]], comb(tried, 2)))
    baseline = group.task.baseline if group.task else "a constant"
    return [*margins, _margin(group, f"the trivial baseline ({baseline})", [winner], tried)]


def _margin(group: ComparisonGroup, rival: str, parties: list[Candidate], chances: int) -> Comparison:
    metric, scored = parties[0].result.monitor, parties
    if tested := _tested(group, parties, on_test(metric)):
        # The choice of a winner flatters its validation score, but not its test score.
        metric, scored, chances = on_test(metric), tested, 1
    ours = scored[0].metrics[metric]
    theirs = scored[1].metrics[metric] if len(scored) > 1 else scored[0].metrics[constant_of(metric)]
    judged = _judge(group.task, scored, metric, LEVEL / chances)
    interval, obstacle = (None, judged) if isinstance(judged, str) else (judged, None)
    return Comparison(rival, parties, metric, scored is not parties, ours, theirs, chances, interval, obstacle)


def _tested(group: ComparisonGroup, parties: list[Candidate], metric: str) -> list[Candidate]:
    """The parties or their retrained twins, whichever were all tested; if both were, those with more seeds."""
    twins = [twin for party in parties if (twin := group.retrained_twin(party))]
    groups = [group for group in (parties, twins) if sum(metric in each.metrics for each in group) == len(parties)]
    return max(groups, key=lambda group: min(len(each.runs) for each in group), default=[])


def _judge(task: Task | None, scored: list[Candidate], metric: str, level: float) -> tuple[float, float] | str:
    """The gain's interval, or why there can be none."""
    name, sample_scores = MetricName.parse(metric), task.sample_scores if task else mean_sample_scores
    if any(len(each.runs) < 2 for each in scored):
        return ONE_SEED
    if not all(run.predictions_file(name.split).exists() for each in scored for run in each.runs):
        return "a run's predictions folder is missing"
    tables: list[list[pd.DataFrame]] = [
        [sample_scores(read_table(run.predictions_file(name.split)), name.metric) for run in each.runs]
        for each in scored
    ]
    if any(table is None for seeds in tables for table in seeds):
        return f"{metric} is not a mean over samples"
    first = tables[0][0]
    if not same_samples([table for seeds in tables for table in seeds]):
        return "the two were not scored on the same frames and labels, so their scores do not compare"
    if len(first) < FEWEST_BLOCKS:
        return f"only {len(first)} samples were scored"
    errors = [np.stack([table["score"] for table in seeds]) for seeds in tables]
    theirs = errors[1] if len(errors) > 1 else first["constant"].to_numpy()[None]
    return gain_interval(errors[0], theirs, pd.factorize(first["clip"], use_na_sentinel=False)[0], level)
