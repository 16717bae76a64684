"""Other methods' scores beside our winner's. They have no validation score, so they are compared but never ranked."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from roadsweep.reports.candidates import Candidate, grouped, stored_table
from roadsweep.reports.comparisons import adds_up, same_samples, scores_by_sample
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import FEWEST_BLOCKS, LEVEL, gain_interval
from roadsweep.reports.page import Block, Note, Section
from roadsweep.reports.tables import Table, as_text, counted
from roadsweep.runs.evaluation import OutsideMethod
from roadsweep.runs.targets import stored_task
from roadsweep.task import MetricName, Task, on_test

_MOST_PICTURED = 3


@dataclass(frozen=True)
class OutsideFindings:
    """What a report says of other methods: in its verdict, and in sections of their own."""

    verdict: list[Block]
    sections: list[Section]


def outside_findings(methods: list[OutsideMethod], groups: list[ComparisonGroup]) -> OutsideFindings:
    """Each method stands beside the winner of every group that was tested on its samples, or else alone."""
    methods = _with_distinct_labels(methods)
    found, placed, obstacles = OutsideFindings([], []), set(), {}
    for number, group in enumerate(groups, 1):
        ours, beside = _tested_winner(group), []
        for method in methods:
            if not group.task or method.task != group.result.config["task"]:
                continue
            if not ours:
                obstacles[method.label] = "no winner has test scores"
            elif obstacle := group.task.outside_obstacle(method, ours.runs[0], ours.result):
                obstacles[method.label] = obstacle
            else:
                beside.append(method)
        if ours and group.task and beside:
            placed |= {method.label for method in beside}
            whose = f" of group {number}" if len(groups) > 1 else ""
            rivals = [method for method in beside if not method.aid]
            found.verdict.extend(_against(group, ours, each, len(rivals), f"the winner{whose}") for each in rivals)
            found.sections.append(Section(f"Other methods beside the winner{whose}", _blocks(group.task, beside, ours)))

    alone = [method for method in methods if method.label not in placed]
    for same in grouped(alone, lambda each: repr([each.task, each.samples, each.settings | {"values": None}])):
        found.sections.append(Section("Other methods", _blocks(stored_task(same[0].task), same)))
    for method in methods:
        if method.aid or method.label not in placed:
            found.verdict.append(_uncompared(method, obstacles.get(method.label)))
        found.verdict.extend(Note(f"{method.label}: {warning}") for warning in method.warnings)
    return found


def _with_distinct_labels(methods: list[OutsideMethod]) -> list[OutsideMethod]:
    uses = Counter(method.label for method in methods)
    return [each if uses[each.label] == 1 else replace(each, name=str(each.folder.path)) for each in methods]


def _tested_winner(group: ComparisonGroup) -> Candidate | None:
    """The winner, or its retrained twin if only that was tested."""
    if not group.ranking:
        return None
    sides = group.ranking[0], group.retrained_twin(group.ranking[0])
    return next((each for each in sides if each and any(name.startswith("test/") for name in each.metrics)), None)


def _uncompared(method: OutsideMethod, obstacle: str | None) -> str:
    name, score = next(iter(method.metrics.items()))
    words = f"{method.label} has {name} {as_text(score)}, on {counted(method.samples, 'sample')}."
    if method.aid:
        return f"{words} The ground truth helped that score, so it is not compared with any that had no such help."
    return f"{words} It is not compared with the runs: {obstacle}." if obstacle else words


def _against(group: ComparisonGroup, ours: Candidate, method: OutsideMethod, rivals: int, who: str) -> str:
    """One paragraph: the two scores, the count of samples won, and whether the gain exceeds the noise."""
    assert group.task is not None
    metric = on_test(group.metric) if on_test(group.metric) in method.metrics else on_test(group.task.monitor)
    words = (
        f"Against {method.label}, {who}{', retrained,' if ours.is_retrained else ''} has {metric} "
        f"{as_text(ours.metrics[metric])} to its {as_text(method.metrics[metric])}."
    )
    file = method.folder.predictions_file("test")
    stored, seeds = stored_table(file), scores_by_sample(group, ours, metric)
    theirs = None if stored is None else group.task.sample_scores(stored, MetricName.parse(metric).metric)
    unknown = f"{words} This report cannot tell whether that exceeds the noise"
    if isinstance(seeds, str):
        return f"{unknown}: {seeds}."
    if theirs is None or not adds_up(theirs, method.metrics[metric]):
        return f"{unknown}: {file} is missing or damaged."
    if not same_samples([theirs, *seeds]):
        return f"{method.label} is not compared with {who}: they were not scored on the same samples."
    if len(theirs) < FEWEST_BLOCKS:
        return f"{unknown}: only {len(theirs)} samples were scored."

    sign = -1 if metric in group.maximized else 1
    own_costs = sign * np.stack([table["score"].to_numpy(float) for table in seeds])
    their_costs = sign * theirs["score"].to_numpy(float)[None]
    clips, _ = pd.factorize(theirs["clip"], use_na_sentinel=False)
    low, high = gain_interval(own_costs, their_costs, clips, LEVEL / rivals)
    finding = "The difference is within the noise"
    if low > 0 or high < 0:
        finding = f"{'The winner' if low > 0 else method.label} is better, beyond the noise"
    won = int((own_costs.mean(axis=0) < their_costs[0]).sum())
    unseen = "either was trained" if len(seeds) == 1 else f"{method.label} was trained, if it was"
    return (
        f"{words} The winner is the better on {won:,} of the {len(theirs):,} samples. {finding} "
        f"({1 - LEVEL:.0%} interval of the winner's gain: {as_text(low)} to {as_text(high)}). "
        f"That leaves out the luck of how {unseen}."
    )


def _blocks(task: Task | None, methods: list[OutsideMethod], ours: Candidate | None = None) -> list[Block]:
    """A table for each kind of help from the ground truth, so that no column mixes them; then the task's pictures."""
    methods = sorted(methods, key=lambda method: method.aid or "")
    declared = task.metrics if task else ()
    units, labels = {each.name: each.unit for each in declared}, {each.name: each.label for each in declared}
    blocks: list[Block] = []
    for same in grouped(methods, lambda method: method.aid):
        aid, names = same[0].aid, list(same[0].metrics)
        entries = {f"Winner: {ours.label}": ours.metrics} if ours and not aid else {}
        entries |= {method.label: method.metrics for method in same}
        rows = [{"Method": label, **{name: scores.get(name) for name in names}} for label, scores in entries.items()]
        frame = pd.DataFrame(rows).rename(columns=lambda name: MetricName.parse(name).metric)
        caption = " ".join(f"{method.label}: {method.description}." for method in same)
        if aid:
            caption = f"These had help from the ground truth, and do not compare with any other table's. {caption}"
        name, title = (f"other_methods_{aid}", f"Test scores, {aid}") if aid else ("other_methods", "Test scores")
        blocks.append(Table(name, title, frame, caption, units=units, labels=labels))

    shown = {f"Winner: {ours.label}": ours.runs} if ours else {}
    shown |= {method.label: [method.folder] for method in methods[: _MOST_PICTURED - len(shown)]}
    return blocks + (task.sample_blocks(shown, "test") if task else [])
