"""The end of a sweep: `best.yaml`, the leaderboard and the report."""

import logging
import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import OmegaConf

from roadsweep.errors import UserError
from roadsweep.runs.files import write_text
from roadsweep.runs.standings import Standing, ranked, winner_of
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.runs.wandb_run import sync_hint
from roadsweep.sweeps.driver import Driver
from roadsweep.sweeps.leaderboard import leaderboard
from roadsweep.sweeps.progress import label_of, shown
from roadsweep.training.config import resolve

log = logging.getLogger(__name__)


def close(driver: Driver, sweep: Sweep, standings: list[Standing]) -> None:
    # Matplotlib takes a second to import, which a mistaken command should not pay.
    from roadsweep.reports.build import build_report
    from roadsweep.reports.publish import publish

    folder = driver.folder
    trials = [standing for standing in standings if standing.trial.role == "trial"]
    counts = Counter(standing.status for standing in trials)
    if not counts["complete"]:
        causes = Counter(standing.cause for standing in trials).most_common(3)
        listed = "".join(f"\n  {count} × {cause}" for cause, count in causes)
        raise UserError(f"No trial completed:{listed}\nAll of them are in {folder.trials_file}.")

    if best := winner_of(sweep, standings):
        _write_best(driver, sweep, best.trial)
    else:
        folder.best_file.unlink(missing_ok=True)  # of the sweep before it grew
    report = build_report([folder.path], folder.path)
    logger = driver.config_of(trials[0].trial.params)["logger"]
    publish(report, logger, folder.path, sweep.name)

    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    lines = ["", *report.verdict, "", f"Trials: {tally}", *leaderboard(sweep, standings), ""]
    lines += [
        f"Table:  {folder.trials_file}",
        f"Report: {report.path}",
        *filter(None, [sync_hint(logger, folder.path)]),
    ]
    if best:
        winner = best.trial
        lines += [f"Winner: {label_of(winner)} {shown(winner.params)}", f"To train it: {_command(folder.best_file)}"]
    elif ranked(sweep, standings):
        lines.append("These trials were scored on different data, so there is no one winner and no best.yaml.")
    else:
        limits = f" within the limits ({shown(sweep.limits)})" if sweep.limits else ""
        lines.append(f"No trial has a {sweep.objectives[0]}{limits}, so there is no best.yaml.")
    log.info("\n".join(lines))


def _write_best(driver: Driver, sweep: Sweep, winner: Trial) -> None:
    """The winner as a whole config that needs no other file, and sweeps nothing unless it is asked to."""
    cfg = driver.compose(winner.params, [f"seed={sweep.seeds[0]}"])
    resolved = resolve(cfg)
    # Values such as ${data.height} stay tied. Only those that depend on today's command and directory are settled.
    best: Any = OmegaConf.to_container(cfg)
    best |= {key: resolved[key] for key in ("model_name", "experiment_name")}
    best["data"] |= {key: resolved["data"][key] for key in ("root", "eval_root") if key in resolved["data"]}
    untouched = driver.loader.load_configuration(driver.master.hydra.job.config_name, [], RunMode.MULTIRUN)
    hydra: Any = OmegaConf.to_container(untouched.hydra)
    best["hydra"] = {key: hydra[key] for key in ("run", "sweep", "output_subdir", "job_logging", "hydra_logging")}
    best["hydra"]["sweeper"] = {"_target_": hydra["sweeper"]["_target_"]}
    write_text(driver.folder.best_file, OmegaConf.to_yaml(best))


def _command(best: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("train.py") else ["roadsweep", "train"]
    return shlex.join([*program, "--config-path", str(best.parent), "--config-name", best.stem])
