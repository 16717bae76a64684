"""From a composed config to plain, checked settings. Nothing here imports torch, so mistakes show at once."""

import json
import math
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
from roadsweep.runs.settings import flattened

Config = dict[str, Any]

_MONITORS = {"steering": "val/mse", "depth": "val/abs_rel"}
# The shipped parts that fit one task only. With the other, some would train on wrong data without complaint.
_TASK_OF = {
    "roadsweep.data.steering.SteeringData": "steering",
    "roadsweep.tasks.augment.MirrorDrive": "steering",
    "torch.nn.MSELoss": "steering",
    "roadsweep.data.stereo.StereoData": "depth",
    "roadsweep.tasks.augment.MirrorPair": "depth",
    "roadsweep.tasks.augment.ZoomPair": "depth",
    "roadsweep.stereo.StereoLoss": "depth",
    "roadsweep.stereo.HintedLoss": "depth",
}
# What we read ourselves. The rest of these sections goes to constructors, which refuse what they do not know.
_KEYS = {
    *("seed", "patience", "test", "retrain", "measure_latency", "compile", "cuda_graph"),
    *("checkpoint.keep", "checkpoint.every_seconds", "logger.name", "logger.mode", "logger.project", "logger.entity"),
    *("task_name", "model_name", "experiment_name"),
}
_SECTIONS = ("model.", "data.", "task.", "loss.", "augment.", "optimizer.", "schedule.", "trainer.")
PATH_KEYS = ("data.root", "data.eval_root", "data.eval_list", "data.source.pair_list")
# Changing these does not change what a run computes, so they may differ when it continues.
_INCIDENTAL = ("logger.", "checkpoint.every_seconds", "trainer.enable_progress_bar", "trainer.accelerator")


def _whole(minimum: int) -> Callable[[Any], bool]:
    return lambda value: type(value) is int and value >= minimum


def _number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and value >= 0


_RULES: list[tuple[tuple[str, ...], Callable[[Any], bool], str]] = [
    (("seed",), _whole(0), "a whole number from 0"),
    (
        ("data.batch_size", "data.height", "data.width", "data.frames", "data.frame_step"),
        _whole(1),
        "a whole number from 1",
    ),
    (
        ("patience", "data.max_rows", "trainer.max_epochs"),
        lambda value: value is None or _whole(1)(value),
        "a whole number from 1, or null",
    ),
    (
        ("optimizer.lr", "loss.alpha_ap", "loss.alpha_ds", "loss.alpha_lr", "checkpoint.every_seconds"),
        _number,
        "a number from 0",
    ),
    (
        ("trainer.limit_train_batches", "trainer.limit_val_batches", "trainer.limit_test_batches"),
        lambda value: value is None or _whole(1)(value) or (type(value) is float and 0 < value <= 1),
        "a count from 1, a fraction, or null (retrain=true trains without validation, test=false without a test)",
    ),
    (("test", "retrain", "measure_latency"), lambda value: type(value) is bool, "true or false"),
    (("compile", "cuda_graph"), lambda value: value in (True, False, "auto"), "auto, true or false"),
    (("checkpoint.keep",), lambda value: value in ("best", "final"), "best or final"),
    (("logger.mode",), lambda value: value in ("offline", "online"), "offline or online"),
]


def resolve(cfg: DictConfig) -> Config:
    """Plain values, with absolute data paths so that a run can be used from any folder."""
    cfg = OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"]) if "hydra" in cfg else cfg.copy()
    _check_parts(dict(flattened(cast(Config, OmegaConf.to_container(cfg)))))
    try:
        if OmegaConf.is_missing(cfg.data, "root"):
            raise ConfigError(f"data={cfg.data.name} needs its folder: add data.root=DIR.")
        with read_write(cfg):
            for key in PATH_KEYS:
                if (path := OmegaConf.select(cfg, key)) is not None:
                    if cfg.data.synthetic:
                        raise ConfigError(
                            f"data={cfg.data.name} is generated, so it takes no {key}. "
                            "Add data= with your recordings' format; --help lists them."
                        )
                    OmegaConf.update(cfg, key, str(Path(str(path)).expanduser().resolve()))
        if missing := sorted(OmegaConf.missing_keys(cfg)):
            raise ConfigError(f"Add a value for: {', '.join(missing)}.")
        config: Any = OmegaConf.to_container(cfg, resolve=True)
    except OmegaConfBaseException as error:
        raise ConfigError(str(error)) from error
    values = dict(flattened(config))
    for side in ("height", "width"):
        if values.get(f"model.{side}", values[f"data.{side}"]) != values[f"data.{side}"]:
            raise ConfigError(f"model.{side} follows the data. Set data.{side} instead.")
    if values.get("data.frames") != values.get("model.frames", values.get("data.frames")):
        raise ConfigError("data.frames follows the model. Set model.frames instead.")
    for keys, accepts, expected in _RULES:
        for key in keys:
            if key in values and not accepts(values[key]):
                raise ConfigError(f"{key} must be {expected}, not {values[key]!r}.")
    return config


def _check_parts(values: Config) -> None:
    """Before interpolation, which parts that do not belong together would break with a stranger message."""
    if unknown := [key for key in values if key not in _KEYS and not key.startswith(_SECTIONS)]:
        raise ConfigError(f"Nothing reads the setting '{unknown[0]}'. See the settings with --cfg job.")
    if not (task := values.get("task_name")):
        raise ConfigError("The model names no task. Begin its YAML with `defaults: [/task/steering@_global_, _self_]`.")
    for key in sorted(values, key=lambda key: not key.startswith("data.")):
        if key.endswith("._target_") and (other := _TASK_OF.get(values[key], task)) != task:
            part = key.partition(".")[0]
            named = f"data={values['data.name']}" if part == "data" else f"this {part}"
            raise ConfigError(
                f"This model is for {task}, but {named} is for {other}. --help lists each task's choices."
            )
    needs_hints = {"roadsweep.stereo.StereoLoss": False, "roadsweep.stereo.HintedLoss": True}
    if needs_hints.get(values.get("loss._target_", ""), values.get("data.hints")) != values.get("data.hints"):
        raise ConfigError("data.hints goes with loss=hinted, which sets it. Give that alone, or neither.")


def differences(stored: Config, new: Config) -> list[str]:
    """The settings that would change a run's result. Moved data is judged by its fingerprint instead."""

    def settings(config: Config) -> Config:
        values = {key: value for key, value in flattened(config) if not key.startswith(_INCIDENTAL)}
        places = [values[key] for key in PATH_KEYS if values.get(key)]
        return {key: "a path" if value in places else value for key, value in values.items()}

    before, after = settings(stored), settings(new)
    return [
        f"{key}: {before.get(key, 'unset')} → {after.get(key, 'unset')}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    ]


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
