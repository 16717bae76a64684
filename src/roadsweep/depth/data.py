"""Stereo pairs, split and checked, as samples to train on and scenes to score."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from roadsweep.data.cache import cached_folder, content_hash, stamp
from roadsweep.data.samples import Samples, spread
from roadsweep.depth import leaks
from roadsweep.depth.cameras import CalibratedCameras, Cameras, given_camera
from roadsweep.depth.pairs import (
    PairImages,
    cached_matches,
    clip_geometries,
    geometry_error,
    geometry_warnings,
    view_rows,
)
from roadsweep.depth.protocol import EvaluationScenes, ProtocolSettings
from roadsweep.depth.rig import TrainingView
from roadsweep.depth.scenes import MIN_DISPARITY, Scene, SceneSplit
from roadsweep.depth.validation import ValidationPairs, split_pairs
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.faults import Fault, damage_error, list_faults
from roadsweep.formats.stereo import StereoPair, StereoPairs
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.formats.synthetic_stereo import write_evaluation, write_pairs
from roadsweep.formats.video import frame_half
from roadsweep.stereo.checks import Geometry
from roadsweep.stereo.metrics import Crop

BASELINE_PAIRS = 32  # training pairs that the row baseline is fitted on
SYNTHETIC_TEST_SCENES = 12
_SYNTHETIC_VERSION = 1  # raise it when the rendering changes


@dataclass(frozen=True)
class _Decoded:
    """The splits, less the damage that only decoding shows."""

    frames: np.ndarray  # uint8 (2 × pairs, H, W, 3)
    training: dict[str, np.ndarray]  # the pairs of "train" and "train+val"
    scored: dict[str, SceneSplit]  # "val" and "test"
    faults: list[Fault]


class StereoData:
    """Every argument is explained in conf/data/base_stereo.yaml.

    Construction reads image headers and a few pairs. The rest are decoded when they are first needed.
    `trained` is for scoring a model that was trained on other data.
    """

    def __init__(
        self,
        source: Sequence[StereoPair],
        *,
        name: str,
        root: str | None,
        synthetic: bool,
        batch_size: int,
        height: int,
        width: int,
        hints: bool,
        val_fraction: float,
        max_val_pairs: int,
        eval_root: str | None,
        protocol: str | None,
        eval_list: str | None,
        laser_cap_m: float,
        laser_crop: Crop,
        focal_px: float | None,
        baseline_m: float | None,
        skip_damaged: bool,
        check_geometry: bool,
        eval_focal_px: float | None = None,
        eval_baseline_m: float | None = None,
        folds: int | None = None,
        fold: int = 0,
        calibration: str | None = None,
        crop_top: float = 0,
        crop_bottom: float = 0,
        trained: TrainingView | None = None,
    ) -> None:
        if not 0 < val_fraction <= 0.5 or max_val_pairs < 1:
            raise ConfigError("data.val_fraction must be above 0 and at most 0.5, and data.max_val_pairs at least 1.")
        if synthetic and protocol and eval_root is None:
            eval_root = str(synthetic_eval_root())
        self.name, self.root, self.synthetic = name, root, synthetic
        self.batch_size, self.height, self.width = batch_size, height, width
        self.skip_damaged, self.hints, self.max_val_pairs = skip_damaged, hints, max_val_pairs
        self.protocol = ProtocolSettings(protocol, eval_root, eval_list, laser_cap_m, laser_crop)
        for_pairs = None if calibration else given_camera(focal_px, baseline_m)
        for_scenes = given_camera(eval_focal_px, eval_baseline_m, "data.eval_")
        if for_scenes and not eval_root:
            raise ConfigError("data.eval_focal_px is for test scenes: add data.eval_root=DIR, or use data.focal_px.")

        self.images = PairImages(source, calibration, (crop_top, crop_bottom))
        self.rig = self.images.rig
        self._left_out = source.left_out if isinstance(source, StereoPairs) else []
        pair_width = self.images.size(self.images.usable[0])[1] if len(self.images.usable) else None
        self.cameras = Cameras(for_pairs, for_scenes, pair_width)
        if self.rig.calibration:
            self.cameras = CalibratedCameras(self.rig.calibration, focal_px, baseline_m, for_scenes)
        self.evaluation = EvaluationScenes(self.protocol, self.cameras)
        self.header_faults = self.images.faults + self.evaluation.faults
        if self.header_faults and not skip_damaged:
            raise damage_error(self.header_faults)

        self.train_indices, self._held_out = split_pairs(self.images, val_fraction, folds, fold)
        self.validation = ValidationPairs(self.images, self._held_out, max_val_pairs, self.protocol, self.cameras)
        self.trained = trained or self._own_view()
        self.trained.require_baseline(self.evaluation.scenes)
        leaks.refuse_shared_files(self.images.select(self.images.usable), self.evaluation.scenes)
        if check_geometry and (error := geometry_error(self.geometries, self.rig)):
            raise error

    def samples(self, split: str) -> Samples:
        """Both views for "train" and "train+val"; the left view alone for "val" and "test"."""
        if split in self._decoded.scored:
            return self._decoded.scored[split].samples
        indices = self._training[split]
        targets = self._matches(indices) if self.hints else np.zeros(len(indices), np.float32)
        return Samples(self._decoded.frames, view_rows(indices), {"hints": targets})

    def scenes(self, split: str) -> list[Scene]:
        """For "val" or "test", in the order of the samples."""
        return self._decoded.scored[split].scenes

    def row_baseline(self) -> np.ndarray:
        """(height,): the median disparity that matching finds in each image row of some training pairs."""
        matches = self._matches(spread(self._training["train"], BASELINE_PAIRS))
        return _row_medians(matches[:, 0])

    def identity(self) -> dict[str, str]:
        """Hashes of the pairs, validation's references and the test scenes: of names and sizes, and of their bytes."""
        return dict(self._identity)

    def signature(self, split: str) -> np.ndarray:
        """(at most 2,048, 24, 32): sketches of "train" or "train+val", by which `evaluate` knows copies of them."""
        pairs = self.train_indices if split == "train" else self.images.usable
        return leaks.TrainingImages.of(self.images, pairs).signature()

    def counts(self) -> dict[str, int]:
        """The pairs that are trained on, and the scenes that are scored."""
        return {"train": len(self._training["train"]), "val": len(self.scenes("val")), "test": len(self.scenes("test"))}

    def preprocessing(self) -> dict[str, Any]:
        """The input's size, with any crop, the left camera's `rectification`, and its half of a side-by-side video."""
        steps: dict[str, Any] = {"height": self.height, "width": self.width}
        first = self.images.usable[0]
        if half := frame_half(self.images.pairs[first].left):
            steps["side_by_side"] = {"half": half, "half_size": list(self.images.size(first))}
        if self.rig.calibration:
            steps["rectification"] = self.rig.calibration.rectification.card()
        if any(self.rig.crop):
            steps["crop_top"], steps["crop_bottom"] = self.rig.crop
        return steps

    def describe(self) -> dict[str, Any]:
        """The identity, how validation is scored, the pairs' `camera` if known, and a calibrated or cropped `rig`."""
        camera = self.validation.camera
        return {
            **self.identity(),
            "synthetic": self.synthetic,
            "protocol": self.protocol.protocol,
            "validation_reference": self.validation.reference,
            "validation_clips": sorted({scene.clip for scene in self.scenes("val")}),
            "skipped": len(self.header_faults) + len(self._decoded.faults),
            **({"camera": asdict(camera)} if camera else {}),
            **({"rig": self._own_view().description()} if self.rig.key else {}),
        }

    def warnings(self) -> list[str]:
        """What is left out or in doubt. This decodes the images."""
        found = self.pair_warnings() + self.evaluation.warnings(scored=len(self.scenes("test")))
        found += self.trained.warnings(self.evaluation.scenes) + self.copy_warnings()
        if skipped := len(self.images.pairs) - len(self._decoded.training["train+val"]):
            found.append(
                f"{skipped:,} of the {len(self.images.pairs):,} pairs are left out, since a view is missing or "
                "damaged. `roadsweep inspect` lists the files to mend."
            )
        return found

    def pair_warnings(self) -> list[str]:
        """What the reader left out, and doubts about the rig. These need only a few images decoded."""
        remarks = self.rig.calibration.remarks if self.rig.calibration else []
        return self._left_out + remarks + self.cameras.warnings() + geometry_warnings(self.geometries)

    def copy_warnings(self) -> list[str]:
        """Of single held-out images that copy training images. This decodes the images."""
        if not (copies := self._held_out_copies.strays):
            return []
        return [
            f"{len(copies):,} of the {len(self._held_out):,} held-out images look the same as a training image, which "
            f"flatters validation: {copies[0].scored} is like {copies[0].training}. Take such pairs out of data.root."
        ]

    def refuse_leaks(self, split: str) -> None:
        """Raise DataError if "val" or "test" copies the training pairs. This decodes the images."""
        if split == "test":
            leaks.refuse_copied_scenes(self.images, self.evaluation)
        elif copies := self._held_out_copies.clips:
            raise leaks.overlap_error(copies, "the validation pairs", "Take one of the two copies out of data.root.")

    @cached_property
    def geometries(self) -> dict[str, Geometry]:
        """The matched corners of the clips that were sampled."""
        return clip_geometries(self.images.select(self.images.usable), self.rig)

    @cached_property
    def _decoded(self) -> _Decoded:
        """Decode everything and try every reference, so that no fault waits until training has ended."""
        pairs = self.images.decode(self.height, self.width)
        train = np.intersect1d(self.train_indices, pairs.sound)
        val = self.trained.converted(self.validation.split(pairs))
        test = self.trained.fitted(self.evaluation.split(self.height, self.width))
        faults = pairs.faults + val.faults + test.faults
        if val.faults and not val.scenes:  # skipping them would not help
            raise DataError(
                f"None of the validation pairs can be scored against {self.validation.reference}:\n"
                f"{list_faults(val.faults)}\nCheck them with `roadsweep inspect`, or change data.val_fraction."
            )
        if faults and not self.skip_damaged:
            raise damage_error(faults)
        if not (len(train) and val.scenes):
            raise DataError(f"Skipping the damage leaves a split empty. The first fault is {faults[0]}")
        return _Decoded(pairs.frames, {"train": train, "train+val": pairs.sound}, {"val": val, "test": test}, faults)

    @cached_property
    def _training(self) -> dict[str, np.ndarray]:
        """The pairs of "train" and "train+val". Nothing is trained on before both scored splits are found clean."""
        training = self._decoded.training
        self.refuse_leaks("val")
        self.refuse_leaks("test")
        return training

    @cached_property
    def _held_out_copies(self) -> leaks.HeldOutCopies:
        return leaks.held_out_copies(self.images, self.train_indices, self._held_out)

    @cached_property
    def _identity(self) -> dict[str, str]:
        val = self.images.select(self.validation.indices)
        references = [path for pair in val for path in (pair.calibration, pair.scan) if path]
        references += [path for scene in self.evaluation.scenes for path in (scene.left, scene.origin)]
        fingerprint = self.images.stamp.fingerprint + self.rig.key
        if given := [index for index, pair in enumerate(self.images.pairs) if pair.held_out]:
            fingerprint += f" held out {given}"
        content = content_hash(self.images.paths, self.images.stamp)
        if references:
            stamped = stamp(references)
            fingerprint += stamped.fingerprint
            content += content_hash(references, stamped)
        return {"fingerprint": _short_hash(fingerprint), "content": _short_hash(content)}

    def _matches(self, indices: np.ndarray) -> np.ndarray:
        return cached_matches(self.images.select(indices), self.height, self.width, self.rig)

    def _own_view(self) -> TrainingView:
        camera, calibrated = self.validation.camera, self.rig.calibration is not None
        height, width = self.rig.rectified_size(self.images.size(self.images.usable[0]))
        baseline_m = camera.baseline_m if camera and calibrated else None
        return TrainingView(camera, calibrated, baseline_m, self.rig.crop, height / width)


def synthetic_pairs(pairs: int) -> list[StereoPair]:
    """So many rendered pairs of 384×128, in clips of 10. They are kept in the cache."""
    if pairs < 2:
        raise ConfigError(f"data.source.pairs={pairs} is too few: one pair trains and one validates, at the least.")
    folder = cached_folder(f"synthetic-stereo{_SYNTHETIC_VERSION}-{pairs}", partial(write_pairs, pairs=pairs))
    return read_stereo_folder(folder)


def synthetic_eval_root() -> Path:
    """The folder of the rendered test scenes, in the layout of KITTI 2015."""
    write = partial(write_evaluation, scenes=SYNTHETIC_TEST_SCENES)
    return cached_folder(f"synthetic-stereo{_SYNTHETIC_VERSION}-test", write)


def _row_medians(disparities: np.ndarray) -> np.ndarray:
    """(H,) from (n, H, W) with 0 where unknown. Rows without a match take after their neighbours."""
    known = [row[row > 0].astype(np.float32) for row in disparities.swapaxes(0, 1)]
    rows = [index for index, values in enumerate(known) if values.size]
    medians = [np.median(known[index]) for index in rows]
    filled = np.interp(np.arange(len(known)), rows, medians) if rows else np.zeros(len(known))
    return np.maximum(filled, MIN_DISPARITY).astype(np.float32)


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
