"""The cache's folder: which of its files are entries, which entries are in use, and which go when room is needed.

An entry is a few files that share a stem. STEM.npy or STEM/ has the contents, STEM.json is the record, and whoever
opens, builds or removes the entry holds STEM.lock meanwhile. Readers keep a shared `flock` on the array, or on a
folder's record. The system releases it when they die, so a killed trial pins nothing.
"""

import fcntl
import hashlib
import json
import logging
import os
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from roadsweep.errors import ConfigError, DataError

log = logging.getLogger(__name__)

DEFAULT_BOUND = 20 * 10**9  # bytes
_LARGEST_ENTRIES = 3  # the default bound has room for this many, or a large data set would evict itself
_SPARE_DISK = 5 * 10**9  # bytes that eviction tries to leave free for checkpoints, and at most a tenth of the disk

_PREFIX = "roadsweep-"  # the entries of roadsweep 0.1 lack it
_PART = re.compile(rf"(?:\.partial-)?((?:{_PREFIX})?[0-9a-f]{{24}})(?:\.npy|\.json|\.lock|\.partial)?")
_UNPREFIXED_FOLDERS = (
    {"synthetic_road"},
    {"left", "right", "calib_cam_to_cam.txt"},
    {"image_2", "disp_noc_0", "calib_cam_to_cam"},
)


@dataclass(frozen=True)
class Entry:
    """One array or folder in the cache. `path` is the stem of its files, and `last_used` is in local time."""

    path: Path
    label: str
    bytes: int
    last_used: datetime
    in_use: bool


def cache_root() -> Path:
    """The cache's folder, which need not exist yet."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "roadsweep"
    return Path(os.environ.get("ROADSWEEP_CACHE") or default).expanduser().absolute()


def entry_path(key: str) -> Path:
    """The stem of the files of the entry for `key`."""
    cache_root().mkdir(parents=True, exist_ok=True)
    return cache_root() / (_PREFIX + hashlib.sha256(key.encode()).hexdigest()[:24])


def entry_record(path: Path) -> dict[str, Any]:
    """What the entry's record holds: nothing, if that is missing or damaged."""
    try:
        record = json.loads(path.with_suffix(".json").read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def open_in_use(file: Path) -> BinaryIO:
    """Open an entry's array or record. The entry is in use until the file, and every map of it, is closed."""
    opened = file.open("rb")
    with suppress(OSError):  # where the disk has no flock, `_is_read` takes every entry to be in use
        fcntl.flock(opened, fcntl.LOCK_SH)
    with suppress(PermissionError):  # another user's file keeps its time
        os.utime(file.with_suffix(".json"))
    return opened


def entries() -> list[Entry]:
    """The cache's entries, the most recently used first. Other files in its folder are passed over."""
    stems = defaultdict(list)
    for file in cache_root().glob("*"):
        if part := _PART.fullmatch(file.name):
            stems[file.with_name(part[1])].append(file)
    found = []
    for path, files in stems.items():
        with suppress(FileNotFoundError):  # another process is removing or renaming it
            if path.name.startswith(_PREFIX) or _is_unprefixed_entry(path):
                found.append(_describe(path, files))
    return sorted(found, key=lambda entry: entry.last_used, reverse=True)


def clear() -> int:
    """Remove every entry that is not in use, and return the bytes freed."""
    return sum(entry.bytes for entry in entries() if _evict(entry))


def make_room(needed: int) -> None:
    """Evict unused entries, the least recently used first, until `needed` more bytes fit the bound and the disk.

    Entries in use stay, even beyond the bound. If the disk cannot take `needed`, nothing is evicted: a DataError.
    """
    present, disk = entries(), shutil.disk_usage(cache_root())
    unused = [entry for entry in reversed(present) if not entry.in_use]
    available = disk.free + sum(entry.bytes for entry in unused)
    if needed > available:
        raise DataError(
            f"The cache needs {needed / 1e9:.1f} GB, but {cache_root()} has {available / 1e9:.1f} GB free. "
            "Set ROADSWEEP_CACHE to a folder on a larger disk, or lower data.height and data.width."
        )
    sizes = [needed, *(entry.bytes for entry in present)]
    over_bound = sum(sizes) - _bound(max(sizes))
    over_disk = needed + min(_SPARE_DISK, disk.total // 10) - disk.free
    excess, freed = max(over_bound, over_disk), 0
    for entry in unused:
        if freed < excess and _evict(entry):
            freed += entry.bytes
    if freed >= 1e6:
        log.info("Removed %s MB of unused entries from the cache", f"{freed / 1e6:,.0f}")


def remove_contents(path: Path) -> None:
    """Delete all of an entry but its lock, which the caller holds. Maps of its array stay whole."""
    for folder in (path, path.with_suffix(".partial")):
        shutil.rmtree(folder, ignore_errors=True)
    for suffix in (".npy", ".json"):
        path.with_name(f".partial-{path.name}{suffix}").unlink(missing_ok=True)
        path.with_suffix(suffix).unlink(missing_ok=True)


def _bound(largest: int) -> float:
    """In bytes, given the size of the largest entry."""
    gigabytes = os.environ.get("ROADSWEEP_CACHE_GB")
    if not gigabytes:
        return max(DEFAULT_BOUND, _LARGEST_ENTRIES * largest)
    with suppress(ValueError):
        if float(gigabytes) >= 0:
            return float(gigabytes) * 1e9
    raise ConfigError(f"ROADSWEEP_CACHE_GB={gigabytes} is no size. Give a number of gigabytes, such as 50.")


def _is_unprefixed_entry(path: Path) -> bool:
    """Other programs name files by 24 hex digits too, so the lock and the contents must also be as 0.1 left them."""
    lock, record = path.with_suffix(".lock"), path.with_suffix(".json")
    if not lock.is_file() or lock.stat().st_size:
        return False
    if folders := [folder for folder in (path, path.with_suffix(".partial")) if folder.exists()]:
        return all({item.name for item in folder.glob("*")} in _UNPREFIXED_FOLDERS for folder in folders)
    if path.with_suffix(".npy").is_file() and record.is_file():
        return re.fullmatch(rb'\{("\d+": ".*")?\}', record.read_bytes()) is not None
    return path.with_name(f".partial-{path.name}.npy").is_file()


def _describe(path: Path, files: list[Path]) -> Entry:
    inside = [item for folder in files if folder.is_dir() for item in folder.rglob("*")]
    size = sum(file.stat().st_size for file in files + inside if file.is_file())
    # Taking the lock can touch it, so its time counts only when nothing else is there.
    dated = [file for file in files if file.suffix != ".lock"] or files
    last_used = datetime.fromtimestamp(max(file.stat().st_mtime for file in dated))
    unlabelled = "unfinished" if path.name.startswith(_PREFIX) else "left by roadsweep 0.1"
    return Entry(path, entry_record(path).get("label", unlabelled), size, last_used, _is_read(path, ".lock"))


def _is_read(path: Path, *other_suffixes: str) -> bool:
    """Whether a process has locked the entry's array or record, or may have for all that this one can tell."""
    for suffix in (".npy", ".json", *other_suffixes):
        try:
            with path.with_suffix(suffix).open("rb+") as file:  # NFS locks exclusively only what is open for writing
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            continue
        except OSError:
            return True
    return False


def _evict(entry: Entry) -> bool:
    """Whether the entry was unused, and is gone."""
    lock = entry.path.with_suffix(".lock")
    with suppress(TimeoutError, PermissionError), FileLock(lock, timeout=0):
        if not _is_read(entry.path):
            remove_contents(entry.path)
            lock.unlink()  # filelock notices, so that a process that waits for it locks a new file
            return True
    return False
