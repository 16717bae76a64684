"""Another method's disparity or depth maps: a `.npy` or a 16-bit PNG for each scene, found by the scene's name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.kitti2015 import read_map
from roadsweep.formats.kitti_depth import frame_name
from roadsweep.formats.stereo import some_of

_SUFFIXES = (".npy", ".png")  # where a folder has both, the PNGs are for looking at
_TAG = re.compile(r"[_-](disp|disparity|depth|pred|prediction)$", re.IGNORECASE)


@dataclass(frozen=True)
class PredictedMaps:
    """A folder's maps by scene name, and its files that are of no scene."""

    files: dict[str, Path]
    extra: list[Path]


def find_maps(folder: Path, names: Sequence[str]) -> PredictedMaps:
    """The map of each of these scenes that has one, at any depth below `folder`."""
    if not folder.is_dir():
        raise DataError(
            f"{folder} is not a folder. Give one with a .npy or a 16-bit PNG for each scene, named like it: "
            "one stack of all the maps does not say which is of which scene."
        )
    paths = [path for path in sorted(folder.rglob("*")) if not _is_hidden(path.relative_to(folder))]
    by_suffix = [[path for path in paths if path.suffix.lower() == suffix and path.is_file()] for suffix in _SUFFIXES]
    wanted = set(names)
    for maps in by_suffix:
        found = defaultdict(list)
        for path in maps:
            found[_scene_name(path, wanted)].append(path)
        extra = found.pop(None, [])
        if twice := next((same for same in found.values() if len(same) > 1), None):
            raise DataError(f"{twice[0]} and {twice[1]} are of the same scene. Give a folder with one map for each.")
        if found:
            return PredictedMaps({str(name): same[0] for name, same in found.items()}, extra)
    held = some_of([path.relative_to(folder) for maps in by_suffix for path in maps]) or "no .npy and no .png"
    raise DataError(f"No file in {folder} is named after a scene, as {names[0]}.npy would be. It holds {held}.")


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _scene_name(path: Path, names: set[str]) -> str | None:
    spellings = (frame_name(path.absolute().as_posix()), path.stem, _TAG.sub("", path.stem))
    return next((name for name in spellings if name in names), None)


def read_predicted(path: Path) -> np.ndarray:
    """(h, w) values as they were saved, or a PNG's over 256. A pixel without a value above zero is NaN."""
    values = read_map(path) if path.suffix.lower() == ".png" else _read_array(path)
    values = np.where(values > 0, values.astype(np.float64), np.nan)
    if not np.isfinite(values).any():
        raise DataError(f"{path}: no value is finite and above zero. Save disparities as positive numbers.")
    return values


def _read_array(path: Path) -> np.ndarray:
    try:
        stored = np.lib.format.open_memmap(path, mode="r")  # never unpickles, and reads no more than the file holds
    except (OSError, ValueError) as error:
        raise DataError(f"{path}: not a whole array of numbers ({error}). Save it again with numpy.save.") from None
    values = stored.squeeze()
    if values.ndim != 2 or min(values.shape) < 2 or values.dtype.kind not in "fiu":
        raise DataError(f"{path}: it holds {stored.dtype} {stored.shape}. Save one (height, width) map of numbers.")
    return np.asarray(values)


def filled(disparity: np.ndarray) -> np.ndarray:
    """(h, w) without NaN. A gap is taken for background: it gets the farther of the values beside it in its row.

    Rows with no value at all then take after those above and below.
    """
    for _ in range(2):
        columns = np.where(np.isnan(disparity), 0, np.arange(disparity.shape[1]))
        from_left = np.take_along_axis(disparity, np.maximum.accumulate(columns, axis=1), axis=1)
        columns = np.where(np.isnan(disparity), disparity.shape[1] - 1, columns)
        from_right = np.take_along_axis(disparity, np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1], axis=1)
        disparity = np.fmin(from_left, from_right).T
    return disparity
