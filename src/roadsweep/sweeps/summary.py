"""The end of a sweep: `best.yaml`, the report, and the console's leaderboard, verdict and next commands."""

import logging
import shlex
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from roadsweep.errors import UserError
from roadsweep.migration import migrated_config
from roadsweep.runs.files import write_text
from roadsweep.runs.ranking import TrialResult, confirmed, ranked, winner_of
from roadsweep.runs.settings import escaped, flattened, path_settings
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.runs.targets import build_task
from roadsweep.runs.wandb_run import sync_hint
from roadsweep.sweeps.driver import Driver
from roadsweep.sweeps.request import shown
from roadsweep.task import MetricName, Task, constant_of, on_test

log = logging.getLogger(__name__)

_LEADERBOARD_LENGTHS = {"gp": 10, "grid": 20}  # the most trials shown


def close(driver: Driver, sweep: Sweep, results: list[TrialResult]) -> None:
    """Write what a finished sweep leaves behind, and say how it went."""
    # Matplotlib and pandas take seconds to import, which a mistaken command should not pay.
    from roadsweep.reports.build import build_report
    from roadsweep.reports.publish import publish

    folder = driver.folder
    trials = [each for each in results if each.trial.role == "trial"]
    counts = Counter(each.status for each in trials)
    if not counts["complete"]:
        causes = Counter(each.cause for each in trials).most_common(3)
        listed = "".join(f"\n  {count} × {cause}" for cause, count in causes)
        raise UserError(f"No trial completed:{listed}\nAll of them are in {folder.trials_file}.")

    if winner := winner_of(sweep, results):
        _write_best(driver, sweep, winner.trial)
    else:
        folder.best_file.unlink(missing_ok=True)  # of the sweep before it grew
    report = build_report([folder.path], folder.path)
    config = driver.config_of(trials[0].trial.params)
    task = build_task(config["task"])
    weights = winner.runs[0][0].best_checkpoint if winner else None
    published = publish(report, config["logger"], folder.path, sweep.name, weights)

    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    lines = ["", f"Trials: {tally}", *leaderboard(sweep, results, task), "", *report.brief, ""]
    lines += [f"Table:  {folder.trials_file}", f"Report: {report.path}", *published]
    if hint := sync_hint(config["logger"], folder.path):
        lines.append(hint)
    lines += report.commands
    if winner and type(task).predictor_class is not Task.predictor_class:  # asking for it would import torch
        lines.append(f"To export the winner: {shlex.join(['roadsweep', 'export', str(folder.path)])}")
    lines.append(f"To train it: {_training_command(folder.best_file)}" if winner else _why_no_winner(sweep, results))
    log.info("\n".join(lines))


def _why_no_winner(sweep: Sweep, results: list[TrialResult]) -> str:
    if ranked(sweep, results):
        return "These trials differ in their data or its scoring, so there is no one winner and no best.yaml."
    limits = f" within the limits ({shown(sweep.limits)})" if sweep.limits else ""
    return f"No trial has a {sweep.objectives[0]}{limits}, so there is no best.yaml."


def _write_best(driver: Driver, sweep: Sweep, winner: Trial) -> None:
    """The winner as a whole config that needs no other file, and sweeps nothing unless it is asked to."""
    seed = [f"seed={(winner.seeds or sweep.seeds)[0]}", *(f"++fold={fold}" for fold in sweep.folds[:1])]
    config = driver.config_of(winner.params, seed)
    unresolved = _unresolved(driver.compose(winner.params, seed))
    del unresolved["hydra"]
    best = OmegaConf.create(migrated_config(unresolved) | {"accept_code": False})
    # Values such as ${data.height} stay tied. Only those that depend on today's command and directory are settled.
    resolved = dict(flattened(config))
    for key in ("model_name", "experiment_name", *path_settings(config)):
        if key in resolved:
            OmegaConf.update(best, key, escaped(resolved[key]))
    if config["init_from"] and (start := driver.folder.start_of(config["init_from"])).path.is_dir():
        best.init_from = escaped(str(start.path))  # the source may have other weights by now

    untouched = driver.snapshot.load_configuration(driver.master.hydra.job.config_name, [], RunMode.MULTIRUN)
    hydra = _unresolved(untouched.hydra)
    best["hydra"] = {key: hydra[key] for key in ("run", "sweep", "output_subdir", "job_logging", "hydra_logging")}
    best["hydra"]["sweeper"] = {"_target_": "hydra_plugins.roadsweep_sweeper.sweepers.GridSweeper"}
    write_text(driver.folder.best_file, OmegaConf.to_yaml(best))


def _unresolved(cfg: DictConfig) -> Any:
    return OmegaConf.to_container(cfg)


def _training_command(best: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("train.py") else ["roadsweep", "train"]
    return shlex.join([*program, "--config-path", str(best.parent), "--config-name", best.stem])


def leaderboard(sweep: Sweep, results: list[TrialResult], task: Task) -> list[str]:
    """The best trials as lines of text, beside the trivial baseline."""
    objective, winner = sweep.objectives[0], winner_of(sweep, results)
    complete = [each for each in results if each.status == "complete"]
    trials = ranked(sweep, results) if winner else [each for each in complete if each.trial.role == "trial"]
    by_run: dict[str, TrialResult] = {}
    for each in trials:
        by_run.setdefault(each.trial.runs[0], each)  # studies share their starting runs
    listed = list(by_run.values())[: _LEADERBOARD_LENGTHS[sweep.kind]]
    listed += [each for each in complete if each.trial.role in ("default", "retrained")]
    repeats = confirmed(sweep, results)

    scores = [objective, *sweep.objectives[1:], *sweep.limits, on_test(objective), task.monitor, *task.headline]
    title = f"Leaderboard by {objective}" if winner else "Scores, in no order"
    seeds = f", mean of {len(sweep.seeds)} seeds" if len(sweep.seeds) > 1 else ""
    folds = f", over {len(sweep.folds)} folds" if len(sweep.folds) > 1 else ""
    lines = [title + seeds + folds, _table(_score_rows(sweep, listed, scores, comparable=bool(winner)))]
    if repeats:
        lines += ["", f"Confirmation, mean of {sweep.confirm} fresh seeds{folds}"]
        lines.append(_table(_score_rows(sweep, repeats, scores, comparable=bool(winner))))
    if winner and (reference := winner.result.data.get("validation_reference")):
        lines.append(f"The winner is chosen on validation, against {reference}.")
    if winner and task.variants and on_test(task.monitor) in winner.metrics:
        lines += ["", f"The winner's test scores, by {task.variant_kind}", _table(_variant_rows(winner, task))]
    return lines


def _score_rows(sweep: Sweep, results: list[TrialResult], names: list[str], comparable: bool) -> list[dict[str, Any]]:
    """The trivial baseline is the last row, or where trials differ in their data, a column beside each score."""
    if not comparable:
        names = [each for name in names for each in (name, constant_of(name))]
    rows = [_names(sweep, each) | {name: each.metrics.get(name) for name in names} for each in results]
    known = {name: score for each in reversed(results) for name, score in each.metrics.items()}
    constant = {name: known[constant_of(name)] for name in names if constant_of(name) in known}
    return [*rows, {"trial": "constant"} | constant] if comparable and constant else rows


def _names(sweep: Sweep, result: TrialResult) -> dict[str, Any]:
    from roadsweep.reports.labels import swept_values

    trial = result.trial
    label = trial.label if trial.role in ("trial", "confirmation") else trial.role
    ends = [key.removesuffix("._target_").rpartition(".")[2] for key in sweep.space]  # whole keys would be too wide
    titles = ends if len(set(ends)) == len(ends) else sweep.space
    params = swept_values(sweep, result)
    values = (str(params[key]) if key in params else None for key in sweep.space)
    return {"trial": label} | dict(zip(titles, values, strict=True))


def _variant_rows(winner: TrialResult, task: Task) -> list[dict[str, Any]]:
    def scores(variant: str | None = None, constant: bool = False) -> dict[str, Any]:
        names = {each.name: str(MetricName("test", each.name, variant, constant)) for each in task.metrics}
        return {metric: winner.metrics.get(name) for metric, name in names.items()}

    rows = [{"": variant or "none"} | scores(variant) for variant in (None, *task.variants)]
    return [*rows, {"": "constant"} | scores(constant=True)]


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    import pandas as pd

    from roadsweep.reports.tables import as_text

    return pd.DataFrame(rows).dropna(axis="columns", how="all").map(as_text).to_string(index=False)
