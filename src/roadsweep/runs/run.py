"""A run's folder, its `result.json`, and whether a command may continue the work in it."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from omegaconf import OmegaConf
from yaml import YAMLError

from roadsweep.errors import FolderError
from roadsweep.migration import migrated_config, migrated_result
from roadsweep.runs.files import DamagedRecordError, read_record, write_record
from roadsweep.runs.settings import Config, differences, unescaped

# A run is stored as `interrupted` from its start, so that this stays true after kill -9.
Status = Literal["complete", "pruned", "diverged", "failed", "interrupted"]


@dataclass
class RunResult:
    """What `result.json` holds. It is enough to rank the run without importing its task."""

    name: str
    task: str  # its name
    monitor: str  # the validation metric that chooses checkpoints and winners
    seed: int
    config: Config
    status: Status = "interrupted"
    cause: str | None = None  # why the run is not complete
    samples: dict[str, int] = field(default_factory=dict)  # by split
    metrics: dict[str, float] = field(default_factory=dict)  # finite values only
    warnings: list[str] = field(default_factory=list)
    epochs: int = 0  # trained
    best_epoch: int | None = None  # of the scored weights, counted from 1
    seconds: float = 0.0
    train_samples_per_second: float | None = None
    data: dict[str, Any] = field(default_factory=dict)  # the data's description, with its fingerprint
    versions: dict[str, str] = field(default_factory=dict)
    wandb_id: str | None = None
    maximized: list[str] = field(default_factory=list)  # the metrics of which more is better
    tie_breaks: dict[str, str] = field(default_factory=dict)  # by metric, the one that decides between equal scores
    comparability: dict[str, Any] = field(default_factory=dict)  # the task's comparability key
    code: dict[str, str] = field(default_factory=dict)  # a hash of each of the user's modules that the config names

    @property
    def finished(self) -> bool:
        """Whether the run has ended, well or badly."""
        return self.status != "interrupted"

    @property
    def fold(self) -> int | None:
        """The one that it holds out, if its data has folds."""
        fold: int | None = self.config["data"].get("fold")
        return fold

    def cost(self, name: str, value: float) -> float:
        """A metric's value, negated if need be so that lower is better."""
        return -value if name in self.maximized else value


@dataclass(frozen=True)
class RunFolder:
    """Where a run's files are."""

    path: Path

    @property
    def result_file(self) -> Path:
        """The stored `RunResult`."""
        return self.path / "result.json"

    @property
    def config_file(self) -> Path:
        """The resolved config, which can be trained as it is."""
        return self.path / "config.yaml"

    @property
    def curves_file(self) -> Path:
        """A row for each validation: epoch, step, seconds, progress from 0 to 1, lr, and metrics under their names."""
        return self.path / "metrics.csv"

    @property
    def best_checkpoint(self) -> Path:
        """The weights that are scored."""
        return self.path / "checkpoints" / "best.ckpt"

    @property
    def last_checkpoint(self) -> Path:
        """All that continuing takes."""
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def error_file(self) -> Path:
        """A failed run's traceback."""
        return self.path / "error.txt"

    @property
    def signature_file(self) -> Path:
        """Thumbnails of some training images, by which `evaluate` knows a copy of them."""
        return self.path / "training_signature.npy"

    def preview_file(self, step: int) -> Path:
        """The scorer's picture of how training was going at a step."""
        return self.path / "previews" / f"step_{step:07d}.jpg"

    def predictions_file(self, split: str) -> Path:
        """The scorer's table of a split's samples."""
        return self.path / "predictions" / f"{split}.csv"

    def examples_file(self, split: str) -> Path:
        """A few inputs with their outputs, if the scorer keeps any for the report's pictures."""
        return self.path / "predictions" / f"{split}_examples.npz"

    def gallery_file(self, split: str) -> Path:
        """What the scorer keeps of every sample, so that a report can picture any of them."""
        return self.path / "predictions" / f"{split}_gallery.npz"

    def exists(self) -> bool:
        """Whether a run has started here."""
        return self.result_file.is_file()

    def read(self) -> RunResult:
        """The stored result. A damaged one reads as interrupted, and continuing the run writes it again."""
        if not self.exists():
            raise FolderError(f"{self.path} has no result.json. Give a run's folder, such as one under outputs/.")
        try:
            return RunResult(**read_record(self.result_file, migrated_result))
        except DamagedRecordError:
            with suppress(OSError, YAMLError, KeyError):
                return self._result_from_config()
            raise

    def write(self, result: RunResult) -> None:
        """Store the result, atomically."""
        write_record(self.result_file, asdict(result))

    def has_cut_file(self, result: RunResult) -> bool:
        """Whether a complete run's curves or weights are cut short, which continuing it would mend."""
        if result.status != "complete" or not self.last_checkpoint.exists():
            return False
        if self.best_checkpoint.exists() and not zipfile.is_zipfile(self.best_checkpoint):
            return True
        curves = self.curves_file.read_bytes() if self.curves_file.exists() else b""
        return not (curves.endswith(b"\n") and curves.splitlines()[-1].startswith(b"%d," % result.epochs))

    def _result_from_config(self) -> RunResult:
        config = migrated_config(unescaped(OmegaConf.to_container(OmegaConf.load(self.config_file))))
        cause = "result.json is damaged; resuming restores it"
        return RunResult(self.path.name, "", config["monitor"], config["seed"], config, cause=cause)


def duration(seconds: float) -> str:
    """In seconds, minutes or hours, whichever reads best."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def data_changes(stored: dict[str, Any], identity: dict[str, str]) -> list[str]:
    """How data differs from its stored description. Format 1 has no `content`, only names, sizes and labels."""
    hashes = ("fingerprint", "content", *(["labels"] if "labels" in identity else []))
    changed = [key for key in hashes if stored.get(key, identity.get(key)) != identity.get(key)]
    if not changed:
        return []
    if "content" not in stored and "read_differently" in identity:
        return [f"the data is read differently than when the work began: {identity['read_differently']}"]
    return [f"data fingerprint (the files or labels have changed): {stored[changed[0]]} → {identity.get(changed[0])}"]


def changes_since(stored: RunResult, config: Config, identity: dict[str, str]) -> list[str]:
    """How a config and its data differ from a stored run's. A changed setting may be why the data differs."""
    return differences(stored.config, config) or data_changes(stored.data, identity)


def other_work_error(folder: Path, kind: Literal["run", "sweep"], changes: Sequence[str]) -> FolderError:
    """The refusal to mix new work with a folder's."""
    listed = "".join(f"\n  {change}" for change in changes)
    return FolderError(
        f"{folder} holds a different {kind}:{listed}\n"
        f"`roadsweep resume` continues it with the settings that it began with. "
        f"For new work, use another hydra.{kind}.dir."
    )
