"""The pairs or scenes that `roadsweep evaluate` scores a depth model on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from roadsweep.data.cache import SKETCH_SHAPE
from roadsweep.data.samples import Samples
from roadsweep.depth.cameras import Cameras, UnknownCameraError, given_camera
from roadsweep.depth.data import StereoData
from roadsweep.depth.leaks import SIGNATURE_IMAGES, TrainingImages, overlap_error, shared_drives
from roadsweep.depth.pairs import PairImages, view_rows
from roadsweep.depth.protocol import LISTED, PROTOCOL_KEYS, EvaluationScenes, ProtocolSettings
from roadsweep.depth.rig import TrainingView
from roadsweep.depth.scenes import Scene, SceneSplit
from roadsweep.depth.validation import ValidationPairs, split_pairs
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.faults import damage_error
from roadsweep.formats.kitti_raw import TRAINING_DRIVES
from roadsweep.formats.stereo import StereoPair
from roadsweep.inference.evaluation_data import EvaluationData, Selection, Settings, title_of
from roadsweep.runs.targets import build

_CAMERA_KEYS = ("focal_px", "baseline_m")
_SCENE_CAMERA_KEYS = ("eval_focal_px", "eval_baseline_m")
_SCENE_KEYS = (*PROTOCOL_KEYS, *_CAMERA_KEYS, *_SCENE_CAMERA_KEYS)
_ON_PURPOSE = "Take the copies out, or score the training data on purpose with --split all."


class ScoredScenes:
    """What a scorer takes from StereoData, for some scenes alone. They stand as the test split."""

    def __init__(self, split: SceneSplit, batch_size: int, skipped: int, skip_damaged: bool) -> None:
        if split.faults and not skip_damaged:
            raise damage_error(split.faults)
        self.batch_size, self._split, self._skipped = batch_size, split, skipped + len(split.faults)

    def samples(self, split: str) -> Samples:
        """The scenes' left images."""
        return self._split.samples

    def scenes(self, split: str) -> list[Scene]:
        """In the order of the samples."""
        return self._split.scenes

    def describe(self) -> dict[str, Any]:
        """How many were left out as damaged."""
        return {"skipped": self._skipped}


class DepthEvaluationData(EvaluationData):
    """Other test scenes can be scored without the training pairs. Copies of those need `--split all`."""

    adjustable = ("root", "batch_size", "skip_damaged", "calibration", "crop_top", "crop_bottom", *_SCENE_KEYS)
    other_data_hint = "data.eval_root=DIR"

    def own_data(self, changes: Settings, split: str | None) -> Selection:
        """The run's own splits, or with any setting of the test scenes, those scenes."""
        if changes.keys() & _SCENE_KEYS:
            if split == "val":
                raise ConfigError("Validation is scored as it was in training. Leave out --split val, or the settings.")
            return self._other_scenes(changes, split or "test")
        selection = super().own_data(changes, split)
        if split == "all":
            data, warnings = _all_pairs(selection.data, selection.warnings)
            return Selection(data, selection.settings, split, selection.title, warnings)
        selection.data.refuse_leaks(selection.split)
        return selection

    def other_data(self, settings: Settings, changes: Settings, split: str | None) -> Selection:
        """The test scenes of data that the user has named, or else its validation pairs, or with `all`, all pairs."""
        chosen = split or ("test" if settings["eval_root"] or settings["synthetic"] else "val")
        of_scenes = chosen == "test" or (chosen == "all" and settings["eval_root"])
        if of_scenes and "focal_px" in changes and settings["eval_root"] and not settings.get("eval_focal_px"):
            settings = settings | {"eval_focal_px": settings["focal_px"], "eval_baseline_m": settings["baseline_m"]}
        data = self.open(settings, chosen)
        warnings = data.warnings()  # this decodes the images, which fills their sketches
        if of_scenes:
            warnings += self._check_scenes(data.evaluation, self.stored, on_purpose=chosen == "all")
            return Selection(data, settings, chosen, title_of(settings), warnings)

        # Unless the user asks for one split, a copy anywhere shows that these pairs are not other data.
        pairs = data.validation.indices if split == "val" else data.images.usable
        rows = view_rows(pairs)[:, 0]
        sketches, paths = data.images.sketches()[rows], [data.images.paths[row] for row in rows]
        warnings += _TrainedOn(self, self.stored).check(sketches, paths, on_purpose=chosen == "all")
        if chosen == "all":
            data, warnings = _all_pairs(data, warnings)
        return Selection(data, settings, chosen, title_of(settings), warnings)

    def open(self, settings: Settings, split: str) -> Any:
        """The StereoData, whatever the split."""
        return build({"data": settings}, "data", trained=TrainingView.of_run(self.card.data, self.card.preprocessing))

    def _other_scenes(self, changes: Settings, split: str) -> Selection:
        outdated: Settings = {"synthetic": False}
        if changes.get("protocol", LISTED[0]) not in LISTED:
            outdated["eval_list"] = None
        settings = self.changed(outdated | changes)
        if not settings["eval_root"]:
            raise ConfigError("These settings are for evaluation scenes: add data.eval_root=DIR.")

        trained = TrainingView.of_run(self.card.data, settings)
        if trained.calibrated and "baseline_m" in changes and "focal_px" not in changes:  # alone, it is the rig's
            trained = replace(trained, baseline_m=changes["baseline_m"])
            changes = {key: value for key, value in changes.items() if key != "baseline_m"}
        protocol = ProtocolSettings(**{key: settings[key] for key in PROTOCOL_KEYS})
        try:
            evaluation = EvaluationScenes(protocol, self._cameras(settings, changes))
        except UnknownCameraError as error:
            raise UnknownCameraError(error.cause, prefix="data.") from None
        if evaluation.faults and not settings["skip_damaged"]:
            raise damage_error(evaluation.faults)
        scenes = trained.fitted(evaluation.split(settings["height"], settings["width"]))
        data = ScoredScenes(scenes, settings["batch_size"], len(evaluation.faults), settings["skip_damaged"])

        warnings = evaluation.warnings(scored=len(scenes.scenes)) + trained.warnings(evaluation.scenes)
        training = self.changed({"root": changes["root"]}) if "root" in changes else self.stored
        warnings += self._check_scenes(evaluation, training, on_purpose=split == "all")
        drives = TRAINING_DRIVES[settings["protocol"]]
        if self.stored["name"] == "kitti" and drives != TRAINING_DRIVES.get(self.stored["protocol"]):
            warnings.append(
                "The run was trained under another protocol, whose drives hold some of this one's test scenes."
            )
        return Selection(data, settings, split, f"{settings['eval_root']} ({settings['protocol']} protocol)", warnings)

    def _cameras(self, settings: Settings, changes: Settings) -> Cameras:
        """A camera on the command line is for the scenes. Those of the run hold for its own scenes alone."""
        for keys, prefix in (_SCENE_CAMERA_KEYS, "data.eval_"), (_CAMERA_KEYS, "data."):
            if changes.keys() & keys:
                return Cameras(for_scenes=given_camera(changes.get(keys[0]), changes.get(keys[1]), prefix))
        is_calibrated = self.stored.get("calibration")  # then scenes never borrow the pairs' camera
        for_pairs = None if is_calibrated else given_camera(self.stored["focal_px"], self.stored["baseline_m"])
        own_root = self.stored["eval_root"]
        if not own_root or Path(own_root).resolve() != Path(settings["eval_root"]).resolve():
            return Cameras(for_pairs)
        for_scenes = given_camera(self.stored.get("eval_focal_px"), self.stored.get("eval_baseline_m"))
        pair_width = for_pairs.focal_px / self.card.data["camera"]["focal"] if for_pairs else None
        return Cameras(for_pairs, for_scenes, pair_width)

    def _check_scenes(self, evaluation: EvaluationScenes, training: Settings, on_purpose: bool) -> list[str]:
        if not evaluation.scenes:
            return []
        trained_on = _TrainedOn(self, training)
        warnings = trained_on.check(evaluation.sketches(), evaluation.images, on_purpose)
        if drives := shared_drives(trained_on.pairs, evaluation.scenes):
            cause = f"The training pairs overlap the evaluation scenes: both come from {', '.join(drives)}."
            if not on_purpose:
                raise DataError(f"{cause} Take those drives out of data.eval_list, or add --split all.")
            warnings.append(cause)
        return warnings


class _TrainedOn:
    """The images that a run was trained on: its pairs if they are in place and unchanged, else its signature."""

    def __init__(self, chooser: EvaluationData, settings: Settings) -> None:
        self.root, self.pairs = settings["root"], list[StereoPair]()
        signature = _read_signature(chooser.run.signature_file)
        self.images = None if signature is None else TrainingImages(signature)
        self.is_whole = signature is not None and len(signature) < SIGNATURE_IMAGES
        if not (settings["synthetic"] or (self.root and Path(self.root).exists())):
            return
        chooser.require_trusted(settings)
        with suppress(DataError, ConfigError):  # what is left of the pairs cannot be read: `check` says so
            images = PairImages(build(settings, "source"))
            train = images.usable
            if not chooser.result.config["retrain"]:
                train, _ = split_pairs(images, settings["val_fraction"], settings.get("folds"), settings.get("fold", 0))
            in_place = TrainingImages.of(images, train)
            if signature is None or np.array_equal(signature, in_place.signature()):
                self.images, self.pairs, self.is_whole = in_place, images.select(train), True

    def check(self, sketches: np.ndarray, paths: Sequence[Path], on_purpose: bool) -> list[str]:
        """Refuse copies among these images, unless they are scored on purpose. Returns what the user must know."""
        absent = f"The training pairs are not at {self.root} as they were"
        if self.images is None:
            return [f"{absent}, so overlap with them was not checked."]
        if copies := self.images.copies_among(sketches, paths):
            if not on_purpose:
                raise overlap_error(copies, "this data", _ON_PURPOSE)
            return [f"The scores include samples that the model was trained on: {len(copies):,} copies were found."]
        if self.is_whole:
            return []
        return [f"{absent}, so overlap was checked with only {SIGNATURE_IMAGES:,} of their images."]


def _read_signature(path: Path) -> np.ndarray | None:
    """None for a run that has no sound one, such as a run of format 1."""
    with suppress(OSError, ValueError, EOFError):
        signature = np.load(path, allow_pickle=False)
        if signature.dtype == np.uint8 and signature.shape[1:] == SKETCH_SHAPE:
            return signature
    return None


def _all_pairs(data: StereoData, warnings: list[str]) -> tuple[ScoredScenes, list[str]]:
    """The pairs of every split, scored as validation scores them, and `warnings` with any that this adds."""
    usable = data.images.usable
    chosen = ValidationPairs(data.images, usable, data.max_val_pairs, data.protocol, data.cameras)
    scenes = data.trained.converted(chosen.split(data.images.decode(data.height, data.width)))
    if len(chosen.indices) < len(usable):
        warnings = [
            *warnings,
            f"{len(chosen.indices):,} of the {len(usable):,} pairs are scored, evenly spaced, against "
            f"{chosen.reference}. Beside data=NAME, data.max_val_pairs raises the limit.",
        ]
    return ScoredScenes(scenes, data.batch_size, len(data.images.faults), data.skip_damaged), warnings
