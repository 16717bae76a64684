"""Driving scores for a held-out split, and the check against true side views that may withhold them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from roadsweep.data.samples import spread
from roadsweep.formats.images import fit_image
from roadsweep.networks.inputs import unit_range
from roadsweep.networks.steering_layers import named_outputs
from roadsweep.steering.data import SteeringData
from roadsweep.steering.driving.closed_loop import Driver, driving_metrics, replay
from roadsweep.steering.driving.geometry import NoFitError
from roadsweep.steering.driving.redraw import Redrawer
from roadsweep.task import MetricName
from roadsweep.training.scoring import RolloutScores, device_of, exact_inference

FEWEST_FRAMES = 100
_SIDE_SAMPLES = 200  # of a split, at most, in a training run
_LEAST_TRUE_SHARE = 0.5  # of its answer to a redrawn offset, that a model must also give to a true one


@dataclass(frozen=True)
class Replayed:
    """`trace` and `constant` are as `closed_loop.replay` gives them. `withheld` says why they are not to be scored."""

    trace: pd.DataFrame
    constant: pd.DataFrame
    sides: dict[str, float] = field(default_factory=dict)
    withheld: str | None = None
    warnings: list[str] = field(default_factory=list)

    def scores(self, split: str) -> RolloutScores:
        """Under the split's name, with each frame's share for the verdict's interval."""
        metrics = named_metrics(split, self.sides, dict.fromkeys(self.sides, 0.0))
        if self.withheld:
            return RolloutScores(metrics, [f"The {split} driving scores are withheld: {self.withheld}."])
        constant = self.constant[["offset_m", "intervention"]].add_prefix("constant_")
        columns = self.trace[["metres", "steered_rad", "offset_m", "intervention"]].join(constant)
        driving = named_metrics(split, driving_metrics(self.trace), driving_metrics(self.constant))
        return RolloutScores(driving | metrics, self.warnings, columns)


def named_metrics(split: str, ours: dict[str, float], constant: dict[str, float]) -> dict[str, float]:
    """Both sets of scores, under their full names."""
    return {
        str(MetricName(split, name, constant=scores is constant)): value
        for scores in (ours, constant)
        for name, value in scores.items()
    }


def driver_of(network: nn.Module, data: SteeringData) -> Driver:
    """The network, with the data's window."""

    def steer(frames: Tensor, speeds: Tensor) -> Tensor:
        return named_outputs(network, data.outputs, frames, speeds if "speed" in data.readings else None)["angle_rad"]

    return Driver(steer, data.frames, data.frame_step, device_of(network))


def require_replay(data: SteeringData, split: str, count: int) -> None:
    """Raise NoFitError unless a split's first `count` frames can be replayed."""
    if count < FEWEST_FRAMES:
        raise NoFitError(f"the {split} split has fewer than {FEWEST_FRAMES} frames")
    if data.timed_windows(split) is not None:
        raise NoFitError("it has another frame rate than this model of several frames was trained on")
    if not data.calibration.metres(data.targets(split)[:count]).any():
        raise NoFitError(f"the car stands still throughout the {split} split")


def replayed(
    network: nn.Module, data: SteeringData, split: str, count: int, baseline: float, side_samples: int = _SIDE_SAMPLES
) -> Replayed:
    """The network and the constant angle `baseline`, through a split's first `count` frames. Raises NoFitError."""
    require_replay(data, split, count)
    with exact_inference():
        trace, constant = (replay(data, split, count, driver) for driver in (driver_of(network, data), baseline))
        sides = side_responses(network, data, split, count, side_samples)

    withheld = None
    if sides and trace["intervention"].sum() < constant["intervention"].sum():  # or else they flatter nobody
        true, redrawn = sides["side_response"], sides["redrawn_response"]
        if redrawn > 0 and true < _LEAST_TRUE_SHARE * redrawn:
            withheld = (
                f"the model steers back by {redrawn:.3f} rad between redrawn side views, but by {true:.3f} rad between "
                "true ones, so it reads the redrawing and not the road"
            )
    warnings, geometry = [], data.calibration.geometry
    if not geometry.speed_is_recorded:
        warnings.append(
            f"No speed is recorded, so distances rest on an estimate of {geometry.speed:.2g} m/s. Compare driving "
            "scores only on this recording, or set data.driving.field_of_view_degrees and camera_height_m."
        )
    return Replayed(trace, constant, sides, withheld, warnings)


def side_responses(network: nn.Module, data: SteeringData, split: str, count: int, limit: int) -> dict[str, float]:
    """How much further right the network steers from the left camera than from the right one, in radians.

    `redrawn_response` is the same for the centre camera's frames, redrawn from there. Without side views it is empty.
    """
    calibration, samples = data.calibration, data.samples(split)
    if not calibration.side_camera_m:
        return {}
    windows, true_views = [], []
    for window in spread(samples.rows[:count], max(limit // data.frames, 1)):
        pairs = [pair for row in window.tolist() if (pair := calibration.side_views(row))]
        if len(pairs) == len(window):
            views = [[fit_image(view, data.height, data.width, data.crop) for view in pair] for pair in pairs]
            windows.append(window)
            true_views.append(np.stack(views, axis=1))  # (sides, T, H, W, 3)
    if not windows:
        return {}

    device, steer = device_of(network), driver_of(network, data).steer
    last = np.array([window[-1] for window in windows])
    speeds = torch.from_numpy(calibration.metres(last) / calibration.recording.seconds[last]).float().to(device)
    redraw = Redrawer(calibration.geometry, data.height, data.crop).to(device)
    true, redrawn = [], []
    for first in range(0, len(windows), data.batch_size):
        batch = slice(first, first + data.batch_size)
        left, right = unit_range(torch.from_numpy(np.stack(true_views[batch], axis=1)).to(device))
        true.append(steer(left, speeds[batch]) - steer(right, speeds[batch]))
        centre = unit_range(torch.from_numpy(samples.frames[np.stack(windows[batch])]).to(device))
        side = centre.new_full((len(centre),), calibration.side_camera_m)
        left, right = (redraw(centre.flatten(1, 2), offset, 0 * side).reshape_as(centre) for offset in (-side, side))
        redrawn.append(steer(left, speeds[batch]) - steer(right, speeds[batch]))
    responses = torch.cat(true).float()
    return {
        "side_response": float(responses.mean()),
        "side_recoveries": float((responses > 0).float().mean()),
        "redrawn_response": float(torch.cat(redrawn).mean()),
    }
