"""Whole batches gathered from the cache, with no worker processes and no per-sample Python."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadsweep.data.cache import take
from roadsweep.data.samples import Samples

_DEVICE_SHARE = 0.25  # of a GPU's free memory that the data may take, leaving room for other trials
_UPLOAD_ROWS = 1024


class Batch(NamedTuple):
    frames: Tensor  # (N, frames in each, H, W, 3) uint8
    targets: Tensor
    indices: NDArray[np.intp]  # of the samples in their split


def limited(batches: int, limit: float | None) -> int:
    """How many batches Lightning's `limit_*_batches` leaves: it is a count if whole, else a fraction."""
    if limit is None:
        return batches
    return min(batches, limit) if isinstance(limit, int) else max(1, int(batches * limit))


class _Gatherer:
    """Takes batches from a GPU's memory when the split fits there, else from the memory map."""

    def __init__(self, samples: Samples, device: torch.device) -> None:
        self.samples, self.device = samples, device
        self.resident: tuple[Tensor, Tensor, Tensor] | None = None
        if device.type == "cuda":
            used, rows = np.unique(samples.rows, return_inverse=True)
            size = len(used) * samples.frames[0].nbytes + samples.targets.nbytes
            if size < _DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
                targets = self._upload(samples.targets, np.arange(len(samples)))
                self.resident = self._upload(samples.frames, used), self._move(rows), targets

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
        if self.resident is None:
            for indices in batches:
                frames = take(self.samples.frames, self.samples.rows[indices])
                yield Batch(self._move(frames), self._move(take(self.samples.targets, indices)), indices)
            return
        all_frames, rows, targets = self.resident
        chosen, sizes = self._move(np.concatenate(batches)), [len(indices) for indices in batches]
        for indices, own, its_rows in zip(batches, chosen.split(sizes), rows[chosen].split(sizes), strict=True):
            yield Batch(all_frames[its_rows], targets[own], indices)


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
        yield from self.gather(list(np.resize(order, (len(self), self.world_size, self.batch_size))[done:, self.rank]))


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
