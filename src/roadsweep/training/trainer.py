"""Lightning's Trainer, from the `trainer` settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Timer
from pytorch_lightning.plugins import CheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from roadsweep.errors import ConfigError
from roadsweep.training.hardware import device_type, precision_of
from roadsweep.training.processes import started_by_slurm

_OURS = ("max_steps", "max_time", "enable_progress_bar")  # Lightning's names, honoured by our own callbacks


@dataclass(frozen=True)
class Limits:
    epochs: int | None
    steps: int | None
    seconds: float | None
    batches: float | None  # in an epoch: a count or a fraction


def limits_of(settings: dict[str, Any]) -> Limits:
    steps, time = settings["max_steps"], settings["max_time"]
    if steps is not None and not (type(steps) is int and (steps > 0 or steps == -1)):
        raise ConfigError(f"trainer.max_steps must be a whole number from 1, or null, not {steps!r}.")
    try:
        seconds = None if time is None else Timer(time if isinstance(time, dict) else str(time)).time_remaining()
    except (MisconfigurationException, TypeError):
        raise ConfigError(f"trainer.max_time must be DD:HH:MM:SS, such as 00:00:20:00, not {time!r}.") from None
    limits = Limits(settings["max_epochs"], None if steps == -1 else steps, seconds, settings["limit_train_batches"])
    if not (limits.epochs or limits.steps or limits.seconds):
        raise ConfigError("Set one of trainer.max_epochs, trainer.max_steps and trainer.max_time.")
    return limits


def make_trainer(settings: dict[str, Any], folder: Path, callbacks: list[Callback], files: CheckpointIO) -> Trainer:
    settings = {key: value for key, value in settings.items() if key not in _OURS}
    device = device_type(settings["accelerator"])
    settings["max_epochs"] = settings["max_epochs"] or -1
    settings["precision"] = precision_of(settings["precision"], device)
    settings.setdefault("benchmark", not settings.get("deterministic"))
    # The launcher requeues Slurm jobs, so Lightning must not.
    cluster = SLURMEnvironment(auto_requeue=False) if started_by_slurm() else LightningEnvironment()
    try:
        return Trainer(
            default_root_dir=folder,
            callbacks=callbacks,
            plugins=[files, cluster],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
            **{"num_sanity_val_steps": 0, **settings},
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise ConfigError(f"Cannot use the trainer settings: {error}") from error
