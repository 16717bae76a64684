"""What runs warned of while they trained, and which runs those were."""

import re
from collections import defaultdict

import pandas as pd

from roadsweep.reports.candidates import Candidate, grouped
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.page import Block
from roadsweep.reports.tables import Table, counted, listed
from roadsweep.runs.run import RunFolder

Warned = dict[RunFolder, Candidate]  # the runs that gave a warning

_WARNINGS_SHOWN = 4  # but never fewer than the winner's
_CANDIDATES_NAMED = 3
_SPLIT = re.compile(r"\b(val|test)\b")


def warning_lines(group: ComparisonGroup) -> list[str]:
    """Each warning once, with who gave it. The winner's come first."""
    warnings = _warnings(group)
    winner = group.ranking[0] if group.ranking else None
    shown = max(_WARNINGS_SHOWN, sum(winner in runs.values() for runs in warnings.values()))
    lines = [f"{_who(group, runs)}: {text}" for text, runs in list(warnings.items())[:shown]]
    if len(warnings) > shown:
        lines.append(f"The report's table of warnings has {len(warnings) - shown:,} more.")
    return lines


def warning_blocks(group: ComparisonGroup) -> list[Block]:
    """A row for each warning of each run, unless `warning_lines` has said it all."""
    warnings, total = _warnings(group), _run_count(group)
    cut_short = (len(runs) < total and len(set(runs.values())) > _CANDIDATES_NAMED for runs in warnings.values())
    if len(warnings) <= _WARNINGS_SHOWN and not any(cut_short):
        return []
    rows = [(each.label, run.path.name, text) for text, runs in warnings.items() for run, each in runs.items()]
    return [Table("warnings", "Warnings", pd.DataFrame(rows, columns=["Candidate", "Run", "Warning"]), sortable=True)]


def _everyone(group: ComparisonGroup) -> list[Candidate]:
    return list(dict.fromkeys(group.complete + group.candidates + group.retrained))  # the winner is the first


def _run_count(group: ComparisonGroup) -> int:
    return sum(len(each.runs) for each in _everyone(group))


def _warnings(group: ComparisonGroup) -> dict[str, Warned]:
    """By their text. What the same runs said of both splits is said once."""
    found: dict[str, Warned] = defaultdict(dict)
    for candidate in _everyone(group):
        for run, result in candidate.trial_result.runs:
            for text in result.warnings:
                found[text][run] = candidate
    twins = grouped(found, lambda text: (_SPLIT.sub("", text, count=1), tuple(found[text])))
    return {_SPLIT.sub("val and test", same[0], count=1) if same[1:] else same[0]: found[same[0]] for same in twins}


def _who(group: ComparisonGroup, runs: Warned) -> str:
    if len(runs) == _run_count(group):
        return "Every run warned" if len(runs) > 1 else "The run warned"
    names = ["the winner" if each in group.ranking[:1] else each.label for each in dict.fromkeys(runs.values())]
    return f"{counted(len(runs), 'run')} warned ({listed(names, _CANDIDATES_NAMED, '; ')})"
