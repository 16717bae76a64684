"""The recordings that `roadsweep evaluate` scores a steering model on."""

from typing import Any

from roadsweep.errors import ConfigError
from roadsweep.inference.evaluation_data import EvaluationData, Selection, Settings
from roadsweep.runs.targets import build


class SteeringEvaluationData(EvaluationData):
    """Other recordings are scored whole, unless a split is asked for."""

    def other_data(self, settings: Settings, changes: Settings, split: str | None) -> Selection:
        split = split or "all"
        if split == "all" and (idle := [key for key in changes if key.startswith(("split", "whole_drives"))]):
            raise ConfigError(
                f"Every frame is scored, so data.{idle[0]} has no effect. Add --split test or --split val."
            )
        return super().other_data(settings, changes, split)

    def open(self, settings: Settings, split: str) -> Any:
        if split != "all":
            return super().open(settings, split)
        drives = build(settings, "source")
        return build({"data": settings}, "data", source=drives, whole_drives={"test": [drive.name for drive in drives]})
