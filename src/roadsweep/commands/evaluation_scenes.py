"""Depth test scenes on their own, for scoring a model whose training pairs are elsewhere."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from roadsweep.data.cache import cached_frames, stamp
from roadsweep.data.samples import Samples
from roadsweep.data.stereo_scenes import Scene
from roadsweep.data.stereo_scoring import Scoring
from roadsweep.errors import DataError
from roadsweep.formats.drive import Fault, damage_error

SCORING_KEYS = tuple(field.name for field in fields(Scoring))


class EvaluationScenes:
    """What scoring takes from StereoData, with a test split alone."""

    def __init__(self, settings: dict[str, Any]) -> None:
        folders: dict[str, Any] = {key: Path(settings[key]) for key in ("eval_root", "eval_list") if settings[key]}
        scenes, faults = Scoring(**{key: settings[key] for key in SCORING_KEYS} | folders).test_scenes()
        images = [scene.left for scene in scenes]
        if not scenes:
            raise DataError(f"No scene under {settings['eval_root']} can be scored. The first fault is {faults[0]}")
        frames, problems = cached_frames(images, stamp(images), settings["height"], settings["width"])
        found = [Fault(s.left, None, problems[row]) if row in problems else s.fault() for row, s in enumerate(scenes)]
        self.faults = faults + [fault for fault in found if fault]
        if self.faults and not settings["skip_damaged"]:
            raise damage_error(self.faults)
        rows = [row for row, fault in enumerate(found) if not fault]
        self.batch_size, self._scenes = settings["batch_size"], [scenes[row] for row in rows]
        self._samples = Samples(frames, np.array(rows, np.intp).reshape(-1, 1), np.zeros(len(rows), np.float32))

    def samples(self, split: str) -> Samples:
        return self._samples

    def scenes(self, split: str) -> list[Scene]:
        return self._scenes

    def describe(self) -> dict[str, Any]:
        return {"skipped": len(self.faults)}
