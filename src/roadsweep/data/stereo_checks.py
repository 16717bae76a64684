"""Quick checks on stereo pairs before training: their geometry, and overlap with the evaluation scenes."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from roadsweep.data.cache import cached_array
from roadsweep.data.stereo_scenes import LaserScene, Scene
from roadsweep.data.stereo_split import spread
from roadsweep.errors import DataError
from roadsweep.formats.images import fit_image, read_image
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.checks import Geometry

CLIPS_CHECKED, PAIRS_CHECKED = 12, 24
COPY_CORRELATION = 0.998  # halved JPEG copies of KITTI frames score above 0.999, and other KITTI frames under 0.8
_SKETCH = 24, 64  # the height and width at which frames are compared
_CHUNK = 4096
_COPIES_SHOWN = 10


def clip_geometries(pairs: Sequence[StereoPair]) -> dict[str, Geometry]:
    """Matched corners from a few pairs of a few clips. Clips are judged apart, since one alone may be swapped."""
    members = defaultdict(list)
    for index, pair in enumerate(pairs):
        members[pair.clip].append(index)
    clips = spread(np.array(list(members)), CLIPS_CHECKED).tolist()

    def views(clip: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index in spread(np.array(members[clip]), PAIRS_CHECKED // len(clips)):
            with suppress(DataError):  # damage is listed when every image is decoded
                yield read_image(pairs[index].left), read_image(pairs[index].right)

    return {clip: Geometry.of(views(clip)) for clip in clips}


def by_clip(geometries: dict[str, Geometry], judge: Callable[[Geometry], str | None]) -> list[str]:
    """Each finding once, with the clips that it applies to."""
    clips = defaultdict(list)
    for clip, geometry in geometries.items():
        clips[judge(geometry)].append(clip)
    return [f"In {', '.join(names)}, {finding}" for finding, names in clips.items() if finding]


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
    refuse_copies([files for files in suspects if filecmp.cmp(*files, shallow=False)])


def lookalike_frames(training: np.ndarray, key: str, evaluation: np.ndarray) -> list[tuple[int, int]]:
    """Rows of two (n, H, W, 3) arrays that show one picture, though it was resized or compressed again.

    `key` names `training` in the cache, so that only the first trial of a sweep reads all of it.
    """
    sketches, _ = cached_array(
        f"sketches {key} {training.shape}",
        (len(training), *_SKETCH),
        np.uint8,
        lambda row: _sketch(training[row]),
        "thumbnails",
    )
    wanted = _detail(np.stack([_sketch(frame) for frame in evaluation]))
    return [
        (start + row, other)
        for start in range(0, len(sketches), _CHUNK)
        for row, other in np.argwhere(_detail(sketches[start : start + _CHUNK]) @ wanted.T > COPY_CORRELATION).tolist()
    ]


def refuse_copies(copies: Sequence[tuple[Path, Path]]) -> None:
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
