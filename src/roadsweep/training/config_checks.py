"""The mistakes in a config that no constructor would catch, or would catch only late."""

import math
from collections.abc import Callable
from typing import Any

from roadsweep.errors import ConfigError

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
_NEEDS_HINTS = {"roadsweep.stereo.StereoLoss": False, "roadsweep.stereo.HintedLoss": True}
# What we read ourselves. The rest of these sections goes to constructors, which refuse what they do not know.
_KEYS = {
    *("seed", "patience", "test", "retrain", "measure_latency", "compile", "cuda_graph"),
    *("checkpoint.keep", "checkpoint.every_seconds", "logger.name", "logger.mode", "logger.project", "logger.entity"),
    *("task_name", "model_name", "experiment_name"),
}
_SECTIONS = ("model.", "data.", "task.", "loss.", "augment.", "optimizer.", "schedule.", "trainer.")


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


def check_parts(values: dict[str, Any]) -> None:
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
    loss = values.get("loss._target_")
    if loss in _NEEDS_HINTS and _NEEDS_HINTS[loss] != values.get("data.hints"):
        raise ConfigError("data.hints goes with loss=hinted, which sets it. Give that alone, or neither.")


def check_values(values: dict[str, Any]) -> None:
    """After interpolation."""
    for side in ("height", "width"):
        if values.get(f"model.{side}", values[f"data.{side}"]) != values[f"data.{side}"]:
            raise ConfigError(f"model.{side} follows the data. Set data.{side} instead.")
    if values.get("data.frames") != values.get("model.frames", values.get("data.frames")):
        raise ConfigError("data.frames follows the model. Set model.frames instead.")
    for keys, accepts, expected in _RULES:
        for key in keys:
            if key in values and not accepts(values[key]):
                raise ConfigError(f"{key} must be {expected}, not {values[key]!r}.")
