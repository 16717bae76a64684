"""Whether each clip's pairs are rectified and the right way round, judged on a few of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from roadsweep.data.samples import spread
from roadsweep.errors import DataError
from roadsweep.formats.images import read_image
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.checks import Geometry

CLIPS_CHECKED, PAIRS_CHECKED = 12, 24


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


def geometry_error(geometries: dict[str, Geometry]) -> DataError | None:
    if not (defects := _by_clip(geometries, Geometry.defect)):
        return None
    return DataError("\n".join([*defects, "To train on them anyway, set data.check_geometry=false"]))


def geometry_warnings(geometries: dict[str, Geometry]) -> list[str]:
    return _by_clip(geometries, lambda geometry: geometry.defect() or geometry.doubt())


def _by_clip(geometries: dict[str, Geometry], judge: Callable[[Geometry], str | None]) -> list[str]:
    """Each finding once, with the clips that it applies to."""
    clips = defaultdict(list)
    for clip, geometry in geometries.items():
        clips[judge(geometry)].append(clip)
    return [f"In {', '.join(names)}, {finding}" for finding, names in clips.items() if finding]
