"""Where the shipped configs are, and what to say when Hydra cannot compose them."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import PATH_KEYS, flattened
from roadsweep.training.config import Config, resolve


def config_dir() -> Path:
    """Inside the package when it is installed from a wheel, else at the top of the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def composed(overrides: Sequence[str]) -> Config:
    with initialize_config_dir(str(config_dir()), version_base="1.3"):
        cfg = compose("config", list(overrides), return_hydra_config=True)
    HydraConfig.instance().set_config(cfg)  # for the ${hydra:...} labels
    return resolve(cfg)


def quoted(value: object) -> str:
    """Text that Hydra's override grammar reads as it stands."""
    return QuotedString(str(value), Quote.single).with_quotes()


def with_literal_path(argument: str) -> str:
    """Quote a path as typed: Hydra's grammar refuses `~`, accents and brackets, and reads `2018.10` as a number."""
    key, _, value = argument.partition("=")
    if key not in (*PATH_KEYS, "hydra.run.dir", "hydra.sweep.dir") or value in ("", "null") or "${" in value:
        return argument
    path = Path(os.path.expanduser(value))  # noqa: PTH111  (pathlib raises for an unknown user)
    if value[0] in "'\"" or ("," in value and key in PATH_KEYS and not path.exists()):
        return argument  # already quoted, or several paths to sweep over
    return f"{key}={quoted(path.absolute())}"  # `resume` then works in another directory


def refuse_shadowed(user_dir: Path) -> None:
    """Hydra would silently prefer a shipped config to a user's of the same name."""
    for shipped in sorted(config_dir().rglob("*.yaml")):
        if (own := user_dir / shipped.relative_to(config_dir())).exists():
            raise ConfigError(f"{own} would be ignored, because roadsweep ships a config of that name. Rename it.")


def explained(error: HydraException) -> str:
    """Hydra's message, shortened, with the likely fix."""
    message = str(error).split("\nConfig search path:")[0].split("\nSee https://")[0].strip()
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        choices = [option for option in error.options if not option.startswith("base_")]
        return f"There is no {group}={name}. The choices are: {', '.join(choices)}."
    if unknown := re.match(r"Could not override '([^']+)'\.", message):
        return _unknown_key(unknown[1])
    if several := re.match(r"Ambiguous value for argument '(.+)'|Sweep parameters '(.+)' requires", message):
        return f"{several[1] or several[2]} gives several values. To sweep over them, add -m."
    return f"{message}\n{error.__cause__}" if error.__cause__ and "override" in message else message


def _unknown_key(key: str) -> str:
    known, advice = _shipped_keys(), "See the settings with --cfg job."
    if key in known:
        return f"'{key}' is not a setting of this model, data or sweeper. {advice}"
    if key.startswith("trainer."):
        advice = f"Lightning's other settings are added with a plus: +{key}=..."
    guesses = [f"Did you mean '{name}'?" for name in difflib.get_close_matches(key, known, n=1, cutoff=0.75)]
    return " ".join([f"There is no setting '{key}'.", *guesses, advice])


def _shipped_keys() -> set[str]:
    """The groups and the settings of every shipped config, whether or not it is chosen."""
    keys = set()
    for path in config_dir().rglob("*.yaml"):
        group = path.parent.relative_to(config_dir()).parts
        prefix = "" if path.read_bytes().startswith(b"# @package _global_") else "".join(f"{part}." for part in group)
        settings = cast(Config, OmegaConf.to_container(OmegaConf.load(path)))
        keys |= {"/".join(group), *dict(flattened(settings, prefix))}
    return keys
