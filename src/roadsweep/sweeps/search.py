"""A GP search: rounds of suggestions from each study, then the default config and the retrained winner."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from roadsweep.errors import ConfigError
from roadsweep.runs.ranking import trial_result, winner_of
from roadsweep.runs.settings import differences, flattened
from roadsweep.runs.sweep import Study, Sweep, SweepFolder, Trial
from roadsweep.sweeps.driver import Driver, driving, sweeper_settings
from roadsweep.sweeps.gp.journal import Journal
from roadsweep.sweeps.gp.space import Point
from roadsweep.sweeps.gp.study import Observation, suggest
from roadsweep.sweeps.progress import Progress
from roadsweep.sweeps.request import as_override
from roadsweep.sweeps.search_settings import SearchSettings, space_changes, space_of
from roadsweep.sweeps.summary import close
from roadsweep.training.console import log_levels

log = logging.getLogger(__name__)

_FIXED_AT_THE_START = ("seeds", "objectives", "limits", "conditions", "pruner", "pruner_warmup")


def run_search(context: HydraContext, master: DictConfig, arguments: Sequence[str]) -> SweepFolder:
    """What `hydra/sweeper=gp` does."""
    given = {key: value for key, value in sweeper_settings(master).items() if key not in ("_target_", "params")}
    settings = SearchSettings.of(given)
    # Optuna announces every study, and each decision makes one.
    with driving(context, master, arguments, settings.n_jobs) as driver, log_levels({"optuna": logging.ERROR}):
        Search(driver, settings).run()
        return driver.folder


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
        points = self._space.extremes()
        self._monitor_a_logged_objective(points[0])
        configs = [driver.config_of(point, self._extra()) for point in points]
        for point, config in zip(points, configs, strict=True):
            driver.expect(point, config)
        seeds = request.seeds or [configs[0]["seed"]]
        monitor, *others = dict.fromkeys(config["monitor"] for config in configs)
        if others:
            raise ConfigError(f"These trials are scored by {monitor} and {others[0]}. Run a search for each.")
        objectives = settings.objectives or [monitor]
        maximized = driver.maximized([*objectives, *settings.limits], configs[0])
        if settings.pruner and objectives[0] != monitor:
            remedy = "hydra.sweeper.pruner=none"
            if not objectives[0].startswith("model/"):
                remedy = f"monitor={objectives[0]} or {remedy}"
            raise ConfigError(f"Pruning follows {monitor}. To search by {objectives[0]}, add {remedy}.")

        self._sweep = Sweep(
            name=driver.name(configs[0], "gp"),
            kind="gp",
            overrides=driver.request.shared,
            seeds=seeds,
            objectives=objectives,
            limits=settings.limits,
            maximized=maximized,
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
            for study in self._sweep.studies:
                self._withdraw_misled_trials(study)

    def run(self) -> None:
        """Take the folder, and search to the end."""
        sweep = self._sweep
        total = sum(max(self._settings.n_trials, len(self._trials_of(study))) for study in sweep.studies)
        with self._driver.working_on(sweep, total) as progress:
            names = [study.name for study in sweep.studies]
            journal = Journal(self._driver.folder.journal_file, self._space, names, sweep.objectives, sweep.maximized)
            unfinished = sweep.studies
            while unfinished:
                self._train(progress)
                for study in unfinished:
                    journal.update(study.name, self._history(study, progress))
                unfinished = [study for study in unfinished if self._extend(study, progress)]

            self._add_default(progress)
            if self._settings.retrain and (best := winner_of(sweep, progress.results())):
                winner = best.trial
                runs = [f"retrained-{run}" for run in winner.runs]
                sweep.trials.append(Trial(winner.number, winner.params, runs, winner.study, role="retrained"))
            self._train(progress)
            close(self._driver, sweep, progress.results())

    def _monitor_a_logged_objective(self, point: Point) -> None:
        """A logged metric that chooses the winner also chooses checkpoints and prunes, unless a `monitor` is given."""
        driver, objectives = self._driver, self._settings.objectives
        if not objectives or driver.compose(point).get("monitor"):
            return
        config = driver.config_of(point)
        if objectives[0] in (*config["minimize"], *config["maximize"]):
            shared = [*driver.request.shared, f"monitor={as_override(objectives[0])}"]
            driver.request = replace(driver.request, shared=shared)

    def _withdraw_misled_trials(self, study: Study) -> None:
        """Where a study ended in a row of failures, each misled the next suggestion. Only the first is tried again.

        If the cause has gone, the search then goes on as if it had never been. If not, the same points come again.
        """
        folder, trials = self._driver.folder, self._trials_of(study)
        while len(trials) > study.n_initial:
            previous, last = (trial_result(folder, trial) for trial in trials[-2:])
            has_saved = any(run.last_checkpoint.exists() for run, _ in last.runs)
            if has_saved or {previous.status, last.status} != {"failed"}:
                return
            self._sweep.trials.remove(trials.pop())

    def _train(self, progress: Progress) -> None:
        self._driver.train(self._sweep, progress, self._extra)

    def _extra(self, trial: Trial | None = None) -> list[str]:
        ending = ["retrain=true", "test=true"] if trial and trial.role == "retrained" else ["test=false"]
        return [*ending, "measure_latency=true"] if self._timed else ending

    def _trials_of(self, study: Study) -> list[Trial]:
        return [trial for trial in self._sweep.trials if trial.study == study.name]

    def _history(self, study: Study, progress: Progress) -> list[Observation]:
        results = map(progress.result_of, self._trials_of(study))
        return [Observation(each.trial.params, each.status, each.metrics) for each in results]

    def _extend(self, study: Study, progress: Progress) -> bool:
        """Add the study's next batch, if it has one. The starting points are a batch of their own."""
        sweep, history = self._sweep, self._history(study, progress)
        # Enough for this study's share of the machine.
        n_jobs = self._settings.n_jobs or math.ceil(progress.width / len(sweep.studies))
        start = len(history)
        end = min(study.n_initial if start < study.n_initial else start + n_jobs, self._settings.n_trials)
        for number in range(start, end):
            point = suggest(self._space, study, history, sweep.objectives, sweep.limits, sweep.maximized)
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
        for each in progress.results():
            result = each.result
            same = not differences(result.config, default | {"seed": result.seed})
            each.trial.is_default = same and each.status != "pruned"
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
