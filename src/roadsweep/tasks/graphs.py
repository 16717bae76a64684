"""A training step replayed as a CUDA graph: these networks' kernels take less time than launching them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Step = Callable[[Tensor, Tensor], dict[str, Tensor]]


def graphed(step: Step, owner: nn.Module, frames: Tensor, targets: Tensor) -> Step:
    """Capture `step` and its backward pass to `owner`'s parameters, in the current precision."""
    mixed, dtype = torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")
    module = nn.Module()
    module.weights = nn.ParameterList(owner.parameters())
    module.forward = torch.autocast("cuda", dtype, enabled=mixed, cache_enabled=False)(step)
    statistics = [buffer.clone() for buffer in owner.buffers()]
    try:
        with torch.autocast("cuda", enabled=False), torch.random.fork_rng([frames.device]):
            torch.cuda.make_graphed_callables(module, (frames.clone(), targets.clone()), allow_unused_input=True)
    finally:
        for buffer, saved in zip(owner.buffers(), statistics, strict=True):
            buffer.copy_(saved)  # the warm-up passes moved batch norm's running statistics
    return module
