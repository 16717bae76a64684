"""A report's verdict, tables and pictures as one summary run in W&B."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from roadsweep.reports.build import Report
from roadsweep.runs.wandb_run import WandbRun, kind_of


def publish(
    report: Report, settings: dict[str, Any], directory: Path, group: str, winner_checkpoint: Path | None = None
) -> list[str]:
    """The run's id follows from the sweep, so that a sweep which is continued updates its summary."""
    run_id = sha256(f"report {group} {directory.resolve()}".encode()).hexdigest()[:16]
    if kind_of(settings) != "wandb":
        return []
    opened = WandbRun(settings, directory, id=run_id, name=f"{group} report", group=group, job_type="report")
    run = opened.experiment
    try:
        import wandb  # seconds that logger=csv need not pay

        run.summary["verdict"] = "\n".join(report.verdict)
        # JSON has no NaN, and a searched parameter may mix numbers and words in one column.
        frames = {table.name: table.frame.astype(object).where(table.frame.notna(), None) for table in report.tables}
        tables = {
            f"tables/{name}": wandb.Table(dataframe=frame, allow_mixed_types=True) for name, frame in frames.items()
        }
        pictures = {
            f"figures/{picture.name}": wandb.Image(str(file), caption=picture.title)
            for file, picture in report.pictures.items()
        }
        run.log(tables | pictures)
    finally:
        opened.close(failed=False)
    return []
