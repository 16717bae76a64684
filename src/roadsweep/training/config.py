"""From a composed config to plain, checked settings. Importing it needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException, ValidationError

from roadsweep.errors import ConfigError
from roadsweep.migration import migrated_config
from roadsweep.runs.settings import Config, escaped, flattened, path_settings
from roadsweep.runs.targets import build_task
from roadsweep.runs.wandb_run import check_logger
from roadsweep.task import MetricName, Task, is_amount, is_count, require

_TURNED_OFF = {"logger": "logger=csv", "callbacks": "callbacks=none", "augment": "augment=none"}


@dataclass
class _CheckpointSchema:
    keep: str
    every_seconds: float


@dataclass
class _Schema:
    """The types of what the core reads. Other sections go to constructors, which refuse what they do not know."""

    seed: int
    test: bool
    retrain: bool
    patience: int | None
    monitor: str | None
    minimize: list[str]
    maximize: list[str]
    init_from: str | None
    accept_code: bool
    measure_latency: bool
    compile: bool | str
    cuda_graph: bool | str
    checkpoint: _CheckpointSchema
    path_settings: list[str]
    model_name: str | None
    experiment_name: str | None
    task: dict[str, Any]
    model: dict[str, Any]
    data: dict[str, Any]
    loss: dict[str, Any]
    augment: dict[str, Any]
    optimizer: dict[str, Any]
    schedule: dict[str, Any]
    trainer: dict[str, Any]
    callbacks: dict[str, Any]
    logger: dict[str, Any]


def resolve(cfg: DictConfig) -> Config:
    """Plain values in today's format, with absolute paths so that a run can be used from any folder."""
    unresolved = {key: value for key, value in cast(Config, OmegaConf.to_container(cfg)).items() if key != "hydra"}
    unresolved = migrated_config(unresolved)
    if "task" not in unresolved:
        raise ConfigError("The model names no task. Begin its YAML with `defaults: [/task/NAME@_global_, _self_]`.")
    task = build_task(unresolved["task"])
    # Before interpolation, which parts that do not belong together would break with a stranger message.
    task.check_parts(dict(flattened(unresolved)))

    config = _interpolated(unresolved, cfg)
    for key in ("minimize", "maximize"):
        if isinstance(config.get(key), str):
            config[key] = [config[key]]
    _hand_fold_to_data(config)
    _check_types(config)
    config["monitor"] = config["monitor"] or task.monitor
    task.complete(config)
    settings = dict(flattened(config))
    _check_values(settings)
    _check_metrics(config, task)
    check_logger(config["logger"])
    task.check_settings(settings)
    return config


def is_maximized(name: str, config: Config, task: Task) -> bool:
    """Whether more of a metric is better, for one that is to choose weights or winners. Nothing is guessed."""
    parsed = MetricName.parse(name)
    if parsed.split in ("test", "train") or parsed.constant or name.startswith("test"):
        raise ConfigError(f"{name} cannot choose weights or winners. Give a validation metric, such as {task.monitor}.")
    if name in (*config["maximize"], *config["minimize"]):
        return name in config["maximize"]
    if metric := task.metric(name):
        return metric.higher_is_better
    if name in ("model/parameters", "model/latency_ms"):
        return False
    known = ", ".join(str(MetricName("val", metric.name)) for metric in task.metrics)
    raise ConfigError(
        f"{name} is none of this task's metrics: {known}. "
        f"If your code logs it, say which way is better with minimize={name} or maximize={name}."
    )


def maximized_among(names: list[str], config: Config, task: Task) -> list[str]:
    """The metrics that are known to be better the higher they are."""
    declared = [name for name in names if (metric := task.metric(name)) and metric.higher_is_better]
    return list(dict.fromkeys([*declared, *config["maximize"]]))


def _interpolated(unresolved: Config, original: DictConfig) -> Config:
    cfg = OmegaConf.create(unresolved)
    OmegaConf.copy_cache(original, cfg)  # so that ${now:…} has one value throughout
    try:
        _make_paths_absolute(cfg, path_settings(unresolved))
        if missing := sorted(OmegaConf.missing_keys(cfg)):
            raise ConfigError(f"Add a value for: {', '.join(missing)}.")
        return cast(Config, OmegaConf.to_container(cfg, resolve=True))
    except OmegaConfBaseException as error:
        raise ConfigError(str(error)) from error


def _make_paths_absolute(cfg: DictConfig, keys: list[str]) -> None:
    if OmegaConf.is_missing(cfg.data, "root"):
        raise ConfigError(f"data={cfg.data.name} needs its folder: add data.root=DIR.")
    for key in keys:
        if (path := OmegaConf.select(cfg, key)) is None:
            continue
        if key.startswith("data.") and cfg.data.get("synthetic"):
            raise ConfigError(
                f"data={cfg.data.name} is generated, so it takes no {key}. "
                "Add data= with your recordings' format; --help lists them."
            )
        OmegaConf.update(cfg, key, escaped(str(Path(str(path)).expanduser().resolve())))


def _hand_fold_to_data(config: Config) -> None:
    """Without folds, both settings are taken out, so that stored runs which know nothing of them stay the same."""
    data, fold = config["data"], config.pop("fold", None)
    if (folds := data.pop("folds", None)) is None:
        if fold is not None or "fold" in data:
            raise ConfigError("fold needs the number of folds. Add data.folds=K.")
        return
    fold = data.get("fold", 0) if fold is None else fold
    if type(folds) is not int or folds < 2:
        raise ConfigError(f"data.folds must be a whole number from 2, or null, not {folds!r}.")
    if type(fold) is not int or not 0 <= fold < folds:
        raise ConfigError(f"With data.folds={folds}, fold must be a whole number from 0 to {folds - 1}, not {fold!r}.")
    data.update(folds=folds, fold=fold)


def _check_types(config: Config) -> None:
    try:
        typed = OmegaConf.merge(OmegaConf.structured(_Schema), escaped(config))
    except ConfigKeyError as error:
        raise ConfigError(f"Nothing reads the setting '{error.full_key}'. See the settings with --cfg job.") from None
    except (ValidationError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"{getattr(error, 'full_key', None) or 'A setting'} has the wrong type: {reason}.") from None
    if missing := sorted(OmegaConf.missing_keys(typed)):
        hints = [f" For none, give {_TURNED_OFF[key]}." for key in missing if key in _TURNED_OFF]
        raise ConfigError(f"Add a value for: {', '.join(missing)}.{''.join(hints)}")
    for key in ("test", "retrain", "accept_code", "measure_latency"):
        config[key] = typed[key]  # type: ignore[index]  # as the schema read it: test=no is false


def _check_values(settings: dict[str, Any]) -> None:
    def is_batch_limit(value: Any) -> bool:
        return value is None or is_count(value) or (type(value) is float and 0 < value <= 1)

    for side in ("height", "width"):
        if settings.get(f"model.{side}", settings.get(f"data.{side}")) != settings.get(f"data.{side}"):
            raise ConfigError(f"model.{side} follows the data. Set data.{side} instead.")
    require(settings, ["seed"], lambda seed: type(seed) is int and seed >= 0, "a whole number from 0")
    require(settings, ["data.batch_size", "data.height", "data.width"], is_count, "a whole number from 1")
    require(
        settings,
        ["patience", "trainer.max_epochs"],
        lambda value: value is None or is_count(value),
        "a whole number from 1, or null",
    )
    require(settings, ["optimizer.lr", "checkpoint.every_seconds"], is_amount, "a number from 0")
    require(
        settings,
        [f"trainer.limit_{split}_batches" for split in ("train", "val", "test")],
        is_batch_limit,
        "a count from 1, a fraction, or null (retrain=true trains without validation, test=false without a test)",
    )
    require(settings, ["compile", "cuda_graph"], lambda value: value in (True, False, "auto"), "auto, true or false")
    require(settings, ["checkpoint.keep"], lambda value: value in ("best", "final"), "best or final")


def _check_metrics(config: Config, task: Task) -> None:
    for name in (*config["minimize"], *config["maximize"]):
        metric = task.metric(name)
        maximized = name in config["maximize"]
        if maximized and name in config["minimize"]:
            raise ConfigError(f"{name} is under both minimize and maximize. Choose one.")
        if metric and metric.higher_is_better != maximized:
            better = "higher" if metric.higher_is_better else "lower"
            raise ConfigError(f"A {better} {name} is better, as its task declares. Leave out minimize and maximize.")
    is_maximized(config["monitor"], config, task)
