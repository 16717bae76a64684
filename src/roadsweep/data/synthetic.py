"""The embedded synthetic road, rendered into the cache on first use."""

from pathlib import Path

from roadsweep.data.cache import cached_folder
from roadsweep.formats import read_drives
from roadsweep.formats.drive import Drive
from roadsweep.formats.synthetic_road import write_synthetic_road


def road(frames: int, seed: int) -> list[Drive]:
    def write(folder: Path) -> None:
        write_synthetic_road(folder / "synthetic_road", frames, seed)

    return read_drives(cached_folder(f"synthetic road {frames} {seed}", write) / "synthetic_road")
