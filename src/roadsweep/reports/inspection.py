"""What `roadsweep inspect` found in a data set, the scan for damaged images, and the page that shows both."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roadsweep.data.cache import decoding_threads
from roadsweep.data.samples import spread
from roadsweep.errors import DataError
from roadsweep.formats.faults import Fault
from roadsweep.formats.images import ImageError, read_image
from roadsweep.formats.video import video_frame
from roadsweep.reports.page import Note, Section, write_page
from roadsweep.reports.tables import Table, counted

DECODED_BYTES = 64 * 2**20  # of image files: a few seconds of decoding
_VIDEO_FRAME_BYTES = 2**19  # an image file that takes as long to decode, since a frame needs those before it
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of JPEG and PNG


@dataclass(frozen=True)
class DamageScan:
    """What `scan_damage` found, by decoding `decoded` of the `images`."""

    faults: list[Fault]
    decoded: int
    images: int

    @property
    def extent(self) -> str:
        """How thorough the scan was, in words."""
        if self.decoded == self.images:
            return f"All {self.images:,} images were decoded."
        return (
            f"{self.decoded:,} of the {self.images:,} images were decoded, and the end of each image file was checked; "
            "training decodes them all."
        )


@dataclass(frozen=True)
class Inspection:
    """What a task's `inspect` returns. `facts` and `warnings` are sentences, and `sections` end the page."""

    facts: list[str]
    warnings: list[str]
    listed_faults: Sequence[Fault]  # those that opening the data found
    scan: DamageScan
    sections: list[Section]
    refusals: Sequence[DataError] = ()  # what training would raise, apart from the faults

    @property
    def faults(self) -> list[Fault]:
        """Those listed and those that the scan found, each once."""
        return list(dict.fromkeys([*self.listed_faults, *self.scan.faults]))

    @property
    def summary(self) -> list[str]:
        """The facts, and a line on damage."""
        damage = f"Damage: {counted(len(self.faults), 'fault') if self.faults else 'none found'}. {self.scan.extent}"
        return [*self.facts, damage]


def write_inspection(path: Path, subtitle: str, inspection: Inspection, refusals: Sequence[str]) -> None:
    """Write the page at `path`. `refusals` are the reasons why training would stop."""
    verdict = "Training would refuse this data." if refusals else "Nothing was found that stops training."
    notes = [Note(text) for text in [*refusals, *inspection.warnings]]
    rows = [(str(fault.path), str(fault.line or ""), fault.problem) for fault in inspection.faults]
    damage = Table("damage", "Faults", pd.DataFrame(rows, columns=["file", "line", "problem"]))
    sections = [
        Section("Summary", [verdict, *notes, *inspection.summary]),
        Section("Damage", [damage] if rows else []),
        *inspection.sections,
    ]
    write_page(path, "Data inspection", subtitle, sections)


def image_grid(figure: Figure, rows: int, columns: int) -> list[list[Axes]]:
    """Panels without axes, by row and then by column."""
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    return grid.tolist()


def scan_damage(paths: Sequence[Path]) -> DamageScan:
    """Decode an even sample, and the files that do not end as a whole image does: a power cut leaves those."""
    sizes, whole = np.array([_size_and_wholeness(path) for path in paths]).T
    limit = max(1, int(DECODED_BYTES / max(sizes.mean(), 1)))
    chosen = np.union1d(spread(np.arange(len(paths)), limit), spread(np.flatnonzero(whole == 0), limit))
    with ThreadPoolExecutor(decoding_threads(paths)) as pool:
        faults = list(filter(None, pool.map(_decoding_fault, (paths[index] for index in chosen))))
    return DamageScan(faults, len(chosen), len(paths))


def _size_and_wholeness(path: Path) -> tuple[int, bool]:
    if video_frame(path):
        return _VIDEO_FRAME_BYTES, True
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
