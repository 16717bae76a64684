"""From a composed config to plain settings, and to the objects that they name. Importing it needs no torch."""

import json
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, cast

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf, read_write
from omegaconf.errors import OmegaConfBaseException

from roadsweep.errors import ConfigError, UserError
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import PATH_KEYS, flattened
from roadsweep.training.config_checks import check_parts, check_values

Config = dict[str, Any]

_MONITORS = {"steering": "val/mse", "depth": "val/abs_rel"}


def resolve(cfg: DictConfig) -> Config:
    """Plain values, with absolute data paths so that a run can be used from any folder."""
    cfg = OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"]) if "hydra" in cfg else cfg.copy()
    check_parts(dict(flattened(cast(Config, OmegaConf.to_container(cfg)))))
    try:
        _make_paths_absolute(cfg)
        if missing := sorted(OmegaConf.missing_keys(cfg)):
            raise ConfigError(f"Add a value for: {', '.join(missing)}.")
        config = cast(Config, OmegaConf.to_container(cfg, resolve=True))
    except OmegaConfBaseException as error:
        raise ConfigError(str(error)) from error
    check_values(dict(flattened(config)))
    return config


def _make_paths_absolute(cfg: DictConfig) -> None:
    if OmegaConf.is_missing(cfg.data, "root"):
        raise ConfigError(f"data={cfg.data.name} needs its folder: add data.root=DIR.")
    for key in PATH_KEYS:
        if (path := OmegaConf.select(cfg, key)) is None:
            continue
        if cfg.data.synthetic:
            raise ConfigError(
                f"data={cfg.data.name} is generated, so it takes no {key}. "
                "Add data= with your recordings' format; --help lists them."
            )
        with read_write(cfg):
            OmegaConf.update(cfg, key, str(Path(str(path)).expanduser().resolve()))


@contextmanager
def _blamed_on(key: str) -> Iterator[None]:
    try:
        yield
    except (InstantiationException, TypeError, ValueError) as error:
        cause = error.__cause__ if isinstance(error, InstantiationException) and error.__cause__ else error
        if isinstance(cause, UserError | OSError):
            raise cause from None
        raise ConfigError(f"Cannot use the {key} settings: {str(cause).splitlines()[0]}") from error


def factory(config: Config, key: str) -> Callable[..., Any]:
    """The `_target_` under `key`, with its settings filled in."""
    with _blamed_on(key):
        target = instantiate(config[key], _convert_="all", _partial_=True)
    return _blamed_on(key)(target)


def build(config: Config, key: str, **arguments: Any) -> Any:
    return factory(config, key)(**arguments)


def open_data(config: Config) -> Any:
    """The run's SteeringData or StereoData. Trials in one process share it."""
    return _open_data(json.dumps(config["data"]))


@lru_cache(maxsize=1)
def _open_data(settings: str) -> Any:
    return build({"data": json.loads(settings)}, "data")


def monitor_of(config: Config) -> str:
    return _MONITORS[config["task_name"]]


def blank_result(config: Config, name: str) -> RunResult:
    packages = ("roadsweep", "torch", "pytorch-lightning", "hydra-core", "optuna", "numpy")
    versions = {"python": platform.python_version(), **{package: metadata.version(package) for package in packages}}
    return RunResult(name, config["task_name"], monitor_of(config), config["seed"], config, versions=versions)
