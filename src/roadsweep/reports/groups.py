"""Candidates, grouped by what they can be compared with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from roadsweep.reports.candidates import Candidate, describe, distinct, grouped, recipe_of
from roadsweep.reports.sources import Source
from roadsweep.runs.ranking import comparability_keys
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import flattened, path_settings
from roadsweep.runs.targets import stored_task
from roadsweep.task import Task

_FINALISTS = 5  # with the default config, one for each colour


@dataclass(frozen=True)
class ComparisonGroup:
    """Candidates that were scored on the same frames of the same data."""

    candidates: list[Candidate]  # complete or pruned on validation, whether or not they may win
    ranking: list[Candidate]  # those that may win, best first
    retrained: list[Candidate]  # complete, and trained on the validation frames too

    @property
    def result(self) -> RunResult:
        return (self.candidates or self.retrained)[0].result

    @cached_property
    def task(self) -> Task | None:
        """None if its code is not trusted, or cannot be imported from here."""
        return stored_task(self.result.config["task"])

    @property
    def subject(self) -> str:
        return f"{self.result.task.capitalize()} on {self.result.config['data']['name']}"

    @property
    def objective(self) -> str:
        return self.candidates[0].objective if self.candidates else self.result.monitor

    @cached_property
    def complete(self) -> list[Candidate]:
        """The ranking, and then those that may not win."""
        complete = [each for each in self.candidates if each.status == "complete"]
        return list(dict.fromkeys(self.ranking + sorted(complete, key=lambda each: each.metrics[self.result.monitor])))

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

    def retrained_twin(self, candidate: Candidate) -> Candidate | None:
        def recipe(each: Candidate) -> dict[str, Any]:
            """Without what acts only through validation, which a retrained run has none of."""
            ignored = ("retrain", "patience", "checkpoint", "experiment_name")
            return recipe_of(each.result.config | dict.fromkeys(ignored))

        twins = [twin for twin in self.retrained if recipe(twin) == recipe(candidate)]
        return max(twins, key=lambda twin: len(twin.runs), default=None)


def groups_of(sources: list[Source]) -> list[ComparisonGroup]:
    eligible = {candidate for source in sources for candidate in source.ranking()}
    scored = distinct(each for source in sources for each in source.candidates if each.status in ("complete", "pruned"))
    groups = []
    for same_test in grouped(scored, lambda each: comparability_keys([each.result], "test")[0]):
        retrained = [each for each in same_test if each.is_retrained]
        validated = [each for each in same_test if not each.is_retrained]
        if not validated:
            groups.append(ComparisonGroup([], [], retrained))
        for candidates in grouped(
            validated, lambda each: (comparability_keys([each.result], "val")[0], each.objective)
        ):
            ranking = [each for each in candidates if each in eligible]
            ranking.sort(key=lambda each: each.metrics[each.objective])
            groups.append(ComparisonGroup(candidates, ranking, retrained))
    return groups


def title_of(group: ComparisonGroup, groups: list[ComparisonGroup]) -> str:
    """Its task and data, with what tells it apart from each other group on those."""
    telling: dict[str, Any] = {}
    for other in groups:
        if other.subject == group.subject:
            telling |= _first_difference(_facts(group), _facts(other))
    return f"{group.subject} ({describe(telling)})" if telling else group.subject


def _facts(group: ComparisonGroup) -> dict[str, Any]:
    settings = dict(flattened(group.result.config))
    origin = {
        key: settings.get(key) for key in (*path_settings(group.result.config), "data.max_rows") if key != "init_from"
    }
    return origin | dict(comparability_keys([group.result], "val")[0], objective=group.objective)


def _first_difference(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    same_data = own["fingerprint"] == other["fingerprint"]  # which may have moved
    for name, value in own.items():
        if value != other[name] and not (same_data and name.endswith(("root", "list", "max_rows"))):
            return {name: value}
    return {}
