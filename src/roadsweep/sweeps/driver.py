"""What grids and searches share: checking configs, owning the folder, and training runs until none is due."""

import json
import logging
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from roadsweep.errors import ConfigError, FolderError, Interrupted, UserError
from roadsweep.runs.code import edited_code_error, edited_modules, module_hashes
from roadsweep.runs.files import is_live, locked
from roadsweep.runs.run import RunFolder, RunResult, changes_since, other_work_error
from roadsweep.runs.settings import Config, escaped
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.runs.targets import build, build_task, targets_in
from roadsweep.sweeps.jobs import Check
from roadsweep.sweeps.launching import JobLost, Launcher, stopping_gracefully
from roadsweep.sweeps.progress import Progress
from roadsweep.sweeps.request import Request, as_override, shown
from roadsweep.training.command import STORED_CONFIGS
from roadsweep.training.composition import Loader, Snapshot, explained, hydra_values_of
from roadsweep.training.config import is_maximized, resolve

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


def sweeper_settings(master: DictConfig) -> Any:
    """The `hydra.sweeper` section as plain values."""
    return OmegaConf.to_container(master.hydra.sweeper, resolve=True)


@contextmanager
def driving(
    context: HydraContext, master: DictConfig, arguments: Sequence[str], n_jobs: int | None = None
) -> Iterator["Driver"]:
    """A driver for the sweep that Hydra hands to its sweeper. No worker outlives the block."""
    snapshot = context.config_loader
    if not isinstance(snapshot, Snapshot):
        raise ConfigError("roadsweep's sweepers work only through `train.py`, `roadsweep train` and roadsweep.sweep.")
    if any(line.lstrip("+").startswith("hydra.sweep.subdir=") for line in master.hydra.overrides.hydra):
        raise ConfigError("A sweep names its runs' folders itself. Leave out hydra.sweep.subdir.")
    if any(line.startswith("hydra.run.dir=") for line in master.hydra.overrides.hydra):
        raise ConfigError("hydra.run.dir is for a single run. A sweep's folder is hydra.sweep.dir.")
    request = Request.parse(sweeper_settings(master).get("params") or {}, arguments, snapshot)
    with hydra_values_of(master):
        folder = SweepFolder(Path(master.hydra.sweep.dir).resolve())
    # Jobs are composed from the folder's own YAML files, which other machines can see and the user does not edit.
    for_jobs = HydraContext(Loader(folder.path / STORED_CONFIGS), context.callbacks)
    with stopping_gracefully(), Launcher(for_jobs, master, n_jobs) as launcher:
        yield Driver(snapshot, master, folder, launcher, request)


class Driver:
    """`stored` is the sweep that the folder holds, if it has any work to keep."""

    def __init__(
        self, snapshot: Snapshot, master: DictConfig, folder: SweepFolder, launcher: Launcher, request: Request
    ) -> None:
        self.snapshot, self.master, self.request = snapshot, master, request
        self.folder, self.launcher = folder, launcher
        if RunFolder(folder.path).exists():
            raise FolderError(f"{folder.path} holds a single run. Use another hydra.sweep.dir.")
        self._found = self._read()
        trials = self._found.trials if self._found else []
        self._begun = list(dict.fromkeys(run for trial in trials for run in folder.runs_of(trial) if run.exists()))
        # If every run failed before saving anything there is nothing to protect: a mended command starts afresh.
        worked = any(run.last_checkpoint.exists() or run.read().status != "failed" for run in self._begun)
        self.stored = self._found if worked else None
        self._expected: list[tuple[Mapping[str, Any], Config]] = []
        self._opened: dict[str, tuple[dict[str, str], dict[str, Any]]] = {}

    def compose(self, params: Mapping[str, Any], extra: Sequence[str] = ()) -> DictConfig:
        """A trial's config as Hydra has it, with nothing interpolated yet."""
        try:
            return self.snapshot.load_sweep_config(self.master, [*self.request.overrides(params), *extra])
        except HydraException as error:
            if not (choices := {key: value for key, value in params.items() if self.snapshot.chooses_group(key)}):
                raise
            raise ConfigError(f"With {shown(choices)}: {explained(error)}") from error

    def config_of(self, params: Mapping[str, Any], extra: Sequence[str] = ()) -> Config:
        """A trial's checked config."""
        with hydra_values_of(cfg := self.compose(params, extra)):
            config = resolve(cfg)
        if config["trainer"].get("devices", 1) != 1 or config["trainer"].get("num_nodes", 1) != 1:
            raise ConfigError(
                "A trial trains on one device. Leave out trainer.devices and trainer.num_nodes, "
                "and use several with hydra/launcher=joblib or submitit_slurm."
            )
        return config

    def default_config(self, extra: Sequence[str] = ()) -> Config | None:
        """The config with nothing swept, unless the shared overrides fit only the swept ones."""
        try:
            return self.config_of({}, extra)
        except (HydraException, ConfigError):
            return None

    def expect(self, params: Mapping[str, Any], config: Config) -> None:
        """Note a config that the sweep may train. Its data is opened now, and its parts are tried before any trial."""
        self._open_data(config)
        if self._expected and config["data"].get("folds") != self._expected[0][1]["data"].get("folds"):
            raise ConfigError("These trials differ in data.folds. Run a sweep for each.")
        self._expected.append((params, config))

    def folds(self, params: Mapping[str, Any], config: Config) -> list[int]:
        """Those that each trial is repeated over, checked: the ones that were asked for, or else all."""
        data, chosen = config["data"], self.master.get("fold")
        folds = self.request.folds or (list(range(data.get("folds", 0))) if chosen is None else [chosen])
        for fold in folds:
            self._open_data(self.config_of(params, [f"++fold={fold}"]))
        if self.stored and self.stored.folds != folds:
            raise self.refusal([f"fold: {self.stored.folds} → {folds}"])
        return folds

    def maximized(self, names: Sequence[str], config: Config) -> list[str]:
        """Those of the metrics of which more is better. One that cannot choose a winner is refused."""
        task = build_task(config["task"])
        return [name for name in dict.fromkeys(names) if is_maximized(name, config, task)]

    def first_result(self, trial: Trial) -> RunResult | None:
        """That of the trial's first run to have started."""
        return next((run.read() for run in self.folder.runs_of(trial) if run.exists()), None)

    def changes(self, stored: RunResult, config: Config) -> list[str]:
        """How `config` and its data differ from a stored run's, whatever their seeds and folds."""
        if stored.fold is not None and "fold" in config["data"]:
            config = config | {"data": config["data"] | {"fold": stored.fold}}
        identity, _ = self._open_data(config)
        return changes_since(stored, config | {"seed": stored.seed}, identity)

    def compares(self, config: Config, other: Config) -> bool:
        """Whether two configs are scored alike, on the same data."""
        if any(config[key] != other[key] for key in ("task", "monitor")):
            return False
        try:
            return self._open_data(config)[0] == self._open_data(other)[0]
        except UserError:
            return False

    def refusal(self, changes: Sequence[str]) -> FolderError:
        """The error for a command that does not continue the folder's sweep."""
        return other_work_error(self.folder.path, "sweep", changes)

    def name(self, config: Config, kind: str) -> str:
        """The sweep's name, which is its W&B group."""
        fresh = f"{config['experiment_name'] or kind}-{datetime.now():%Y%m%d-%H%M%S}"
        return self.stored.name if self.stored else fresh

    @contextmanager
    def working_on(self, sweep: Sweep, total: int) -> Iterator[Progress]:
        """Make the last checks, and take the folder. Nothing is written before this."""
        configs = [config for _, config in self._expected]
        sweep.code = module_hashes(set(targets_in(configs)))
        edited = edited_modules(self.stored.code, sweep.code) if self.stored else []
        if edited and not configs[0]["accept_code"]:
            raise edited_code_error(self.folder.path, edited, "accept_code=true")
        if not is_live(self.folder.path):  # else the refusal below need not wait for this
            self.launcher.check(Check([(config, self._open_data(config)[1]) for config in configs]))

        with locked(self.folder.path):
            if self._read() != self._found:
                raise FolderError(f"Another process has just worked in {self.folder.path}. Run the command again.")
            progress = None
            try:
                self._reopen_runs(sweep)
                self.snapshot.remember(self.folder.path)
                for params, _ in self._expected:
                    self._store_configs(params)
                self.folder.write(sweep)
                progress = Progress(self.folder, sweep, total, self.launcher.share_machine(self.folder.path))
                yield progress
            except (OSError, JobLost) as error:
                resume = shlex.join(["roadsweep", "resume", str(self.folder.path)])
                message = f"The sweep was interrupted: {error}\nFinished trials are kept. To carry on: {resume}"
                raise UserError(message) from error
            except Interrupted as interruption:
                raise Interrupted(interruption.number, self.folder.path) from None
            finally:
                if progress:
                    with suppress(OSError):  # no trial is left to read "running" after it has stopped
                        progress.forget()
                        progress.publish()

    def train(
        self,
        sweep: Sweep,
        progress: Progress,
        extra: Callable[[Trial], Sequence[str]],
        batch_size: int | None = None,
        plan: Callable[[], bool] = lambda: False,
    ) -> None:
        """Store the sweep's trials, and finish them all. `extra` gives the overrides that the sweeper adds.

        `plan` may add work to the sweep, and says whether it did. It is called whenever none is left, or all the
        time if the sweep is asynchronous.
        """
        launcher = self.launcher
        eager = sweep.asynchronous and launcher.side_by_side
        if launcher.sequential:
            batch_size = 1  # each trial's line then comes before the next one's progress bar
        self.folder.write(sweep)
        progress.publish()
        while True:
            planned = (eager or not any(map(progress.due, sweep.trials))) and plan()
            if planned:
                self.folder.write(sweep)
            due = {run: trial for trial in sweep.trials for run in progress.due(trial)}
            if not (due or planned or launcher.launched):
                return
            # A Slurm job outlives the driver that sent it.
            waiting = (run for run in due if run not in launcher.launched and not is_live(self.folder.path / run))
            idle = list(islice(waiting, batch_size))
            for run in idle:
                self._store_configs(due[run].params)
            jobs = [self._job(sweep, due[run], run, extra(due[run])) for run in idle]
            if eager:
                if jobs:
                    launcher.start(idle, jobs)
                launcher.wait(_POLL_SECONDS)
                progress.refresh()
            elif due:
                with progress.watching():
                    if jobs:
                        launcher.launch(jobs)
                    else:
                        time.sleep(1)

    def _reopen_runs(self, sweep: Sweep) -> None:
        """Give failed and damaged runs another try, and note an edit of the code that the user has accepted."""
        known = dict(self._found.known_failures) if self._found else {}
        if not self.stored:
            shutil.rmtree(self.folder.starts_folder, ignore_errors=True)
        planned = {run for trial in sweep.trials for run in self.folder.runs_of(trial)}
        for run in self._begun:
            result = run.read()
            failed = result.status == "failed"
            if failed:
                known[run.path.name] = str(result.cause)
            elif result.finished:
                known.pop(run.path.name, None)
            if failed and run not in planned and not run.last_checkpoint.exists():
                shutil.rmtree(run.path)  # its name may go to another point
            elif not self.stored:
                run.result_file.unlink()
            else:
                status = "interrupted" if failed or run.has_cut_file(result) else result.status
                code = {module: sweep.code.get(module, digest) for module, digest in result.code.items()}
                if (status, code) != (result.status, result.code):
                    run.write(replace(result, status=status, code=code))
        sweep.known_failures = known

    def _store_configs(self, params: Mapping[str, Any]) -> None:
        self.snapshot.store(self.folder.path, [*self.master.hydra.overrides.hydra, *self.request.overrides(params)])

    def _open_data(self, config: Config) -> tuple[dict[str, str], dict[str, Any]]:
        """The identity and the preprocessing of a config's data, which is opened once however many trials share it."""
        key = json.dumps(config["data"], sort_keys=True)
        if key not in self._opened:
            data = build(config, "data")
            self._opened[key] = data.identity(), data.preprocessing()
        return self._opened[key]

    def _job(self, sweep: Sweep, trial: Trial, run: str, extra: Sequence[str]) -> list[str]:
        seed, fold = sweep.repeats(trial.seeds)[trial.runs.index(run)]
        job = [
            *self.request.overrides(trial.params),
            f"seed={seed}",
            *([] if fold is None else [f"++fold={fold}"]),
            f"hydra.sweep.dir={as_override(escaped(str(self.folder.path)))}",
            f"hydra.sweep.subdir={as_override(run)}",
            *extra,
        ]
        if trial.role == "confirmation":  # it is tested only once it has been chosen, and reopened for that
            folder = RunFolder(self.folder.path / run)
            job.append(f"test={folder.exists() and folder.read().config['test']}")
        return job

    def _read(self) -> Sweep | None:
        return self.folder.read() if self.folder.exists() else None
