"""The verdict in a few lines, for the console. The intervals and their method are left to the page."""

import shlex

from roadsweep.reports.candidates import describe, grouped
from roadsweep.reports.comparisons import ONE_SEED, Comparison
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.tables import as_text
from roadsweep.reports.verdict import (
    caveats,
    confirm_commands,
    difference,
    limits_of,
    no_winner,
    selection_caveat,
    winning_score,
)

_ENOUGH_SEEDS = 5  # as in the simulations of docs/reports.md
_FINDINGS = {
    "better": "better, beyond the noise",
    "worse": "worse, beyond the noise",
    "within the noise": "could be noise",
}


def brief_verdict(group: ComparisonGroup, comparisons: list[Comparison]) -> list[str]:
    """The winner, a line for each rival, and every caveat that bears on what a reader may conclude."""
    if not group.ranking:
        return [no_winner(group), *caveats(group)]
    lines = [*(group.task.lead(group.ranking[0].metrics) if group.task else ()), _winner(group)]
    for same in grouped(comparisons, lambda each: (each.metric, each.retrained, each.ours)):
        first, unit = same[0], group.unit(same[0].metric)
        score = f"{as_text(first.ours)} {unit}".rstrip()
        lines.append(f"Its {first.metric}{' after retraining' if first.retrained else ''} is {score}:")
        lines += [f"  {_against(each, unit)}" for each in same]

    for obstacle, seeds_alone in dict.fromkeys((each.obstacle, each.seeds_alone) for each in comparisons):
        if obstacle == ONE_SEED:
            lines.append("With one seed, a difference cannot be told from luck.")
        elif seeds_alone:
            lines.append(f"The noise is understated, since only that of the seeds is known: {obstacle}.")
        elif obstacle:
            lines.append(f"The noise is unknown: {obstacle}.")
    if not all(each.tested for each in comparisons):
        lines.append(selection_caveat([]))
    return lines + caveats(group)


def next_commands(group: ComparisonGroup, comparisons: list[Comparison]) -> list[str]:
    """What would firm the verdict up, if more seeds would."""
    if with_one_seed := [each for each in comparisons if each.obstacle == ONE_SEED]:
        return [f"To check it with more seeds: {command}" for command in confirm_commands(with_one_seed[0].parties)]
    for each in comparisons[:1]:
        winner, rival = each.parties[0], each.parties[-1]
        is_open = each.finding == "within the noise" and not each.by_fold and winner.seed_count < _ENOUGH_SEEDS
        if is_open and winner.folder and winner is not rival and winner.folder == rival.folder:
            command = shlex.join(["roadsweep", "confirm", str(winner.folder), "--seeds", str(_ENOUGH_SEEDS)])
            return [f"To check it with more seeds: {command}"]
    return []


def _winner(group: ComparisonGroup) -> str:
    winner = group.ranking[0]
    name = winner.label
    if winner.sweep.kind == "gp" and winner.trial.params:
        name += f" ({describe(winner.trial.params)})"
    if winner is group.default:
        name = f"{name}, which is the default config" if winner.trial.params else "the default config"
    title = "Winner" if len(group.candidates) > 1 else "Only candidate"
    return f"{title}{limits_of(winner.sweep)}: {name}, with {winning_score(group)}."


def _against(comparison: Comparison, unit: str) -> str:
    rival = comparison.rival.removesuffix(" (untuned)")
    if comparison.ours == comparison.theirs:
        return f"the same as {rival}"
    finding = _FINDINGS.get(comparison.finding, "looks better" if comparison.gain > 0 else "looks worse")
    return f"{difference(comparison, unit)} than {rival} at {as_text(comparison.theirs)}: {finding}"
