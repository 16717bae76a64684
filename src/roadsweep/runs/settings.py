"""A resolved config by the keys that users type, and which of them bear on a run's result."""

from collections.abc import Iterator
from typing import Any

PATH_KEYS = ("data.root", "data.eval_root", "data.eval_list", "data.source.pair_list")
# Changing these does not change what a run computes.
_INCIDENTAL = ("logger.", "checkpoint.every_seconds", "trainer.enable_progress_bar", "trainer.accelerator")


def flattened(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def essential_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Those that bear on the result. The data's place is blanked, since its fingerprint stands for it."""
    settings = {key: value for key, value in flattened(config) if not key.startswith(_INCIDENTAL)}
    places = [settings[key] for key in PATH_KEYS if settings.get(key)]
    return {key: "a path" if value in places else value for key, value in settings.items()}


def differences(stored: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """A line for each essential setting in which two configs differ."""
    before, after = essential_settings(stored), essential_settings(new)
    return [
        f"{key}: {before.get(key, 'unset')} → {after.get(key, 'unset')}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    ]
