"""The data that `roadsweep evaluate` scores: the run's own, or other recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from roadsweep.errors import ConfigError, DataError
from roadsweep.runs.run import RunFolder, RunResult, data_changes
from roadsweep.runs.settings import escaped, flattened, path_settings
from roadsweep.runs.targets import build
from roadsweep.training.checkpoint import Card
from roadsweep.training.command import Command
from roadsweep.training.composition import snapshot_of
from roadsweep.training.config import resolve

Settings = dict[str, Any]  # the `data` section of a config


@dataclass(frozen=True)
class Selection:
    """What is to be scored."""

    data: Any  # as the task's scorer takes it
    settings: Settings
    split: str  # "val", "test", or "all", which the data offers as its test split
    title: str
    warnings: list[str]

    @property
    def scored_split(self) -> str:
        """The split of `data` that holds the chosen samples."""
        return "test" if self.split == "all" else self.split


class EvaluationData:
    """Chooses the data for one `evaluate` command. A task's subclass adds what is particular to it."""

    # On the run's own data. Any other setting could move samples that the model was trained on into a scored split.
    adjustable: tuple[str, ...] = ("root", "batch_size", "crop_top", "crop_bottom")
    other_data_hint = "data=NAME data.root=DIR"  # how to give data that has a test split

    def __init__(self, run: RunFolder, result: RunResult, card: Card, require_trusted: Callable[[Any], None]) -> None:
        """`require_trusted` must be handed any of the run's stored settings before they are built."""
        self.run, self.result, self.card, self.require_trusted = run, result, card, require_trusted
        self.stored: Settings = result.config["data"]

    def select(self, overrides: Sequence[str], split: str | None, config_dir: Path | None = None) -> Selection:
        """Without `data=NAME` among the overrides, the data must be what the run was trained with."""
        changes = self._changes(overrides)
        if "data" in changes:
            return self.other_data(self._composed(overrides, changes, config_dir), changes, split)
        if refused := [key for key in changes if key not in self.adjustable]:
            raise ConfigError(
                f"data.{refused[0]} needs data=NAME data.root=DIR beside it. On the run's own data, only these can "
                f"change: {', '.join(f'data.{key}' for key in self.adjustable)}."
            )
        return self.own_data(changes, split)

    def own_data(self, changes: Settings, split: str | None) -> Selection:
        """The run's own splits, rebuilt. `changes` are by their keys below `data.`."""
        settings, split = self.changed(changes), split or "test"
        for key, place in flattened(settings, "data."):
            if key in path_settings(self.result.config) and place and not Path(place).exists():
                raise DataError(f"The run's data is not at {place}. If it has moved, add {key}=DIR.")
        self.require_trusted(settings)
        data = self.open(settings, split)
        if data_changes(self.card.data, data.identity()):
            raise DataError(
                f"The files or labels of {title_of(settings)} have changed since this run was trained, so its splits "
                "cannot be rebuilt. Point data.root=DIR at an unchanged copy, or score them as other data with "
                f"{self.other_data_hint.replace('NAME', settings['name'])}."
            )
        warnings = data.warnings()
        if split == "all" or (split == "val" and self.result.config["retrain"]):
            warnings.append("The scores include samples that the model was trained on.")
        return Selection(data, settings, split, title_of(settings), warnings)

    def other_data(self, settings: Settings, changes: Settings, split: str | None) -> Selection:
        """Data that the user has named, with the model's input size."""
        split = split or "test"
        data = self.open(settings, split)
        warnings = data.warnings()
        same = data.identity()["fingerprint"] == self.card.data["fingerprint"]
        if same or _nested(settings["root"], self.stored["root"]):
            warnings.append(
                "This data overlaps the run's own, so the scores may include samples that it was trained on."
            )
        return Selection(data, settings, split, title_of(settings), warnings)

    def open(self, settings: Settings, split: str) -> Any:
        """The data, with the chosen samples in its `split`."""
        if split == "all":
            raise ConfigError(f"The {self.card.task} task has no --split all. Use val or test.")
        return build({"data": settings}, "data")

    def changed(self, changes: Settings) -> Settings:
        """The run's data settings with `changes`, checked. Its reader follows a root that has moved."""
        settings = escaped(self.stored)  # nothing that a stored file says is interpolated
        for key, value in changes.items():
            section, _, name = key.rpartition(".")
            (settings.setdefault(section, {}) if section else settings)[name] = value
        if isinstance(source := self.stored.get("source"), dict):
            in_root = [key for key, value in source.items() if value and value == self.stored["root"]]
            settings["source"] = settings["source"] | dict.fromkeys(in_root, "${data.root}")
        return self._resolved(settings)

    def _changes(self, overrides: Sequence[str]) -> Settings:
        fixed = [key for key in self.card.preprocessing if key not in self.adjustable]
        changes = {}
        for override in OverridesParser.create().parse_overrides(list(overrides)):
            key = override.key_or_group
            if key.split(".")[0] != "data" or key.removeprefix("data.") in fixed:
                raise ConfigError(
                    f"{key} cannot change once a model is trained. Give data=NAME, data.root=DIR and the like."
                )
            if override.is_sweep_override():
                raise ConfigError(f"{override.input_line} gives several values. Give one, in quotes if it has a comma.")
            changes[key.removeprefix("data.")] = override.value()
        return changes

    def _composed(self, overrides: Sequence[str], changes: Settings, config_dir: Path | None) -> Settings:
        with snapshot_of(Command(tuple(overrides), config_dir=config_dir)) as snapshot:
            settings: Any = OmegaConf.to_container(snapshot.compose().data)
        as_trained = {key: value for key, value in self.card.preprocessing.items() if key not in changes}
        return self._resolved(settings | escaped({key: as_trained[key] for key in as_trained if key in settings}))

    def _resolved(self, settings: Settings) -> Settings:
        """Checked beside the rest of the run's config, which takes no part in the scoring."""
        self.require_trusted(self.result.config["task"])
        rest = self.result.config | {"logger": {"name": "csv"}, "loss": {}}
        resolved: Settings = resolve(OmegaConf.create(escaped(rest) | {"data": settings}))["data"]
        return resolved


def title_of(settings: Settings) -> str:
    """The data in a few words."""
    return "synthetic data" if settings["synthetic"] else str(settings["root"])


def _nested(one: str | None, other: str | None) -> bool:
    if not (one and other):
        return False
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)
