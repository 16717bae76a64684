"""The answer in plain words, with what a reader must know before trusting it."""

from collections import Counter

from roadsweep.reports.candidates import Candidate, describe
from roadsweep.reports.comparisons import ONE_SEED, Comparison
from roadsweep.reports.groups import ComparisonGroup
from roadsweep.reports.noise import LEVEL
from roadsweep.reports.page import Block, Command, Note
from roadsweep.reports.repeat import repeat_command
from roadsweep.reports.tables import as_text, counted

_WARNINGS_SHOWN = 4


def verdict_of(group: ComparisonGroup, margins: list[Comparison]) -> list[Block]:
    if not group.ranking:
        return [_why_no_winner(group), *_caveats(group)]
    winner = group.ranking[0]
    blocks: list[Block] = [_winner(group)]
    if winner.sweep.kind == "gp":
        blocks.append(f"It has {describe(winner.trial.params)}.")
    blocks += map(_margin, margins)
    if lone := next((margin.parties for margin in margins if margin.obstacle == ONE_SEED), None):
        blocks += ["This command would tell, by training with more seeds:", Command(repeat_command(lone))]
    if not group.default and len(group.candidates) > 1:
        blocks.append(Note("No complete candidate is known to be the default config."))
    if any(margin.metric.startswith("val/") for margin in margins):
        blocks.append(Note(_selection(margins)))
    return blocks + _caveats(group)


def progress(candidates: list[Candidate]) -> str:
    statuses = Counter(candidate.status for candidate in candidates)
    return ", ".join(f"{number} {status}" for status, number in statuses.most_common()) or "none started"


def _why_no_winner(group: ComparisonGroup) -> str:
    if not group.candidates:
        return "There is no winner: winners are chosen on validation frames, and these runs were trained on them."
    if group.complete:
        return f"There is no winner: no complete trial may win{_limits(group.complete[0])}."
    return "There is no winner: no trial is complete."


def _winner(group: ComparisonGroup) -> str:
    winner, objective = group.ranking[0], group.objective
    score = f"{objective} {as_text(winner.metrics[objective])}"
    if (spread := winner.spread(objective)) is not None:
        score += f" ± {spread:.2g} over {len(winner.runs)} seeds"
    if len(group.candidates) == 1:
        return f"The only candidate is {winner.label}, with {score}."
    field = counted(sum(each.trial.role == "trial" for each in group.candidates), "candidate")
    words = f"The winner among {field}{_limits(winner)} is {winner.label}, with {score}."
    return words + (" That is the default config." if winner is group.default else "")


def _limits(candidate: Candidate) -> str:
    limits = " and ".join(f"{name} ≤ {bound:g}" for name, bound in candidate.sweep.limits.items())
    return f" (limited to {limits})" if limits else ""


def _margin(margin: Comparison) -> str:
    def share(gain: float) -> str:
        return f"{gain / margin.theirs:.1%}" if margin.theirs else as_text(gain)

    gain = margin.theirs - margin.ours
    relation = f"{share(abs(gain))} {'lower' if gain > 0 else 'higher'}" if gain else "the same"
    words = (
        f"Against {margin.rival}, its {margin.metric}{' after retraining' if margin.retrained else ''} is {relation}: "
        f"{as_text(margin.ours)} against {as_text(margin.theirs)}."
    )
    if margin.interval is None:
        return f"{words} This report cannot tell whether that exceeds the noise: {margin.obstacle}."
    finding = {
        "better": "That gain exceeds the noise",
        "worse": "That loss exceeds the noise, so the winner is the worse of the two",
        "within the noise": "That is within the noise, so these runs show no difference",
    }[margin.finding]
    low, high = map(share, margin.interval)
    return f"{words} {finding} ({1 - LEVEL:.0%} interval of the gain: {low} to {high})."


def _selection(margins: list[Comparison]) -> str:
    words = (
        "Without test scores, a margin is taken on the validation frames that chose the winner and its weights, "
        "so it looks better than it is."
    )
    if any(margin.interval and margin.chances > 1 for margin in margins):
        words += " Its interval is widened to allow for the number of candidates."
    return words


def _caveats(group: ComparisonGroup) -> list[Block]:
    notes = []
    if group.result.data.get("synthetic"):
        notes.append("The data is synthetic. These scores say nothing about real roads.")
    shown = group.finalists + group.retrained
    if group.task:
        notes += group.task.caveats([each.result for each in shown])
    everyone = dict.fromkeys(group.complete + group.candidates + group.retrained)  # the winner's come first
    warnings = Counter(warning for each in everyone for _, run in each.trial_result.runs for warning in run.warnings)
    notes += [f"{counted(runs, 'run')} warned: {warning}" for warning, runs in warnings.items()][:_WARNINGS_SHOWN]
    if len(warnings) > _WARNINGS_SHOWN:
        notes.append(f"The runs' result.json files hold {counted(len(warnings) - _WARNINGS_SHOWN, 'more warning')}.")
    return [Note(note) for note in notes]
