"""The few settings that tell runs apart, under the keys that users type."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from roadsweep.reports.candidates import recipe_of
from roadsweep.runs.code import edited_modules
from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import flattened
from roadsweep.runs.sweep import Sweep
from roadsweep.runs.targets import shipped_configs

Settings = dict[str, Any]

_AS_TYPED = {"model_name": "model", "experiment_name": "experiment", "data.name": "data"}
_NAMED_GROUPS = ("model", "data")  # their configs have names, which say more than their classes do
_HASH_DIGITS = 6


def typed_settings(result: RunResult) -> Settings:
    """A run's recipe as it would be typed. A part stands under its own key by its class, as in `optimizer=SGD`."""
    settings: Settings = {}
    for key, value in recipe_of(result.config).items():
        part, _, name = key.rpartition(".")
        if name == "_target_" and part not in _NAMED_GROUPS:
            settings[part] = str(value).rpartition(".")[2]
        elif key not in _echoes():
            settings[_AS_TYPED.get(key, key)] = value
    settings["callbacks"] = "+".join(result.config.get("callbacks") or ()) or "none"
    return dict(sorted(settings.items(), key=lambda item: item[0] not in _AS_TYPED.values()))


def swept_values(sweep: Sweep, result: TrialResult) -> Settings:
    """A trial's parameters. The default config was given none, so its own are read from its run."""
    if result.trial.params or not result.runs:
        return result.trial.params
    settings = dict(flattened(result.result.config)) | typed_settings(result.result)
    return {key: settings[key] for key in sweep.space if key in settings}


def distinguishing_settings(results: Sequence[RunResult]) -> list[Settings]:
    """For each run, the settings in which others differ. A part's own are held only against the same part's."""
    recipes = [typed_settings(result) for result in results]
    keys = dict.fromkeys(key for recipe in recipes for key in recipe)
    found: list[Settings] = [{} for _ in recipes]
    for key in keys:
        parts = [key[: dot.start()] for dot in re.finditer(r"\.", key)]
        kinds = [repr([recipe.get(part) for part in parts]) for recipe in recipes]
        first_values: dict[str, Any] = {}
        varied = set()
        for kind, recipe in zip(kinds, recipes, strict=True):
            if first_values.setdefault(kind, recipe.get(key)) != recipe.get(key):
                varied.add(kind)
        for kind, recipe, settings in zip(kinds, recipes, found, strict=True):
            if kind in varied:
                settings[key] = recipe.get(key)
    return found


def code_versions(results: Sequence[RunResult]) -> list[Settings]:
    """For each run, a `code` such as `my_net@3fa9c1` if others ran another version of the user's modules."""
    versions = {tuple(result.code.items()): result.code for result in results}.values()
    hashed_recipes = [recipe_of(result.config) for result in results if result.code]
    found = []
    for result in results:
        edited = sorted({module for code in versions for module in edited_modules(result.code, code)})
        version = "+".join(f"{module}@{result.code[module][:_HASH_DIGITS]}" for module in edited)
        if not result.code and recipe_of(result.config) in hashed_recipes:
            version = "unrecorded"  # as in format 1
        found.append({"code": version} if version else {})
    return found


def with_short_paths(settings: Sequence[Settings]) -> list[Settings]:
    """The same settings, without the folders that every `init_from` starts with."""
    paths = [Path(each["init_from"]).absolute() for each in settings if each.get("init_from")]
    if not paths:
        return list(settings)
    shared = os.path.commonpath([path.parent for path in paths])
    return [
        each | {"init_from": os.path.relpath(each["init_from"], shared)} if each.get("init_from") else each
        for each in settings
    ]


@cache
def _echoes() -> frozenset[str]:
    """The keys that shipped configs fill in from another setting. A stored config no longer shows which they are."""
    return frozenset(
        f"{group}.{name}"
        for group in _NAMED_GROUPS
        for file in (shipped_configs() / group).glob("*.yaml")
        for name in re.findall(r"^(\w+): \$\{(?:oc\.select:)?(?:model|data)\.", file.read_text("utf-8"), re.MULTILINE)
    )
