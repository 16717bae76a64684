"""Lightning's Trainer from the `trainer` settings, and the choices of how it runs: compiled, and as a CUDA graph."""

import math
import os
import shutil
import sysconfig
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ProgressBar, StochasticWeightAveraging
from pytorch_lightning.plugins import CheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from roadsweep.data.batches import limited
from roadsweep.data.samples import Samples
from roadsweep.errors import ConfigError
from roadsweep.runs.settings import Config
from roadsweep.runs.targets import build, targets_in
from roadsweep.training.budget import Limits
from roadsweep.training.hardware import device_type, precision_of, started_by_slurm

_OURS = ("max_steps", "max_time", "enable_progress_bar")  # Lightning's names, honoured by our own callbacks

# By device: input pixels over a whole run at which compiling breaks even, and roughly how many it trains on a second.
_BREAK_EVEN = {"cpu": 2e8, "cuda": 2e9}
_PIXEL_RATE = {"cpu": 5e5, "cuda": 1e8}
_FLOAT32_FACTOR = 5  # slower convolutions leave less to gain

# Code that is known to make no choice in Python during a step, and to leave the gradients alone.
_SAFE_IN_A_GRAPH = (
    *("roadsweep.", "torch.nn."),
    *("pytorch_lightning.callbacks.LearningRateMonitor", "pytorch_lightning.callbacks.EarlyStopping"),
)


def user_callbacks(config: Config) -> list[Callback]:
    """Those of the `callbacks` section. A null one is left out."""
    callbacks = []
    for name, settings in config["callbacks"].items():
        key = f"callbacks.{name}"
        if settings is None:
            continue
        if not isinstance(settings, dict) or not isinstance(callback := build({key: settings}, key), Callback):
            raise ConfigError(f"{key} must have a _target_ that names a pytorch_lightning.Callback.")
        if isinstance(callback, StochasticWeightAveraging):
            raise ConfigError(
                f"{key}: StochasticWeightAveraging gives its weights only after the last validation, so they could not "
                "be chosen or kept. Use pytorch_lightning.callbacks.WeightAveraging or EMAWeightAveraging."
            )
        callbacks.append(callback)
    return callbacks


def make_trainer(settings: dict[str, Any], folder: Path, callbacks: list[Callback], files: CheckpointIO) -> Trainer:
    """A Trainer with no logger yet. `callbacks` must include a `Checkpoint`, or Lightning adds its own."""
    settings = {key: value for key, value in settings.items() if key not in _OURS}
    device = device_type(settings["accelerator"])
    settings["max_epochs"] = settings["max_epochs"] or -1
    settings["precision"] = precision_of(settings["precision"], device)
    settings.setdefault("benchmark", not settings.get("deterministic"))
    settings.setdefault("num_sanity_val_steps", 0)
    # The launcher requeues Slurm jobs, so Lightning must not.
    cluster = SLURMEnvironment(auto_requeue=False) if started_by_slurm() else LightningEnvironment()
    try:
        return Trainer(
            default_root_dir=folder,
            callbacks=callbacks,
            plugins=[files, cluster],
            logger=False,
            enable_progress_bar=any(isinstance(callback, ProgressBar) for callback in callbacks),
            enable_model_summary=False,
            use_distributed_sampler=False,
            **settings,
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise ConfigError(f"Cannot use the trainer settings: {error}") from error


def should_compile(config: Config, samples: Samples) -> bool:
    """Decided from the settings, never from a clock, so that a resumed run computes the same numbers."""
    device, limits = device_type(config["trainer"]["accelerator"]), Limits.of(config["trainer"])
    has_compiler = shutil.which(os.environ.get("CXX", "g++")) is not None
    if config["compile"] is True and not has_compiler:
        raise ConfigError("compile=true needs a C++ compiler. Install g++, or name yours in CXX.")
    if config["compile"] != "auto":
        return config["compile"]
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if not (has_compiler and has_headers and device in _BREAK_EVEN):
        return False

    batch_size = config["data"]["batch_size"]
    steps_an_epoch = limited(math.ceil(len(samples) / batch_size), limits.batches)
    steps = min((limits.epochs or math.inf) * steps_an_epoch, limits.steps or math.inf)
    pixels = steps * batch_size * samples.rows.shape[1] * math.prod(samples.frames.shape[1:3])
    pixels = min(pixels, (limits.seconds or math.inf) * _PIXEL_RATE[device])
    mixed = "16" in precision_of(config["trainer"]["precision"], device)
    return pixels >= _BREAK_EVEN[device] * (1 if mixed else _FLOAT32_FACTOR)


def should_graph(config: Config, trainer: Trainer) -> bool:
    """A graph freezes every choice that Python makes, so `auto` trusts only code that is known to make none."""
    # DDP, accumulation and float16's loss scaling all take part in the backward pass, which a graph hides from them.
    alone = trainer.world_size == trainer.accumulate_grad_batches == 1 and not trainer.precision.startswith("16")
    possible = alone and trainer.strategy.root_device.type == "cuda"
    if config["cuda_graph"] != "auto":
        if config["cuda_graph"] and not possible:
            raise ConfigError("cuda_graph=true needs one CUDA device, no gradient accumulation and no float16.")
        return config["cuda_graph"]
    targets = targets_in([config[key] for key in ("task", "model", "loss", "augment", "callbacks")])
    return possible and all(target.startswith(_SAFE_IN_A_GRAPH) for target in targets)
