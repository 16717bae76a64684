"""What scoring a split means for any task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from roadsweep.data.batches import Batch, OrderedBatches, limited
from roadsweep.data.samples import Samples


@contextmanager
def exact_inference() -> Iterator[None]:
    """Plain float32, so that scores do not depend on the device's fast precision."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        yield


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


class Scorer(ABC):
    def __init__(self, split: str, samples: Samples, batch_size: int) -> None:
        self.split, self.samples, self.batch_size = split, samples, batch_size

    @abstractmethod
    def rows(self, network: nn.Module, batch: Batch) -> pd.DataFrame:
        """One batch's results, indexed by sample."""

    @abstractmethod
    def metrics(self, rows: pd.DataFrame) -> dict[str, float]:
        """The network's metrics and the trivial baseline's, under their full names."""

    @abstractmethod
    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """What a reader of the metrics must also know."""

    @abstractmethod
    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows as they are stored, with their samples' names."""

    def examples(self, network: nn.Module) -> dict[str, NDArray] | None:
        """A few inputs and outputs worth looking at."""
        return None

    def preview(self, network: nn.Module) -> NDArray[np.uint8] | None:
        """An RGB picture of how training is going."""
        return None

    def all_rows(self, network: nn.Module, limit: float | None = None) -> pd.DataFrame:
        """`limit` is a count or a fraction of the batches, as in Lightning."""
        batches = OrderedBatches(self.samples, self.batch_size, device_of(network))
        with exact_inference():
            return pd.concat([self.rows(network, batch) for batch in islice(batches, limited(len(batches), limit))])
