"""The answer in plain words, what a reader must know before trusting it, and the command that would firm it up."""

import shlex
from collections import Counter

from roadsweep.reports.candidates import Candidate, describe, grouped, shared_start_caveats
from roadsweep.reports.comparisons import ONE_SEED, Comparison, baseline_metric
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import LEVEL
from roadsweep.reports.page import Block, Command, Note
from roadsweep.reports.tables import as_text, counted
from roadsweep.runs.code import edited_modules

_WARNINGS_SHOWN = 4


def verdict_of(group: ComparisonGroup, comparisons: list[Comparison]) -> list[Block]:
    """Who won, by how much, and whether that exceeds the noise; then the caveats."""
    if not group.ranking:
        return [_why_no_winner(group), *_caveats(group)]
    winner = group.ranking[0]
    blocks: list[Block] = [*(group.task.lead(winner.metrics) if group.task else ()), _winner(group)]
    if winner.sweep.kind == "gp" and winner.trial.params:
        blocks.append(f"It has {describe(winner.trial.params)}.")
    blocks += [_comparison(each, group.unit(each.metric)) for each in comparisons]
    if with_one_seed := [each for each in comparisons if each.obstacle == ONE_SEED]:
        blocks += _more_seeds(with_one_seed[0].parties)
    if baseline_metric(group) != group.metric:
        blocks.append(Note(f"The trivial baseline has no {group.metric}, so the two cannot be compared on that."))
    if not group.default and len(group.candidates) > 1:
        blocks.append(Note("No complete candidate is known to be the default config."))
    if on_validation := [each for each in comparisons if not each.tested]:
        blocks.append(Note(_selection(on_validation)))
    return blocks + _caveats(group)


def ablation_verdict(group: ComparisonGroup, comparisons: list[Comparison]) -> list[Block]:
    """A line for each finding of `comparisons.against`, with the candidates that it is true of."""
    first = comparisons[0]
    score = f"{first.metric} {as_text(first.theirs)} {group.unit(first.metric)}".rstrip()
    blocks: list[Block] = [f"Against {first.rival} ({score}), allowing for {counted(len(comparisons), 'comparison')}:"]
    for same in grouped(comparisons, lambda each: each.finding):
        listed = "; ".join(f"{each.parties[0].label} ({as_text(each.ours)})" for each in same)
        blocks.append(f"{same[0].finding.capitalize()}: {listed}.")
    return blocks


def progress(candidates: list[Candidate]) -> str:
    """Such as `12 complete, 3 pruned`."""
    statuses = Counter(candidate.status for candidate in candidates)
    return ", ".join(f"{number} {status}" for status, number in statuses.most_common()) or "none started"


def _more_seeds(parties: list[Candidate]) -> list[Block]:
    if edited_modules(parties[0].result.code, parties[-1].result.code):  # one command would train both with today's
        return ["Training each version of the code with more seeds would tell."]
    folders = dict.fromkeys(each.folder for each in parties if len(each.runs) < 2)
    if None in folders:
        return ["Training these configs again with other values of `seed`, and reporting on all the runs, would tell."]
    commands = "\n".join(shlex.join(["roadsweep", "confirm", str(folder)]) for folder in folders)
    return ["This would tell, by training the best configs and the default on fresh seeds:", Command(commands)]


def _why_no_winner(group: ComparisonGroup) -> str:
    if not group.candidates:
        return "There is no winner: winners are chosen on validation samples, and these runs were trained on them."
    if not group.complete:
        return "There is no winner: no trial is complete."
    if not any(group.objective in each.metrics for each in group.complete):
        return f"There is no winner: no complete trial has a {group.objective}."
    return f"There is no winner: no complete trial may win{_limits(group.complete[0])}."


def _winner(group: ComparisonGroup) -> str:
    winner, objective = group.ranking[0], group.objective
    spread = winner.spread(objective)
    score = f"{objective} {as_text(winner.metrics[objective])}"
    if spread is not None:
        score += f" ± {spread:.2g}"
    score = f"{score} {group.unit(objective)}".rstrip()
    if spread is not None:
        score += f" over {counted(winner.seed_count, 'fresh seed' if winner.is_confirmation else 'seed')}"
        score += f" and {len(winner.folds)} folds" if len(winner.folds) > 1 else ""
    if objective in group.maximized:
        score += " (higher is better)"

    if len(group.candidates) == 1:
        return f"The only candidate is {winner.label}, with {score}."
    field = counted(sum(each.trial.role != "default" for each in group.candidates), "candidate")
    if winner.is_confirmation and len(group.contenders) > 1:
        field += f", of which {sum(each.is_confirmation for each in group.candidates)} were confirmed,"
    words = f"The winner among {field}{_limits(winner)} is {winner.label}, with {score}."
    return words + (" That is the default config." if winner is group.default else "")


def _limits(candidate: Candidate) -> str:
    sweep = candidate.sweep
    limits = [f"{name} {'≥' if name in sweep.maximized else '≤'} {bound:g}" for name, bound in sweep.limits.items()]
    return f" (limited to {' and '.join(limits)})" if limits else ""


def _comparison(comparison: Comparison, unit: str) -> str:
    ours, theirs = comparison.ours, comparison.theirs

    def amount(value: float) -> str:
        return f"{as_text(value)} {unit}".rstrip()

    def size(difference: float) -> str:
        """A share of the rival's score, unless a score of zero or below makes that meaningless."""
        return f"{difference / theirs:.1%}" if theirs > 0 and ours >= 0 else amount(difference)

    relation = "the same"
    if ours != theirs:
        relation = f"{size(abs(ours - theirs))} {'higher' if ours > theirs else 'lower'}"
    metric = comparison.metric + (" after retraining" if comparison.retrained else "")
    words = f"Against {comparison.rival}, its {metric} is {relation}: {as_text(ours)} against {amount(theirs)}."
    if comparison.interval is None:
        return f"{words} This report cannot tell whether that exceeds the noise: {comparison.obstacle}."

    noise = "the noise of the seeds" if comparison.seeds_alone else "the noise"
    finding = {
        "better": f"That gain exceeds {noise}",
        "worse": f"That loss exceeds {noise}, so the winner is the worse of the two",
        "within the noise": f"That is within {noise}, so these runs show no difference",
    }[comparison.finding]
    low, high = map(size, comparison.interval)
    words += f" {finding} ({1 - LEVEL:.0%} interval of the gain: {low} to {high})."
    if comparison.by_fold:
        words += (
            f" It is the better in {sum(gain > 0 for gain in comparison.by_fold)} of {len(comparison.by_fold)} folds."
        )
    if comparison.seeds_alone:
        words += f" The interval leaves out the luck of which samples were scored, because {comparison.obstacle}."
    return words


def _selection(on_validation: list[Comparison]) -> str:
    words = (
        "Without test scores, a comparison is made on the validation samples that chose the winner and its weights, "
        "so it looks better than it is."
    )
    if any(each.interval and each.number_of_comparisons > 1 for each in on_validation):
        words += " Its interval is widened to allow for the number of candidates."
    return words


def _caveats(group: ComparisonGroup) -> list[Block]:
    notes = []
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
    everyone = dict.fromkeys(group.complete + group.candidates + group.retrained)  # the winner's come first
    results = [result for each in everyone for result in each.results]
    versions = Counter(module for module, _ in {version for result in results for version in result.code.items()})
    if edited := sorted(module for module, count in versions.items() if count > 1):
        notes.append(f"These runs were trained with different versions of {', '.join(edited)}.")
    warnings = Counter(warning for result in results for warning in result.warnings)
    notes += [f"{counted(runs, 'run')} warned: {warning}" for warning, runs in warnings.items()][:_WARNINGS_SHOWN]
    if len(warnings) > _WARNINGS_SHOWN:
        notes.append(f"The runs' result.json files hold {counted(len(warnings) - _WARNINGS_SHOWN, 'more warning')}.")
    return [Note(note) for note in notes]
