"""The answer in plain words, what a reader must know before trusting it, and the command that would firm it up."""

import shlex
from collections import Counter

from roadsweep.reports.candidates import Candidate, describe, grouped, shared_start_caveats
from roadsweep.reports.comparisons import ONE_SEED, Comparison, baseline_metric
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.labels import swept_values
from roadsweep.reports.noise import LEVEL
from roadsweep.reports.page import Block, Command, Note
from roadsweep.reports.run_warnings import warning_lines
from roadsweep.reports.tables import as_text, counted
from roadsweep.runs.code import edited_modules
from roadsweep.runs.sweep import Sweep


def verdict_of(group: ComparisonGroup, comparisons: list[Comparison]) -> list[Block]:
    """Who won, by how much, and whether that exceeds the noise; then the caveats."""
    notes = [Note(text) for text in caveats(group) + warning_lines(group)]
    if not group.ranking:
        return [no_winner(group), *notes]
    winner = group.ranking[0]
    blocks: list[Block] = [*(group.task.lead(winner.metrics) if group.task else ()), _winner(group), *_settings(group)]
    with_one_seed = [each for each in comparisons if each.obstacle == ONE_SEED]
    said_once = len(with_one_seed) == len(comparisons)
    for each in comparisons:
        blocks.append(
            _scores(each, group.unit(each.metric)) + ("" if said_once else _noise(each, group.unit(each.metric)))
        )
    if with_one_seed:
        doubt = "With one seed, this report cannot tell a difference from luck. " if said_once else ""
        blocks += _more_seeds(with_one_seed[0].parties, doubt)
    if baseline_metric(group) != group.metric:
        blocks.append(Note(f"The trivial baseline has no {group.metric}, so the two cannot be compared on that."))
    if not group.default and len(group.candidates) > 1:
        blocks.append(Note("No complete candidate is known to be the default config."))
    if on_validation := [each for each in comparisons if not each.tested]:
        blocks.append(Note(selection_caveat(on_validation)))
    return [*blocks, *notes]


def ablation_verdict(group: ComparisonGroup, comparisons: list[Comparison]) -> list[str]:
    """A line for each finding of `comparisons.against`, with the candidates that it is true of."""
    first = comparisons[0]
    score = f"{first.metric} {as_text(first.theirs)} {group.unit(first.metric)}".rstrip()
    lines = [f"Against {first.rival} ({score}), allowing for {counted(len(comparisons), 'comparison')}:"]
    for same in grouped(comparisons, lambda each: each.finding):
        listed = "; ".join(f"{each.parties[0].label} ({as_text(each.ours)})" for each in same)
        lines.append(f"{same[0].finding.capitalize()}: {listed}.")
    return lines


def progress(candidates: list[Candidate]) -> str:
    """Such as `12 complete, 3 pruned`."""
    statuses = Counter(candidate.status for candidate in candidates)
    return ", ".join(f"{number} {status}" for status, number in statuses.most_common()) or "none started"


def confirm_commands(parties: list[Candidate]) -> list[str]:
    """The commands that give these candidates more seeds. Loose runs have none."""
    folders = dict.fromkeys(each.folder for each in parties if len(each.runs) < 2)
    if None in folders or _differ_in_code(parties):
        return []
    return [shlex.join(["roadsweep", "confirm", str(folder)]) for folder in folders]


def _differ_in_code(parties: list[Candidate]) -> bool:
    """If so, one command would train both with today's."""
    return bool(edited_modules(parties[0].result.code, parties[-1].result.code))


def _more_seeds(parties: list[Candidate], doubt: str) -> list[Block]:
    if commands := confirm_commands(parties):
        return [
            f"{doubt}To find out, train the best configs and the default on fresh seeds:",
            Command("\n".join(commands)),
        ]
    what = "each version of the code" if _differ_in_code(parties) else "these configs"
    return [f"{doubt}To find out, train {what} again with other values of seed, and report on all the runs."]


def no_winner(group: ComparisonGroup) -> str:
    """Why a group's ranking is empty."""
    if not group.candidates:
        return "There is no winner: winners are chosen on validation samples, and these runs were trained on them."
    if not group.complete:
        return "There is no winner: no trial is complete."
    if not any(group.objective in each.metrics for each in group.complete):
        return f"There is no winner: no complete trial has a {group.objective}."
    return f"There is no winner: no complete trial may win{limits_of(group.complete[0].sweep)}."


def winning_score(group: ComparisonGroup) -> str:
    """Such as `val/mse 0.0123 ± 0.002 rad² over 3 seeds`."""
    winner, objective = group.ranking[0], group.objective
    spread = winner.spread(objective)
    score = f"{objective} {as_text(winner.metrics[objective])}"
    if spread is not None:
        score += f" ± {spread:.2g}"
    score = f"{score} {group.unit(objective)}".rstrip()
    if spread is not None:
        score += f" over {counted(winner.seed_count, 'fresh seed' if winner.is_confirmation else 'seed')}"
        score += f" and {len(winner.folds)} folds" if len(winner.folds) > 1 else ""
    return score + (" (higher is better)" if objective in group.maximized else "")


def _winner(group: ComparisonGroup) -> str:
    winner, score = group.ranking[0], winning_score(group)
    if len(group.candidates) == 1:
        return f"The only candidate is {winner.label}, with {score}."
    field = counted(sum(each.trial.role != "default" for each in group.candidates), "candidate")
    if winner.is_confirmation and len(group.contenders) > 1:
        field += f", of which {sum(each.is_confirmation for each in group.candidates)} were confirmed,"
    words = f"The winner among {field}{limits_of(winner.sweep)} is {winner.label}, with {score}."
    return words + (" That is the default config." if winner is group.default else "")


def _settings(group: ComparisonGroup) -> list[str]:
    """The parameters of the winner and of the default config, where their labels do not give them."""
    sentences = []
    winner = group.ranking[0]
    for subject, each in (("It", winner), ("The default config", None if group.default is winner else group.default)):
        values = swept_values(each.sweep, each.trial_result) if each else {}
        if each and values and (each.sweep.kind == "gp" or not each.trial.params):
            sentences.append(f"{subject} has {describe(values)}.")
    return [" ".join(sentences)] if sentences else []


def limits_of(sweep: Sweep) -> str:
    """A sweep's limits in brackets, after a space, if it has any."""
    limits = [f"{name} {'≥' if name in sweep.maximized else '≤'} {bound:g}" for name, bound in sweep.limits.items()]
    return f" (limited to {' and '.join(limits)})" if limits else ""


def difference(comparison: Comparison, unit: str) -> str:
    """How the winner's score stands to the rival's, such as `12.5% lower`."""
    ours, theirs = comparison.ours, comparison.theirs
    if ours == theirs:
        return "the same"
    return f"{_size(abs(ours - theirs), comparison, unit)} {'higher' if ours > theirs else 'lower'}"


def _size(gap: float, comparison: Comparison, unit: str) -> str:
    """A share of the rival's score, unless a score of zero or below makes that meaningless."""
    if comparison.theirs > 0 and comparison.ours >= 0:
        return f"{gap / comparison.theirs:.1%}"
    return f"{as_text(gap)} {unit}".rstrip()


def _scores(comparison: Comparison, unit: str) -> str:
    metric = comparison.metric + (" after retraining" if comparison.retrained else "")
    scores = f"{as_text(comparison.ours)} against {as_text(comparison.theirs)} {unit}".rstrip()
    return f"Against {comparison.rival}, its {metric} is {difference(comparison, unit)}: {scores}."


def _noise(comparison: Comparison, unit: str) -> str:
    """The sentences that follow `_scores`."""
    if comparison.interval is None:
        return f" This report cannot tell whether that exceeds the noise: {comparison.obstacle}."

    noise = "the noise of the seeds" if comparison.seeds_alone else "the noise"
    finding = {
        "better": f"That gain exceeds {noise}",
        "worse": f"That loss exceeds {noise}, so the winner is the worse of the two",
        "within the noise": f"That is within {noise}, so it could be luck",
    }[comparison.finding]
    low, high = (_size(end, comparison, unit) for end in comparison.interval)
    words = f" {finding} ({1 - LEVEL:.0%} interval of the gain: {low} to {high})."
    if comparison.by_fold:
        words += (
            f" It is the better in {sum(gain > 0 for gain in comparison.by_fold)} of {len(comparison.by_fold)} folds."
        )
    if comparison.seeds_alone:
        words += f" The interval leaves out the luck of which samples were scored, because {comparison.obstacle}."
    return words


def selection_caveat(on_validation: list[Comparison]) -> str:
    """What to know of comparisons that have no test scores."""
    words = "The winner and its best epoch were chosen on validation, so its score there looks better than it is."
    if any(each.interval and each.number_of_comparisons > 1 for each in on_validation):
        words += " Its interval is widened to allow for the number of candidates (Bonferroni)."
    return words


def caveats(group: ComparisonGroup) -> list[str]:
    """What a reader must know of the objectives, the data, the task and the code."""
    notes = []
    if group.ranking and len(group.ranking[0].sweep.objectives) > 1:
        notes.append(f"The winner is the best by {group.objective} alone. The Pareto front has the trade-offs.")
    if group.result.data.get("synthetic"):
        notes.append("The data is synthetic. These scores say nothing about real data.")
    if group.task:
        notes += group.task.caveats([each.result for each in group.finalists + group.retrained])
    else:
        notes.append(
            f"The {group.result.task} task's own sections, units and caveats are left out: its code "
            f"({group.result.config['task'].get('_target_')}) cannot be imported from this folder, "
            "or you have not trained with it here."
        )

    notes += shared_start_caveats(group.complete)
    results = [result for each in group.candidates + group.retrained for result in each.results]
    versions = Counter(module for module, _ in {version for result in results for version in result.code.items()})
    if edited := sorted(module for module, count in versions.items() if count > 1):
        notes.append(f"These runs were trained with different versions of {', '.join(edited)}.")
    return notes
