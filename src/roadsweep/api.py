"""The Python API. Its functions return objects, and raise the errors of `roadsweep.errors` instead of exiting.

Heavy libraries are imported when a function first needs them.
"""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from roadsweep.errors import ConfigError, Interrupted, UserError
from roadsweep.runs.ranking import TrialResult, trial_result, winner_of
from roadsweep.runs.run import RunFolder, RunResult, Status
from roadsweep.runs.settings import flattened
from roadsweep.runs.sweep import SweepFolder
from roadsweep.training import console
from roadsweep.training import run as training
from roadsweep.training.command import Command
from roadsweep.training.composition import Snapshot, snapshot_of
from roadsweep.training.config import resolve

if TYPE_CHECKING:
    import pandas as pd

    from roadsweep.inference.model import Model
    from roadsweep.reports.build import Report
    from roadsweep.runs.evaluation import Evaluation

Place = str | os.PathLike[str]

_training = threading.RLock()  # torch's random state and Hydra's current job belong to the whole process


@dataclass(frozen=True)
class Run:
    """One training, in the folder `path`. `result` is all that its `result.json` holds.

    `status` is "complete", "pruned", "diverged", "failed" or "interrupted". `metrics` has names such as "val/mse".
    """

    path: Path
    status: Status
    metrics: dict[str, float]
    result: RunResult = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Best:
    """A sweep's winner on validation: its swept values, its metrics as means over seeds, and a run for each seed."""

    params: dict[str, Any]
    metrics: dict[str, float]
    runs: list[Run] = field(repr=False)

    @property
    def path(self) -> Path:
        """The folder of its first seed."""
        return self.runs[0].path


@dataclass(frozen=True)
class Sweep:
    """A finished grid or search, in the folder `path`. `best` is None if no trial may win, or they do not compare."""

    path: Path
    best: Best | None

    def __fspath__(self) -> str:
        return str(self.path)


def train(overrides: Sequence[str] = (), *, config_dir: Place | None = None) -> Run:
    """Train one run, as `python train.py` does with these settings. `config_dir` holds your own configs.

    A run that diverges or fails is returned with that status. Ctrl-C saves it, and raises KeyboardInterrupt.
    """
    command = _command(overrides, config_dir)
    if command.multirun:
        raise ConfigError("-m is for the command line. In Python, call roadsweep.sweep.")
    with _prepared(command) as snapshot:
        return _unless_interrupted(_train(snapshot))


def sweep(overrides: Sequence[str] = (), *, config_dir: Place | None = None) -> Sweep:
    """Run a grid or a search to its end, as `python train.py -m` does with these settings.

    `["model=pilotnet,jnet", "seed=0,1,2"]` is a grid. Add `"hydra/sweeper=gp"` for a Bayesian search.
    """
    with _prepared(replace(_command(overrides, config_dir), multirun=True)) as snapshot:
        return _sweep(snapshot)


def resume(path: Place, overrides: Sequence[str] = ()) -> Run | Sweep:
    """Continue a run or a sweep with the configs that it began with. `overrides` may extend it.

    For example, `["hydra.sweeper.n_trials=50"]` adds trials to a finished search.
    """
    command, directory = Command.recall(Path(path), _listed(overrides))
    with _training, chdir(directory):
        work = execute(command)
    return _unless_interrupted(work) if isinstance(work, Run) else work


def confirm(
    path: Place, overrides: Sequence[str] = (), *, seeds: int | None = None, leaders: int | None = None
) -> Sweep:
    """Check whether a sweep's winner was only lucky: train the best configs again on fresh seeds, and test the winner.

    `leaders` is how many of the best trials train beside the default config, and `seeds` how often each does. Left out,
    they are as in an earlier confirmation, or else the sweeper's defaults. An unfinished sweep is finished first.
    """
    from roadsweep.sweeps.confirmation import SEEDS

    folder = SweepFolder(Path(path))
    if not folder.exists():
        raise ConfigError(f"{folder.path} holds no sweep. Give the folder of a grid or a search.")
    settings = [f"++hydra.sweeper.confirm={(folder.read().confirm or SEEDS) if seeds is None else seeds}"]
    if leaders is not None:
        settings.append(f"++hydra.sweeper.leaders={leaders}")
    work = resume(path, [*_listed(overrides), *settings])
    assert isinstance(work, Sweep)
    return work


def execute(command: Command) -> Run | Sweep:
    """Do what a command line asks. An interrupted run is returned, not raised."""
    with _prepared(command) as snapshot:
        if command.multirun or snapshot.asks_for_sweep():
            return _sweep(snapshot)
        return _train(snapshot)


def results(*paths: Place | Iterable[Place]) -> pd.DataFrame:
    """A row for each run in these folders: its trial, status, seed, swept settings, metrics and path."""
    from roadsweep.reports.sources import runs_table

    return runs_table(_folders(paths))


def load(path: Place, *, accept_code: bool = False) -> Model:
    """The model of a run, of a sweep's winner or of a checkpoint, ready for `predict`.

    `accept_code` runs the network's code although it is unknown here, or was edited after training.
    """
    with own_modules():
        from roadsweep.inference.model import load_model

        return load_model(Path(path), accept_code)


def evaluate(
    path: Place | None = None,
    overrides: Sequence[str] = (),
    *,
    split: str | None = None,
    out: Place | None = None,
    config_dir: Place | None = None,
    accept_code: bool = False,
    predictions: Place | None = None,
    name: str | None = None,
    values: str | None = None,
    median_scaling: bool = False,
    pictures: bool = True,
) -> Evaluation:
    """Score a run, or a sweep's winner, on its test split, or on the data that `overrides` name.

    `split` is "test", "val" or "all". The scores are also written to `out`, or else to a folder under the run's. For
    depth that includes a page of pictures, unless `pictures` is False. `accept_code` is as for `load`.

    In place of a run, `predictions` is a folder of another method's maps. `values` says what their numbers stand for,
    and `name` what reports call the method. `median_scaling` lets the ground truth set each map's scale.
    """
    command, folder = _command(overrides, config_dir), Path(out) if out else None
    options: dict[str, Any] = {"median_scaling": True} if median_scaling else {}
    if predictions is not None:
        from roadsweep.inference.outside import evaluate_predictions

        if path is not None or split not in (None, "test") or config_dir:
            raise ConfigError("--predictions takes the place of a run. Leave out the run, --split and --config-dir.")
        options |= {"values": values} if values else {}
        return evaluate_predictions(Path(predictions), command.overrides, folder, name, pictures, **options)

    if path is None:
        raise ConfigError("Give a run's folder, or another method's maps with --predictions DIR.")
    if name or values:
        raise ConfigError("--name and --values go with --predictions DIR.")
    with own_modules():
        from roadsweep.inference.evaluate import evaluate

        options |= {"config_dir": command.config_dir, "accept_code": accept_code, "pictures": pictures}
        return evaluate(Path(path), command.overrides, split, folder, **options)


def report(*paths: Place | Iterable[Place], out: Place | None = None, baseline: str | None = None) -> Report:
    """Write one page that compares these runs and sweeps, into `out`, or else the one folder or `outputs/report`.

    `baseline` names a candidate that every other is also compared with. The result's `path` is the HTML file.
    """
    from roadsweep.reports.build import build_report

    folders = _folders(paths)
    if not folders:
        raise ConfigError("Give the folders of the runs or sweeps to report on.")
    with own_modules():
        return build_report(folders, Path(out or (folders[0] if len(folders) == 1 else "outputs/report")), baseline)


@contextmanager
def own_modules() -> Iterator[None]:
    """During the block, users' networks, readers and tasks can be imported from the working directory."""
    sys.path.append(here := str(Path.cwd()))
    try:
        yield
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(here)]


def _folders(paths: Iterable[Place | Iterable[Place]]) -> list[Path]:
    groups = ([each] if isinstance(each, str | os.PathLike) else each for each in paths)
    return [Path(path) for group in groups for path in group]


def _listed(overrides: Sequence[str]) -> list[str]:
    if isinstance(overrides, str):
        raise ConfigError(f"Give the settings as a list: {overrides.split()}")
    return list(overrides)


def _command(overrides: Sequence[str], config_dir: Place | None) -> Command:
    return Command.parse([*_listed(overrides), *([f"--config-dir={config_dir}"] if config_dir else [])])


@contextmanager
def _prepared(command: Command) -> Iterator[Snapshot]:
    # Read when torch is imported. By default its threads spin for milliseconds while they wait for each other, which
    # makes a step many times slower whenever another program holds a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    with _training, own_modules(), console.printing(), snapshot_of(command) as snapshot:
        yield snapshot


def _train(snapshot: Snapshot) -> Run:
    def job(cfg: DictConfig) -> Run | Exception:
        try:
            return _train_job(snapshot, cfg)
        except (UserError, OSError) as error:
            return error  # if it were raised, Hydra would print a line of its own

    command = snapshot.command
    if snapshot.asks_for_sweep():
        raise ConfigError("This config is a sweep, by its hydra.mode. In Python, call roadsweep.sweep.")
    outcome: Run | Exception = Hydra("train", snapshot).run(command.config_name, job, [*command.overrides]).return_value
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _train_job(snapshot: Snapshot, cfg: DictConfig) -> Run:
    hydra = HydraConfig.get()
    path = Path(os.path.normpath(snapshot.directory / hydra.run.dir))
    try:
        if hydra.sweeper.get("params"):
            raise ConfigError("This is a sweep: add -m, or in Python call roadsweep.sweep.")
        for override in hydra.overrides.hydra:
            if re.match(r"\+*hydra[./](sweep|launcher)", override):
                raise ConfigError(f"{override} is for sweeps: add -m. A single run's folder is hydra.run.dir.")
        if SweepFolder(path).exists():
            raise ConfigError(f"{path} holds a sweep. Use another hydra.run.dir.")
        return _run(RunFolder(path), training.train(resolve(cfg), RunFolder(path), on_claim=snapshot.remember))
    except UserError:
        with suppress(OSError):
            path.rmdir()  # Hydra has just made it
        raise


def _sweep(snapshot: Snapshot) -> Sweep:
    command = snapshot.command
    # The sweeper gives its launcher a task function of its own.
    folder = Hydra("train", snapshot).multirun(command.config_name, _no_sweeper, [*command.overrides])
    if not isinstance(folder, SweepFolder):
        _no_sweeper()
    stored = folder.read()
    winner = winner_of(stored, [trial_result(folder, trial) for trial in stored.trials])
    return Sweep(folder.path, _best(stored.space, winner) if winner else None)


def _no_sweeper(*_: object) -> Any:
    raise ConfigError("This config has none of roadsweep's sweepers. Use hydra/sweeper=basic or hydra/sweeper=gp.")


def _best(swept: Iterable[str], winner: TrialResult) -> Best:
    params = winner.trial.params
    if not params:  # the default config has won
        defaults = dict(flattened(winner.result.config)) | {"model": winner.result.config["model_name"]}
        params = {key: defaults[key] for key in swept if key in defaults}
    return Best(params, winner.metrics, [_run(folder, result) for folder, result in winner.runs])


def _run(folder: RunFolder, result: RunResult) -> Run:
    return Run(folder.path, result.status, result.metrics, result)


def _unless_interrupted(run: Run) -> Run:
    if run.status == "interrupted" and training.is_rank_zero():
        raise Interrupted(folder=run.path)
    return run
