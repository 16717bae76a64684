"""The pairs or scenes that `roadsweep evaluate` scores a depth model on."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from roadsweep.data.samples import Samples
from roadsweep.depth.evaluation import EvaluationScenes
from roadsweep.depth.overlap import refuse_overlap
from roadsweep.depth.protocol import Scoring
from roadsweep.depth.scenes import Scene
from roadsweep.errors import ConfigError
from roadsweep.formats.faults import damage_error
from roadsweep.inference.evaluation_data import EvaluationData, Selection, Settings
from roadsweep.runs.targets import build

SCORING_KEYS = tuple(field.name for field in fields(Scoring))


class DepthEvaluationData(EvaluationData):
    """Other test scenes can be scored without the training pairs."""

    adjustable = ("root", "batch_size", "skip_damaged", *SCORING_KEYS)
    other_data_hint = "data.eval_root=DIR"

    def own_data(self, changes: Settings, split: str | None) -> Selection:
        if split == "all" or not changes.keys() & SCORING_KEYS:
            return super().own_data(changes, split)
        if split == "val":
            raise ConfigError("Validation is scored as it was in training. Leave out --split val, or the settings.")
        return self._other_scenes(changes)

    def other_data(self, settings: Settings, changes: Settings, split: str | None) -> Selection:
        usual = "test" if settings["eval_root"] or settings["synthetic"] else "val"
        return super().other_data(settings, changes, split or usual)

    def open(self, settings: Settings, split: str) -> Any:
        if split == "all":
            raise ConfigError("--split all is for steering: training pairs have no ground truth. Use val or test.")
        return super().open(settings, split)

    def _other_scenes(self, changes: Settings) -> Selection:
        outdated: Settings = {"synthetic": False}
        if changes.get("protocol", "eigen") != "eigen":
            outdated["eval_list"] = None
        settings = self.changed(outdated | changes)
        if not settings["eval_root"]:
            raise ConfigError("These settings are for evaluation scenes: add data.eval_root=DIR.")
        data = ScenesAlone(settings)
        warnings = data.warnings()
        if settings["root"] and Path(settings["root"]).exists():
            self.require_trusted(settings)
            pairs = [pair for pair in build(settings, "source") if pair.left.exists() and pair.right.exists()]
            refuse_overlap(pairs, data.scenes("test"))
        elif settings["root"]:
            warnings.append(f"The training pairs are not at {settings['root']}, so overlap with them was not checked.")
        if self.stored["name"] == "kitti" and settings["protocol"] != self.stored["protocol"]:
            warnings.append(
                "The run was trained under another protocol, whose drives hold some of this one's test scenes."
            )
        if self.stored["focal_px"] and "focal_px" not in changes and settings["eval_root"] != self.stored["eval_root"]:
            warnings.append(
                f"These scenes are scored with the run's camera, data.focal_px={self.stored['focal_px']}. "
                "For another, set data.focal_px and data.baseline_m; "
                "null for both takes it from calibration files or KITTI's widths."
            )
        return Selection(data, settings, "test", f"{settings['eval_root']} ({settings['protocol']} protocol)", warnings)


class ScenesAlone:
    """What evaluation takes from StereoData, with a test split alone."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.batch_size = settings["batch_size"]
        self._evaluation = EvaluationScenes(Scoring(**{key: settings[key] for key in SCORING_KEYS}))
        self._test = self._evaluation.split(settings["height"], settings["width"])
        self._faults = self._evaluation.faults + self._test.faults
        if self._faults and not settings["skip_damaged"]:
            raise damage_error(self._faults)

    def samples(self, split: str) -> Samples:
        return self._test.samples

    def scenes(self, split: str) -> list[Scene]:
        return self._test.scenes

    def describe(self) -> dict[str, Any]:
        return {"skipped": len(self._faults)}

    def warnings(self) -> list[str]:
        return self._evaluation.warnings(scored=len(self._test.scenes))
