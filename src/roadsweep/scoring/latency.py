"""How long a network takes over one input."""

import copy
import statistics
import time

import torch
from torch import Tensor, nn

_WARM_UP, _REPEATS = 3, 15


def latency_ms(network: nn.Module, one_input: Tensor) -> float:
    """Median time on one CPU core. It counts this thread's own time, so trials running beside it add none."""
    network, threads, times = copy.deepcopy(network).cpu().eval(), torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            for _ in range(_WARM_UP + _REPEATS):
                start = time.thread_time()
                network(one_input)
                times.append(time.thread_time() - start)
    finally:
        torch.set_num_threads(threads)
    return 1000 * statistics.median(times[_WARM_UP:])
