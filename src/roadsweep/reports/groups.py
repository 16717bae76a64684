"""Candidates, grouped by what they can be compared with."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from roadsweep.reports.candidates import Candidate, describe, distinct, grouped, recipe_of
from roadsweep.reports.sources import Source
from roadsweep.runs.code import edited_modules
from roadsweep.runs.ranking import ComparabilityKey, comparability_keys
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import flattened, path_settings
from roadsweep.runs.targets import stored_task
from roadsweep.task import Task, constant_of

MODEL_METRICS = ("model/parameters", "model/latency_ms")  # of the network itself, on no split

_FINALISTS = 5  # with the default config, one for each colour
# These act only through validation, which a retrained run has none of, or only name a run.
_NOT_OF_A_TWIN = ("retrain", "patience", "checkpoint", "monitor", "minimize", "maximize", "experiment_name")


@dataclass(frozen=True)
class ComparisonGroup:
    """Candidates that were scored on the same samples of the same data, and are ranked by the same metric."""

    candidates: list[Candidate]  # complete or pruned on validation, whether or not they may win
    ranking: list[Candidate]  # those that may win, best first
    retrained: list[Candidate]  # complete, and trained on the validation split too
    key: ComparabilityKey

    @property
    def result(self) -> RunResult:
        """One run's, for what they all share."""
        return (self.ranking or self.candidates or self.retrained)[0].result

    @cached_property
    def task(self) -> Task | None:
        """None if its code is not trusted, or cannot be imported from here."""
        return stored_task(self.result.config["task"])

    @property
    def subject(self) -> str:
        """Its task and data, in words."""
        return f"{self.result.task.capitalize()} on {self.result.config['data']['name']}"

    @property
    def objective(self) -> str:
        """The metric that ranks the candidates."""
        return self.candidates[0].objective if self.candidates else self.result.monitor

    @property
    def metric(self) -> str:
        """The validation metric to compare by: the objective, or the monitor where that is a size or a latency."""
        return self.result.monitor if self.objective in MODEL_METRICS else self.objective

    @cached_property
    def maximized(self) -> set[str]:
        """The metrics of which more is better."""
        return {name for each in self.candidates or self.retrained for name in each.maximized}

    @cached_property
    def logged(self) -> list[str]:
        """The metrics that came from `self.log`: those that the task does not declare, and the baseline lacks."""
        names = dict.fromkeys(name for each in self.complete + self.retrained for name in each.metrics)
        undeclared = [name for name in names if not (self.task and self.task.metric(name))]
        return [name for name in undeclared if constant_of(name) not in names and name not in MODEL_METRICS]

    def cost(self, name: str, value: float) -> float:
        """A metric's value, negated if need be so that lower is better."""
        return -value if name in self.maximized else value

    def direction(self, name: str) -> str:
        """Which values of a metric are better: "higher" or "lower"."""
        return "higher" if name in self.maximized else "lower"

    def unit(self, name: str) -> str:
        """A metric's unit, if the task declares one."""
        metric = self.task.metric(name) if self.task else None
        return metric.unit if metric else ""

    def units(self, names: Iterable[str]) -> dict[str, str]:
        """`Table.units` for these metrics."""
        return {name: self.unit(name) for name in names}

    def with_unit(self, name: str) -> str:
        """A metric's name as an axis shows it."""
        return f"{name} ({self.unit(name)})" if self.unit(name) else name

    @cached_property
    def complete(self) -> list[Candidate]:
        """The ranking, and then those that may not win."""

        def cost(each: Candidate) -> float:
            return self.cost(self.metric, each.metrics[self.metric]) if self.metric in each.metrics else inf

        complete = [each for each in self.candidates if each.status == "complete"]
        return list(dict.fromkeys(self.ranking + sorted(complete, key=cost)))

    @cached_property
    def default(self) -> Candidate | None:
        """The default config: of the winner's own sweep if that ran one, or else the best of the others."""
        defaults = [each for each in self.complete if each.trial.is_default and each.sweep.space]
        return min(defaults, key=lambda each: each.sweep is not self.complete[0].sweep, default=None)

    @cached_property
    def finalists(self) -> list[Candidate]:
        """The few that get a closer look. A search sends only its best, so that baselines keep their places."""
        searches = grouped(self.ranking, lambda each: id(each.sweep) if each.sweep.kind == "gp" else id(each))
        best = [members[0] for members in searches][:_FINALISTS]
        return best + ([self.default] if self.default and self.default not in best else [])

    @property
    def contenders(self) -> list[Candidate]:
        """Those among which the winner was last chosen: after a confirmation, not its sweep's other trials."""
        winner = self.ranking[0]
        settled = winner.sweep if winner.is_confirmation else None
        return [each for each in self.candidates if each.is_confirmation or each.sweep is not settled]

    def retrained_twin(self, candidate: Candidate) -> Candidate | None:
        """The same config and code, trained on the validation split too."""

        def recipe(each: Candidate) -> dict[str, Any]:
            return recipe_of(each.result.config | dict.fromkeys(_NOT_OF_A_TWIN))

        same_code = [twin for twin in self.retrained if not edited_modules(twin.result.code, candidate.result.code)]
        twins = [twin for twin in same_code if recipe(twin) == recipe(candidate)]
        return max(twins, key=lambda twin: len(twin.runs), default=None)


def groups_of(sources: list[Source]) -> list[ComparisonGroup]:
    """Every scored candidate, among those that it compares with."""
    eligible = {candidate for source in sources for candidate in source.ranking() + source.confirmed()}
    everyone = [candidate for source in sources for candidate in source.compared()]
    # A score that had its luck cannot overtake those of its own sweep's confirmation.
    passed_over = {candidate for source in sources if source.confirmed() for candidate in source.ranking()}
    # A damaged result names no task, and says nothing of its data.
    scored = distinct(each for each in everyone if each.status in ("complete", "pruned") and each.result.task)
    # Where a candidate has seeds of both formats, the one that hashed its images speaks for it.
    results = [max(each.results, key=lambda result: "content" in result.data) for each in scored]
    test_keys = dict(zip(scored, comparability_keys(results, "test"), strict=True))
    val_keys = dict(zip(scored, comparability_keys(results, "val"), strict=True))

    for each in scored:
        if each.folds:  # a mean over folds compares only with one over the same folds
            for keys in (test_keys, val_keys):
                keys[each] = tuple((dict(keys[each]) | {"fold": ",".join(map(str, each.folds))}).items())

    groups = []
    for same_test in grouped(scored, lambda each: test_keys[each]):
        retrained = [each for each in same_test if each.is_retrained]
        validated = [each for each in same_test if not each.is_retrained]
        if not validated:
            groups.append(ComparisonGroup([], [], retrained, val_keys[retrained[0]]))
        for rivals in grouped(
            validated, lambda each: (val_keys[each], each.objective, each.objective in each.maximized)
        ):
            ranking = [each for each in rivals if each in eligible]
            ranking.sort(key=lambda each: (each in passed_over, each.trial_result.rank_key(each.sweep)))
            groups.append(ComparisonGroup(rivals, ranking, retrained, val_keys[rivals[0]]))
    return groups


def title_of(group: ComparisonGroup, groups: list[ComparisonGroup]) -> str:
    """Its task and data, with what tells it apart from each other group on those."""
    others = [other for other in groups if other is not group and other.subject == group.subject]
    differences = dict.fromkeys(words for other in others for words in _differences(group, other))
    return f"{group.subject} ({', '.join(differences)})" if differences else group.subject


def _differences(group: ComparisonGroup, other: ComparisonGroup) -> list[str]:
    """The plainest account of why two groups are two: a setting where there is one, and not what follows from it."""
    own, theirs = dict(group.key), dict(other.key)
    settings = _data_settings(group, other)
    places = {key: settings[key] for key in path_settings(group.result.config) if key in settings}
    first_place = [describe({key: value}) for key, value in places.items()][:1]
    compared = [describe({name: own[name]}) for name in own if own[name] != theirs.get(name)][:1]

    if own["fingerprint"] != theirs["fingerprint"]:
        return first_place or [describe({key: value}) for key, value in settings.items()] or compared
    if own["content"] != theirs["content"]:
        return [*first_place, f"same file names but other images, version {str(own['content'])[:6]}"]
    if compared:
        return compared
    if group.objective != other.objective:
        return [f"objective={group.objective}"]
    return [f"{group.direction(group.objective)} {group.objective} is better"]


def _data_settings(group: ComparisonGroup, other: ComparisonGroup) -> dict[str, Any]:
    """The `data` settings that have one value throughout `group`, which no candidate of `other` has."""
    own, theirs = (
        [dict(flattened(each.result.config["data"], "data.")) for each in side.candidates or side.retrained]
        for side in (group, other)
    )
    return {
        key: own[0].get(key)
        for key in own[0] | theirs[0]
        if all(each.get(key) == own[0].get(key) for each in own)
        and all(each.get(key) != own[0].get(key) for each in theirs)
    }
