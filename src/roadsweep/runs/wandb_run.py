"""The `logger` settings, and W&B runs that never prompt and go on offline when the server is down."""

import logging
import os
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from roadsweep.errors import ConfigError, require_extra
from roadsweep.runs import wandb_files
from roadsweep.runs.logger_guard import Backend, is_paused, pause

log = logging.getLogger(__name__)

STEP = "step"  # the x axis of every curve; W&B's own `_step` only counts calls
OPTIONS = {"wandb": ("mode", "project", "entity", "upload_winner"), "tensorboard": (), "csv": ()}
SERVER_SECONDS = 15.0  # the longest wait for the server, at a run's start and at its end

_MODES = ("offline", "online", "disabled")
_OLDER_MODES = {"dryrun": "offline", "run": "online"}  # W&B still takes these in WANDB_MODE
_SERVER = "W&B's server"


def kind_of(settings: dict[str, Any]) -> str:
    """`wandb`, `tensorboard`, `csv`, or `lightning` for a logger that is named by `_target_`."""
    if "_target_" in settings:
        return "lightning"
    return "csv" if settings["name"] == "wandb" and mode_of(settings) == "disabled" else settings["name"]


def mode_of(settings: dict[str, Any]) -> str:
    """W&B's mode: the config's, or else WANDB_MODE, or else offline."""
    asked = os.environ.get("WANDB_MODE") or "offline"
    return _OLDER_MODES.get(asked, asked) if settings.get("mode") is None else settings["mode"]


def _project_of(settings: dict[str, Any]) -> str:
    return str(settings.get("project") or os.environ.get("WANDB_PROJECT") or "roadsweep")


def check_logger(settings: dict[str, Any]) -> None:
    """Raise ConfigError unless `settings`, the config's `logger` section, can be used."""
    choices = "logger=wandb, logger=tensorboard or logger=csv"
    if not isinstance(settings, dict):
        raise ConfigError(f"The logger cannot be {settings!r}. Use {choices}.")
    if "_target_" in settings:
        if not (isinstance(settings["_target_"], str) and "." in settings["_target_"]):
            raise ConfigError("logger._target_ must name a class, such as pytorch_lightning.loggers.CSVLogger.")
        return
    name = settings.get("name")
    if name not in tuple(OPTIONS):
        raise ConfigError(f"No logger is named {name!r}. Use {choices}, or give a logger._target_.")
    if unknown := [key for key in settings if key not in ("name", *OPTIONS[name])]:
        if name != "wandb" and unknown[0] in OPTIONS["wandb"]:
            raise ConfigError(f"logger.{unknown[0]} is only for W&B. Choose {name} with logger={name}, and that alone.")
        known = ", ".join(OPTIONS[name]) or "no settings"
        raise ConfigError(f"Nothing reads the setting 'logger.{unknown[0]}'. logger={name} takes {known}.")
    if name == "tensorboard":
        require_extra("tensorboard", "tensorboard")
    if name == "wandb":
        _check_wandb(settings)


def _check_wandb(settings: dict[str, Any]) -> None:
    if (mode := mode_of(settings)) not in _MODES:
        source = "WANDB_MODE" if settings.get("mode") is None else "logger.mode"
        raise ConfigError(f"{source} must be offline, online or disabled, not {mode!r}.")
    if not re.fullmatch(r"[^/\\#?%:]{1,128}", project := _project_of(settings)):
        source = "logger.project" if settings.get("project") else "WANDB_PROJECT"
        raise ConfigError(f"{source} may have 128 characters, and none of / \\ # ? % :, so not {project!r}.")
    if type(settings.get("upload_winner", False)) is not bool:
        raise ConfigError(f"logger.upload_winner must be true or false, not {settings['upload_winner']!r}.")


def sync_hint(settings: dict[str, Any], folder: Path) -> str | None:
    """How to upload the runs under `folder` that W&B's server lacks, if there are any."""
    # Whatever the settings say now: a sweep may vary its logger, and a run may be continued with another.
    if not any(map(wandb_files.is_waiting, wandb_files.logs_under(folder))):
        return None
    online = kind_of(settings) == "wandb" and mode_of(settings) == "online"
    state = "W&B's server lacks some of this" if online else "W&B logged offline"
    return f"{state}. To upload: roadsweep sync {shlex.quote(str(folder))}"


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _find_core() -> psutil.Process | None:
    """The helper process that W&B starts once, and that writes and uploads all of this process's runs."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.name() == "wandb-core" and _is_alive(child):
                return child
    return None


def end_core(core: psutil.Process | None = None) -> None:
    """End `core`, or else the current wandb-core. W&B is made to forget it, or it would try it for every later run."""
    import wandb

    if core := core or _find_core():
        with suppress(psutil.Error):
            core.kill()
            core.wait(timeout=5)
    if not _find_core():  # a run in another thread may have started the next one already
        with suppress(Exception, SystemExit):
            wandb.teardown()


class WandbRun(Backend):
    """The W&B run `run_id`, kept in `folder`. `identity` goes to `wandb.init`: name, group, job_type and config.

    `upload_seconds` lengthens the wait at the end, for a run with large files.
    """

    title = "W&B"
    attempts = 3

    def __init__(
        self, settings: dict[str, Any], folder: Path, run_id: str, upload_seconds: float = 0, **identity: Any
    ) -> None:
        super().__init__()
        self.url: str | None = None
        self._settings, self._folder, self._id, self._identity = settings, folder.resolve(), run_id, identity
        self._root = Path(os.environ.get("WANDB_DIR") or folder).expanduser().resolve()
        self._online = mode_of(settings) == "online"
        self._finish_seconds = SERVER_SECONDS + upload_seconds
        if self._online:  # so that W&B's own limits come first
            self.patience += SERVER_SECONDS + self._finish_seconds
        self._lock = wandb_files.run_lock(self._root / "wandb", run_id)
        self._core: psutil.Process | None = None

    def open(self) -> None:
        """Start the run, or continue it after what its earlier logs hold."""
        wandb_files.client_settings()
        if self._online:
            wandb_files.require_key()
            self._check_server()
        self._lock.acquire(timeout=5)  # `sync` holds it for a moment
        waiting = self._mend_logs()
        self.charted = {point for file in self._logs() for point in wandb_files.points_in(file, STEP)}
        began = time.monotonic()
        try:
            if self._online and waiting:  # later, they would land after this part, and replace its summary
                wandb_files.upload(waiting, 2 * SERVER_SECONDS)
            self._init()
        except Exception:
            if self._online and (waiting or _find_core()):  # otherwise it is wandb-core's fault, not the server's
                self._go_offline("the server did not take the run")
                self._pause_unless_seen_down(began)
            raise

    def _check_server(self) -> None:
        began = time.monotonic()
        if is_paused(_SERVER):
            self._go_offline("the server failed a moment ago")
        elif fault := wandb_files.server_fault():
            self._go_offline(fault)
            pause(_SERVER, began)

    def _go_offline(self, reason: str) -> None:
        self._online, self.url = False, None
        self.warnings.append(f"W&B logged offline, because {reason}.")

    def _pause_unless_seen_down(self, began: float) -> None:
        """Spare later runs the same wait, where their quick look at the server would not."""
        if wandb_files.server_fault() is None:
            pause(_SERVER, began)

    def _init(self) -> None:
        import wandb

        options = wandb.Settings(
            silent=True,
            console="off",
            init_timeout=SERVER_SECONDS,
            finish_timeout=self._finish_seconds if self._online else 0,
            finish_timeout_raises=True,
            x_transaction_log_flush_interval=0.2,  # seconds of logging that a kill can lose
            # Probing the machine and listing its packages would add a second to every trial.
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
        )
        entity = self._settings.get("entity") or os.environ.get("WANDB_ENTITY")
        shared_core = "WANDB_SERVICE" in os.environ
        try:
            self.experiment = wandb.init(
                dir=self._root,
                id=self._id,
                project=_project_of(self._settings),
                entity=str(entity) if entity else None,
                mode="online" if self._online else "offline",
                resume="allow",  # offline too, or the upload would count `_step` from 0 again
                reinit="create_new",
                settings=options,
                **self._identity,
            )
        finally:
            if not shared_core:  # or processes started from this one would depend on its wandb-core
                os.environ.pop("WANDB_SERVICE", None)
        self._core = _find_core()
        self._link_logs()
        self.experiment.define_metric("*", step_metric=STEP)
        if self._online:
            self._log_file().with_name(wandb_files.UNSENT).touch()
            self.url = self.experiment.url
            if self._identity.get("job_type") != "report":  # whose address is among a sweep's closing lines
                log.info("W&B: %s", self.url)

    def _log_file(self) -> Path:
        return Path(self.experiment.settings.sync_file)

    def _logs(self) -> list[Path]:
        pattern = f"wandb/*run-*-*/run-{self._id}.wandb"
        return sorted({file.resolve() for place in (self._folder, self._root) for file in place.glob(pattern)})

    def _link_logs(self) -> None:
        """Let the run's folder lead to logs that WANDB_DIR has put elsewhere."""
        for file in self._logs():
            link = self._folder / "wandb" / file.parent.name
            if not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.parent, target_is_directory=True)

    def _mend_logs(self) -> list[Path]:
        """The run's logs that wait for an upload, mended."""
        for file in filter(wandb_files.is_waiting, self._logs()):
            wandb_files.mend(file)
        return list(filter(wandb_files.is_waiting, self._logs()))

    def check(self) -> None:
        """Raise if wandb-core has died, which W&B itself notices only some calls later."""
        if self._core and not _is_alive(self._core):
            raise ChildProcessError("wandb-core has died")

    def log(self, values: dict[str, float], step: int, preview: Path | None) -> None:
        """Chart `values`, and the picture in the file `preview`, at the training step `step`."""
        import wandb

        pictures = {"preview": wandb.Image(preview)} if preview else {}
        self.experiment.log({**values, **pictures, STEP: step})

    def log_hyperparams(self, values: dict[str, Any]) -> None:
        """Add the keys that the run's config lacks."""
        self.experiment.config.setdefaults(values)

    def close(self, summary: dict[str, Any], failed: bool) -> None:
        """Finish the run. Whatever the server has not taken in time is left for `sync`."""
        file, began = self._log_file(), time.monotonic()
        self.experiment.summary.update(summary)
        try:
            self.experiment.finish(exit_code=int(failed))
        except TimeoutError:
            self.warnings.append(f"W&B's server did not take all of the run in {self._finish_seconds:g} s.")
            self._pause_unless_seen_down(began)
        else:
            file.with_name(wandb_files.UNSENT).unlink(missing_ok=True)
        if wandb_files.is_waiting(file):
            wandb_files.keep_artifacts(file)
        self._lock.release(force=True)

    def abandon(self) -> None:
        """End wandb-core, and leave the run's logs fit to upload."""
        try:
            end_core(self._core)
            self._core = None
            self._mend_logs()
        finally:
            self._lock.release(force=True)
