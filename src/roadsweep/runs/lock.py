"""One process at a time in a folder. The system releases the lock when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from roadsweep.errors import FolderError

_LOCK_NAME = ".lock"
_GRACE_SECONDS = 1  # outlasts a report that is only checking whether the folder is live


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Own `folder` for the block. If it is taken, refuse, or with `wait` queue for it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_NAME)
    try:
        lock.acquire(timeout=-1 if wait else _GRACE_SECONDS)
    except Timeout:
        raise FolderError(f"Another process is working in {folder}. Wait for it, or use another folder.") from None
    try:
        yield
    finally:
        lock.release()


def is_live(folder: Path) -> bool:
    """Whether a process is working in `folder` now."""
    if not (folder / _LOCK_NAME).exists():
        return False
    try:
        with FileLock(folder / _LOCK_NAME, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy
        return False
