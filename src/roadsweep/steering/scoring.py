"""Steering errors in radians, beside those of always answering the mean training angle."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from roadsweep.data.batches import Batch
from roadsweep.errors import ConfigError
from roadsweep.networks.inputs import unit_range
from roadsweep.networks.steering_layers import named_outputs
from roadsweep.steering.data import SteeringData
from roadsweep.steering.driving.geometry import NoFitError
from roadsweep.steering.driving.scores import FEWEST_FRAMES, replayed, require_replay
from roadsweep.steering.windows import Interpolator
from roadsweep.task import MetricName
from roadsweep.training.scoring import RolloutScores, Scorer

_SUFFIXES = {"angle_rad": "rad", "throttle": "throttle"}  # of the columns `predicted_` and `constant_`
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


def constants_of(baseline: float | dict[str, float]) -> dict[str, float]:
    """A stored baseline by output name. That of the angle alone is a bare number."""
    return baseline if isinstance(baseline, dict) else {"angle_rad": baseline}


class SteeringScorer(Scorer):
    """Its rows hold each frame's true and predicted angle, and likewise any throttle. `baseline` is the angle."""

    def __init__(self, data: SteeringData, split: str, baseline: float | dict[str, float]) -> None:
        self._constants = constants_of(baseline)
        super().__init__(data, split, self._constants["angle_rad"])
        self.data = data
        self._positions = data.timed_windows(split)
        self._interpolator = Interpolator(self.samples.frames, data.frames)

    def rows(self, network: nn.Module, batch: Batch) -> pd.DataFrame:
        """`angle_rad` and `predicted_rad` for each window of the batch, and `throttle` and `predicted_throttle`."""
        frames, indices = batch["frames"], batch["index"].numpy()
        if self._positions is not None:
            timed = np.stack([self._interpolator.window(positions) for positions in self._positions[indices]])
            frames = unit_range(torch.from_numpy(timed).to(frames.device))
        columns = {}
        for name, output in named_outputs(network, self.data.outputs, frames, batch.get("speed")).items():
            columns[name] = self.samples.columns[name][indices].astype(np.float64)
            columns[f"predicted_{_SUFFIXES[name]}"] = output.cpu().double().numpy()
        return pd.DataFrame(columns, index=indices)

    def metrics(self, rows: pd.DataFrame) -> dict[str, float]:
        """`angle_metrics` of the network and of the constant, and the MSE and MAE of their throttles."""
        metrics: dict[str, float] = {}
        for is_constant in (False, True):
            scores = angle_metrics(self._errors(rows, "angle_rad", is_constant))
            if "throttle" in rows:
                errors = self._errors(rows, "throttle", is_constant)
                scores |= {"throttle_mse": float(np.mean(errors**2)), "throttle_mae": float(np.mean(np.abs(errors)))}
            metrics |= {str(MetricName(self.split, name, constant=is_constant)): each for name, each in scores.items()}
        return metrics

    def _errors(self, rows: pd.DataFrame, name: str, of_constant: bool) -> NDArray[np.float64]:
        answer = self._constants[name] if of_constant else rows[f"predicted_{_SUFFIXES[name]}"].to_numpy()
        return answer - rows[name].to_numpy()

    def rollout(self, network: nn.Module, count: int) -> RolloutScores:
        """The driving scores of a replay, unless they are turned off or too few frames are scored."""
        if not self.data.calibration.settings.score or count < FEWEST_FRAMES:
            return RolloutScores()
        try:
            return replayed(network, self.data, self.split, count, self.baseline).scores(self.split)
        except NoFitError as error:
            return RolloutScores(warnings=[f"The recording cannot be replayed, so it has no driving scores: {error}."])

    def require_rollout(self) -> None:
        """Raise ConfigError if the split cannot be replayed."""
        try:
            if not self.data.calibration.settings.score:
                raise NoFitError("data.driving.score is false")
            require_replay(self.data, self.split, len(self.samples))
        except NoFitError as error:
            raise ConfigError(f"This data has no driving scores to choose by: {error}. Use val/mse.") from None

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """Whether the network has collapsed to one angle, and whether its throttle is any use."""
        found = []
        if rows["predicted_rad"].std() <= _FLAT * rows["angle_rad"].std():
            found.append(f"The model outputs one angle for every {self.split} frame. Try another optimizer.lr.")
        if "throttle" in rows:
            ours, constant = (np.mean(self._errors(rows, "throttle", each) ** 2) for each in (False, True))
            if not ours < constant:
                found.append(f"The model's throttle does not beat a constant one on the {self.split} split.")
        return found

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with each frame's drive and file, and the constant."""
        frames = self.samples.rows[rows.index, -1]
        names = {
            "drive": [self.data.drives[drive].name for drive in self.data.drive_index[frames]],
            "frame": [str(self.data.paths[frame]) for frame in frames],
        }
        constants = {f"constant_{_SUFFIXES[name]}": value for name, value in self._constants.items()}
        return pd.DataFrame(names, index=rows.index).join(rows).assign(**constants)
