"""From a network and a split to per-sample rows, metrics and warnings. It needs no Lightning."""

import copy
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roadsweep.data.batches import Batch, OrderedBatches, limited
from roadsweep.data.samples import Data
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import write_arrays, write_table
from roadsweep.runs.run import RunFolder
from roadsweep.task import MetricName, Task, constant_of

_WARM_UP, _REPEATS = 3, 15  # passes when latency is measured


@contextmanager
def exact_inference() -> Iterator[None]:
    """Plain float32, so that scores do not depend on the device's fast precision."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        yield


def device_of(network: nn.Module) -> torch.device:
    """Where a network's weights are. One with none runs on the CPU."""
    return next((weights.device for weights in network.parameters()), torch.device("cpu"))


@dataclass(frozen=True)
class RolloutScores:
    """What `Scorer.rollout` found. `columns` has a row for each scored sample, and is stored with the others."""

    metrics: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    columns: pd.DataFrame | None = None


class Scorer(ABC):
    """Scores a network, and the trivial baseline's answer, on one split.

    Where each metric is a mean over samples, a subclass needs only `rows`.
    """

    def __init__(self, data: Data, split: str, baseline: Any) -> None:
        self.samples, self.batch_size, self.baseline = data.samples(split), data.batch_size, baseline
        self.split = split.removesuffix("+val")  # as metrics name it

    @abstractmethod
    def rows(self, network: nn.Module, batch: Batch) -> pd.DataFrame:
        """One batch's results, indexed by `batch["index"]`. Its `frames` are (N, K, 3, H, W) in [0, 1].

        Unless `metrics` is overridden, the columns are each metric's NAME and `constant_NAME`.
        """

    def metrics(self, rows: pd.DataFrame) -> dict[str, float]:
        """The network's metrics and the trivial baseline's, under their full names."""
        means = rows.select_dtypes(["number", "bool"]).mean(skipna=False)
        return {str(MetricName(self.split, str(name))): float(mean) for name, mean in means.items()}

    def rollout(self, network: nn.Module, count: int) -> RolloutScores:
        """Scores from going through the first `count` samples in turn, with each answer bearing on the next."""
        return RolloutScores()

    def require_rollout(self) -> None:  # noqa: B027
        """Raise a UserError, before training, if a metric from `rollout` is to choose and this data can have none."""

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """What a reader of the metrics must also know."""
        return []

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows as they are stored, with their samples' names."""
        return rows.reset_index(names="sample")

    def examples(self, network: nn.Module) -> dict[str, NDArray] | None:
        """A few inputs and outputs worth looking at."""
        return None

    def gallery(self, rows: pd.DataFrame) -> dict[str, NDArray] | None:
        """Arrays that cover every sample, for pictures of those that a report finds worth showing. Keep them small."""
        return None

    def preview(self, network: nn.Module) -> NDArray[np.uint8] | None:
        """An RGB picture (H, W, 3) of how training is going."""
        return None

    def all_rows(self, network: nn.Module, limit: float | None = None) -> pd.DataFrame:
        """`limit` is a count or a fraction of the batches, as in Lightning."""
        batches = OrderedBatches(self.samples, self.batch_size, device_of(network))
        scored = islice(batches, limited(len(batches), limit))
        with exact_inference():
            return pd.concat([self.rows(network, batch | {"frames": unit_range(batch["frames"])}) for batch in scored])


def score_split(
    task: Task, scorer: Scorer, network: nn.Module, folder: RunFolder, limit: float | None = None
) -> tuple[dict[str, float], list[str]]:
    """Store a split's per-sample results under `folder`, and return its metrics and warnings."""
    rows = scorer.all_rows(network, limit)
    scored, table = rows.index.nunique(), scorer.table(rows)
    rollout = scorer.rollout(network, scored)
    if rollout.columns is not None:
        table = table.join(rollout.columns)
    write_table(folder.predictions_file(scorer.split), table)
    if (examples := scorer.examples(network)) is not None:
        write_arrays(folder.examples_file(scorer.split), examples)
    if (gallery := scorer.gallery(rows)) is not None:
        write_arrays(folder.gallery_file(scorer.split), gallery)

    metrics, warnings = scorer.metrics(rows) | rollout.metrics, scorer.warnings(rows) + rollout.warnings
    if not _beats_baseline(task, metrics, scorer.split):
        warnings.append(
            f"The model does not beat the constant predictor ({task.baseline}) on the {scorer.split} split, "
            f"by {MetricName.parse(task.monitor).metric}."
        )
    if scored < len(scorer.samples):
        warnings.append(f"Only the first {scored} of {len(scorer.samples)} {scorer.split} samples were scored.")
    return metrics, warnings


def _beats_baseline(task: Task, metrics: dict[str, float], split: str) -> bool:
    metric = task.metric(task.monitor)
    name = str(MetricName(split, MetricName.parse(task.monitor).metric))
    if metric is None or constant_of(name) not in metrics:
        return True
    ours, constant = metrics[name], metrics[constant_of(name)]
    return ours > constant if metric.higher_is_better else ours < constant


def example_inputs(preprocessing: Mapping[str, Any], count: int = 1) -> list[Tensor]:
    """A network's arguments: grey frames (count, 3, H, W), or (count, T, 3, H, W) in windows, then any side inputs."""
    window = [preprocessing["frames"]] if "frames" in preprocessing else []
    frames = torch.full((count, *window, preprocessing["height"], preprocessing["width"], 3), 0.5).movedim(-1, -3)
    return [frames, *example_side_inputs(preprocessing, count).values()]


def example_side_inputs(preprocessing: Mapping[str, Any], count: int) -> dict[str, Tensor]:
    """(count,) for each of the numbers that a network takes beside its frames, by name."""
    return {name: torch.arange(1.0, count + 1) for name in preprocessing.get("inputs", ())}


def latency_ms(network: nn.Module, one_input: Sequence[Tensor]) -> float:
    """Median time on one CPU core. It counts this thread's own time, so trials running beside it add none."""
    network, threads, times = copy.deepcopy(network).cpu().eval(), torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            for _ in range(_WARM_UP + _REPEATS):
                start = time.thread_time()
                network(*one_input)
                times.append(time.thread_time() - start)
    finally:
        torch.set_num_threads(threads)
    return 1000 * statistics.median(times[_WARM_UP:])
