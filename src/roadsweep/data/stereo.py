"""Stereo pairs, split and checked, as samples to train on and scenes to score."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from roadsweep.data.cache import cached_array, cached_frames, stamp
from roadsweep.data.samples import Samples
from roadsweep.data.stereo_checks import by_clip, clip_geometries, lookalike_frames, refuse_copies, refuse_overlap
from roadsweep.data.stereo_matches import cached_matches, row_medians
from roadsweep.data.stereo_scenes import MatchedScene, Scene
from roadsweep.data.stereo_scoring import Scoring
from roadsweep.data.stereo_split import split_clips, spread
from roadsweep.data.stereo_synthetic import synthetic_eval_root
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.drive import Fault, damage_error
from roadsweep.formats.images import image_size
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.checks import Geometry
from roadsweep.stereo.matching import matching_size

BASELINE_PAIRS = 32  # training pairs that the row baseline is fitted on


@dataclass(frozen=True)
class _Scored:
    """Scenes, and where their left images lie among the decoded frames."""

    frames: np.ndarray
    rows: list[int]
    scenes: list[Scene]


class StereoData:
    """The arguments are the keys of conf/data/base_stereo.yaml.

    Construction reads image headers and a few pairs. Whole images are decoded when samples, scenes or counts are first
    asked for; with `skip_damaged`, those that fail then leave `indices`. Pair i's views are frames 2i and 2i + 1.
    """

    def __init__(
        self,
        source: Sequence[StereoPair],
        *,
        name: str = "stereo_folder",
        root: str | None = None,
        synthetic: bool = False,
        batch_size: int = 8,
        height: int = 256,
        width: int = 512,
        val_fraction: float = 0.1,
        max_val_pairs: int = 200,
        protocol: str | None = "kitti2015",
        eval_root: str | Path | None = None,
        eval_list: str | Path | None = None,
        focal_px: float | None = None,
        baseline_m: float | None = None,
        laser_cap_m: float = 80,
        laser_crop: Literal["garg", "eigen"] | None = "garg",
        skip_damaged: bool = False,
        check_geometry: bool = True,
        hints: bool = False,
    ) -> None:
        if not 0 < val_fraction <= 0.5 or max_val_pairs < 1:
            raise ConfigError("data.val_fraction must be above 0 and at most 0.5, and data.max_val_pairs at least 1.")
        if synthetic and protocol and eval_root is None:
            eval_root = synthetic_eval_root()
        self.name, self.root, self.synthetic = name, root, synthetic
        self.batch_size, self.height, self.width = batch_size, height, width
        self.skip_damaged, self.hints = skip_damaged, hints
        test_root, test_list = (Path(path).expanduser() if path else None for path in (eval_root, eval_list))
        self.scoring = Scoring(protocol, test_root, test_list, focal_px, baseline_m, laser_cap_m, laser_crop)

        self.pairs = list(source)
        self.faults: list[Fault] = []
        self._images = [path for pair in self.pairs for path in (pair.left, pair.right)]
        self._stamp = stamp(self._images)
        self._sizes, usable, faults = self._measure()
        self.test_scenes, test_faults = self.scoring.test_scenes()
        self._listed_scenes = len(self.test_scenes) + len(test_faults)
        self._note(faults + test_faults)
        if eval_root and not self.test_scenes:
            raise DataError(f"No scene under {eval_root} can be scored. The first fault is {test_faults[0]}")

        train, held = (usable[part] for part in split_clips([self.pairs[i].clip for i in usable], val_fraction))
        scanned = held[[self.pairs[i].scan is not None for i in held]]
        self._has_scans = 2 * len(scanned) >= len(held)  # KITTI lacks a scan here and there
        val = spread(scanned if self._has_scans else held, max_val_pairs)
        self.indices = {"train": train, "val": val, "train+val": usable}  # into `pairs`
        self.validation_reference = "laser scans" if self._has_scans else "semi-global matching"
        cameras = {i: self.scoring.camera(self.pairs[i].calibration, self.image_size(i)) for i in val}
        self._cameras = cameras if all(cameras.values()) else {}  # all pairs are scored by the same metrics
        self.camera = self._cameras.get(val[0])

        refuse_overlap([self.pairs[i] for i in usable], self.test_scenes)
        self.fingerprint = self._fingerprint()
        if check_geometry and (error := self.geometry_error()):
            raise error

    def preprocessing(self) -> dict[str, int]:
        return {"height": self.height, "width": self.width}

    def counts(self) -> dict[str, int]:
        scored = {split: len(part.scenes) for split, part in self._scored.items()}
        return {"train": len(self.indices["train"]), **scored}

    def describe(self) -> dict[str, Any]:
        clips = sorted({scene.clip for scene in self.scenes("val")})
        return {
            "fingerprint": self.fingerprint,
            "synthetic": self.synthetic,
            "protocol": self.scoring.protocol,
            "validation_reference": self.validation_reference,
            "validation_clips": clips,
            "skipped": len(self.faults),
            **({"camera": asdict(self.camera)} if self.camera else {}),
        }

    def warnings(self) -> list[str]:
        found = by_clip(self.geometries, lambda geometry: geometry.defect() or geometry.doubt())
        if len(self.test_scenes) < self._listed_scenes:
            found.append(
                f"Only {len(self.test_scenes)} of the {self._listed_scenes} test scenes can be scored, "
                "so the test scores do not compare with those of the whole set."
            )
        if self.scoring.focal_px and self.test_scenes:
            widths = self.image_size(self.indices["val"][0])[1], image_size(self.test_scenes[0].left)[1]
            if abs(widths[0] / widths[1] - 1) > 0.02:
                found.append(
                    f"data.focal_px stands for both the pairs, {widths[0]} pixels wide, and the evaluation scenes, "
                    f"{widths[1]} wide. Give it for the evaluation scenes, and ignore validation's sq_rel and rms."
                )
        return found

    def samples(self, split: str) -> Samples:
        """Both views for "train" and "train+val"; the left view alone for "val" and "test"."""
        scored = self._scored
        if split in scored:
            rows = np.array(scored[split].rows, np.int64).reshape(-1, 1)
            return Samples(scored[split].frames, rows, np.zeros(len(rows), np.float32))
        indices = self.indices[split]
        targets = self._matches(indices, self.height, self.width) if self.hints else np.zeros(len(indices), np.float32)
        return Samples(scored["val"].frames, _both_views(indices), targets)

    def scenes(self, split: str) -> list[Scene]:
        """For "val" or "test", in the order of the samples."""
        return self._scored[split].scenes

    def row_baseline(self) -> np.ndarray:
        """(height,): the median disparity that matching finds in each image row of some training pairs."""
        self.samples("val")  # finds the damaged pairs first
        return row_medians(self._matches(spread(self.indices["train"], BASELINE_PAIRS), self.height, self.width)[:, 0])

    def image_size(self, pair: int) -> tuple[int, int]:
        height, width = self._sizes[2 * pair].tolist()
        return height, width

    @cached_property
    def geometries(self) -> dict[str, Geometry]:
        return clip_geometries([self.pairs[i] for i in self.indices["train+val"]])

    def geometry_error(self) -> DataError | None:
        defects = by_clip(self.geometries, Geometry.defect)
        remedy = "To train on them anyway, set data.check_geometry=false"
        return DataError("\n".join([*defects, remedy])) if defects else None

    def _measure(self) -> tuple[np.ndarray, np.ndarray, list[Fault]]:
        """Every image's (height, width), the pairs whose two headers agree, and what is wrong with the others."""
        sizes, problems = cached_array(
            f"sizes-{self._stamp.key}",
            (len(self._images), 2),
            np.int32,
            lambda row: np.array(image_size(self._images[row])),
            "image sizes",
        )
        for pair in np.flatnonzero((sizes[::2] != sizes[1::2]).any(axis=1)).tolist():
            if not {2 * pair, 2 * pair + 1} & problems.keys():
                left, right = (f"{width}×{height}" for height, width in sizes[2 * pair : 2 * pair + 2])
                problems[2 * pair + 1] = f"its size is {right}, but its partner {self.pairs[pair].left} is {left}"
        usable = np.setdiff1d(np.arange(len(self.pairs)), [row // 2 for row in problems])
        return sizes, usable, [Fault(self._images[row], None, problems[row]) for row in sorted(problems)]

    def _note(self, faults: list[Fault]) -> None:
        if faults and not self.skip_damaged:
            raise damage_error(faults)
        self.faults += faults

    def _fingerprint(self) -> str:
        val = [self.pairs[i] for i in self.indices["val"]]
        references = [path for pair in val for path in (pair.calibration, pair.scan) if path]
        references += [path for scene in self.test_scenes for path in (scene.left, scene.origin)]
        both = self._stamp.fingerprint + (stamp(references).fingerprint if references else "")
        return hashlib.sha256(both.encode()).hexdigest()[:16]

    def _matches(self, indices: np.ndarray, height: int, width: int) -> np.ndarray:
        return cached_matches([self.pairs[i] for i in indices], height, width)

    @cached_property
    def _scored(self) -> dict[str, _Scored]:
        """Decode everything and try every reference, so that no fault waits until training has ended."""
        frames, problems = cached_frames(self._images, self._stamp, self.height, self.width)
        usable = set(self.indices["train+val"].tolist())
        faults = [Fault(self._images[row], None, problems[row]) for row in sorted(problems) if row // 2 in usable]
        damaged = [row // 2 for row in problems]
        indices = {split: np.setdiff1d(pairs, damaged) for split, pairs in self.indices.items()}

        val = _sound(frames, 2 * indices["val"], self._validation_scenes(indices["val"]), faults)
        test = self._decode_test(faults) if self.test_scenes else _Scored(frames[:0], [], [])
        self._note(faults)
        if not (len(indices["train"]) and val.scenes) or (self.test_scenes and not test.scenes):
            raise DataError(f"Skipping the damage leaves a split empty. The first fault is {self.faults[0]}")
        if test.scenes:
            copies = lookalike_frames(frames, self._stamp.key, test.frames)
            refuse_copies([(self._images[row], self.test_scenes[other].left) for row, other in copies])
        self.indices, self.test_scenes = indices | {"val": np.array(val.rows) // 2}, test.scenes
        return {"val": val, "test": test}

    def _decode_test(self, faults: list[Fault]) -> _Scored:
        images = [scene.left for scene in self.test_scenes]
        frames, problems = cached_frames(images, stamp(images), self.height, self.width)
        faults += [Fault(images[row], None, problem) for row, problem in sorted(problems.items())]
        rows = np.setdiff1d(np.arange(len(images)), list(problems))
        return _sound(frames, rows, [self.test_scenes[row] for row in rows], faults)

    def _validation_scenes(self, indices: np.ndarray) -> list[Scene]:
        if self._has_scans or not len(indices):
            return [self.scoring.laser_scene(self.pairs[i], self.image_size(i)) for i in indices]
        matches = self._matches(indices, *matching_size(*self.image_size(indices[0])))
        return [
            MatchedScene(pair.name, pair.clip, pair.left, pair.left, self._cameras.get(i), views[0])
            for i, views in zip(indices, matches, strict=True)
            for pair in [self.pairs[i]]
        ]


def _both_views(pairs: np.ndarray) -> np.ndarray:
    return 2 * pairs[:, None] + np.arange(2)


def _sound(frames: np.ndarray, rows: np.ndarray, scenes: list[Scene], faults: list[Fault]) -> _Scored:
    """Keep the scenes that can be scored, and add a fault for each of the rest."""
    scored = _Scored(frames, [], [])
    for row, scene in zip(rows.tolist(), scenes, strict=True):
        if fault := scene.fault():
            faults.append(fault)
        else:
            scored.rows.append(row)
            scored.scenes.append(scene)
    return scored
