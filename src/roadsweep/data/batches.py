"""Whole batches gathered from the cache, with no worker processes and no per-sample Python."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadsweep.data.cache import take
from roadsweep.data.samples import Samples

_DEVICE_SHARE = 0.25  # of a GPU's free memory that the data may take, leaving room for other trials
_UPLOAD_ROWS = 1024


# `frames`: (N, frames in each, H, W, 3) uint8. Each of the samples' columns: (N, ...).
# `index`: (N,), the samples' places in their split, which stays on the CPU.
Batch = dict[str, Tensor]


def limited(batches: int, limit: float | None) -> int:
    """How many batches Lightning's `limit_*_batches` leaves: it is a count if whole, else a fraction."""
    if limit is None:
        return batches
    return min(batches, limit) if isinstance(limit, int) else max(1, int(batches * limit))


class _Gatherer:
    """Takes batches from a GPU's memory when the split fits there, else from the memory map."""

    def __init__(self, samples: Samples, device: torch.device) -> None:
        self.samples, self.device = samples, device
        self.resident: dict[str, Tensor] = {}  # the split's frames and columns, on the GPU
        if device.type == "cuda":
            used, rows = np.unique(samples.rows, return_inverse=True)
            size = len(used) * samples.frames[0].nbytes + sum(column.nbytes for column in samples.columns.values())
            if size < _DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
                every_row = np.arange(len(samples))
                self.resident = {name: self._upload(column, every_row) for name, column in samples.columns.items()}
                self.resident["frames"] = self._upload(samples.frames, used)
                self.resident_rows = self._move(rows)

    def _move(self, array: NDArray) -> Tensor:
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def _upload(self, array: NDArray, rows: NDArray) -> Tensor:
        whole = torch.empty((len(rows), *array.shape[1:]), dtype=getattr(torch, array.dtype.name), device=self.device)
        for start in range(0, len(rows), _UPLOAD_ROWS):
            whole[start : start + _UPLOAD_ROWS] = torch.from_numpy(take(array, rows[start : start + _UPLOAD_ROWS]))
        return whole

    def __call__(self, batches: Sequence[NDArray[np.intp]]) -> Iterator[Batch]:
        return self._from_device(batches) if self.resident else map(self._from_cache, batches)

    def _from_cache(self, indices: NDArray[np.intp]) -> Batch:
        frames = take(self.samples.frames, self.samples.rows[indices])
        columns = {name: self._move(take(column, indices)) for name, column in self.samples.columns.items()}
        return {"frames": self._move(frames), **columns, "index": torch.from_numpy(indices)}

    def _from_device(self, batches: Sequence[NDArray[np.intp]]) -> Iterator[Batch]:
        """A whole epoch's indices go to the GPU at once, so that no step waits for a copy."""
        chosen = self._move(np.concatenate(batches))
        sizes = [len(indices) for indices in batches]
        on_device = zip(chosen.split(sizes), self.resident_rows[chosen].split(sizes), strict=True)
        for indices, (places, frame_rows) in zip(batches, on_device, strict=True):
            columns = {name: self.resident[name][places] for name in self.samples.columns}
            yield {"frames": self.resident["frames"][frame_rows], **columns, "index": torch.from_numpy(indices)}


class ShuffledBatches:
    """Training batches. Their order depends only on the seed and the epoch, so a run can resume anywhere.

    An epoch's last batch is filled up from its first, so that compiled code and CUDA graphs see one shape.
    `position` gives the epoch, and how many of its batches are already done.
    """

    def __init__(
        self,
        samples: Samples,
        batch_size: int,
        device: torch.device,
        seed: int,
        position: Callable[[], tuple[int, int]],
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.gather, self.count = _Gatherer(samples, device), len(samples)
        self.batch_size = min(batch_size, math.ceil(self.count / world_size))
        self.seed, self.position, self.rank, self.world_size = seed, position, rank, world_size

    def __len__(self) -> int:
        return math.ceil(self.count / (self.batch_size * self.world_size))

    def __iter__(self) -> Iterator[Batch]:
        epoch, done = self.position()
        order = np.random.default_rng([self.seed, epoch]).permutation(self.count)
        steps = np.resize(order, (len(self), self.world_size, self.batch_size))  # repeats the start to fill the end
        remaining = steps[done:, self.rank]
        yield from self.gather(list(remaining))


class OrderedBatches:
    """Batches for scoring: each sample once, in the same batch on any number of processes.

    A process that runs out of samples early gets empty batches, to stay in step with the others.
    """

    def __init__(
        self, samples: Samples, batch_size: int, device: torch.device, rank: int = 0, world_size: int = 1
    ) -> None:
        self.gather, self.indices = _Gatherer(samples, device), np.arange(len(samples))
        self.batch_size = batch_size
        self.starts = [start + rank * batch_size for start in range(0, len(samples), batch_size * world_size)]

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[Batch]:
        return self.gather([self.indices[start : start + self.batch_size] for start in self.starts])
