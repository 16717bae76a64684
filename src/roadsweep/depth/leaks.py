"""Keeping what a model is trained on out of what it is scored on, by the images' content."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roadsweep.data.copies import find_copied_images, find_copied_stretch
from roadsweep.data.samples import spread
from roadsweep.depth.pairs import PairImages, view_rows
from roadsweep.depth.protocol import EvaluationScenes
from roadsweep.depth.scenes import DepthScene, Scene
from roadsweep.errors import DataError
from roadsweep.formats.stereo import StereoPair
from roadsweep.formats.video import video_frame

SIGNATURE_IMAGES = 2048  # 1.6 MB of sketches
_SHORT_CLIP = 16  # pairs: in fewer, `find_copied_stretch` may not find its stretch
_COPIES_SHOWN = 10


class Copy(NamedTuple):
    """A training image, and a scored one that shows the same."""

    training: Path | str  # in words, if only its sketch is at hand
    scored: Path


class HeldOutCopies(NamedTuple):
    """Held-out images that copy training images."""

    clips: list[Copy]  # those that make their clip a copy
    strays: list[Copy]  # the rest, such as a frame at which two clips were cut, or a standstill that they share


class TrainingImages(NamedTuple):
    """What is known of the images that a model was trained on."""

    sketches: np.ndarray  # (n, 24, 32): the left views in time order, then the right ones
    paths: list[Path] | None = None

    @classmethod
    def of(cls, images: PairImages, pairs: np.ndarray) -> "TrainingImages":
        """Both views of the pairs with these indices."""
        rows = view_rows(pairs).T.ravel()
        return cls(images.sketches()[rows], [images.paths[row] for row in rows])

    def signature(self) -> np.ndarray:
        """(at most 2,048, 24, 32): the sketches that a run keeps, evenly spaced left views first.

        Test scenes are stills, and `copies.signature` is too coarse to know a single image again.
        """
        lefts, rights = np.split(self.sketches, 2)
        return np.concatenate([spread(lefts, SIGNATURE_IMAGES), rights[:SIGNATURE_IMAGES]])[:SIGNATURE_IMAGES]

    def copies_among(self, sketches: np.ndarray, paths: Sequence[Path]) -> list[Copy]:
        """Those of the images `paths`, with these sketches, that copy a training image."""
        matches = find_copied_images(sketches, self.sketches)
        # A stretch is known even where its frames have changed too much to be known one by one.
        originals = dict(find_copied_stretch(sketches, self.sketches) + matches)
        return [
            Copy(self.paths[original] if self.paths else "a training image", paths[index])
            for index, original in sorted(originals.items())
        ]


def overlap_error(copies: Sequence[Copy], scored: str, remedy: str) -> DataError:
    """The refusal of these copies. `scored` says in words what they are among."""
    lines = "".join(f"\n  {copy.training} is {copy.scored}" for copy in copies[:_COPIES_SHOWN])
    return DataError(f"The training pairs overlap {scored} in {len(copies):,} image(s), such as:{lines}\n{remedy}")


def shared_drives(pairs: Sequence[StereoPair], scenes: Sequence[Scene]) -> list[str]:
    """The KITTI drives that both the pairs and the scenes come from."""
    drives = {scene.clip for scene in scenes if isinstance(scene, DepthScene)}
    return sorted(drives & {pair.clip for pair in pairs})


def refuse_shared_files(pairs: Sequence[StereoPair], scenes: Sequence[Scene]) -> None:
    """Refuse the test scenes' leaks that show without decoding: a KITTI drive on both sides, or identical files."""
    if not scenes:
        return
    if shared := shared_drives(pairs, scenes):
        raise DataError(
            f"The training pairs overlap the evaluation scenes: both come from {', '.join(shared)}. "
            "Take those drives out of the training pairs, or out of data.eval_list."
        )
    by_size = defaultdict(list)
    for scene in scenes:
        by_size[scene.left.stat().st_size].append(scene.left)
    copies = []
    for view in (view for pair in pairs for view in (pair.left, pair.right) if not video_frame(view)):
        same_size = by_size.get(view.stat().st_size, [])
        copies += [Copy(view, image) for image in same_size if filecmp.cmp(view, image, shallow=False)]
    _refuse_scenes(copies)


def refuse_copied_scenes(images: PairImages, evaluation: EvaluationScenes) -> None:
    """Refuse test scenes that copy any pair, even resized. Held-out pairs count, since retraining uses them."""
    if evaluation.scenes:
        matches = find_copied_images(evaluation.sketches(), images.sketches())
        _refuse_scenes([Copy(images.paths[row], evaluation.scenes[index].left) for index, row in matches])


def held_out_copies(images: PairImages, train: np.ndarray, held_out: np.ndarray) -> HeldOutCopies:
    """The held-out pairs whose left view copies that of a training pair. Both are given by their indices.

    A clip is a copy if it shares a moving stretch with the training pairs, or if most of its images are copies.
    """
    sketches, digests = images.sketches(), images.digests()
    held_rows, train_rows = view_rows(held_out)[:, 0], view_rows(train)[:, 0]
    held_sketches, train_sketches = sketches[held_rows], sketches[train_rows]
    clips = [pair.clip for pair in images.select(held_out)]
    sizes = Counter(clips)

    # Matches are from a place among the held-out pairs to one among the training pairs.
    stills, certain = {}, {}
    for held, original in find_copied_images(held_sketches, train_sketches):
        if clips[held] == images.pairs[train[original]].clip:
            continue  # a car that stands across the split's boundary
        stills[held] = original
        # One that stands at the end of a clip and the start of the next gives lookalikes too, but not equal files.
        identical = np.array_equal(digests[held_rows[held]], digests[train_rows[original]])
        if identical or sizes[clips[held]] < _SHORT_CLIP:
            certain[held] = original
    copied = Counter(clips[held] for held in certain)
    leaks = {held: original for held, original in certain.items() if 2 * copied[clips[held]] > sizes[clips[held]]}
    leaks.update(find_copied_stretch(held_sketches, train_sketches))

    found = HeldOutCopies([], [])
    for held, original in sorted((stills | leaks).items()):
        copy = Copy(images.paths[train_rows[original]], images.paths[held_rows[held]])
        (found.clips if held in leaks else found.strays).append(copy)
    return found


def _refuse_scenes(copies: Sequence[Copy]) -> None:
    if copies:
        remedy = "Take their clips out of data.root, or score on other scenes."
        raise overlap_error(copies, "the evaluation scenes", remedy)
