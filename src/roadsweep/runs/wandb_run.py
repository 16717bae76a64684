"""W&B runs that never prompt and always finish."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsweep.errors import ConfigError

if TYPE_CHECKING:
    import wandb

STEP = "step"  # the x axis of every curve; W&B's own counter starts again when an offline run resumes


@contextmanager
def wandb_run(
    logger: dict[str, Any],
    directory: Path,
    *,
    run_id: str,
    name: str,
    group: str | None,
    job_type: str,
    config: dict[str, Any],
) -> Iterator["wandb.Run | None"]:
    """Start or continue a run stored under `directory`, or yield None if the logger is not W&B."""
    if logger["name"] != "wandb":
        yield None
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    online = logger["mode"] == "online"
    if online and not wandb.login(prompt=False, verify=False):
        raise ConfigError("logger.mode=online needs an API key. Run `wandb login`, or set WANDB_API_KEY.")
    run = wandb.init(
        dir=directory,
        id=run_id,
        name=name,
        group=group,
        job_type=job_type,
        config=config,
        project=logger["project"],
        entity=logger["entity"],
        mode=logger["mode"],
        resume="allow" if online else None,
        reinit="create_new",
        # Probing the machine and listing its packages would add a second to every trial.
        settings=wandb.Settings(console="off", x_disable_meta=True, x_disable_stats=True, x_save_requirements=False),
    )
    try:
        run.define_metric("*", step_metric=STEP)
        yield run
    except BaseException:
        run.finish(exit_code=1)
        raise
    run.finish()


def sync_hint(logger: dict[str, Any], folder: Path) -> str | None:
    """How to upload the offline runs under `folder`, if there are any."""
    if logger["name"] != "wandb" or logger["mode"] != "offline":
        return None
    command = f"find {shlex.quote(str(folder))} -name 'offline-run-*' -exec wandb sync {{}} +"
    return f"W&B logged offline. To upload: {command}"
