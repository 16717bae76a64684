"""The data that `roadsweep evaluate` scores: the run's own, other recordings, or other evaluation scenes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roadsweep.commands.data_settings import Settings, build_data, changed_data, composed_data, parse_changes
from roadsweep.commands.evaluation_scenes import SCORING_KEYS, ScenesAlone
from roadsweep.data.stereo_overlap import refuse_overlap
from roadsweep.errors import ConfigError, DataError
from roadsweep.training.checkpoint import Card
from roadsweep.training.config import Config, build

# Any other setting could move frames that the model was trained on into a scored split.
_ADJUSTABLE = {
    "steering": ("root", "batch_size", "crop_top", "crop_bottom"),
    "depth": ("root", "batch_size", "skip_damaged", *SCORING_KEYS),
}


@dataclass(frozen=True)
class Selection:
    data: Any  # as the task's scorer takes it
    settings: Settings
    split: str  # "val", "test" or "all"
    title: str
    warnings: list[str]


def select_data(config: Config, card: Card, overrides: list[str], split: str | None) -> Selection:
    """`config` is the run's. Without `data=NAME`, its recordings must be the ones that it was trained with."""
    changes = parse_changes(overrides)
    if split == "all" and card.task == "depth":
        raise ConfigError("--split all is for steering: training pairs have no ground truth. Use val or test.")
    if "data" in changes:
        as_trained = {key: value for key, value in card.preprocessing.items() if key not in changes}
        settings = composed_data(card.task, overrides) | as_trained
        split = split or _usual_split(card.task, settings)
        if split == "all" and (idle := [key for key in changes if key.startswith(("split", "whole_drives"))]):
            raise ConfigError(
                f"Every frame is scored, so data.{idle[0]} has no effect. Add --split test or --split val."
            )
        return _other_data(config, card, settings, split)

    if refused := [key for key in changes if key not in _ADJUSTABLE[card.task]]:
        raise ConfigError(
            f"data.{refused[0]} needs data=NAME data.root=DIR beside it. On the run's own data, only these can change: "
            f"{', '.join(f'data.{key}' for key in _ADJUSTABLE[card.task])}."
        )
    if changes.keys() & SCORING_KEYS:
        if split == "val":
            raise ConfigError("Validation is scored as it was in training. Leave out --split val, or the settings.")
        return _other_scenes(config, changes)
    return _own_data(config, card, changed_data(config, changes), split or "test")


def _usual_split(task: str, settings: Settings) -> str:
    """For other data than the run's own."""
    if task == "steering":
        return "all"
    return "test" if settings["eval_root"] or settings["synthetic"] else "val"


def _own_data(config: Config, card: Card, settings: Settings, split: str) -> Selection:
    for key in ("root", "eval_root"):
        if settings.get(key) and not Path(settings[key]).exists():
            raise DataError(f"The run's data is not at {settings[key]}. If it has moved, add data.{key}=DIR.")
    data = _open(settings, split)
    if data.fingerprint != card.data["fingerprint"]:
        as_other = f"data={settings['name']} data.root=DIR" if card.task == "steering" else "data.eval_root=DIR"
        raise DataError(
            f"The files or labels of {_described(settings)} have changed since this run was trained, so its splits "
            f"cannot be rebuilt. Point data.root=DIR at an unchanged copy, or score them as other data with {as_other}."
        )
    warnings = data.warnings()
    if split == "all" or (split == "val" and config["retrain"]):
        warnings.append("The scores include samples that the model was trained on.")
    return Selection(data, settings, split, _described(settings), warnings)


def _other_data(config: Config, card: Card, settings: Settings, split: str) -> Selection:
    data = _open(settings, split)
    warnings = data.warnings()
    if _nested(settings["root"], config["data"]["root"]) or data.fingerprint == card.data["fingerprint"]:
        warnings.append("This data overlaps the run's own, so the scores may include samples that it was trained on.")
    return Selection(data, settings, split, _described(settings), warnings)


def _other_scenes(config: Config, changes: Settings) -> Selection:
    stored = config["data"]
    outdated: Settings = {"synthetic": False}
    if changes.get("protocol", "eigen") != "eigen":
        outdated["eval_list"] = None
    settings = changed_data(config, outdated | changes)
    if not settings["eval_root"]:
        raise ConfigError("These settings are for evaluation scenes: add data.eval_root=DIR.")
    data = ScenesAlone(settings)
    warnings = data.warnings()
    if settings["root"] and Path(settings["root"]).exists():
        pairs = [pair for pair in build(settings, "source") if pair.left.exists() and pair.right.exists()]
        refuse_overlap(pairs, data.scenes("test"))
    elif settings["root"]:
        warnings.append(f"The training pairs are not at {settings['root']}, so overlap with them was not checked.")
    if stored["name"] == "kitti" and settings["protocol"] != stored["protocol"]:
        warnings.append("The run was trained under another protocol, whose drives hold some of this one's test scenes.")
    if stored["focal_px"] and "focal_px" not in changes and settings["eval_root"] != stored["eval_root"]:
        warnings.append(
            f"These scenes are scored with the run's camera, data.focal_px={stored['focal_px']}. For another, set "
            "data.focal_px and data.baseline_m; null for both takes it from calibration files or KITTI's widths."
        )
    return Selection(data, settings, "test", f"{settings['eval_root']} ({settings['protocol']} protocol)", warnings)


def _open(settings: Settings, split: str) -> Any:
    if split != "all":
        return build_data(settings)
    drives = build(settings, "source")
    return build_data(settings, source=drives, whole_drives={"test": [drive.name for drive in drives]})


def _nested(one: str | None, other: str | None) -> bool:
    if not (one and other):
        return False
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)


def _described(settings: Settings) -> str:
    return "synthetic data" if settings["synthetic"] else str(settings["root"])
