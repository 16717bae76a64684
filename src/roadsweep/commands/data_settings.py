"""Data settings from `KEY=VALUE` arguments, for the commands that train nothing."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from roadsweep.errors import ConfigError
from roadsweep.training.composition import composed
from roadsweep.training.config import Config, build, resolve

Settings = dict[str, Any]  # the `data` section of a config

_FIXED = ("height", "width", "frames", "frame_step")
_STAND_INS = {"steering": "pilotnet", "depth": "vgg_aspp"}  # Hydra composes data only beside a model of its task


def composed_data(task: str, overrides: Sequence[str]) -> Settings:
    settings: Settings = composed([f"model={_STAND_INS[task]}", *overrides])["data"]
    return settings


def build_data(settings: Settings, **arguments: Any) -> Any:
    """A SteeringData or a StereoData. `arguments` take the place of settings."""
    kept = {key: value for key, value in settings.items() if key not in arguments}
    return build({"data": kept}, "data", **arguments)


def parse_changes(overrides: list[str]) -> Settings:
    """What may change after training: the new values, by their keys below `data.`."""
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


def changed_data(config: Config, changes: Settings) -> Settings:
    """A run's data settings with `changes`, checked. Its reader follows a root that has moved."""
    stored = config["data"]
    follows_root = {key: "${data.root}" for key, value in stored["source"].items() if value and value == stored["root"]}
    changed = stored | changes | {"source": stored["source"] | follows_root}
    settings: Settings = resolve(OmegaConf.create(config | {"data": changed}))["data"]
    return settings
