"""The data that `roadsweep evaluate` scores: the run's own, other recordings, or other evaluation scenes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from roadsweep.commands.evaluation_scenes import SCORING_KEYS, EvaluationScenes
from roadsweep.data.stereo_checks import refuse_overlap
from roadsweep.errors import ConfigError, DataError
from roadsweep.training.checkpoint import Card
from roadsweep.training.composition import composed
from roadsweep.training.config import Config, build, resolve

_FIXED = ("height", "width", "frames", "frame_step")
# Any other setting could move frames that the model was trained on into a scored split.
_ADJUSTABLE = {
    "steering": ("root", "batch_size", "crop_top", "crop_bottom"),
    "depth": ("root", "batch_size", "skip_damaged", *SCORING_KEYS),
}
_ANY_MODEL = {"steering": "pilotnet", "depth": "vgg_aspp"}  # Hydra composes data only beside a model of its task


@dataclass(frozen=True)
class Selection:
    data: Any  # as the task's scorer takes it
    settings: dict[str, Any]
    split: str  # "val", "test" or "all"
    title: str
    warnings: list[str] = field(default_factory=list)


def select_data(config: Config, card: Card, overrides: list[str], split: str | None) -> Selection:
    """`config` is the run's. Without `data=NAME`, its recordings must be the ones that it was trained with."""
    changes = _changes(overrides)
    if split == "all" and card.task == "depth":
        raise ConfigError("--split all is for steering: training pairs have no ground truth. Use val or test.")
    if "data" in changes:
        settings = composed([f"model={_ANY_MODEL[card.task]}", *overrides])["data"]
        settings |= {key: value for key, value in card.preprocessing.items() if key not in changes}
        if card.task == "steering" and split in (None, "all") and (key := _split_key(changes)):
            raise ConfigError(f"Every frame is scored, so data.{key} has no effect. Add --split test or --split val.")
        return _other_data(config, card, settings, split)

    if refused := [key for key in changes if key not in _ADJUSTABLE[card.task]]:
        raise ConfigError(
            f"data.{refused[0]} needs data=NAME data.root=DIR beside it. On the run's own data, only these can change: "
            f"{', '.join(f'data.{key}' for key in _ADJUSTABLE[card.task])}."
        )
    if changes.keys() & SCORING_KEYS:
        if split == "val":
            raise ConfigError("Validation is scored as it was in training. Leave out --split val, or the settings.")
        return _other_scenes(config, _adjusted(config, {"synthetic": False} | changes))
    return _own_data(config, card, _adjusted(config, changes), split or "test")


def _changes(overrides: list[str]) -> dict[str, Any]:
    """The new values, by their keys below `data.`."""
    changes = {}
    for override in OverridesParser.create().parse_overrides(overrides):
        key = override.key_or_group
        if key.split(".")[0] != "data" or key.removeprefix("data.") in _FIXED:
            raise ConfigError(
                f"{key} cannot change once a model is trained. Give data=NAME, data.root=DIR and the like."
            )
        if override.is_sweep_override():
            raise ConfigError(f"{override.input_line} gives several values. Give one, in quotes if it has a comma.")
        changes[key.removeprefix("data.")] = override.value()
    return changes


def _split_key(changes: dict[str, Any]) -> str | None:
    return next((key for key in changes if key.startswith(("split", "whole_drives"))), None)


def _adjusted(config: Config, changes: dict[str, Any]) -> dict[str, Any]:
    """The run's data settings with `changes`, checked. Its reader follows a root that has moved."""
    stored = config["data"]
    source = {
        key: "${data.root}" if value and value == stored["root"] else value for key, value in stored["source"].items()
    }
    settings: dict[str, Any] = resolve(OmegaConf.create(config | {"data": stored | changes | {"source": source}}))[
        "data"
    ]
    return settings


def _own_data(config: Config, card: Card, settings: dict[str, Any], split: str) -> Selection:
    for key in ("root", "eval_root"):
        if settings.get(key) and not Path(settings[key]).exists():
            raise DataError(f"The run's data is not at {settings[key]}. If it has moved, add data.{key}=DIR.")
    data = _open(settings, split)
    if data.fingerprint != card.data["fingerprint"]:
        raise DataError(
            f"The files or labels of {_described(settings)} have changed since this run was trained, so its "
            "splits cannot be rebuilt. Point data.root=DIR at an unchanged copy, or score them as other data with "
            + (f"data={settings['name']} data.root=DIR." if card.task == "steering" else "data.eval_root=DIR.")
        )
    trained_on = split == "all" or (split == "val" and config["retrain"])
    warnings = ["The scores include samples that the model was trained on."] if trained_on else []
    return Selection(data, settings, split, _described(settings), warnings)


def _other_data(config: Config, card: Card, settings: dict[str, Any], split: str | None) -> Selection:
    if split is None:
        split = (
            "all" if card.task == "steering" else "test" if settings["eval_root"] or settings["synthetic"] else "val"
        )
    data = _open(settings, split)
    warnings = data.warnings()
    roots = [Path(root) for root in (settings["root"], config["data"]["root"]) if root]
    nested = len(roots) == 2 and (roots[0].is_relative_to(roots[1]) or roots[1].is_relative_to(roots[0]))
    if nested or data.fingerprint == card.data["fingerprint"]:
        warnings.append("This data overlaps the run's own, so the scores may include samples that it was trained on.")
    return Selection(data, settings, split, _described(settings), warnings)


def _other_scenes(config: Config, settings: dict[str, Any]) -> Selection:
    if not settings["eval_root"]:
        raise ConfigError("These settings are for evaluation scenes: add data.eval_root=DIR.")
    scenes, warnings = EvaluationScenes(settings), []
    if settings["root"] and Path(settings["root"]).exists():
        pairs = build(settings, "source")
        refuse_overlap([pair for pair in pairs if pair.left.exists() and pair.right.exists()], scenes.scenes("test"))
    elif settings["root"]:
        warnings.append(f"The training pairs are not at {settings['root']}, so overlap with them was not checked.")
    if config["data"]["name"] == "kitti" and settings["protocol"] != config["data"]["protocol"]:
        warnings.append("The run was trained under another protocol, whose drives hold some of this one's test scenes.")
    return Selection(scenes, settings, "test", f"{settings['eval_root']} ({settings['protocol']} protocol)", warnings)


def _open(settings: dict[str, Any], split: str) -> Any:
    if split != "all":
        return build({"data": settings}, "data")
    drives = build(settings, "source")
    everything = {"test": [drive.name for drive in drives]}
    return build({"data": settings | {"source": None}}, "data", source=drives, whole_drives=everything)


def _described(settings: dict[str, Any]) -> str:
    return "synthetic data" if settings["synthetic"] else str(settings["root"])
