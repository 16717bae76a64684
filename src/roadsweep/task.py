"""The one interface between a task, such as steering, and the core that trains, sweeps and reports.

A config names its task by `task._target_`. Help, config errors and reports must not wait for torch, so a task imports
it only inside the methods that need it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

from roadsweep.errors import ConfigError, UserError

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from roadsweep.inference.evaluation_data import EvaluationData
    from roadsweep.inference.model import Model
    from roadsweep.inference.predictor import Predictor
    from roadsweep.reports.groups import ComparisonGroup
    from roadsweep.reports.inspection import Inspection
    from roadsweep.reports.page import Block
    from roadsweep.runs.evaluation import OutsideMethod, OutsideScores
    from roadsweep.runs.run import RunFolder, RunResult
    from roadsweep.training.checkpoint import Card
    from roadsweep.training.module import TaskModule
    from roadsweep.training.scoring import Scorer

SPLITS = ("train", "val", "test")

_CONSTANT = "constant_"


@dataclass(frozen=True)
class Metric:
    """A score that a task computes, such as `Metric("accuracy", higher_is_better=True)`."""

    name: str
    unit: str = ""
    higher_is_better: bool = False
    from_rollout: bool = False  # it comes from `Scorer.rollout`, so each validation has it only if it is to choose
    tie_break: str | None = None  # the metric, of which less is better, that decides between equal scores
    label: str = ""  # its heading in a paper, such as "MSE", if that is not its name in words


@dataclass(frozen=True)
class MetricName:
    """Which score on which split. As text: `val/NAME`, `test/VARIANT/NAME` or `val/constant_NAME`."""

    split: str  # empty for a name of another form, which a module may log
    metric: str
    variant: str | None = None  # one of the task's `variants`
    constant: bool = False  # the trivial baseline's score, not the network's

    @classmethod
    def parse(cls, text: str) -> MetricName:
        """The inverse of `str`."""
        split, _, rest = text.partition("/")
        if split not in SPLITS or not rest:
            return cls("", text)
        variant, _, metric = rest.rpartition("/")
        return cls(split, metric.removeprefix(_CONSTANT), variant or None, metric.startswith(_CONSTANT))

    def __str__(self) -> str:
        metric = _CONSTANT + self.metric if self.constant else self.metric
        return "/".join(part for part in (self.split, self.variant, metric) if part)


def constant_of(name: str) -> str:
    """The name of the trivial baseline's score for a metric. Variants share one."""
    return str(replace(MetricName.parse(name), variant=None, constant=True))


def on_test(name: str) -> str:
    """The name that a validation metric has on the test split."""
    return str(replace(MetricName.parse(name), split="test"))


class Server(Protocol):
    """A model that answers another program. It listens from the moment it is made."""

    @property
    def lines(self) -> list[str]:
        """What to tell the user."""

    def serve_forever(self) -> None:
        """Answer until Ctrl-C."""


class Task(ABC):
    """What is learned and how it is judged. A subclass sets the first four attributes and writes three methods."""

    name: str  # in results and reports
    metrics: tuple[Metric, ...]
    monitor: str  # the validation metric that chooses checkpoints and winners by default: "val/NAME"
    baseline: str  # the trivial baseline in words, as in "Against the trivial baseline (...)"

    variants: tuple[str, ...] = ()  # other ways to get an answer from one network, each scored under its own name
    variant_kind: str = "variant"  # what tables call them
    output_units: str = ""  # of the network's output, in words
    headline: tuple[str, ...] = ()  # other validation metrics that leaderboards show and the verdict compares
    scores_training_split: bool = False  # whether the final scores include `train/` metrics

    @abstractmethod
    def module_class(self) -> type[TaskModule]:
        """The LightningModule that turns a batch into a loss."""

    @abstractmethod
    def fit_baseline(self, data: Any, split: str) -> Any:
        """The trivial baseline's answer, from the training split. It is stored, so use numbers, lists and dicts."""

    @abstractmethod
    def scorer(self, data: Any, split: str, baseline: Any) -> Scorer:
        """What scores a network, and the answer that `fit_baseline` gave, on one split."""

    def evaluation_scorer(self, data: Any, split: str, baseline: Any, **options: Any) -> Scorer:
        """The scorer for `evaluate`. `options` are those that the user gave."""
        if options:
            raise ConfigError(f"The {self.name} task has no --{next(iter(options)).replace('_', '-')}.")
        return self.scorer(data, split, baseline)

    def comparability_key(self, settings: Mapping[str, Any], description: Mapping[str, Any]) -> dict[str, Any]:
        """What two runs must share, besides their files and sample counts, for their scores to compare.

        `settings` is the config's `data` section, and `description` is what the data's `describe` returned.
        """
        return {}

    def check_parts(self, settings: Mapping[str, Any]) -> None:  # noqa: B027
        """Raise ConfigError for parts that do not fit this task. `settings` has dotted keys and is not interpolated."""

    def complete(self, config: dict[str, Any]) -> None:  # noqa: B027
        """Change a resolved config in place, where one section must follow another in a way that YAML cannot say."""

    def check_settings(self, settings: Mapping[str, Any]) -> None:  # noqa: B027
        """Raise ConfigError for values that no constructor would refuse. `settings` has dotted keys."""

    def check_output(self, output: Any, inputs: Any) -> None:  # noqa: B027
        """Raise ConfigError if a user's network answers `inputs` in the wrong form. It is asked before training."""

    def sample_scores(self, table: pd.DataFrame, metric: str) -> pd.DataFrame | None:
        """Each sample's share of a metric, for the verdict's interval. None if the metric is no mean over samples.

        `table` is what the scorer stored. The result has a row a sample, in time order: `clip` (samples that are not
        independent), `sample` (its identity across runs), the network's `score` and the `constant`'s.
        """
        return mean_sample_scores(table, metric)

    def predictor_class(self) -> type[Predictor]:
        """What `predict` and `export` use. A task without one can still be trained, swept and evaluated."""
        raise UserError(f"The {self.name} task has no predictor, so its models can only be evaluated.")

    def write_companions(self, card: Card, graph: Path) -> list[str]:
        """Write what goes beside the ONNX file `graph` that `export` has made, and return what to tell the user."""
        return []

    def server(self, model: Model, **options: Any) -> Server:
        """What `roadsweep serve` runs. `options` are those that the user gave."""
        raise UserError(f"A {self.name} model has nothing to serve.")

    def evaluation_data_class(self) -> type[EvaluationData] | None:
        """What chooses the data for `evaluate`, if the plain `EvaluationData` will not do."""
        return None

    def inspect(self, settings: dict[str, Any]) -> Inspection:
        """What `roadsweep inspect` shows for a config's `data` section."""
        raise UserError(f"The {self.name} task cannot inspect its data.")

    def report_blocks(self, group: ComparisonGroup) -> list[Block]:
        """Tables and pictures to follow a comparison group's leaderboard."""
        return []

    def sample_blocks(self, methods: Mapping[str, Sequence[RunFolder]], split: str) -> list[Block]:
        """Pictures of the same samples as each method answered them. `methods` has a folder for each seed, by label."""
        return []

    def score_outside(self, folder: Path, changes: Mapping[str, Any], **options: Any) -> OutsideScores:
        """Score another method's stored predictions. `changes` are the user's settings, by their keys below `data.`."""
        raise UserError(f"The {self.name} task cannot score stored predictions.")

    def outside_obstacle(self, method: OutsideMethod, run: RunFolder, result: RunResult) -> str | None:
        """Why another method's scores do not compare with a run's test scores, or None if they do."""
        return f"the {self.name} task cannot tell whether they were scored alike"

    def caveats(self, results: list[RunResult]) -> list[str]:
        """What a reader must know before trusting these runs' scores."""
        return []

    def lead(self, winner: Mapping[str, float]) -> list[str]:
        """What the verdict must say before all else, given the winner's metrics."""
        return []

    def tie_breaks(self) -> dict[str, str]:
        """`Metric.tie_break`, by the validation metrics' full names."""
        tied = [metric for metric in self.metrics if metric.tie_break]
        return {str(MetricName("val", each.name)): str(MetricName("val", str(each.tie_break))) for each in tied}

    def metric(self, name: str) -> Metric | None:
        """The declared metric behind a full name, or None for one that is only logged."""
        parsed = MetricName.parse(name)
        return next((metric for metric in self.metrics if parsed.split and metric.name == parsed.metric), None)


def mean_sample_scores(table: pd.DataFrame, metric: str) -> pd.DataFrame | None:
    """`Task.sample_scores` for a table with the columns `sample`, METRIC and `constant_METRIC`."""
    columns = {"sample": "sample", metric: "score", _CONSTANT + metric: "constant"}
    if not all(column in table for column in columns):
        return None
    return table[list(columns)].rename(columns=columns).assign(clip=table.get("clip", ""))


def require(settings: Mapping[str, Any], keys: Iterable[str], accepts: Callable[[Any], bool], expected: str) -> None:
    """Raise ConfigError for the first of `keys` that is set to a value which `accepts` refuses."""
    for key in keys:
        if key in settings and not accepts(settings[key]):
            raise ConfigError(f"{key} must be {expected}, not {settings[key]!r}.")


def is_count(value: Any) -> bool:
    """Whether `value` is a whole number from 1."""
    return type(value) is int and value >= 1


def is_amount(value: Any) -> bool:
    """Whether `value` is a finite number from 0."""
    return type(value) in (int, float) and 0 <= value < math.inf


def refuse_parts(settings: Mapping[str, Any], prefixes: tuple[str, ...], task: str, other_task: str) -> None:
    """Raise ConfigError for a part whose `_target_` has one of the `prefixes`, which belong to another task."""
    targets = [key for key in settings if key.endswith("._target_") and str(settings[key]).startswith(prefixes)]
    parts = [key.partition(".")[0] for key in targets]
    if parts:
        named = f"data={settings['data.name']}" if "data" in parts else f"this {parts[0]}"
        raise ConfigError(
            f"This model is for {task}, but {named} is for {other_task}. --help lists each task's choices."
        )
