"""What grids and searches share: checking configs, owning the folder, and training runs until none is due."""

import json
import logging
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig

from roadsweep.errors import ConfigError, FolderError, UserError
from roadsweep.runs.command import remember
from roadsweep.runs.continuing import changes_since, other_work_error
from roadsweep.runs.lock import is_live, locked
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.sweeps.launching import JobLost, Launcher
from roadsweep.sweeps.progress import Progress
from roadsweep.sweeps.request import Request, as_override
from roadsweep.sweeps.trials_table import write_trials
from roadsweep.training.config import Config, open_data, resolve

log = logging.getLogger(__name__)


class Driver:
    def __init__(self, context: HydraContext, master: DictConfig, launcher: Launcher, request: Request) -> None:
        if any(line.lstrip("+").startswith("hydra.sweep.subdir=") for line in master.hydra.overrides.hydra):
            raise ConfigError("A sweep names its runs' folders itself. Leave out hydra.sweep.subdir.")
        if any(line.startswith("hydra.run.dir=") for line in master.hydra.overrides.hydra):
            raise ConfigError("hydra.run.dir is for a single run. A sweep's folder is hydra.sweep.dir.")
        self.master, self.launcher, self.request = master, launcher, request
        self.folder = SweepFolder(Path(master.hydra.sweep.dir).resolve())
        if RunFolder(self.folder.path).exists():
            raise FolderError(f"{self.folder.path} holds a single run. Use another hydra.sweep.dir.")
        self._found = self._read()
        trials = self._found.trials if self._found else []
        self._begun = [run for trial in trials for run in self.folder.runs_of(trial) if run.exists()]
        # If every run failed before saving anything there is nothing to protect: a mended command starts afresh.
        worked = any(run.last_checkpoint.exists() or run.read().status != "failed" for run in self._begun)
        self.stored = self._found if worked else None
        self.loader = context.config_loader
        self._fingerprints: dict[str, str] = {}

    def compose(self, params: Mapping[str, Any], extra: Sequence[str] = ()) -> DictConfig:
        cfg = self.loader.load_sweep_config(self.master, [*self.request.overrides(params), *extra])
        HydraConfig.instance().set_config(cfg)  # which its ${hydra:…} values are read from
        return cfg

    def config_of(self, params: Mapping[str, Any], extra: Sequence[str] = ()) -> Config:
        """A trial's checked config."""
        config = resolve(self.compose(params, extra))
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

    def fingerprint(self, config: Config) -> str:
        """Of the config's data, which is opened once however many trials share it."""
        key = json.dumps(config["data"], sort_keys=True)
        if key not in self._fingerprints:
            self._fingerprints[key] = open_data(config).fingerprint
        return self._fingerprints[key]

    def first_result(self, trial: Trial) -> RunResult | None:
        return next((run.read() for run in self.folder.runs_of(trial) if run.exists()), None)

    def changes(self, stored: RunResult, config: Config) -> list[str]:
        """How `config` and its data differ from a stored run's, whatever their seeds."""
        return changes_since(stored, config | {"seed": stored.seed}, self.fingerprint(config))

    def refusal(self, changes: Sequence[str]) -> FolderError:
        return other_work_error(self.folder.path, "sweep", changes)

    def name(self, config: Config, kind: str) -> str:
        """The sweep's name, which is its W&B group."""
        fresh = f"{config['experiment_name'] or kind}-{datetime.now():%Y%m%d-%H%M%S}"
        return self.stored.name if self.stored else fresh

    @contextmanager
    def working_on(self, sweep: Sweep, total: int) -> Iterator[Progress]:
        """Take the folder. Nothing is written before this."""
        resume = f"Finished trials are kept. To carry on: {shlex.join(['roadsweep', 'resume', str(self.folder.path)])}"
        with locked(self.folder.path):
            if self._read() != self._found:
                raise FolderError(f"Another process has just worked in {self.folder.path}. Run the command again.")
            try:
                if not self.stored:
                    for run in self._begun:
                        run.result_file.unlink(missing_ok=True)
                remember(self.folder.path)
                self.folder.write(sweep)
                yield Progress(self.folder, sweep, total, self.launcher.share_machine(self.folder.path))
            except (OSError, JobLost) as error:
                raise UserError(f"The sweep was interrupted: {error}\n{resume}") from error
            except SystemExit:
                log.warning(f"Interrupted. {resume}")
                raise

    def train(
        self, sweep: Sweep, progress: Progress, extra: Callable[[Trial], Sequence[str]], batch_size: int | None = None
    ) -> None:
        """Store the sweep's trials, and finish them all. `extra` gives the overrides that the sweeper adds."""
        if self.launcher.sequential:
            batch_size = 1  # each trial's line then comes before the next one's progress bar
        self.folder.write(sweep)
        write_trials(self.folder, sweep, progress.standings())
        while due := {run: trial for trial in sweep.trials for run in progress.due(trial)}:
            # A Slurm job outlives the driver that sent it.
            idle = list(islice((run for run in due if not is_live(self.folder.path / run)), batch_size))
            with progress.watching():
                if idle:
                    self.launcher.launch([[*self._job(sweep, due[run], run), *extra(due[run])] for run in idle])
                else:
                    time.sleep(1)

    def _job(self, sweep: Sweep, trial: Trial, run: str) -> list[str]:
        return [
            *self.request.overrides(trial.params),
            f"seed={sweep.seeds[trial.runs.index(run)]}",
            f"hydra.sweep.dir={as_override(str(self.folder.path))}",
            f"hydra.sweep.subdir={as_override(run)}",
        ]

    def _read(self) -> Sweep | None:
        return self.folder.read() if self.folder.exists() else None
