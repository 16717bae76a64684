"""From a command to a composed config, out of YAML files that cannot change while it works."""

import difflib
import logging
import os
import re
import shutil
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from roadsweep.errors import ConfigError, UserError
from roadsweep.migration import migrated_config
from roadsweep.runs.files import write_text
from roadsweep.runs.settings import Config, flattened
from roadsweep.runs.targets import shipped_configs
from roadsweep.training.command import STORED_CONFIGS, Command, override_key, yaml_contents
from roadsweep.training.config import resolve

log = logging.getLogger(__name__)

# Hydra 1.3 merges our `hydra/sweeper/basic.yaml` and launchers over its own, which is what we want, and warns.
STOCK_NAME_WARNING = r"\s*'hydra/(sweeper/basic|launcher/(joblib|submitit_slurm))' is validated"

_DEEPEST_GROUP = 4  # folders; `--config-dir .` may also hold a data set
_NOT_CONFIGS = ("result.json", "sweep.json", "pyvenv.cfg")  # a folder with one of these is no config group

_hydra_lock = threading.RLock()  # ${hydra:…} is read from one place for the whole process


class Loader(ConfigLoaderImpl):
    """Composes from one folder of YAML files. Launchers carry it to their other processes."""

    def __init__(self, folder: Path) -> None:
        version.setbase("1.3")
        setup_globals()
        super().__init__(create_config_search_path(f"file://{folder}"))
        self.folder = folder

    def load_configuration(self, *args: Any, **kwargs: Any) -> DictConfig:
        """As Hydra's, without its warning about stock names."""
        with _hydra_lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", STOCK_NAME_WARNING)
            return super().load_configuration(*args, **kwargs)


class Snapshot(Loader):
    """A private copy of a command's YAML files, so that editing the originals changes no work that has begun."""

    def __init__(self, folder: Path, command: Command) -> None:
        super().__init__(folder)
        self.command, self.directory = command, Path.cwd()
        self._stored: set[tuple[str, ...]] = set()
        self._mode: RunMode | None = None

    def compose(self, run_mode: RunMode = RunMode.RUN) -> DictConfig:
        """The command's config, with its `hydra` section."""
        return self.load_configuration(self.command.config_name, list(self.command.overrides), run_mode)

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *args: Any, **kwargs: Any
    ) -> DictConfig:
        """Hydra composes a sweep from each swept group's default, which may lack a key that the swept choices have.

        Such a key is let through here, and each trial's own config is checked for it.
        """
        try:
            return super().load_configuration(config_name, overrides, run_mode, *args, **kwargs)
        except HydraException as error:
            unknown = re.match(r"Could not override '((?!hydra\.)[^']+\.[^']+)'", str(error))
            typed = {f"++{line}": line for line in overrides if unknown and line.startswith(f"{unknown[1]}=")}
            if run_mode != RunMode.MULTIRUN or not typed:
                raise
        forced = [f"++{line}" if line in typed.values() else line for line in overrides]
        cfg = self.load_configuration(config_name, forced, run_mode, *args, **kwargs)
        lines = cast(list[str], OmegaConf.to_container(cfg.hydra.overrides.task))
        cfg.hydra.overrides.task = [typed.get(line, line) for line in lines]
        return cfg

    def asks_for_sweep(self) -> bool:
        """Whether `hydra.mode` makes the command a sweep, though it has no `-m`."""
        if self._mode is None:
            name, overrides = self.command.config_name, list(self.command.overrides)
            cfg = self.load_configuration(name, overrides, RunMode.MULTIRUN, validate_sweep_overrides=False)
            self._mode = cfg.hydra.mode or RunMode.RUN
        return self._mode == RunMode.MULTIRUN

    def remember(self, folder: Path) -> None:
        """Store the command in the folder of its work, with the YAML files that it uses."""
        self.command.remember(folder, self.directory)
        self.store(folder, self.command.overrides)

    def store(self, folder: Path, overrides: Iterable[str]) -> None:
        """Copy the files that these overrides use into the folder of the work. Other files may be private."""
        choices = tuple(override for override in overrides if self.chooses_group(override))
        if choices in self._stored:
            return
        with _hydra_lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", STOCK_NAME_WARNING)
            used = self.compute_defaults_list(self.command.config_name, list(choices), RunMode.MULTIRUN).defaults
        for default in used:
            name = f"{str(default.config_path).removesuffix('.yaml')}.yaml"
            if (self.folder / name).is_file():
                write_text(folder / STORED_CONFIGS / name, (self.folder / name).read_text(encoding="utf-8"))
        self._stored.add(choices)

    def chooses_group(self, override: str) -> bool:
        """Whether an override, or its key, picks a YAML file."""
        return self.repository.group_exists(override_key(override).lstrip("~").partition("@")[0])


@contextmanager
def snapshot_of(command: Command) -> Iterator[Snapshot]:
    """The command's configs for the block. A user's file takes the place of a shipped one of its name."""
    with tempfile.TemporaryDirectory(prefix="roadsweep-") as scratch, _explaining_mistakes(command):
        for source in (shipped_configs(), command.config_dir, command.config_path, command.stored_configs):
            if source is None or (command.stored_configs and not source.is_dir()):
                continue
            if not source.is_dir():
                raise ConfigError(f"There is no folder {source} to take configs from.")
            for name in _yaml_files(source):
                copy = Path(scratch, name)
                if source == command.config_dir and copy.exists() and not command.stored_configs:
                    log.info("Using %s in place of roadsweep's own %s.", source / name, name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / name, copy)
        _complete(Path(scratch, f"{command.config_name.removesuffix('.yaml')}.yaml"))
        yield Snapshot(Path(scratch), command)


def _complete(primary: Path) -> None:
    """Give a stored config the settings that its format lacked, so that the command line can set them."""
    if not primary.is_file():
        return
    stored = yaml_contents(primary)
    if "defaults" in stored:
        return
    added = {key: value for key, value in migrated_config(stored).items() if key not in stored}
    # A run's `config.yaml` has no Hydra settings, and Hydra's own would write into a folder before it is checked.
    if "hydra" not in stored:
        added["defaults"] = ["runtime", "_self_"]
    if added:
        with primary.open("a", encoding="utf-8") as file:
            file.write(f"\n{OmegaConf.to_yaml(added)}")


def _yaml_files(root: Path) -> Iterator[Path]:
    for parent, children, files in os.walk(root, followlinks=True):
        group = Path(parent).relative_to(root)
        if group.parts and any(name in files for name in _NOT_CONFIGS):
            children.clear()
            continue
        children[:] = [name for name in children if not name.startswith(".") and len(group.parts) < _DEEPEST_GROUP]
        yield from (group / name for name in files if name.endswith(".yaml") and Path(parent, name).is_file())


@contextmanager
def hydra_values_of(cfg: DictConfig) -> Iterator[None]:
    """During the block, `${hydra:…}` is read from `cfg`."""
    with _hydra_lock:
        before = HydraConfig.instance().cfg
        HydraConfig.instance().set_config(cfg)
        try:
            yield
        finally:
            HydraConfig.instance().cfg = before


def composed(overrides: Sequence[str], config_dir: Path | None = None) -> Config:
    """The checked config of a single run."""
    with snapshot_of(replace(Command.parse(overrides), config_dir=config_dir)) as snapshot:
        cfg = snapshot.compose()
        with hydra_values_of(cfg):
            return resolve(cfg)


@contextmanager
def _explaining_mistakes(command: Command) -> Iterator[None]:
    try:
        yield
    except HydraException as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        raise ConfigError(explained(error)) from error
    except (OmegaConfBaseException, YAMLError) as error:
        raise ConfigError(re.sub(r'"[^"]*/roadsweep-\w+/', '"', str(error))) from error  # not the copy's path
    except ValueError as error:
        if not str(error).startswith("Config group override must be"):
            raise
        nulls = [override for override in command.overrides if re.fullmatch(r"[^.]*=(.*,)?null(,.*)?", override)]
        raise ConfigError(
            f"{' '.join(nulls) or 'A setting'}: a config group takes the name of one of its files. For no logger, "
            "give logger=csv, and for no callbacks, callbacks=none. --help lists the choices."
        ) from error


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
        return f"'{key}' is not a setting of this model, data, optimizer or sweeper. {advice}"
    if key.startswith(("trainer.", "callbacks.", "optimizer.")):
        advice = f"Other settings are added with a plus: +{key}=..."
    guesses = [f"Did you mean '{name}'?" for name in difflib.get_close_matches(key, known, n=1, cutoff=0.75)]
    return " ".join([f"There is no setting '{key}'.", *guesses, advice])


def _shipped_keys() -> set[str]:
    """The groups and the settings of every shipped config, whether or not it is chosen."""
    keys = set()
    for path in shipped_configs().rglob("*.yaml"):
        group = path.parent.relative_to(shipped_configs()).parts
        prefix = "" if path.read_bytes().startswith(b"# @package _global_") else "".join(f"{part}." for part in group)
        keys |= {"/".join(group), *dict(flattened(yaml_contents(path), prefix))}
    return keys
