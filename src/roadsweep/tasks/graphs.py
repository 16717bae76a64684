"""Forward and backward replayed as one CUDA graph: these networks' kernels take less time than launching them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_WARM_UP_PASSES = 2  # compiling and choosing cuDNN's algorithms cannot be captured


class GraphedStep:
    """Each call overwrites the gradients of `owner`'s parameters, and the loss terms that the last call returned."""

    def __init__(
        self, step: Callable[[Tensor, Tensor], dict[str, Tensor]], owner: nn.Module, frames: Tensor, targets: Tensor
    ) -> None:
        self._frames, self._targets = frames.clone(), targets.clone()
        mixed, dtype = torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")

        def forward_and_backward() -> dict[str, Tensor]:
            owner.zero_grad()
            with torch.autocast("cuda", dtype, enabled=mixed, cache_enabled=False):
                terms = step(self._frames, self._targets)
            terms["loss"].backward()
            return {name: term.detach() for name, term in terms.items()}

        statistics = [buffer.clone() for buffer in owner.buffers()]
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.autocast("cuda", enabled=False), torch.random.fork_rng([frames.device]):
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_PASSES):
                    forward_and_backward()
            with torch.cuda.graph(self._graph, stream=stream):
                self._terms = forward_and_backward()
        for buffer, saved in zip(owner.buffers(), statistics, strict=True):
            buffer.copy_(saved)  # warming up moved batch norm's running statistics

    def __call__(self, frames: Tensor, targets: Tensor) -> dict[str, Tensor]:
        self._frames.copy_(frames)
        self._targets.copy_(targets)
        self._graph.replay()
        return self._terms
