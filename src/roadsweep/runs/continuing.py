"""A folder's work continues only with the settings and the data that it began with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from roadsweep.errors import FolderError
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import differences


def changes_since(stored: RunResult, config: dict[str, Any], fingerprint: str) -> list[str]:
    """How a config and its data differ from a stored run's."""
    if changes := differences(stored.config, config):
        return changes  # which may be why the fingerprint differs too
    before = stored.data.get("fingerprint", fingerprint)
    if before != fingerprint:
        return [f"data fingerprint (the files or labels have changed): {before} → {fingerprint}"]
    return []


def other_work_error(folder: Path, kind: Literal["run", "sweep"], changes: Sequence[str]) -> FolderError:
    listed = "".join(f"\n  {change}" for change in changes)
    return FolderError(
        f"{folder} holds a different {kind}:{listed}\n"
        f"Give the settings that it was started with, or use another hydra.{kind}.dir."
    )
