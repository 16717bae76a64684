"""Steering: predicting the wheel's angle from camera frames, after Riboni et al."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import flattened
from roadsweep.task import Metric, Server, Task, is_amount, is_count, refuse_parts, require

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from roadsweep.inference.evaluation_data import EvaluationData
    from roadsweep.inference.model import Model
    from roadsweep.inference.predictor import Predictor
    from roadsweep.reports.groups import ComparisonGroup
    from roadsweep.reports.inspection import Inspection
    from roadsweep.reports.page import Block
    from roadsweep.runs.run import RunResult
    from roadsweep.steering.data import SteeringData
    from roadsweep.training.checkpoint import Card
    from roadsweep.training.module import TaskModule
    from roadsweep.training.scoring import Scorer

# What `data.targets` and `data.inputs` may be, the default first.
_CHOICES = {"targets": (["angle"], ["angle", "throttle"]), "inputs": ([], ["speed"])}

_DRIVES_BETTER = 0.8  # the share of the constant's interventions, above which a model is not said to drive


class SteeringTask(Task):
    """A network maps frames (N, T, 3, H, W) in [0, 1] to the last frame's angle (N,).

    With `data.inputs=[speed]` it also takes m/s (N,). With `data.targets=[angle,throttle]` it gives (N, 2).
    """

    name = "steering"
    metrics = (
        Metric("mse", "rad²", label="MSE"),
        Metric("mae", "rad", label="MAE"),
        Metric("std_ae", "rad", label="SD of AE"),
        Metric("bias2", "rad²", label="Bias²"),
        Metric("variance", "rad²"),
        Metric("interventions_per_km", from_rollout=True, tie_break="rms_offset_m"),
        Metric("rms_offset_m", "m", from_rollout=True, label="RMS offset"),
        Metric("whiteness", "rad/s", from_rollout=True),
        Metric("km", higher_is_better=True, from_rollout=True, label="Distance (km)"),
        Metric("side_response", "rad", higher_is_better=True, from_rollout=True),
        Metric("side_recoveries", higher_is_better=True, from_rollout=True),
        Metric("redrawn_response", "rad", higher_is_better=True, from_rollout=True),
        Metric("throttle_mse", label="Throttle MSE"),
        Metric("throttle_mae", label="Throttle MAE"),
    )
    monitor = "val/mse"
    headline = ("val/interventions_per_km",)
    baseline = "a constant angle"
    output_units = "radians, right positive"
    scores_training_split = True

    def module_class(self) -> type[TaskModule]:
        """The LightningModule, whose import brings Lightning."""
        from roadsweep.steering.module import SteeringModule

        return SteeringModule

    def fit_baseline(self, data: SteeringData, split: str) -> float | dict[str, float]:
        """The mean training angle. With a throttle, the means of both, under their names in a batch."""
        columns = data.samples(split).columns
        means = {name: float(columns[name].mean(dtype="float64")) for name in data.outputs}
        return means if len(means) > 1 else means["angle_rad"]

    def scorer(self, data: SteeringData, split: str, baseline: float | dict[str, float]) -> Scorer:
        """Errors in radians, beside those of the constant `baseline`."""
        from roadsweep.steering.scoring import SteeringScorer

        return SteeringScorer(data, split, baseline)

    def comparability_key(self, settings: Mapping[str, Any], description: Mapping[str, Any]) -> dict[str, Any]:
        """Whole drives change which frames are scored, even where the counts agree, and a geometry changes how."""
        geometry = {key: value for key, value in settings.get("driving", {}).items() if value and key != "score"}
        return {"data.whole_drives": settings.get("whole_drives")} | dict(flattened(geometry, "data.driving."))

    def check_parts(self, settings: Mapping[str, Any]) -> None:
        """Refuse depth's data, losses and augmentations."""
        refuse_parts(settings, ("roadsweep.depth.", "roadsweep.stereo."), self.name, "depth")

    def complete(self, config: dict[str, Any]) -> None:
        """Hand other targets and inputs to the network too.

        The defaults are taken out, so networks, readers and stored runs that know nothing of them stay as they are.
        """
        data, model = config["data"], config["model"]
        for key, (default, other) in _CHOICES.items():
            chosen = data.pop(key, default)
            if chosen not in (default, other):
                choices = " or ".join(f"[{','.join(names)}]" for names in (default, other))
                raise ConfigError(f"data.{key} must be {choices}, not {chosen!r}.")
            if chosen == other:
                data[key], model[key] = list(other), list(other)
            elif model.get(key) == other:
                raise ConfigError(f"model.{key} follows the data. Set data.{key} instead.")

    def check_settings(self, settings: Mapping[str, Any]) -> None:
        """Refuse a window or a `max_rows` that is no count of frames."""
        if settings.get("data.frames") != settings.get("model.frames", settings.get("data.frames")):
            raise ConfigError("data.frames follows the model. Set model.frames instead.")
        require(settings, ["data.recovery.seconds"], lambda time: is_amount(time) and time > 0, "a number above 0")
        require(settings, ["data.frames", "data.frame_step"], is_count, "a whole number from 1")
        require(
            settings, ["data.max_rows"], lambda rows: rows is None or is_count(rows), "a whole number from 1, or null"
        )

    def check_output(self, output: Any, inputs: Any) -> None:
        """Refuse any output but angles (N,), or angles and throttles (N, 2)."""
        shape = tuple(output.shape) if hasattr(output, "shape") else type(output).__name__
        if shape not in ((len(inputs),), (len(inputs), 2)):
            raise ConfigError(
                f"For {len(inputs)} windows, the network returns {shape}, and it must return angles of shape "
                f"({len(inputs)},). If it ends in nn.Linear(…, 1), add .squeeze(1)."
            )

    def sample_scores(self, table: pd.DataFrame, metric: str) -> pd.DataFrame | None:
        """Each frame's share of a metric, in the target's unit or its square."""
        from roadsweep.steering.report import sample_scores

        return sample_scores(table, metric)

    def predictor_class(self) -> type[Predictor]:
        """Angles as a table, a video or an ONNX graph."""
        from roadsweep.steering.prediction import SteeringPredictor

        return SteeringPredictor

    def write_companions(self, card: Card, graph: Path) -> list[str]:
        """The DonkeyCar part."""
        from roadsweep.steering.prediction import write_part

        return write_part(card, graph)

    def server(self, model: Model, **options: Any) -> Server:
        """It steers the Udacity simulator."""
        from roadsweep.steering.simulator import SimulatorServer

        return SimulatorServer(model, **options)

    def evaluation_data_class(self) -> type[EvaluationData]:
        """It keeps the run's units, and refuses copies of its training frames."""
        from roadsweep.steering.evaluation_data import SteeringEvaluationData

        return SteeringEvaluationData

    def inspect(self, settings: dict[str, Any]) -> Inspection:
        """The drives, their angles, the splits and the crop."""
        from roadsweep.steering.inspection import inspect_steering

        return inspect_steering(settings)

    def report_blocks(self, group: ComparisonGroup) -> list[Block]:
        """The paper's tables, and pictures of the errors."""
        from roadsweep.steering.report import steering_blocks

        return steering_blocks(group)

    def lead(self, winner: Mapping[str, float]) -> list[str]:
        """Whether the winner fails to drive, whatever its error."""
        split = "test" if "test/interventions_per_km" in winner else "val"
        ours, constant = (winner.get(f"{split}/{name}interventions_per_km") for name in ("", "constant_"))
        if not ours or constant is None or ours < _DRIVES_BETTER * constant:
            return []
        return [
            f"The winner drives {'no' if ours >= constant else 'hardly'} better than a constant angle: it needs "
            f"{ours:.3g} interventions per km on the {split} split, and the constant {constant:.3g}. "
            "The recipe that learns to drive is experiment=steering_drive."
        ]

    def caveats(self, results: list[RunResult]) -> list[str]:
        """What the errors, and the replay, cannot show."""
        caveats = []
        replayed = [result for result in results if "val/interventions_per_km" in result.metrics]
        if any(result.config["model"].get("frames", 1) > 1 for result in results if result not in replayed):
            caveats.append(
                "A model that sees several frames can read off how the car is already turning, "
                "so its low offline error does not show that it can drive."
            )
        if any("recovery" in each.config["augment"] and "val/side_response" not in each.metrics for each in replayed):
            caveats.append(
                "These models learned from redrawn frames and are replayed on redrawn frames, and the recording has no "
                "side views to check that by. On a real road they may steer back less."
            )
        return caveats
