"""Depth: predicting disparity from one image, taught by stereo pairs, after Godard et al. and Peng et al."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from roadsweep.errors import ConfigError
from roadsweep.task import Metric, MetricName, Task, is_amount, refuse_parts, require

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from roadsweep.depth.data import StereoData
    from roadsweep.inference.evaluation_data import EvaluationData
    from roadsweep.inference.predictor import Predictor
    from roadsweep.reports.groups import ComparisonGroup
    from roadsweep.reports.inspection import Inspection
    from roadsweep.reports.page import Block
    from roadsweep.runs.evaluation import OutsideMethod, OutsideScores
    from roadsweep.runs.run import RunFolder, RunResult
    from roadsweep.training.module import TaskModule
    from roadsweep.training.scoring import Scorer

POST_PROCESSINGS = ("none", "flip", "edge_guided")  # of disparities; each has test metrics of its own
MEDIAN_SCALED = "median_scaled"  # stands in their place where the ground truth set each map's scale
# What the numbers in another method's maps may stand for.
MAP_VALUES = {
    "depth": "depth in metres",
    "inverse-depth": "inverse depth, in 1 / metres",
    "pixels": "disparity in the map's own pixels",
    "image-pixels": "disparity in pixels of the full-size image",
    "fraction": "disparity as a fraction of the width",
}

_NEEDS_HINTS = {"roadsweep.stereo.StereoLoss": False, "roadsweep.stereo.HintedLoss": True}
# These choose the scored samples or change their scores, and the data's fingerprint need not show them.
_COMPARED_SETTINGS = ("protocol", "laser_cap_m", "laser_crop", "focal_px", "baseline_m", "val_fraction")
_COMPARED_IF_SET = ("eval_focal_px", "eval_baseline_m")  # so that a run without them compares with one of format 1
_RIG_DEFAULTS = {"calibration": None, "crop_top": 0, "crop_bottom": 0}


def metric_name(split: str, method: str, metric: str) -> str:
    """Such as `test/flip/abs_rel`. `method` is one of `POST_PROCESSINGS`, or "constant" for the trivial baseline."""
    variant = None if method in ("none", "constant") else method
    return str(MetricName(split, metric, variant, constant=method == "constant"))


class DepthTask(Task):
    """A network maps images (N, 3, H, W) in [0, 1] to four disparities (N, 2, h, w), finest first."""

    name = "depth"
    metrics = (
        Metric("abs_rel", label="Abs Rel"),
        Metric("sq_rel", "metres", label="Sq Rel"),
        Metric("rms", "metres", label="RMSE"),
        Metric("log_rms", label="RMSE log"),
        Metric("d1_all", "percent", label="D1-all"),
        Metric("a1", higher_is_better=True, label="δ < 1.25"),
        Metric("a2", higher_is_better=True, label="δ < 1.25²"),
        Metric("a3", higher_is_better=True, label="δ < 1.25³"),
    )
    monitor = "val/abs_rel"
    baseline = "a fixed disparity for each image row"
    variants = POST_PROCESSINGS[1:]
    variant_kind = "post-processing"
    output_units = "disparity as a fraction of the image width"

    def module_class(self) -> type[TaskModule]:
        """One that trains on both views of each pair."""
        from roadsweep.depth.module import DepthModule

        return DepthModule

    def fit_baseline(self, data: StereoData, split: str) -> list[float]:
        """The median matched disparity of each image row."""
        return data.row_baseline().tolist()

    def scorer(self, data: StereoData, split: str, baseline: list[float]) -> Scorer:
        """Against each scene's ground truth, laser scan or stereo matches."""
        from roadsweep.depth.scoring import DepthScorer

        return DepthScorer(data, split, baseline)

    def evaluation_scorer(self, data: StereoData, split: str, baseline: list[float], **options: Any) -> Scorer:
        """With `median_scaling`, it scores that too."""
        from roadsweep.depth.scoring import DepthScorer

        return DepthScorer(data, split, baseline, **options)

    def comparability_key(self, settings: Mapping[str, Any], description: Mapping[str, Any]) -> dict[str, Any]:
        """The scoring's settings, and what validation is scored against."""
        compared = {f"data.{key}": settings.get(key) for key in _COMPARED_SETTINGS}
        compared |= {f"data.{key}": settings[key] for key in _COMPARED_IF_SET if settings.get(key)}
        return compared | {"reference": description.get("validation_reference")}

    def check_parts(self, settings: Mapping[str, Any]) -> None:
        """Refuse steering's parts, and hints without the loss that uses them."""
        steering_losses = ("torch.nn.MSELoss", "torch.nn.L1Loss", "torch.nn.HuberLoss")
        loss = settings.get("loss._target_")
        refuse_parts(settings, ("roadsweep.steering.",), self.name, "steering")
        refuse_parts({"loss._target_": loss}, steering_losses, self.name, "steering")
        if loss in _NEEDS_HINTS and _NEEDS_HINTS[loss] != settings.get("data.hints"):
            raise ConfigError("data.hints goes with loss=hinted, which sets it. Give that alone, or neither.")

    def complete(self, config: dict[str, Any]) -> None:
        """Take out the rig's settings where they do nothing, so that stored runs which lack them stay the same."""
        for key, default in _RIG_DEFAULTS.items():
            if config["data"].get(key, default) == default:
                config["data"].pop(key, None)

    def check_settings(self, settings: Mapping[str, Any]) -> None:
        """Refuse negative weights of the loss's terms, and a crop that leaves nothing."""
        crop = ["data.crop_top", "data.crop_bottom"]
        require(settings, crop, is_amount, "a share of the height, from 0")
        if sum(settings.get(key, 0) for key in crop) >= 1:
            raise ConfigError("data.crop_top and data.crop_bottom are shares of the height, together below 1.")
        require(settings, ["data.baseline_m"], lambda m: m is None or (is_amount(m) and m > 0), "above 0, or null")
        require(settings, ["loss.alpha_ap", "loss.alpha_ds", "loss.alpha_lr"], is_amount, "a number from 0")

    def check_output(self, output: Any, inputs: Any) -> None:
        """Refuse anything but a list of (N, 2, h, w)."""
        shapes = [tuple(each.shape) for each in output] if isinstance(output, list | tuple) else []
        if not shapes or any(len(shape) != 4 or shape[:2] != (len(inputs), 2) for shape in shapes):
            raise ConfigError(
                f"For {len(inputs)} images, the network must return a list of disparities ({len(inputs)}, 2, h, w), "
                f"finest first. It returns {shapes or type(output).__name__}."
            )

    def sample_scores(self, table: pd.DataFrame, metric: str) -> pd.DataFrame | None:
        """Each scene's score under the metric's post-processing."""
        from roadsweep.depth.report import sample_scores

        return sample_scores(table, metric)

    def predictor_class(self) -> type[Predictor]:
        """One that gives disparity, and depth in metres if the camera is known."""
        from roadsweep.depth.prediction import DepthPredictor

        return DepthPredictor

    def evaluation_data_class(self) -> type[EvaluationData]:
        """One that can also score other test scenes, without the pairs."""
        from roadsweep.depth.evaluation_data import DepthEvaluationData

        return DepthEvaluationData

    def inspect(self, settings: dict[str, Any]) -> Inspection:
        """Clips, splits, cameras and geometry."""
        from roadsweep.depth.inspection import inspect_stereo

        return inspect_stereo(settings)

    def report_blocks(self, group: ComparisonGroup) -> list[Block]:
        """Every post-processing, the map of the loss weights, and sample disparities."""
        from roadsweep.depth.report import depth_blocks

        return depth_blocks(group)

    def sample_blocks(self, methods: Mapping[str, Sequence[RunFolder]], split: str) -> list[Block]:
        """The first method's worst scenes, typical ones, and the error by distance."""
        from roadsweep.depth.pictures import gallery_blocks

        return gallery_blocks(methods, split)

    def score_outside(self, folder: Path, changes: Mapping[str, Any], **options: Any) -> OutsideScores:
        """Disparity or depth maps, matched to the test scenes by name."""
        from roadsweep.depth.outside import score_maps

        return score_maps(folder, changes, **options)

    def outside_obstacle(self, method: OutsideMethod, run: RunFolder, result: RunResult) -> str | None:
        """Other scenes, or the same ones with another ground truth, camera, cap or crop."""
        from roadsweep.depth.outside import difference_of_tests

        return difference_of_tests(method, run, result)
