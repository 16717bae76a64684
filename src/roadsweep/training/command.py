"""A training command: its settings and flags as they were typed, and as they are kept for `resume`."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from roadsweep.errors import ConfigError, FolderError
from roadsweep.runs.files import COMMAND_FILE, read_record, write_record
from roadsweep.runs.settings import Config, escaped, path_settings
from roadsweep.runs.sweep import SweepFolder
from roadsweep.runs.targets import shipped_configs

STORED_CONFIGS = ".conf"  # in a run's or a sweep's folder: the YAML files that it began with


@dataclass(frozen=True)
class Command:
    """What `train.py` was asked to do."""

    overrides: tuple[str, ...] = ()
    multirun: bool = False
    config_dir: Path | None = None  # the user's configs, beside the shipped ones
    config_path: Path | None = None  # the folder of the primary config
    config_name: str = "config"
    stored_configs: Path | None = None  # when resuming; these come before all others

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Command":
        """From settings and Hydra's flags `-m`, `--config-dir`, `--config-path` and `--config-name`."""
        options, unknown = parse_flags(arguments)
        if unknown:
            raise ConfigError(f"There is no option {unknown[0]}. Settings are KEY=VALUE.")
        folders = [folder and folder.expanduser().absolute() for folder in (options.config_dir, options.config_path)]
        overrides = tuple(map(with_literal_path, options.overrides))
        return cls(overrides, options.multirun, folders[0], folders[1], options.config_name)

    @classmethod
    def recall(cls, folder: Path, overrides: Sequence[str] = ()) -> tuple["Command", Path]:
        """The command that continues a folder's work, and where to run it. `overrides` replace stored ones."""
        if not (folder / COMMAND_FILE).is_file():
            raise FolderError(f"{folder} has no {COMMAND_FILE}. Give the folder of a single run, or of a whole sweep.")
        record, folder = read_record(folder / COMMAND_FILE), folder.resolve()
        directory = Path(record["directory"]) if Path(record["directory"]).is_dir() else Path.cwd()
        options, _ = parse_flags(record["arguments"])
        is_sweep = SweepFolder(folder).exists()

        place = f"hydra.{'sweep' if is_sweep else 'run'}.dir={quoted(escaped(str(folder)))}"
        added = [*map(with_literal_path, overrides), place]
        replaced = {override_key(override) for override in added}
        kept = [override for override in options.overrides if override_key(override) not in replaced]
        folders = [given and directory / given for given in (options.config_dir, options.config_path)]
        stored = folder / STORED_CONFIGS if (folder / STORED_CONFIGS).is_dir() else None
        return cls((*kept, *added), is_sweep, folders[0], folders[1], options.config_name, stored), directory

    def remember(self, folder: Path, directory: Path) -> None:
        """Store the command for `recall`. Accepting an edit of the code holds for this once."""
        flags = {"--config-dir": self.config_dir, "--config-path": self.config_path, "--config-name": self.config_name}
        arguments = ["-m"] if self.multirun else []
        arguments += [f"{flag}={value}" for flag, value in flags.items() if value]
        arguments += [override for override in self.overrides if override_key(override) != "accept_code"]
        write_record(folder / COMMAND_FILE, {"directory": str(directory), "arguments": arguments})


def parse_flags(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """The flags that `Command` takes, and the arguments that it does not know."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--run", "-r", action="store_true")
    parser.add_argument("--config-dir", "-cd", type=Path)
    parser.add_argument("--config-path", "-cp", type=Path)
    parser.add_argument("--config-name", "-cn", default="config")
    try:
        return parser.parse_known_intermixed_args(arguments)
    except argparse.ArgumentError as error:
        raise ConfigError(f"{error}.") from None


def override_key(override: str) -> str:
    """`+a.b=1` → `a.b`."""
    return override.partition("=")[0].lstrip("+")


def quoted(value: object) -> str:
    """Text that Hydra's override grammar reads as it stands."""
    return QuotedString(str(value), Quote.single).with_quotes()


def with_literal_path(override: str) -> str:
    """Quote a path as typed: Hydra's grammar refuses `~`, accents and brackets, and reads `2018.10` as a number."""
    key, _, value = override.partition("=")
    is_output = key in ("hydra.run.dir", "hydra.sweep.dir")
    if not (is_output or key in _shipped_path_settings()) or value in ("", "null") or value[0] in "'\"":
        return override
    path = Path(os.path.expanduser(value))  # noqa: PTH111  (pathlib raises for an unknown user)
    if "," in value and not is_output and not path.exists():
        return override  # several paths to sweep over
    if any("${" in part.name and not part.exists() for part in (path, *path.parents)):
        return override  # an interpolation, since no folder has that name
    return f"{key}={quoted(escaped(str(path.absolute())))}"  # `resume` then works in another directory


@cache
def _shipped_path_settings() -> set[str]:
    return {key for path in (shipped_configs() / "task").glob("*.yaml") for key in path_settings(yaml_contents(path))}


def yaml_contents(path: Path) -> Config:
    """A config file's values, with nothing interpolated."""
    return cast(Config, OmegaConf.to_container(OmegaConf.load(path)))
