"""The `logger` settings, and W&B runs that never prompt, never wait long and always finish."""

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsweep.errors import ConfigError, require_extra

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

STEP = "step"  # the x axis of every curve; W&B's own `_step` only counts calls
OPTIONS = {"wandb": ("mode", "project", "entity", "upload_winner"), "tensorboard": (), "csv": ()}
_MODES = ("offline", "online", "disabled")


def kind_of(settings: dict[str, Any]) -> str:
    """`wandb`, `tensorboard`, `csv`, or `lightning` for a logger that is named by `_target_`."""
    if "_target_" in settings:
        return "lightning"
    return "csv" if settings["name"] == "wandb" and mode_of(settings) == "disabled" else settings["name"]


def mode_of(settings: dict[str, Any]) -> str:
    """W&B's mode: the config's, or else the environment's, or else offline."""
    return settings.get("mode") or os.environ.get("WANDB_MODE") or "offline"


def check_logger(settings: dict[str, Any]) -> None:
    """Raise ConfigError unless `settings`, the config's `logger` section, can be used."""
    if "_target_" in settings:
        return
    name = settings.get("name")
    if name not in OPTIONS:
        raise ConfigError("Choose logger=wandb, logger=tensorboard or logger=csv, or give logger._target_.")
    if unknown := sorted(set(settings) - {"name", *OPTIONS[name]}):
        raise ConfigError(f"The {name} logger has no logger.{unknown[0]}. To change loggers, use logger={name}.")
    if name == "tensorboard":
        require_extra("tensorboard", "tensorboard")
    if name == "wandb" and mode_of(settings) not in _MODES:
        raise ConfigError(f"logger.mode must be offline, online or disabled, not {mode_of(settings)!r}.")


class WandbRun:
    """One W&B run, started or continued."""

    def __init__(self, settings: dict[str, Any], folder: Path, **identity: Any) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        online = mode_of(settings) == "online"
        if online and not wandb.login(prompt=False, verify=False):
            raise ConfigError("logger.mode=online needs an API key. Run `wandb login`, or set WANDB_API_KEY.")
        self.experiment = wandb.init(
            dir=folder,
            project=settings.get("project") or os.environ.get("WANDB_PROJECT") or "roadsweep",
            entity=settings.get("entity"),
            mode="online" if online else "offline",
            resume="allow",
            reinit="create_new",
            settings=wandb.Settings(
                silent=True, console="off", x_disable_meta=True, x_disable_stats=True, x_save_requirements=False
            ),
            **identity,
        )
        self.experiment.define_metric("*", step_metric=STEP)

    def log(self, values: dict[str, float], step: int, preview: Path | None = None) -> None:
        """Chart `values`, and the picture in the file `preview`, at `step`."""
        import wandb

        self.experiment.log({**values, STEP: step, **({"preview": wandb.Image(preview)} if preview else {})})

    def log_summary(self, values: dict[str, Any]) -> None:
        """Set the run's columns in W&B's table of runs."""
        self.experiment.summary.update(values)

    def close(self, failed: bool) -> None:
        """Finish the run."""
        with suppress(Exception):
            self.experiment.finish(exit_code=int(failed))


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


def sync_hint(settings: dict[str, Any], folder: Path) -> str | None:
    """How to upload the offline runs under `folder`, if there are any."""
    if kind_of(settings) != "wandb" or mode_of(settings) != "offline":
        return None
    command = f"find {shlex.quote(str(folder))} -name 'offline-run-*' -exec wandb sync {{}} +"
    return f"W&B logged offline. To upload: {command}"
