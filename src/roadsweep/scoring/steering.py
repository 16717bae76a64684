"""Steering errors in radians, beside those of always answering the mean training angle."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import nn

from roadsweep.data.batches import Batch
from roadsweep.data.steering import SteeringData
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.run import metric_name
from roadsweep.scoring.scorer import Scorer

_FLAT = 0.01  # predictions that vary less than this share of the true angles' spread are one angle


def angle_metrics(errors: NDArray[np.float64]) -> dict[str, float]:
    """The paper's Eqs. 7 to 12."""
    return {
        "mse": float(np.mean(errors**2)),
        "mae": float(np.mean(np.abs(errors))),
        "std_ae": float(np.std(np.abs(errors), ddof=min(1, len(errors) - 1))),
        "bias2": float(np.mean(errors) ** 2),
        "variance": float(np.var(errors)),
    }


class SteeringScorer(Scorer):
    def __init__(self, data: SteeringData, split: str, baseline: float) -> None:
        super().__init__(split.removesuffix("+val"), data.samples(split), data.batch_size)
        self.data, self.constant = data, baseline

    @staticmethod
    def fit_baseline(data: SteeringData, split: str) -> float:
        return float(data.samples(split).targets.mean(dtype=np.float64))

    def rows(self, network: nn.Module, batch: Batch) -> pd.DataFrame:
        predicted = network(unit_range(batch.frames)).cpu().double().numpy()
        true = self.samples.targets[batch.indices].astype(np.float64)
        return pd.DataFrame({"angle_rad": true, "predicted_rad": predicted}, index=batch.indices)

    def metrics(self, rows: pd.DataFrame) -> dict[str, float]:
        true = rows["angle_rad"].to_numpy()
        answers = {"none": rows["predicted_rad"].to_numpy(), "constant": self.constant}
        return {
            metric_name(self.split, method, name): value
            for method, answer in answers.items()
            for name, value in angle_metrics(answer - true).items()
        }

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        metrics, found = self.metrics(rows), []
        if rows["predicted_rad"].std() <= _FLAT * rows["angle_rad"].std():
            found.append(f"The model outputs one angle for every {self.split} frame. Try another optimizer.lr.")
        if metrics[f"{self.split}/mse"] >= metrics[f"{self.split}/constant_mse"]:
            found.append(f"The model does not beat the constant predictor on the {self.split} split.")
        return found

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        frames = self.samples.rows[rows.index, -1]
        names = {
            "drive": [self.data.drives[drive].name for drive in self.data.drive_index[frames]],
            "frame": [str(self.data.paths[frame]) for frame in frames],
        }
        return pd.DataFrame(names, index=rows.index).join(rows).assign(constant_rad=self.constant)
