"""Finding images that are copies of others (identical, compressed again or resized) by what they show.

Everything here compares *sketches*: uint8 (n, 24, 32) thumbnails of whole frames, from `cache.cached_sketches`, or from
`cache.sketch` for frames in memory. They do not depend on a run's crop or input size. Pass any slice or selection of
them; the rows in a result count within what you passed.

    sketches = cached_sketches(paths, stamp)  # after cached_frames, whose decoding fills them
    if copy := find_copied_stretch(sketches[test_rows], sketches[train_rows]):
        raise DataError(f"{paths[test_rows[copy[0].query]]} is {paths[train_rows[copy[0].reference]]}")

| To ask whether                                        | Call                                              |
|-------------------------------------------------------|---------------------------------------------------|
| a drive or clip holds a copy of part of another       | `find_copied_stretch`                             |
| any of some unrelated stills is among other images    | `find_copied_images`                              |
| data holds a copy of a training set that is elsewhere | `signature` when training, `find_signature` later |

No frames are skipped, and results need no caching: see docs/data.md for the cost. Frames with next to no detail (black,
blank or unreadable) never match. Copies that were cropped, mirrored or recoloured are not found.

The *distance* between two sketches is 1 minus their correlation, after taking each row's mean away, since all road
scenes share a bright top and a dark bottom.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIGNATURE_FRAMES = 200

_IMAGE_DISTANCE = 0.002  # halved JPEG copies of KITTI frames lie within 0.0005, and consecutive ones beyond 0.01
_MOVEMENT = 0.02  # the distance that a stretch must cover; sensor noise at a standstill stays under 0.002
_FEWEST_FRAMES = 3
_BLANK = 2  # the root mean square of a frame's detail, in grey levels, under which it shows nothing
_GREY_LEVELS = 12  # root mean square difference: correlation alone would match any two plain patterns of one shape
_SAME_GREY = 1.5  # root mean square grey levels between sketches. Lookalikes on the synthetic road begin at 1.6
_SAME_FRAMES = 8  # that are as near as that
_FRAMES_IN_ORDER = 12  # that match one after the other. Lookalikes on the synthetic road reach 6

_WAVES = 4, 5  # the lowest vertical and horizontal frequencies, by which candidates are looked up
_CANDIDATES = 8
_CHUNK = 2048  # sketches held as floats at a time


class _Stretch(NamedTuple):
    frames: int  # that must match, out of twice as many in a row
    distance: float  # the most at which a frame matches
    step_share: float  # and the most as a share of the distance to its neighbours in time


_SKETCH_STRETCH = _Stretch(8, 0.015, 0.25)  # halved JPEG copies of frames as small as 160×80 lie within 0.014
_SIGNATURE_STRETCH = _Stretch(5, 0.004, 0.08)  # smaller thumbnails bring both copies and other frames nearer


class Match(NamedTuple):
    """Row `query` of the queries shows the same as row `reference` of the references."""

    query: int
    reference: int


def find_copied_images(queries: NDArray[np.uint8], references: NDArray[np.uint8]) -> list[Match]:
    """Each query that is a copy of some reference, with the nearest such reference. Order plays no part.

    For stills, such as a benchmark's scenes. One image cannot tell a copy from the next frame of a car that stands or
    creeps, so between parts of one recording, or laps of one course, use `find_copied_stretch`.
    """
    query_frames, reference_frames = _Frames(queries), _Frames(references, drop_repeats=True)
    found, nearest, _ = _nearest(query_frames, reference_frames, _IMAGE_DISTANCE)
    return _matches(query_frames.rows[found], reference_frames.rows[nearest])


def find_copied_stretch(queries: NDArray[np.uint8], references: NDArray[np.uint8]) -> list[Match]:
    """The matching frames of every stretch that the two share, by query row. Empty if there is none.

    Give both in time order; several drives may be joined end to end. A stretch is 8 different frames, out of 16 in a
    row on either side, over which the view moves, and each of which is much nearer to its match than to its own
    neighbours in time. So a standstill, the frames across a split's boundary and another lap are no copies, while a
    copy that was thinned out or shuffled is one. Of under 16 frames, half suffice, but never fewer than 3.
    """
    matches = _shared_stretches(queries, references, _SKETCH_STRETCH)
    return matches if matches and _are_more_than_lookalikes(matches, queries, references) else []


def _are_more_than_lookalikes(matches: list[Match], queries: NDArray[np.uint8], references: NDArray[np.uint8]) -> bool:
    """Among thousands of frames of a plain road, any view has some scattered matches.

    A copy also keeps its order, is all but identical, or makes up half of the queries. Under 16 references are too
    few to show any of that, and a stretch already covers half of them.
    """
    if 2 * len(matches) >= len(queries) or len(references) < 2 * _SKETCH_STRETCH.frames:
        return True
    pairs = np.array(matches)
    _, firsts = np.unique(pairs[:, 1], return_index=True)  # a reference counts once
    steps = np.diff(pairs[np.sort(firsts)], axis=0).min(axis=1)  # on the denser side, as either may be thinned out
    breaks = np.flatnonzero((steps < 1) | (steps > 2))
    if np.diff([-1, *breaks, len(steps)]).max() >= _FRAMES_IN_ORDER:
        return True
    differences = queries[pairs[:, 0]].astype(np.float32) - references[pairs[:, 1]]
    all_but_identical = np.square(differences).mean(axis=(1, 2)) < _SAME_GREY**2
    return bool(all_but_identical.sum() >= _SAME_FRAMES)


def signature(sketches: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(k, 12, 16), at most 38,400 bytes: up to 200 moving frames, spread evenly over `sketches` in time order.

    To store it as bytes, use `.tobytes()`: `find_signature` takes either. These are real thumbnails of the data.
    """
    frames = _Frames(_halved(sketches), drop_repeats=True)
    # Frames that differ most from their neighbours are the easiest to know again.
    parts = np.array_split(np.arange(len(frames.rows)), SIGNATURE_FRAMES)
    chosen = [part[frames.steps[part].argmax()] for part in parts if len(part)]
    return frames.sketches[frames.rows[chosen]]


def find_signature(queries: NDArray[np.uint8], stored: NDArray[np.uint8] | bytes) -> list[Match]:
    """As `find_copied_stretch`, against a stored `signature`, whose rows are the references.

    It needs 5 of the signature's frames, so it finds a copy of about 3% of the signed data or more, in one piece. A
    copy that was thinned out keeps too few of them, unless the signed data was short.
    """
    halved = _halved(queries)
    references = np.frombuffer(bytes(stored), np.uint8).reshape(-1, *halved.shape[1:])
    return _shared_stretches(halved, references, _SIGNATURE_STRETCH)


class _Frames:
    """The sketches that show something, with what the search needs to know of each. Arrays follow `rows`."""

    def __init__(self, sketches: NDArray[np.uint8], drop_repeats: bool = False) -> None:
        self.sketches = np.asarray(sketches)
        shown = np.zeros(len(sketches), bool)
        for part in _chunks(len(sketches)):
            shown[part] = _detail(self.sketches[part]).any(axis=1)
            if drop_repeats:  # a camera slower than its recorder gives each frame several times
                repeats = (self.sketches[part] == self.sketches[part - 1]).all(axis=(1, 2))
                shown[part] &= ~repeats | (part == 0)
        self.rows = np.flatnonzero(shown)

        waves = _waves(*self.sketches.shape[1:])
        self.outlines = np.zeros((len(self.rows), waves.shape[1]), np.float32)
        gaps = np.full(len(self.rows) + 1, np.inf, np.float32)  # the distance from the frame before
        for part in _chunks(len(self.rows)):
            detail = self.detail(np.append(part[0] - 1, part))
            self.outlines[part] = detail[1:] @ waves
            gaps[part] = _distance(detail[1:], detail[:-1])
        gaps[0] = np.inf
        self.steps = np.minimum(gaps[:-1], gaps[1:])  # the distance to the nearer neighbour in time

    def pixels(self, frames: NDArray) -> NDArray[np.uint8]:
        return self.sketches[self.rows[frames]]

    def detail(self, frames: NDArray) -> NDArray[np.float32]:
        return _detail(self.pixels(frames))


def _shared_stretches(queries: NDArray[np.uint8], references: NDArray[np.uint8], stretch: _Stretch) -> list[Match]:
    query_frames, reference_frames = _Frames(queries, drop_repeats=True), _Frames(references, drop_repeats=True)
    found, nearest, distances = _nearest(query_frames, reference_frames, stretch.distance)
    sharp = distances < stretch.step_share * np.minimum(query_frames.steps[found], reference_frames.steps[nearest])
    found, nearest = found[sharp], nearest[sharp]

    length = int(np.clip(min(len(queries), len(references)) // 2, _FEWEST_FRAMES, stretch.frames))
    _, firsts = np.unique(nearest, return_index=True)  # a reference counts once, however many queries show it
    copied = np.zeros(len(found), bool)
    for frames, matched in ((query_frames, found), (reference_frames, nearest)):
        ordered = firsts[np.argsort(matched[firsts])]
        for start in _stretch_starts(frames, matched[ordered], length):
            copied[ordered[start : start + length]] = True
    copied = np.isin(nearest, nearest[copied])
    return _matches(query_frames.rows[found[copied]], reference_frames.rows[nearest[copied]])


def _stretch_starts(frames: _Frames, matched: NDArray, length: int) -> Iterator[int]:
    """The places in `matched`, which ascends, where `length` of them lie close together and the view moves."""
    firsts, lasts = matched[: max(len(matched) - length + 1, 0)], matched[length - 1 :]
    dense = np.flatnonzero(lasts - firsts < 2 * length)
    for part in _chunks(len(dense)):
        starts = dense[part]
        yield from starts[_distance(frames.detail(firsts[starts]), frames.detail(lasts[starts])) > _MOVEMENT]


def _nearest(queries: _Frames, references: _Frames, limit: float) -> tuple[NDArray, NDArray, NDArray]:
    """The queries that have a reference within `limit`, the nearest one to each, and its distance."""
    from scipy.spatial import KDTree  # a third of a second that commands which compare nothing should not pay

    nearest, distances = np.zeros(len(queries.rows), np.intp), np.full(len(queries.rows), np.inf, np.float32)
    tree = KDTree(references.outlines)
    # Unit vectors at distance d lie sqrt(2d) apart. Of the change that copying makes, outlines keep under half.
    reach = np.sqrt(limit)
    for part in _chunks(len(queries.rows)):
        _, candidates = tree.query(queries.outlines[part], _CANDIDATES, distance_upper_bound=reach)
        detail = queries.detail(part)
        for column in candidates.T:
            offered = column < tree.n
            asked, candidate = part[offered], column[offered]
            distance = _distance(detail[offered], references.detail(candidate))
            difference = queries.pixels(asked).astype(np.float32) - references.pixels(candidate)
            better = (distance < distances[asked]) & (np.square(difference).mean(axis=(1, 2)) < _GREY_LEVELS**2)
            nearest[asked[better]], distances[asked[better]] = candidate[better], distance[better]
    found = np.flatnonzero(distances < limit)
    return found, nearest[found], distances[found]


def _detail(sketches: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(n, h * w) unit vectors of the sketches less each row's mean, or zeros for a blank one."""
    count, height, width = sketches.shape
    grey = sketches.astype(np.float32)
    grey -= np.einsum("nhw->nh", grey)[..., None] / width
    vectors = grey.reshape(count, height * width)
    norms = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
    norms[norms < _BLANK * np.sqrt(height * width)] = np.inf
    vectors /= norms[:, None]
    return vectors


def _distance(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """1 minus the correlation, as half the squared difference, which is exactly 0 for equal frames."""
    difference = first - second
    return np.einsum("nd,nd->n", difference, difference) / 2


def _waves(height: int, width: int) -> NDArray[np.float32]:
    """(h * w, 20): orthonormal cosines. None is constant along the rows, since detail has no such part."""
    down = np.cos(np.pi * np.outer(np.arange(height) + 0.5, np.arange(_WAVES[0])) / height)
    across = np.cos(np.pi * np.outer(np.arange(width) + 0.5, np.arange(_WAVES[1]) + 1) / width)
    waves = np.kron(down, across)
    return (waves / np.linalg.norm(waves, axis=0)).astype(np.float32)


def _halved(sketches: NDArray[np.uint8]) -> NDArray[np.uint8]:
    rows = np.add(sketches[:, ::2], sketches[:, 1::2], dtype=np.uint16)
    return ((rows[..., ::2] + rows[..., 1::2] + 2) // 4).astype(np.uint8)


def _chunks(count: int) -> Iterator[NDArray[np.intp]]:
    for start in range(0, count, _CHUNK):
        yield np.arange(start, min(start + _CHUNK, count))


def _matches(queries: NDArray, references: NDArray) -> list[Match]:
    return [Match(query, reference) for query, reference in zip(queries.tolist(), references.tolist(), strict=True)]
