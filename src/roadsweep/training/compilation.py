"""Whether a run compiles its element-wise parts, and whether it replays CUDA graphs."""

import math
import os
import shutil

from pytorch_lightning import Trainer

from roadsweep.data.batches import limited
from roadsweep.data.samples import Samples
from roadsweep.errors import ConfigError
from roadsweep.runs.settings import flattened
from roadsweep.training.config import Config
from roadsweep.training.hardware import device_type, precision_of
from roadsweep.training.trainer import limits_of

# By device: input pixels over a whole run at which compiling breaks even, and roughly how many it trains on a second.
_BREAK_EVEN = {"cpu": 2e8, "cuda": 2e9}
_PIXEL_RATE = {"cpu": 5e5, "cuda": 1e8}
_FLOAT32_FACTOR = 5  # slower convolutions leave less to gain


def should_compile(config: Config, samples: Samples) -> bool:
    """Decided from the settings, never from a clock, so that a resumed run computes the same numbers."""
    device, limits = device_type(config["trainer"]["accelerator"]), limits_of(config["trainer"])
    has_compiler = shutil.which(os.environ.get("CXX", "g++")) is not None
    if config["compile"] is True and not has_compiler:
        raise ConfigError("compile=true needs a C++ compiler. Install g++, or name yours in CXX.")
    if config["compile"] != "auto":
        return config["compile"]
    if not has_compiler or device not in _BREAK_EVEN:
        return False
    batch_size = config["data"]["batch_size"]
    epoch = limited(math.ceil(len(samples) / batch_size), limits.batches)
    steps = min((limits.epochs or math.inf) * epoch, limits.steps or math.inf)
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
    parts = {key: config[key] for key in ("task", "model", "loss", "augment")}
    targets = [value for key, value in flattened(parts) if key.endswith("_target_")]
    return possible and all(target.startswith(("roadsweep.", "torch.nn.")) for target in targets)
