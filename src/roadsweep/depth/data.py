"""Stereo pairs, split and checked, as samples to train on and scenes to score."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from roadsweep.data.cache import cached_folder, stamp
from roadsweep.data.samples import Samples, spread
from roadsweep.depth.evaluation import EvaluationScenes
from roadsweep.depth.geometry import clip_geometries, geometry_error, geometry_warnings
from roadsweep.depth.images import PairImages, view_rows
from roadsweep.depth.matches import cached_matches, row_medians
from roadsweep.depth.overlap import refuse_lookalikes, refuse_overlap
from roadsweep.depth.protocol import Scoring
from roadsweep.depth.scenes import Scene, SceneSplit
from roadsweep.depth.split import split_clips
from roadsweep.depth.validation import ValidationPairs
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.faults import Fault, damage_error
from roadsweep.formats.images import image_size
from roadsweep.formats.stereo import StereoPair
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.formats.synthetic_stereo import write_evaluation, write_pairs
from roadsweep.stereo.checks import Geometry
from roadsweep.stereo.metrics import Crop

BASELINE_PAIRS = 32  # training pairs that the row baseline is fitted on
SYNTHETIC_TEST_SCENES = 12
_SYNTHETIC_VERSION = 1  # raise it when the rendering changes


@dataclass(frozen=True)
class _Decoded:
    """The splits, less the damage that only decoding shows."""

    frames: np.ndarray
    training: dict[str, np.ndarray]  # the pairs of "train" and "train+val"
    scored: dict[str, SceneSplit]  # "val" and "test"
    faults: list[Fault]


class StereoData:
    """Every argument is explained in conf/data/base_stereo.yaml.

    Construction reads image headers and a few pairs. The rest are decoded when they are first needed.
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
    ) -> None:
        if not 0 < val_fraction <= 0.5 or max_val_pairs < 1:
            raise ConfigError("data.val_fraction must be above 0 and at most 0.5, and data.max_val_pairs at least 1.")
        if synthetic and protocol and eval_root is None:
            eval_root = str(synthetic_eval_root())
        self.name, self.root, self.synthetic = name, root, synthetic
        self.batch_size, self.height, self.width = batch_size, height, width
        self.skip_damaged, self.hints = skip_damaged, hints
        self.scoring = Scoring(protocol, eval_root, eval_list, focal_px, baseline_m, laser_cap_m, laser_crop)

        self.images, self.evaluation = PairImages(source), EvaluationScenes(self.scoring)
        self.header_faults = self.images.faults + self.evaluation.faults
        if self.header_faults and not skip_damaged:
            raise damage_error(self.header_faults)

        usable = self.images.usable
        pairs = self.images.select(usable)
        train, held_out = split_clips([pair.clip for pair in pairs], val_fraction)
        self.train_indices = usable[train]
        self.validation = ValidationPairs(self.images, usable[held_out], max_val_pairs, self.scoring)
        self.fingerprint = self._fingerprint()

        refuse_overlap(pairs, self.evaluation.scenes)
        if check_geometry and (error := geometry_error(self.geometries)):
            raise error

    def samples(self, split: str) -> Samples:
        """Both views for "train" and "train+val"; the left view alone for "val" and "test"."""
        if split in self._decoded.scored:
            return self._decoded.scored[split].samples
        indices = self._decoded.training[split]
        targets = self._matches(indices) if self.hints else np.zeros(len(indices), np.float32)
        return Samples(self._decoded.frames, view_rows(indices), {"hints": targets})

    def scenes(self, split: str) -> list[Scene]:
        """For "val" or "test", in the order of the samples."""
        return self._decoded.scored[split].scenes

    def row_baseline(self) -> np.ndarray:
        """(height,): the median disparity that matching finds in each image row of some training pairs."""
        return row_medians(self._matches(spread(self._decoded.training["train"], BASELINE_PAIRS))[:, 0])

    def identity(self) -> dict[str, str]:
        return {"fingerprint": self.fingerprint}

    def signature(self, split: str) -> None:
        return None

    def counts(self) -> dict[str, int]:
        train = self._decoded.training["train"]
        return {"train": len(train), "val": len(self.scenes("val")), "test": len(self.scenes("test"))}

    def preprocessing(self) -> dict[str, int]:
        return {"height": self.height, "width": self.width}

    def describe(self) -> dict[str, Any]:
        camera = self.validation.camera
        return {
            **self.identity(),
            "synthetic": self.synthetic,
            "protocol": self.scoring.protocol,
            "validation_reference": self.validation.reference,
            "validation_clips": sorted({scene.clip for scene in self.scenes("val")}),
            "skipped": len(self.header_faults) + len(self._decoded.faults),
            **({"camera": asdict(camera)} if camera else {}),
        }

    def warnings(self) -> list[str]:
        return self.camera_warnings() + self.evaluation.warnings(scored=len(self.scenes("test")))

    def camera_warnings(self) -> list[str]:
        """These need no more than a few images decoded."""
        found = geometry_warnings(self.geometries)
        if self.scoring.focal_px and self.evaluation.scenes:
            _, pair_width = self.images.size(self.validation.indices[0])
            _, scene_width = image_size(self.evaluation.scenes[0].left)
            if abs(pair_width / scene_width - 1) > 0.02:
                found.append(
                    f"data.focal_px stands for both the pairs, {pair_width} pixels wide, and the evaluation scenes, "
                    f"{scene_width} wide. Give it for the evaluation scenes, and ignore validation's sq_rel and rms."
                )
        return found

    @cached_property
    def geometries(self) -> dict[str, Geometry]:
        return clip_geometries(self.images.select(self.images.usable))

    @cached_property
    def _decoded(self) -> _Decoded:
        """Decode everything and try every reference, so that no fault waits until training has ended."""
        pairs = self.images.decode(self.height, self.width)
        train = np.intersect1d(self.train_indices, pairs.sound)
        val, test = self.validation.split(pairs), self.evaluation.split(self.height, self.width)
        faults = pairs.faults + val.faults + test.faults
        if faults and not self.skip_damaged:
            raise damage_error(faults)
        if not (len(train) and val.scenes):
            raise DataError(f"Skipping the damage leaves a split empty. The first fault is {faults[0]}")
        refuse_lookalikes(self.images, pairs.frames, test)
        return _Decoded(pairs.frames, {"train": train, "train+val": pairs.sound}, {"val": val, "test": test}, faults)

    def _fingerprint(self) -> str:
        val = self.images.select(self.validation.indices)
        references = [path for pair in val for path in (pair.calibration, pair.scan) if path]
        references += [path for scene in self.evaluation.scenes for path in (scene.left, scene.origin)]
        both = self.images.stamp.fingerprint + (stamp(references).fingerprint if references else "")
        return hashlib.sha256(both.encode()).hexdigest()[:16]

    def _matches(self, indices: np.ndarray) -> np.ndarray:
        return cached_matches(self.images.select(indices), self.height, self.width)


def synthetic_pairs(pairs: int) -> list[StereoPair]:
    if pairs < 2:
        raise ConfigError(f"data.source.pairs={pairs} is too few: one pair trains and one validates, at the least.")
    return read_stereo_folder(
        cached_folder(f"synthetic-stereo{_SYNTHETIC_VERSION}-{pairs}", partial(write_pairs, pairs=pairs))
    )


def synthetic_eval_root() -> Path:
    return cached_folder(
        f"synthetic-stereo{_SYNTHETIC_VERSION}-test", partial(write_evaluation, scenes=SYNTHETIC_TEST_SCENES)
    )
