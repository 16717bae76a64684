"""Decode once: memory-mapped arrays that all trials and processes share."""

import hashlib
import json
import logging
import math
import mmap
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from joblib import cpu_count
from numpy.typing import DTypeLike, NDArray
from tqdm import tqdm

from roadsweep.errors import DataError
from roadsweep.formats.images import ImageError, fit_image, read_image
from roadsweep.runs.files import atomic, write_text

log = logging.getLogger(__name__)

_VERSION = 1  # raise it when the same key would give other contents
_CHUNK_BYTES = 32 * 2**20  # decoded rows held in memory while the cache is built


def cache_root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "roadsweep"
    return Path(os.environ.get("ROADSWEEP_CACHE", default)).expanduser().absolute()


@dataclass(frozen=True)
class Stamp:
    fingerprint: str  # of names and sizes, so it survives copying the data
    key: str  # also of places and modification times
    missing: list[Path]


def stamp(paths: Iterable[Path]) -> Stamp:
    fingerprint, key, missing = hashlib.sha256(), hashlib.sha256(), []
    for path in paths:
        try:
            status = path.stat()
            size, changed = status.st_size, status.st_mtime_ns
        except FileNotFoundError:
            missing.append(path)
            size = changed = -1
        fingerprint.update(os.fsencode(f"{path.name} {size}\n"))
        key.update(os.fsencode(f"{path} {size} {changed}\n"))
    return Stamp(fingerprint.hexdigest()[:16], key.hexdigest(), missing)


def _entry(key: str) -> Path:
    cache_root().mkdir(parents=True, exist_ok=True)
    return cache_root() / hashlib.sha256(f"{_VERSION} {key}".encode()).hexdigest()[:24]


def cached_array(
    key: str, shape: tuple[int, ...], dtype: DTypeLike, fill: Callable[[int], NDArray], label: str
) -> tuple[NDArray, dict[int, str]]:
    """The array whose row i is `fill(i)`, and the problem with each row that it could not make (left zero)."""
    entry = _entry(f"{key} {shape} {np.dtype(dtype)}")
    array_file, problems_file = entry.with_suffix(".npy"), entry.with_suffix(".json")
    with FileLock(entry.with_suffix(".lock")):
        if not (array_file.exists() and problems_file.exists()):
            write_text(problems_file, json.dumps(_build(array_file, shape, np.dtype(dtype), fill, label)))
    problems = {int(row): problem for row, problem in json.loads(problems_file.read_bytes()).items()}
    return np.load(array_file, mmap_mode="r"), problems


def _build(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, fill: Callable[[int], NDArray], label: str
) -> dict[int, str]:
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    needed, free = shape[0] * row_bytes, shutil.disk_usage(path.parent).free
    if needed > free:
        raise DataError(
            f"The cache needs {needed / 1e9:.1f} GB, but {path.parent} has {free / 1e9:.1f} GB free. "
            "Set ROADSWEEP_CACHE to a folder on a larger disk, or lower data.height and data.width."
        )
    if needed >= 1e6:
        log.info("Caching %s: %s MB in %s", label, f"{needed / 1e6:,.0f}", path.parent)
    problems = {}

    def row_data(row: int) -> bytes:
        try:
            return np.asarray(fill(row), dtype).tobytes()
        except DataError as error:
            problems[row] = error.problem if isinstance(error, ImageError) else str(error)
            return bytes(row_bytes)

    chunk = max(cpu_count(), _CHUNK_BYTES // row_bytes)
    # Plain writes, because a full disk under a writable memory map kills the process.
    with (
        atomic(path) as scratch,
        scratch.open("wb") as file,
        ThreadPoolExecutor(cpu_count()) as pool,
        tqdm(total=shape[0], desc=label, leave=False, disable=None) as bar,
    ):
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for start in range(0, shape[0], chunk):
            rows = range(start, min(start + chunk, shape[0]))
            file.writelines(pool.map(row_data, rows))
            bar.update(len(rows))
    return problems


def cached_frames(
    paths: Sequence[Path], stamp: Stamp, height: int, width: int, crop: tuple[float, float] = (0, 0)
) -> tuple[NDArray[np.uint8], dict[int, str]]:
    """(n, H, W, 3) frames, cropped and resized, and the problem with each that could not be read."""
    return cached_array(
        f"frames {stamp.key} {float(crop[0])} {float(crop[1])}",
        (len(paths), height, width, 3),
        np.uint8,
        lambda row: fit_image(read_image(paths[row]), height, width, crop),
        f"{len(paths):,} frames",
    )


def take(array: NDArray, rows: NDArray) -> NDArray:
    """A copy of some rows. Mapped pages are then released, so that memory does not follow the data's size."""
    copy = np.asarray(array)[rows]
    if isinstance(array.base, mmap.mmap):
        array.base.madvise(mmap.MADV_DONTNEED)
    return copy


def cached_folder(key: str, write: Callable[[Path], None]) -> Path:
    """A folder that `write` fills once."""
    folder = _entry(key)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            scratch = folder.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            write(scratch)
            scratch.rename(folder)
    return folder
