"""The end of a sweep: its winner, its report, and the closing words on the console."""

import logging
from collections import Counter

from roadsweep.errors import UserError
from roadsweep.runs.standings import Standing, ranked, winner_of
from roadsweep.runs.sweep import Sweep
from roadsweep.runs.wandb_run import sync_hint
from roadsweep.sweeps.best import training_command, write_best
from roadsweep.sweeps.driver import Driver
from roadsweep.sweeps.request import shown

log = logging.getLogger(__name__)


def close(driver: Driver, sweep: Sweep, standings: list[Standing]) -> None:
    # Matplotlib and pandas take seconds to import, which a mistaken command should not pay.
    from roadsweep.reports.build import build_report
    from roadsweep.reports.publish import publish
    from roadsweep.sweeps.leaderboard import leaderboard

    folder = driver.folder
    trials = [standing for standing in standings if standing.trial.role == "trial"]
    counts = Counter(standing.status for standing in trials)
    if not counts["complete"]:
        causes = Counter(standing.cause for standing in trials).most_common(3)
        listed = "".join(f"\n  {count} × {cause}" for cause, count in causes)
        raise UserError(f"No trial completed:{listed}\nAll of them are in {folder.trials_file}.")

    if winner := winner_of(sweep, standings):
        trial = winner.trial
        write_best(driver, sweep, trial)
        outcome = f"Winner: {trial.label} {shown(trial.params)}\nTo train it: {training_command(folder.best_file)}"
    else:
        folder.best_file.unlink(missing_ok=True)  # of the sweep before it grew
        outcome = _why_no_winner(sweep, standings)
    report = build_report([folder.path], folder.path)
    logger = driver.config_of(trials[0].trial.params)["logger"]
    publish(report, logger, folder.path, sweep.name)

    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    lines = ["", *report.verdict, "", f"Trials: {tally}", *leaderboard(sweep, standings), ""]
    lines += [f"Table:  {folder.trials_file}", f"Report: {report.path}"]
    if hint := sync_hint(logger, folder.path):
        lines.append(hint)
    log.info("\n".join([*lines, outcome]))


def _why_no_winner(sweep: Sweep, standings: list[Standing]) -> str:
    if ranked(sweep, standings):
        return "These trials differ in their data or its scoring, so there is no one winner and no best.yaml."
    limits = f" within the limits ({shown(sweep.limits)})" if sweep.limits else ""
    return f"No trial has a {sweep.objectives[0]}{limits}, so there is no best.yaml."
