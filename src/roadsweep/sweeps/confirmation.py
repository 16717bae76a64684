"""The end of a search: its leaders and the default config train on fresh seeds, and only the best of them are tested.

The best of many trials is partly the luckiest. Fresh seeds take that luck away, and give the verdict its spread.
"""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from roadsweep.errors import ConfigError
from roadsweep.runs.ranking import TrialResult, confirmed, ranked, winner_of
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.sweeps.driver import Driver
from roadsweep.sweeps.progress import Progress

log = logging.getLogger(__name__)

SEEDS, LEADERS = 3, 2  # unless the user says otherwise

_FIRST_SEED = 1000  # far from those that a grid may yet grow to
_MOST = 100


def settle_confirmation(sweep: Sweep, stored: Sweep | None, seeds: Any, count: Any, default_seeds: int) -> None:
    """Note `hydra.sweeper.confirm` and `leaders` in a sweep. Where they are "auto", a stored sweep keeps its own."""
    sweep.confirm = (stored.confirm if stored else default_seeds) if seeds == "auto" else seeds
    sweep.leaders = ((stored and stored.leaders) or LEADERS) if count == "auto" else count
    if type(sweep.confirm) is not int or not (sweep.confirm == 0 or 2 <= sweep.confirm <= _MOST):
        raise ConfigError(f"hydra.sweeper.confirm takes from 2 to {_MOST} seeds, or 0 for none, not {seeds}.")
    if type(sweep.leaders) is not int or not 1 <= sweep.leaders <= _MOST:
        raise ConfigError(f"hydra.sweeper.leaders takes a whole number from 1 to {_MOST}, not {count}.")


def confirm(
    driver: Driver, sweep: Sweep, progress: Progress, extra: Sequence[str] = (), with_default: bool = True
) -> None:
    """Add the confirmation to a sweep whose trials have ended, and finish it. `extra` is added to each run."""
    results = progress.results()
    if not sweep.confirm or not (best := winner_of(sweep, results)):
        return
    fresh = (seed for seed in itertools.count(_FIRST_SEED) if seed not in sweep.seeds)
    seeds = list(itertools.islice(fresh, sweep.confirm))

    def repeated(trial: Trial, stem: str) -> Trial:
        return replace(trial, runs=sweep.run_names(f"confirm-{stem}", seeds), role="confirmation", seeds=seeds)

    default = next((each.trial for each in results if each.trial.is_default), None)
    defaults = []
    if default and (with_default or default is best.trial):
        defaults.append(repeated(default, default.stem))
    elif with_default and (stem := _stem_of_default(driver, sweep, best, seeds, extra)):
        defaults.append(repeated(Trial(0, {}, [], is_default=True), stem))
    trials = [repeated(trial, trial.stem) for trial in leaders(sweep, results, least=2 - len(defaults))] + defaults
    sweep.trials += trials
    log.info(f"Confirming {', '.join(trial.label for trial in trials)} on {len(seeds)} fresh seeds.")

    while True:
        driver.train(sweep, progress, lambda _: extra)
        untested = [
            (run, result)
            for each in _winner_and_rival(sweep, progress.results())
            for run, result in each.runs
            if result.samples.get("test") and not result.config["test"]
        ]
        if not untested:
            return
        for run, result in untested:  # it goes on from its last checkpoint, so only the scoring is done again
            run.write(replace(result, status="interrupted", config=result.config | {"test": True}))
        progress.forget()


def leaders(sweep: Sweep, results: list[TrialResult], least: int) -> list[Trial]:
    """The best few besides the default config. A verdict takes two configs, so pruned trials make up the `least`."""
    objective = sweep.objectives[0]

    def distinct(listed: list[TrialResult]) -> list[Trial]:  # several studies may have found the same point
        trials = [each.trial for each in listed if not each.trial.is_default]
        points = [trial.params for trial in trials]
        return [trial for index, trial in enumerate(trials) if trial.params not in points[:index]]

    complete = ranked(sweep, results)
    pruned = [each for each in results if each.status == "pruned" and objective in each.metrics]
    pruned = sorted(
        (each for each in pruned if sweep.keeps_limits(each.metrics)), key=lambda each: each.rank_key(sweep)
    )
    return distinct(complete + pruned)[: max(least, min(sweep.leaders, len(distinct(complete))))]


def _stem_of_default(
    driver: Driver, sweep: Sweep, best: TrialResult, seeds: list[int], extra: Sequence[str]
) -> str | None:
    """The name for the runs of the config with nothing swept, unless its scores would not compare with the trials'."""
    default = driver.default_config(extra)
    if default is None or not driver.compares(default, driver.config_of(best.trial.params, extra)):
        return None

    def is_free(stem: str) -> bool:  # a grid that gains a key may have another default than before
        run = RunFolder(driver.folder.path / sweep.run_names(f"confirm-{stem}", seeds)[0])
        stored = run.read() if run.exists() else None
        return stored is None or not driver.changes(stored, default | {"test": stored.config["test"]})

    return next(filter(is_free, itertools.chain(["default"], (f"default{n}" for n in itertools.count(2)))))


def _winner_and_rival(sweep: Sweep, results: list[TrialResult]) -> list[TrialResult]:
    """The rival is the default config, also if that breaks a limit, or else the runner-up."""
    ranking = confirmed(sweep, results)
    complete = (each for each in results if each.trial.role == "confirmation" and each.status == "complete")
    defaults = [each for each in complete if each.trial.is_default and each not in ranking[:1]]
    return ranking[:1] + (defaults or ranking[1:2])
