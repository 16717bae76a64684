"""`roadsweep resume DIR`: the command that started the folder's work, again."""

from pathlib import Path

from roadsweep.runs.command import recall
from roadsweep.runs.sweep import SweepFolder
from roadsweep.training.composition import quoted


def resumed_arguments(folder: Path, overrides: list[str]) -> tuple[Path, list[str]]:
    """The directory to work in, and the training arguments. `overrides` replace those with the same key."""
    directory, arguments = recall(folder)
    place = "hydra.sweep.dir" if SweepFolder(folder).exists() else "hydra.run.dir"
    added = [*overrides, f"{place}={quoted(folder.resolve())}"]
    replaced = {_key(override) for override in added}
    kept = [argument for argument in arguments if _key(argument) not in replaced]
    # Hydra takes overrides only in one unbroken row, so the new ones join the old.
    row = next((index for index, argument in enumerate(kept) if "=" in argument and argument[0] != "-"), len(kept))
    return directory if directory.is_dir() else Path.cwd(), [*kept[:row], *added, *kept[row:]]


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")
