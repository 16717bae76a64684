"""Steering errors in radians, beside those of always answering the mean training angle."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from roadsweep.data.batches import Batch
from roadsweep.networks.inputs import unit_range
from roadsweep.steering.data import SteeringData
from roadsweep.steering.windows import Interpolator
from roadsweep.task import MetricName
from roadsweep.training.scoring import Scorer

_FLAT = 0.01  # predictions that vary less than this share of the true angles' spread are one angle


def angle_metrics(errors: NDArray[np.float64]) -> dict[str, float]:
    """The paper's Eqs. 7 to 12, for errors (N,) in radians. `mae` and `std_ae` are in radians, the rest in rad²."""
    return {
        "mse": float(np.mean(errors**2)),
        "mae": float(np.mean(np.abs(errors))),
        "std_ae": float(np.std(np.abs(errors), ddof=min(1, len(errors) - 1))),
        "bias2": float(np.mean(errors) ** 2),
        "variance": float(np.var(errors)),
    }


class SteeringScorer(Scorer):
    """Its rows hold each frame's true and predicted angle."""

    def __init__(self, data: SteeringData, split: str, baseline: float) -> None:
        super().__init__(data, split, baseline)
        self.data = data
        self._positions = data.timed_windows(split)
        self._interpolator = Interpolator(self.samples.frames, data.frames)

    def rows(self, network: nn.Module, batch: Batch) -> pd.DataFrame:
        """`angle_rad` and `predicted_rad` for each window of the batch."""
        frames, indices = batch["frames"], batch["index"].numpy()
        if self._positions is not None:
            timed = np.stack([self._interpolator.window(positions) for positions in self._positions[indices]])
            frames = unit_range(torch.from_numpy(timed).to(frames.device))
        predicted = network(frames).cpu().double().numpy()
        true = self.samples.columns["angle_rad"][indices].astype(np.float64)
        return pd.DataFrame({"angle_rad": true, "predicted_rad": predicted}, index=indices)

    def metrics(self, rows: pd.DataFrame) -> dict[str, float]:
        """`angle_metrics` of the network and of the constant."""
        true = rows["angle_rad"].to_numpy()
        answers = {False: rows["predicted_rad"].to_numpy(), True: self.baseline}
        return {
            str(MetricName(self.split, name, constant=is_constant)): value
            for is_constant, answer in answers.items()
            for name, value in angle_metrics(answer - true).items()
        }

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """Whether the network has collapsed to one answer."""
        if rows["predicted_rad"].std() <= _FLAT * rows["angle_rad"].std():
            return [f"The model outputs one angle for every {self.split} frame. Try another optimizer.lr."]
        return []

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with each frame's drive and file, and the constant."""
        frames = self.samples.rows[rows.index, -1]
        names = {
            "drive": [self.data.drives[drive].name for drive in self.data.drive_index[frames]],
            "frame": [str(self.data.paths[frame]) for frame in frames],
        }
        return pd.DataFrame(names, index=rows.index).join(rows).assign(constant_rad=self.baseline)
