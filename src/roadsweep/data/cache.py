"""Decode once: memory-mapped arrays that all trials and processes share."""

import errno
import hashlib
import io
import json
import logging
import math
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from filelock import FileLock
from joblib import cpu_count
from numpy.typing import DTypeLike, NDArray
from tqdm import tqdm

from roadsweep.data.cache_folder import (
    Entry,
    cache_root,
    clear,
    entries,
    entry_path,
    entry_record,
    make_room,
    open_in_use,
    remove_contents,
)
from roadsweep.errors import DataError
from roadsweep.formats.images import ImageError, fit_image, read_image, resize_area
from roadsweep.formats.video import frame_half, video_frame
from roadsweep.runs.files import atomic, write_text

__all__ = [
    "SKETCH_SHAPE",
    "Entry",
    "Stamp",
    "Warp",
    "cache_root",
    "cached_array",
    "cached_digests",
    "cached_folder",
    "cached_frames",
    "cached_sketches",
    "clear",
    "content_hash",
    "decoding_threads",
    "entries",
    "sketch",
    "stamp",
    "take",
]

log = logging.getLogger(__name__)

SKETCH_SHAPE = 24, 32  # height and width

_VERSION = 2  # raise it when the same key would give other contents
_CHUNK_BYTES = 32 * 2**20  # decoded rows held in memory while the cache is built
_CHUNK_ROWS = 1024  # a waiting row costs 2 kB, however small it is
_DIGEST_BYTES = 32
_HELD_FOLDERS = 16

# A path has no end of life to watch for, so the folders that this process opened last count as in use.
_held_folders: dict[Path, BinaryIO] = {}


@dataclass(frozen=True)
class Stamp:
    """What the file system says of some files, without reading them."""

    fingerprint: str  # of names and sizes, so it survives copying the data
    key: str  # also of places and times, so it changes whenever a file may have
    missing: list[Path]


@dataclass(frozen=True)
class Warp:
    """A change to each image before it is cropped, such as rectification."""

    key: str  # another change has another key
    apply: Callable[[NDArray[np.uint8], int], NDArray[np.uint8]]  # to an image, given its row


def stamp(paths: Iterable[Path]) -> Stamp:
    """Stamp these files, in order, at the cost of one `stat` each. A video's frame has its video's size and times."""
    fingerprint, key, missing = hashlib.sha256(), hashlib.sha256(), []
    for path in paths:
        try:
            status = (frame[0] if (frame := video_frame(path)) else path).stat()
            # `cp -p` restores the modification time, but nothing can restore the change time.
            size, times = status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"
        except FileNotFoundError:
            missing.append(path)
            size, times = -1, ""
        fingerprint.update(os.fsencode(f"{path.name} {size}\n"))
        key.update(os.fsencode(f"{path} {size} {times}\n"))
    return Stamp(fingerprint.hexdigest()[:16], key.hexdigest(), missing)


def cached_frames(
    paths: Sequence[Path],
    stamp: Stamp,
    height: int,
    width: int,
    crop: tuple[float, float] = (0, 0),
    warp: Warp | None = None,
) -> tuple[NDArray[np.uint8], dict[int, str]]:
    """(n, H, W, 3) frames, warped, cropped and resized, and the problem with each that could not be read.

    The first decoding of these files also fills their sketches and digests, so ask for those afterwards.
    """
    sketched = _array_path(*_sketch_layout(paths, stamp)).with_suffix(".npy").exists()
    kept = 0 if sketched else len(paths)
    sketches, digests = np.zeros((kept, *SKETCH_SHAPE), np.uint8), np.zeros((kept, _DIGEST_BYTES), np.uint8)
    ready = np.zeros(kept, bool)

    def decode(row: int) -> NDArray[np.uint8]:
        image = read_image(paths[row])
        if not sketched:
            sketches[row], digests[row], ready[row] = sketch(image), _digest(paths[row]), True
        return fit_image(warp.apply(image, row) if warp else image, height, width, crop)

    key = f"frames {stamp.key} {float(crop[0])} {float(crop[1])}{warp.key if warp else ''}"
    label = f"{len(paths):,} frames at {height}×{width}"
    frames = cached_array(key, (len(paths), height, width, 3), np.uint8, decode, label, threads=decoding_threads(paths))
    if ready.any():
        _sketches(paths, stamp, lambda row: sketches[row] if ready[row] else sketch(read_image(paths[row])))
        _digests(paths, stamp, lambda row: digests[row] if ready[row] else _digest(paths[row]))
    return frames


def decoding_threads(paths: Sequence[Path]) -> int:
    """How many threads should read these images. A video is decoded in order, and FFmpeg has threads of its own."""
    return 1 if len(paths) and video_frame(paths[0]) else cpu_count()


def sketch(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A grey (24, 32) thumbnail of a whole (H, W, 3) RGB frame, by which `roadsweep.data.copies` knows it."""
    return resize_area(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), *SKETCH_SHAPE)


def cached_sketches(paths: Sequence[Path], stamp: Stamp) -> NDArray[np.uint8]:
    """(n, 24, 32): the sketch of each image, uncropped. One that cannot be read is black, and matches nothing."""
    return _sketches(paths, stamp, lambda row: sketch(read_image(paths[row])))


def cached_digests(paths: Sequence[Path], stamp: Stamp) -> NDArray[np.uint8]:
    """(n, 32): the SHA-256 of each file's bytes, or zeros where it cannot be read."""
    return _digests(paths, stamp, lambda row: _digest(paths[row]))


def content_hash(paths: Sequence[Path], stamp: Stamp) -> str:
    """16 hex digits that depend on the files' bytes and order alone. Only the first call for a stamp reads them."""
    return hashlib.sha256(cached_digests(paths, stamp).tobytes()).hexdigest()[:16]


def _sketch_layout(paths: Sequence[Path], stamp: Stamp) -> tuple[str, tuple[int, ...], DTypeLike]:
    return f"sketches {stamp.key}", (len(paths), *SKETCH_SHAPE), np.uint8


def _sketches(paths: Sequence[Path], stamp: Stamp, fill: Callable[[int], NDArray]) -> NDArray[np.uint8]:
    return cached_array(
        *_sketch_layout(paths, stamp), fill, f"{len(paths):,} sketches", threads=decoding_threads(paths)
    )[0]


def _digests(paths: Sequence[Path], stamp: Stamp, fill: Callable[[int], NDArray]) -> NDArray[np.uint8]:
    shape = len(paths), _DIGEST_BYTES
    return cached_array(f"digests {stamp.key}", shape, np.uint8, fill, f"{len(paths):,} file hashes")[0]


def _digest(path: Path) -> NDArray[np.uint8]:
    try:
        if frame := video_frame(path):  # by the file and not the pixels, in which decoders differ
            video, number = frame
            place = f"{number}{frame_half(path) or ''}".encode()
            digest = hashlib.sha256(_video_digest(video, video.stat().st_ctime_ns) + place).digest()
        else:
            digest = _file_digest(path)
    except OSError as error:
        raise ImageError(path, f"cannot be read ({error.strerror})") from error
    return np.frombuffer(digest, np.uint8)


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@lru_cache(maxsize=4)
def _video_digest(path: Path, _changed: int) -> bytes:
    return _file_digest(path)


def cached_array(
    key: str, shape: tuple[int, ...], dtype: DTypeLike, fill: Callable[[int], NDArray], label: str, threads: int = 0
) -> tuple[NDArray, dict[int, str]]:
    """The read-only array whose row i is `fill(i)`, and the problem with each row that it could not make.

    A row for which `fill` raises a DataError is zero, and is tried again at each opening. A damaged entry is built
    again. The entry is safe from eviction for as long as the array, or a view of it, lives. `threads` call `fill`;
    by default there is one for each core.
    """
    path = _array_path(key, shape, dtype)
    file = _ArrayFile(path.with_suffix(".npy"), shape, np.dtype(dtype), fill, label, threads or cpu_count())
    with _locked(path):
        record = entry_record(path)
        if "problems" in record and file.is_whole():
            problems = file.retry([int(row) for row in record["problems"]])
        else:
            remove_contents(path)
            record, problems = {}, file.build()
        current = {"label": label, "problems": {str(row): problem for row, problem in problems.items()}}
        if current != record:
            write_text(path.with_suffix(".json"), json.dumps(current))
        return file.map(), problems


def take(array: NDArray, rows: NDArray) -> NDArray:
    """A copy of some rows. Mapped pages are then released, so that memory does not follow the data's size."""
    copy = np.asarray(array)[rows]
    if isinstance(array.base, mmap.mmap):
        array.base.madvise(mmap.MADV_DONTNEED)
    return copy


def cached_folder(key: str, write: Callable[[Path], None]) -> Path:
    """A folder that `write` fills once, and again if one of its files goes missing or is cut."""
    folder = entry_path(f"{_VERSION} {key}")
    with _locked(folder):
        recorded = entry_record(folder).get("sizes")
        if recorded is None or not folder.is_dir() or not recorded.items() <= _file_sizes(folder).items():
            remove_contents(folder)
            make_room(0)
            scratch = folder.with_suffix(".partial")
            scratch.mkdir()
            write(scratch)
            scratch.rename(folder)
            write_text(folder.with_suffix(".json"), json.dumps({"label": key, "sizes": _file_sizes(folder)}))
        if folder in _held_folders:
            _held_folders.pop(folder).close()
        _held_folders[folder] = open_in_use(folder.with_suffix(".json"))
    for oldest in list(_held_folders)[:-_HELD_FOLDERS]:
        _held_folders.pop(oldest).close()
    return folder


def _file_sizes(folder: Path) -> dict[str, int]:
    return {str(file.relative_to(folder)): file.stat().st_size for file in folder.rglob("*") if file.is_file()}


def _array_path(key: str, shape: tuple[int, ...], dtype: DTypeLike) -> Path:
    return entry_path(f"{_VERSION} {key} {shape} {np.dtype(dtype)}")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Own an entry for the block. Other writers can fill the disk after `make_room` has looked at it."""
    try:
        with FileLock(path.with_suffix(".lock")):
            yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DataError(
            f"The cache in {cache_root()} ran out of room ({error.strerror}). Run `roadsweep cache --clear`, "
            "lower ROADSWEEP_CACHE_GB, or set ROADSWEEP_CACHE to a folder on a larger disk."
        ) from error


class _ArrayFile:
    """An entry's .npy file. It gets plain writes, because a full disk under a writable map kills the process."""

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        dtype: np.dtype,
        fill: Callable[[int], NDArray],
        label: str,
        threads: int,
    ) -> None:
        self.threads = threads
        self.path, self.shape, self.dtype, self.fill, self.label = path, shape, dtype, fill, label
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        self.header = header.getvalue()
        self.row_bytes = math.prod(shape[1:]) * dtype.itemsize
        self.size = len(self.header) + shape[0] * self.row_bytes

    def is_whole(self) -> bool:
        try:
            with self.path.open("rb") as file:
                return file.read(len(self.header)) == self.header and self.path.stat().st_size == self.size
        except OSError:
            return False

    def build(self) -> dict[int, str]:
        make_room(self.size)
        if self.size >= 1e6:
            log.info("Caching %s: %s MB in %s", self.label, f"{self.size / 1e6:,.0f}", self.path.parent)
        with atomic(self.path) as scratch, scratch.open("wb") as file:
            file.write(self.header)
            file.truncate(self.size)  # other builders count it in full from now on
            return self._write_rows(file, range(self.shape[0]))

    def retry(self, rows: list[int]) -> dict[int, str]:
        """In place: whoever has the array mapped was told that these rows are unusable, and no other row changes."""
        if not rows:
            return {}
        with self.path.open("rb+") as file:
            problems = self._write_rows(file, rows)
            file.flush()
            os.fsync(file.fileno())  # before the record calls them sound
        return problems

    def map(self) -> NDArray:
        with open_in_use(self.path) as file:  # the map has its own duplicate of the descriptor, and so the lock
            return np.memmap(file, self.dtype, "r", len(self.header), self.shape)

    def _write_rows(self, file: BinaryIO, rows: Sequence[int]) -> dict[int, str]:
        problems = {}
        chunk = max(cpu_count(), min(_CHUNK_ROWS, _CHUNK_BYTES // self.row_bytes))
        with (
            ThreadPoolExecutor(self.threads) as pool,
            tqdm(total=len(rows), desc=self.label, leave=False, disable=None, delay=0.5) as bar,
        ):
            for start in range(0, len(rows), chunk):
                some = rows[start : start + chunk]
                for row, made in zip(some, pool.map(self._make_row, some), strict=True):
                    if isinstance(made, str):
                        problems[row] = made
                    else:
                        file.seek(len(self.header) + row * self.row_bytes)
                        file.write(made)
                bar.update(len(some))
        return problems

    def _make_row(self, row: int) -> bytes | str:
        """The row's bytes, or its problem."""
        try:
            return np.asarray(self.fill(row), self.dtype).tobytes()
        except DataError as error:
            return error.problem if isinstance(error, ImageError) else str(error)
