"""Refusing training pairs that hold a test scene."""

import filecmp
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from roadsweep.data.cache import cached_array
from roadsweep.depth.images import PairImages
from roadsweep.depth.scenes import LaserScene, Scene, SceneSplit
from roadsweep.errors import DataError
from roadsweep.formats.images import fit_image
from roadsweep.formats.stereo import StereoPair

COPY_CORRELATION = 0.998  # halved JPEG copies of KITTI frames score above 0.999, and other KITTI frames under 0.8
_SKETCH = 24, 64  # the height and width at which frames are compared
_CHUNK = 4096
_COPIES_SHOWN = 10


def refuse_overlap(pairs: Sequence[StereoPair], scenes: Sequence[Scene]) -> None:
    """What shows without decoding: a KITTI drive on both sides, or identical files."""
    if not scenes:
        return
    if shared := {pair.clip for pair in pairs} & {scene.clip for scene in scenes if isinstance(scene, LaserScene)}:
        raise DataError(
            f"The training pairs overlap the evaluation scenes: both come from {', '.join(sorted(shared))}. "
            "Take those drives out of the training pairs, or out of data.eval_list."
        )
    by_size = defaultdict(list)
    for scene in scenes:
        by_size[scene.left.stat().st_size].append(scene.left)
    suspects = (
        (view, image)
        for pair in pairs
        for view in (pair.left, pair.right)
        for image in by_size.get(view.stat().st_size, ())
    )
    _refuse_copies([files for files in suspects if filecmp.cmp(*files, shallow=False)])


def refuse_lookalikes(images: PairImages, frames: np.ndarray, test: SceneSplit) -> None:
    """Copies that were resized or compressed again. `frames` are the decoded `images`."""
    if not test.scenes:
        return
    # Cached, so that only the first trial of a sweep reads all the frames.
    key = f"sketches {images.stamp.key} {frames.shape}"
    sketches, _ = cached_array(key, (len(frames), *_SKETCH), np.uint8, lambda row: _sketch(frames[row]), "thumbnails")
    wanted = _detail(np.stack([_sketch(test.samples.frames[row]) for [row] in test.samples.rows]))
    copies = []
    for start in range(0, len(sketches), _CHUNK):
        correlations = _detail(sketches[start : start + _CHUNK]) @ wanted.T
        for row, scene in np.argwhere(correlations > COPY_CORRELATION):
            copies.append((images.paths[start + row], test.scenes[scene].left))
    _refuse_copies(copies)


def _refuse_copies(copies: Sequence[tuple[Path, Path]]) -> None:
    if copies:
        lines = "".join(f"\n  {training} is {evaluation}" for training, evaluation in copies[:_COPIES_SHOWN])
        raise DataError(
            f"The training pairs overlap the evaluation scenes in {len(copies)} image(s), such as:{lines}\n"
            "Take their clips out of data.root, or score on other scenes."
        )


def _sketch(frame: np.ndarray) -> np.ndarray:
    return fit_image(frame, *_SKETCH)[..., 1]


def _detail(grey: np.ndarray) -> np.ndarray:
    """Unit vectors from (n, h, w), less each row's mean: all road scenes share a bright top and a dark bottom."""
    vectors = grey.astype(np.float32)
    vectors -= vectors.mean(axis=2, keepdims=True)
    vectors = vectors.reshape(len(grey), -1)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors
