"""A run's folder and its `result.json`."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from roadsweep.errors import FolderError
from roadsweep.runs.files import read_record, write_record

# A run is stored as `interrupted` from its start, so that this stays true after kill -9.
Status = Literal["complete", "pruned", "diverged", "failed", "interrupted"]

POST_PROCESSINGS = ("none", "flip", "edge_guided")  # of disparities; each has test metrics of its own


@dataclass
class RunResult:
    name: str
    task: str  # "steering" or "depth"
    monitor: str  # the validation metric that chooses checkpoints and winners; lower is better
    seed: int
    config: dict[str, Any]  # resolved
    status: Status = "interrupted"
    cause: str | None = None  # why the run is not complete
    samples: dict[str, int] = field(default_factory=dict)  # by split
    metrics: dict[str, float] = field(default_factory=dict)  # finite values only
    warnings: list[str] = field(default_factory=list)
    epochs: int = 0  # trained
    best_epoch: int | None = None  # of the scored weights, counted from 1
    seconds: float = 0.0
    train_samples_per_second: float | None = None
    data: dict[str, Any] = field(default_factory=dict)  # fingerprint, synthetic, and what was scored against
    versions: dict[str, str] = field(default_factory=dict)
    wandb_id: str | None = None

    @property
    def finished(self) -> bool:
        return self.status != "interrupted"


def metric_name(split: str, method: str, metric: str) -> str:
    """Such as `test/flip/abs_rel`. `method` is one of `POST_PROCESSINGS`, or "constant" for the trivial baseline."""
    infix = {"none": "", "constant": "constant_"}.get(method, f"{method}/")
    return f"{split}/{infix}{metric}"


def constant_of(name: str) -> str:
    """The trivial baseline's name for a metric: `val/mse` → `val/constant_mse`, also for `test/flip/abs_rel`."""
    split, *_, metric = name.split("/")
    return metric_name(split, "constant", metric)


def on_test(name: str) -> str:
    """A validation metric's name on the test split: `val/mse` → `test/mse`."""
    return name.replace("val/", "test/")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def result_file(self) -> Path:
        return self.path / "result.json"

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def curves_file(self) -> Path:
        """A row for each validation: epoch, step, seconds, progress from 0 to 1, lr, and metrics under their names."""
        return self.path / "metrics.csv"

    @property
    def best_checkpoint(self) -> Path:
        return self.path / "checkpoints" / "best.ckpt"

    @property
    def last_checkpoint(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def error_file(self) -> Path:
        """A failed run's traceback."""
        return self.path / "error.txt"

    def preview_file(self, step: int) -> Path:
        return self.path / "previews" / f"step_{step:07d}.jpg"

    def predictions_file(self, split: str) -> Path:
        """A row for each scored frame (steering), or for each scene and post-processing (depth)."""
        return self.path / "predictions" / f"{split}.csv"

    def examples_file(self, split: str) -> Path:
        """Depth only: a few images with their disparities, for the report's pictures."""
        return self.path / "predictions" / f"{split}_examples.npz"

    def exists(self) -> bool:
        return self.result_file.is_file()

    def read(self) -> RunResult:
        if not self.exists():
            raise FolderError(f"{self.path} has no result.json. Give a run's folder, such as one under outputs/.")
        return RunResult(**read_record(self.result_file))

    def write(self, result: RunResult) -> None:
        write_record(self.result_file, asdict(result))
