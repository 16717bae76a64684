"""A GP search: rounds of suggestions from each study, then the default config and the retrained winner."""

import logging
import math
from collections.abc import Sequence
from typing import Any

from omegaconf import OmegaConf

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import differences, flattened
from roadsweep.runs.standings import winner_of
from roadsweep.runs.sweep import Study, Sweep, Trial
from roadsweep.search.journal import Journal
from roadsweep.search.space import Point
from roadsweep.search.study import Observation, suggest
from roadsweep.sweeps.driver import Driver
from roadsweep.sweeps.progress import Progress
from roadsweep.sweeps.search_settings import SearchSettings
from roadsweep.sweeps.search_space import space_changes, space_of
from roadsweep.sweeps.summary import close
from roadsweep.training.config import monitor_of

log = logging.getLogger(__name__)

_FIXED_AT_THE_START = ("seeds", "objectives", "limits", "conditions", "pruner", "pruner_warmup")


class Search:
    """Constructing it checks the settings, the configs, the data and the folder, and writes nothing."""

    def __init__(self, driver: Driver, settings: SearchSettings) -> None:
        self._driver, self._settings = driver, settings
        request = driver.request
        if clash := {"test=true", "retrain=true"} & {line.lower() for line in request.shared}:
            raise ConfigError(f"A search takes no {min(clash)}. To test its winner, use hydra.sweeper.retrain=true.")
        fixed: Any = OmegaConf.to_container(driver.master)
        groups = dict(driver.master.hydra.runtime.choices)
        self._space = space_of(request.swept, settings.conditions, groups | dict(flattened(fixed)))

        self._timed = "model/latency_ms" in [*settings.objectives, *settings.limits]
        configs = [driver.config_of(point, self._extra()) for point in self._space.extremes()]
        for config in configs:
            driver.fingerprint(config)  # opens its data, which may be at fault
        seeds = request.seeds or [configs[0]["seed"]]
        settings.check_metrics(configs[0]["task_name"])
        monitor = monitor_of(configs[0])
        objectives = settings.objectives or [monitor]
        if settings.pruner and objectives[0] != monitor:
            raise ConfigError(f"Pruning follows {monitor}. To minimise {objectives[0]}, add hydra.sweeper.pruner=none.")

        self._sweep = Sweep(
            name=driver.name(configs[0], "gp"),
            kind="gp",
            overrides=request.shared,
            seeds=seeds,
            objectives=objectives,
            limits=settings.limits,
            space={key: text for key, text in request.expressions.items() if key in self._space.dimensions},
            studies=settings.studies(default_seed=seeds[0]),
            conditions=settings.conditions,
            pruner=settings.pruner,
            pruner_warmup=settings.pruner_warmup,
        )
        if driver.stored:
            if changes := self._changes(driver.stored):
                raise driver.refusal(changes)
            self._sweep.trials = [trial for trial in driver.stored.trials if trial.role == "trial"]

    def run(self) -> None:
        sweep = self._sweep
        total = sum(max(self._settings.n_trials, len(self._trials_of(study))) for study in sweep.studies)
        with self._driver.working_on(sweep, total) as progress:
            names = [study.name for study in sweep.studies]
            journal = Journal(self._driver.folder.journal_file, self._space, names, sweep.objectives)
            unfinished = sweep.studies
            while unfinished:
                self._train(progress)
                for study in unfinished:
                    journal.update(study.name, self._history(study, progress))
                unfinished = [study for study in unfinished if self._extend(study, progress)]

            self._add_default(progress)
            if self._settings.retrain and (best := winner_of(sweep, progress.standings())):
                winner = best.trial
                runs = [f"retrained-{run}" for run in winner.runs]
                sweep.trials.append(Trial(winner.number, winner.params, runs, winner.study, role="retrained"))
            self._train(progress)
            close(self._driver, sweep, progress.standings())

    def _train(self, progress: Progress) -> None:
        self._driver.train(self._sweep, progress, self._extra)

    def _extra(self, trial: Trial | None = None) -> list[str]:
        ending = ["retrain=true", "test=true"] if trial and trial.role == "retrained" else ["test=false"]
        return [*ending, "measure_latency=true"] if self._timed else ending

    def _trials_of(self, study: Study) -> list[Trial]:
        return [trial for trial in self._sweep.trials if trial.study == study.name]

    def _history(self, study: Study, progress: Progress) -> list[Observation]:
        standings = map(progress.standing, self._trials_of(study))
        return [Observation(standing.trial.params, standing.status, standing.metrics) for standing in standings]

    def _extend(self, study: Study, progress: Progress) -> bool:
        """Add the study's next batch, if it has one. The starting points are a batch of their own."""
        sweep, history = self._sweep, self._history(study, progress)
        # Enough for this study's share of the machine.
        n_jobs = self._settings.n_jobs or math.ceil(progress.width / len(sweep.studies))
        start = len(history)
        end = min(study.n_initial if start < study.n_initial else start + n_jobs, self._settings.n_trials)
        for number in range(start, end):
            point = suggest(self._space, study, history, sweep.objectives, sweep.limits)
            if point is None:
                log.info(f"{study.name} ends at {number} trials: its space has no other point.")
                break
            history.append(Observation(point))
            sweep.trials.append(self._new_trial(study, number, point))
        return len(history) > start

    def _new_trial(self, study: Study, number: int, point: Point) -> Trial:
        sweep = self._sweep
        stem = f"start-s{study.seed}" if number < study.n_initial else study.name
        params = {key: point[key] for key in sweep.space if key in point}
        trial = Trial(number, params, self._runs(f"{stem}-{number:03d}"), study.name)
        if not sweep.may_prune(trial):  # a run that nothing can prune is the same for any study
            twins = (other for other in sweep.trials if other.params == params and not sweep.may_prune(other))
            trial.runs = next(twins, trial).runs
        return trial

    def _runs(self, stem: str) -> list[str]:
        return [f"{stem}-seed{seed}" for seed in self._sweep.seeds]

    def _add_default(self, progress: Progress) -> None:
        """The reference that tells whether searching was worth it. A complete trial may already be that."""
        default = self._driver.default_config(self._extra())
        if default is None:
            return
        for standing in progress.standings():
            result = standing.result
            same = not differences(result.config, default | {"seed": result.seed})
            standing.trial.is_default = same and standing.status != "pruned"
        if self._settings.train_default and not any(trial.is_default for trial in self._sweep.trials):
            self._sweep.trials.append(Trial(0, {}, self._runs("default"), role="default", is_default=True))

    def _changes(self, stored: Sweep) -> Sequence[str]:
        """A search may gain trials and studies. Anything else would mix results that do not compare."""
        new = self._sweep
        if stored.kind != "gp":
            return ["hydra/sweeper: basic → gp"]
        settings = [(key, getattr(stored, key), getattr(new, key)) for key in _FIXED_AT_THE_START]
        settings.append(("n_initial", stored.studies[0].n_initial, self._settings.n_initial))
        changes = [f"{key}: {before} → {after}" for key, before, after in settings if before != after]
        before, after = ([study.name for study in sweep.studies] for sweep in (stored, new))
        if not set(before) <= set(after):
            changes.append(f"studies (acquisition and study_seeds): {before} → {after}")

        changes += space_changes(stored.space, new.space)
        if changes:
            return changes

        for trial in stored.trials:  # all share the rest of the config, so one speaks for them
            result = self._driver.first_result(trial)
            if result and result.data:
                return self._driver.changes(result, self._driver.config_of(trial.params, self._extra(trial)))
        return []
