"""Depth test scenes on their own, for scoring a model whose training pairs are elsewhere."""

from dataclasses import fields
from typing import Any

from roadsweep.data.samples import Samples
from roadsweep.data.stereo_evaluation import EvaluationScenes
from roadsweep.data.stereo_scenes import Scene
from roadsweep.data.stereo_scoring import Scoring
from roadsweep.formats.faults import damage_error

SCORING_KEYS = tuple(field.name for field in fields(Scoring))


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
