"""The recordings that `roadsweep evaluate` scores a steering model on: in the run's units, and not trained on."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from roadsweep.data import copies
from roadsweep.errors import ConfigError, DataError, UserError
from roadsweep.inference.evaluation_data import EvaluationData, Selection, Settings, title_of
from roadsweep.runs.run import data_changes
from roadsweep.runs.targets import build
from roadsweep.steering.data import SteeringData
from roadsweep.steering.driving.calibration import DrivingSettings
from roadsweep.steering.windows import WindowTiming

_UNIT_SETTINGS = ("unit", "positive", "full_lock_degrees", "zero")  # of `data.source`: they make a label an angle
_USUAL_FULL_LOCK = 25  # degrees, as in the shipped configs


class SteeringEvaluationData(EvaluationData):
    """Other recordings are scored whole, unless a split is asked for."""

    adjustable = (
        *EvaluationData.adjustable,
        *(f"driving.{field.name}" for field in fields(DrivingSettings)),
    )

    def select(self, overrides: Sequence[str], split: str | None, config_dir: Path | None = None) -> Selection:
        """Other recordings of the run's format keep the run's units, where the user gives no others."""
        units = self._kept_units(self._changes(overrides))
        kept = [f"data.source.{key}={value}" for key, value in units.items()]
        selection = super().select([*(f"++{setting}" for setting in kept), *overrides], split, config_dir)
        if not units or units == {"full_lock_degrees": _USUAL_FULL_LOCK}:
            return selection
        return replace(selection, warnings=[*selection.warnings, f"Labels are read as in training: {' '.join(kept)}."])

    def other_data(self, settings: Settings, changes: Settings, split: str | None) -> Selection:
        """Frames that were trained on are refused, unless the user has asked for `--split all`."""
        on_purpose, split = split == "all", split or "all"
        if split == "all" and (idle := [key for key in changes if key.startswith(("split", "whole_drives", "fold"))]):
            raise ConfigError(
                f"Every frame is scored, so data.{idle[0]} has no effect. Add --split test or --split val."
            )
        data = _opened(settings, split, timing=WindowTiming.from_card(self.card))
        overlap, was_checked = self._overlap(data, split)
        if overlap and not on_purpose:
            raise DataError(
                f"{title_of(settings)} holds a copy of this run's training data, so the scores would be too good: "
                f"{overlap}. Leave the copy out, or add --split all to score it on purpose."
            )
        warnings = data.warnings()
        if overlap:
            warnings.insert(0, f"The scores include samples that the model was trained on: {overlap}.")
        elif not was_checked:
            warnings.append(
                "The run keeps no thumbnails of its training data, which has moved or changed, "
                "so the scores may include samples that it was trained on."
            )
        return Selection(data, settings, split, title_of(settings), warnings)

    def open(self, settings: Settings, split: str) -> SteeringData:
        """The run's own data."""
        data = _opened(settings, split)
        if reason := self._read_differently(data):
            raise DataError(
                f"{title_of(settings)} is read differently than when this run was trained: {reason}. So its splits "
                "cannot be rebuilt. Train it again, or score other recordings with data=NAME data.root=DIR."
            )
        return data

    def _kept_units(self, changes: Settings) -> Settings:
        source = self.stored.get("source") or {}
        if "data" not in changes or changes["data"] not in (source.get("format"), self.stored["name"]):
            return {}
        kept = {key: source[key] for key in _UNIT_SETTINGS if source.get(key) and f"source.{key}" not in changes}
        if changes.get("source.unit", "normalized") != "normalized":
            kept.pop("full_lock_degrees", None)
        # They become overrides, in which a stored file's text could be an interpolation.
        return {key: value for key, value in kept.items() if isinstance(value, int | float) or str(value).isalpha()}

    def _read_differently(self, data: SteeringData) -> str | None:
        """Why a run of format 1, which has no `content`, no longer matches its data."""
        if "content" in self.card.data or data.fingerprint == self.card.data.get("fingerprint"):
            return None
        return data.identity().get("read_differently")

    def _overlap(self, data: SteeringData, split: str) -> tuple[str | None, bool]:
        """What shows that the scored frames hold training frames, if anything, and whether that could be checked."""
        scored = "test" if split == "all" else split
        data.samples(scored)  # decoding comes first, since it also makes the sketches
        if split == "all" and not data_changes(self.card.data, data.identity()):
            return "it is the recording that the run was trained on", True
        sketches, rows = data.sketches(scored), data.rows(scored)

        was_checked = self.run.signature_file.is_file()
        if was_checked and (matches := copies.find_signature(sketches, self._signature())):
            return f"{data.paths[rows[matches[0].query]]} shows the same as a training frame", True
        # A signature misses short and thinned copies, which the training data itself shows.
        if own := self._training_data():
            trained = "train+val" if self.result.config["retrain"] else "train"
            if matches := copies.find_copied_stretch(sketches, own.sketches(trained)):
                copy, original = rows[matches[0].query], own.rows(trained)[matches[0].reference]
                return f"{data.paths[copy]} shows the same as the training frame {own.paths[original]}", True
            was_checked = was_checked or not self._read_differently(own)
        return None, was_checked

    def _signature(self) -> Any:
        try:
            return np.load(self.run.signature_file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise DataError(f"{self.run.signature_file} is damaged. Restore it or remove it.") from error

    def _training_data(self) -> SteeringData | None:
        """The run's own data, if it is still in place and its reader may be run."""
        try:
            self.require_trusted(self.stored)
            own = _opened(self.changed({}), "test")
        except (UserError, OSError):
            return None
        return own if self._read_differently(own) or not data_changes(self.card.data, own.identity()) else None


def _opened(settings: Settings, split: str, **arguments: Any) -> SteeringData:
    """For the split "all", every drive in use is in the test split."""
    if split == "all":
        drives = build(settings, "source")
        firsts = accumulate(map(len, drives), initial=0)
        limit = settings["max_rows"] or np.inf
        in_use = [drive.name for drive, first in zip(drives, firsts, strict=False) if first < limit]
        arguments |= {"source": drives, "whole_drives": {"test": in_use}, "folds": None}
    data: SteeringData = build({"data": settings}, "data", **arguments)
    return data
