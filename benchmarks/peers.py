"""Other tuners on an LCBench task, each with its own defaults. `benchmarks.search` runs them.

Each is imported when it is called, since SMAC and Syne Tune live in an environment of their own.
"""

import itertools
import logging
import tempfile
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.lcbench import EPOCHS, SETTINGS, Meter, Surrogate


def optuna_search(sampler: str, pruner: str, task: Surrogate, meter: Meter, seed: int) -> None:
    import optuna

    optuna.logging.set_verbosity(logging.ERROR)
    rules = {
        "median": optuna.pruners.MedianPruner(),
        "asha": optuna.pruners.SuccessiveHalvingPruner(min_resource=1),
        "hyperband": optuna.pruners.HyperbandPruner(max_resource=EPOCHS),
    }
    # Hyperband deals trials to its brackets by the study's name.
    study = optuna.create_study(
        study_name=str(seed), sampler=getattr(optuna.samplers, sampler)(seed=seed), pruner=rules[pruner]
    )

    def objective(trial: optuna.Trial) -> float:
        point = {
            name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(name, low, high, log=log)
            for name, (low, high, log) in SETTINGS.items()
        }
        curve = task.curve(point)
        for epoch, cost in enumerate(curve, 1):
            meter.train([cost])
            trial.report(cost, epoch)
            if epoch < EPOCHS and trial.should_prune():
                raise optuna.TrialPruned
        return min(curve)

    study.optimize(objective)


def smac_search(task: Surrogate, meter: Meter, seed: int) -> None:
    """A promoted config is charged only for its further epochs, as if it went on from a checkpoint."""
    from ConfigSpace import ConfigurationSpace, Float, Integer
    from smac import MultiFidelityFacade, Scenario
    from smac.runhistory import TrialValue

    space = ConfigurationSpace(seed=seed)
    for name, (low, high, log) in SETTINGS.items():
        space.add((Integer if isinstance(low, int) else Float)(name, (low, high), log=log))
    with tempfile.TemporaryDirectory() as scratch:
        budgets = {"min_budget": 1, "max_budget": EPOCHS, "n_trials": meter.epochs}
        scenario = Scenario(space, output_directory=Path(scratch), deterministic=True, seed=seed, **budgets)
        smac = MultiFidelityFacade(scenario, lambda config, seed, budget: 0.0, logging_level=False)
        trained: dict[object, int] = {}
        while True:
            trial = smac.ask()
            curve = task.curve(dict(trial.config))[: round(trial.budget)]
            meter.train(curve[trained.get(trial.config, 0) :])
            trained[trial.config] = len(curve)
            smac.tell(trial, TrialValue(min(curve)), save=False)


def syne_tune_search(task: Surrogate, meter: Meter, seed: int) -> None:
    """Only its scheduler is used: nothing is started."""
    from syne_tune import config_space as domains
    from syne_tune.backend.trial_status import Trial
    from syne_tune.optimizer.baselines import ASHACQR

    logging.getLogger("syne_tune").setLevel(logging.ERROR)
    np.random.seed(seed)  # noqa: NPY002  (the scheduler draws from the global state too)
    kinds = {int: (domains.randint, domains.lograndint), float: (domains.uniform, domains.loguniform)}
    space = {name: kinds[type(low)][log](low, high) for name, (low, high, log) in SETTINGS.items()}
    scheduler = ASHACQR(space, metric="cost", time_attr="epoch", max_t=EPOCHS, random_seed=seed)
    for number in itertools.count():
        trial = Trial(number, scheduler.suggest().config, datetime.now())
        scheduler.on_trial_add(trial)
        for epoch, cost in enumerate(task.curve(trial.config), 1):
            meter.train([cost])
            if scheduler.on_trial_result(trial, {"cost": cost, "epoch": epoch}) == "STOP":
                break


PEERS = {
    "optuna-random-asha": partial(optuna_search, "RandomSampler", "asha"),
    "optuna-tpe-median": partial(optuna_search, "TPESampler", "median"),
    "optuna-tpe-asha": partial(optuna_search, "TPESampler", "asha"),
    "optuna-tpe-hyperband": partial(optuna_search, "TPESampler", "hyperband"),
    "optuna-gp-median": partial(optuna_search, "GPSampler", "median"),
    "smac": smac_search,
    "asha-cqr": syne_tune_search,
}
