"""Whether a run is long enough to repay compiling."""

import math
import os
import shutil

from roadsweep.data.batches import limited
from roadsweep.data.samples import Samples
from roadsweep.errors import ConfigError
from roadsweep.training.config import Config
from roadsweep.training.hardware import device_type
from roadsweep.training.trainer import limits_of

# By device: input pixels over a whole run at which compiling breaks even, and roughly how many it trains on a second.
_BREAK_EVEN = {"cpu": 2e8, "cuda": 1e10}
_PIXEL_RATE = {"cpu": 5e5, "cuda": 1e8}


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
    return min(pixels, (limits.seconds or math.inf) * _PIXEL_RATE[device]) >= _BREAK_EVEN[device]
