"""Finding most damaged images in seconds, without decoding them all."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count

from roadsweep.data.samples import spread
from roadsweep.formats.faults import Fault
from roadsweep.formats.images import ImageError, read_image

DECODED_BYTES = 64 * 2**20  # of image files: a few seconds of decoding
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of JPEG and PNG


@dataclass(frozen=True)
class DamageScan:
    faults: list[Fault]
    decoded: int
    images: int

    @property
    def extent(self) -> str:
        if self.decoded == self.images:
            return f"All {self.images:,} images were decoded."
        return (
            f"The ends of all {self.images:,} image files were checked and {self.decoded:,} were decoded; "
            "training decodes them all."
        )


def scan_damage(paths: Sequence[Path]) -> DamageScan:
    """Decode an even sample, and the files that do not end as a whole image does: a power cut leaves those."""
    sizes, whole = np.array([_size_and_wholeness(path) for path in paths]).T
    limit = max(1, int(DECODED_BYTES / max(sizes.mean(), 1)))
    chosen = np.union1d(spread(np.arange(len(paths)), limit), spread(np.flatnonzero(whole == 0), limit))
    with ThreadPoolExecutor(cpu_count()) as pool:
        faults = list(filter(None, pool.map(_decoding_fault, (paths[index] for index in chosen))))
    return DamageScan(faults, len(chosen), len(paths))


def _size_and_wholeness(path: Path) -> tuple[int, bool]:
    tail = max(map(len, _ENDINGS))
    try:
        with path.open("rb", buffering=0) as file:
            return file.seek(-tail, os.SEEK_END) + tail, file.read().endswith(_ENDINGS)
    except OSError:  # missing, or shorter than any ending
        return 0, False


def _decoding_fault(path: Path) -> Fault | None:
    try:
        read_image(path)
    except ImageError as error:
        return Fault(path, None, error.problem)
    return None
