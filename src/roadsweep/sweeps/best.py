"""`best.yaml`, and the command that trains it."""

import shlex
import sys
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from roadsweep.runs.files import write_text
from roadsweep.runs.settings import PATH_KEYS, flattened
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.sweeps.driver import Driver
from roadsweep.training.config import resolve


def write_best(driver: Driver, sweep: Sweep, winner: Trial) -> None:
    """The winner as a whole config that needs no other file, and sweeps nothing unless it is asked to."""
    cfg = driver.compose(winner.params, [f"seed={sweep.seeds[0]}"])
    resolved = dict(flattened(resolve(cfg)))
    best = OmegaConf.create({key: value for key, value in _unresolved(cfg).items() if key != "hydra"})
    # Values such as ${data.height} stay tied. Only those that depend on today's command and directory are settled.
    for key in ("model_name", "experiment_name", *PATH_KEYS):
        if key in resolved:
            OmegaConf.update(best, key, resolved[key])
    untouched = driver.loader.load_configuration(driver.master.hydra.job.config_name, [], RunMode.MULTIRUN)
    hydra = _unresolved(untouched.hydra)
    best["hydra"] = {key: hydra[key] for key in ("run", "sweep", "output_subdir", "job_logging", "hydra_logging")}
    best["hydra"]["sweeper"] = {"_target_": hydra["sweeper"]["_target_"]}
    write_text(driver.folder.best_file, OmegaConf.to_yaml(best))


def _unresolved(cfg: DictConfig) -> Any:
    return OmegaConf.to_container(cfg)


def training_command(best: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("train.py") else ["roadsweep", "train"]
    return shlex.join([*program, "--config-path", str(best.parent), "--config-name", best.stem])
