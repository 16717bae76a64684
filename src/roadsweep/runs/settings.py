"""A resolved config by the keys that users type, and which of them bear on a run's result."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

Config = dict[str, Any]  # plain values, with nothing left to interpolate

PATH_SETTINGS = ("data.root", "init_from")  # a task's YAML lists its others under `path_settings`

# Changing these does not change what a run computes.
_INCIDENTAL = (
    *("logger.", "checkpoint.every_seconds", "trainer.enable_progress_bar", "trainer.accelerator"),
    *("accept_code", "path_settings"),
    "data.source.pool",  # where it does, the data's fingerprint changes too
)


def flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted key."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def escaped(setting: Any) -> Any:
    """Plain values in the form that OmegaConf gives back unchanged: `${…}` in a folder's name stays text."""
    return _replaced(setting, r"(\\*)\$\{", r"\1\1\\${")


def unescaped(setting: Any) -> Any:
    """The inverse of `escaped`. Unlike OmegaConf, it calls no resolver that a stored file names."""
    return _replaced(setting, r"(\\*)\1\\\$\{", r"\1${")


def _replaced(setting: Any, pattern: str, replacement: str) -> Any:
    if isinstance(setting, dict):
        return {key: _replaced(value, pattern, replacement) for key, value in setting.items()}
    if isinstance(setting, list):
        return [_replaced(item, pattern, replacement) for item in setting]
    return re.sub(pattern, replacement, setting) if isinstance(setting, str) else setting


def path_settings(config: Mapping[str, Any]) -> list[str]:
    """The dotted keys that hold a file or a folder."""
    return [*PATH_SETTINGS, *config.get("path_settings", ())]


def essential_settings(config: Config) -> dict[str, Any]:
    """Those that bear on the result. The data's place is blanked, since its fingerprint stands for it."""
    settings = {key: value for key, value in flattened(config) if not key.startswith(_INCIDENTAL)}
    places = [settings[key] for key in path_settings(config) if key.startswith("data.") and settings.get(key)]
    return {key: "a path" if value in places else value for key, value in settings.items()}


def differences(stored: Config, new: Config) -> list[str]:
    """A line for each essential setting in which two configs differ."""
    before, after = essential_settings(stored), essential_settings(new)
    return [
        f"{key}: {before.get(key, 'unset')} → {after.get(key, 'unset')}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    ]
