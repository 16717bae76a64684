"""A report's verdict, tables and pictures as one summary run in W&B."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Any

from roadsweep.errors import ConfigError
from roadsweep.reports.build import Report
from roadsweep.runs.logger_guard import Guard
from roadsweep.runs.wandb_run import WandbRun, kind_of

_SLOW_UPLOAD = 500_000  # bytes a second


def publish(
    report: Report, settings: dict[str, Any], directory: Path, group: str, winner_checkpoint: Path | None = None
) -> list[str]:
    """Log `report` if the `logger` section `settings` names W&B, and return the lines to show the user.

    `winner_checkpoint` goes with it only under `logger.upload_winner=true`. A fault of W&B's is a line, not an error.
    """
    if kind_of(settings) != "wandb":
        return []
    winner = winner_checkpoint if settings.get("upload_winner") else None
    missing = [f"W&B has no winner's checkpoint, because {winner} is gone."] if winner and not winner.exists() else []
    winner = None if missing else winner
    # The id follows from the sweep, so that a sweep which is continued updates its summary.
    run_id = sha256(f"report {group} {directory.resolve()}".encode()).hexdigest()[:16]
    seconds = winner.stat().st_size / _SLOW_UPLOAD if winner else 0
    run = WandbRun(settings, directory, run_id, round(seconds), name=f"{group} report", group=group, job_type="report")

    def send() -> None:
        run.experiment.log(_media(report))
        if winner:
            name = re.sub(r"[^A-Za-z0-9_.-]+", "-", group)[:100]  # all that W&B allows in an artifact's name
            run.experiment.log_artifact(winner, name=f"{name}-winner", type="model")
        run.close({"verdict": "\n".join(report.verdict)}, failed=False)

    try:
        sent = Guard(run).close(send, retry=True)
    except ConfigError as error:  # the sweep is done, and its report is on disk
        return [f"The report was not sent to W&B. {error}"]
    address = [f"W&B:    {run.url}"] if sent and run.url else []
    return [*address, *run.warnings, *missing]


def _media(report: Report) -> dict[str, Any]:
    import wandb  # seconds that logger=csv need not pay

    media: dict[str, Any] = {}
    for table in report.tables:
        # JSON has no NaN, and a searched parameter may mix numbers and words in one column.
        frame = table.frame.astype(object).where(table.frame.notna(), None)
        media[f"tables/{table.name}"] = wandb.Table(dataframe=frame, allow_mixed_types=True)
    for file, picture in report.pictures.items():
        media[f"figures/{picture.name}"] = wandb.Image(str(file), caption=picture.title)
    return media
