"""A search: suggestions from each study, then the confirmation of the leaders, and the retrained winner."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from roadsweep.errors import ConfigError
from roadsweep.runs.ranking import trial_result, winner_of
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.settings import differences, flattened
from roadsweep.runs.sweep import Study, Sweep, SweepFolder, Trial
from roadsweep.sweeps.confirmation import SEEDS, confirm, settle_confirmation
from roadsweep.sweeps.driver import Driver, driving, sweeper_settings
from roadsweep.sweeps.gp.journal import Journal
from roadsweep.sweeps.gp.space import Point
from roadsweep.sweeps.gp.study import Observation, at_equal_length, next_to_continue, suggest
from roadsweep.sweeps.progress import Progress
from roadsweep.sweeps.request import as_override
from roadsweep.sweeps.search_settings import SearchSettings, or_auto, pruning_of, space_changes, space_of
from roadsweep.sweeps.starting_points import earlier_trials, enqueued_points
from roadsweep.sweeps.summary import close
from roadsweep.sweeps.timeout import seconds_to_finish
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
        defaults = groups | dict(flattened(fixed))
        self._space = space_of(request.swept, settings.conditions, defaults)
        self._enqueued = enqueued_points(self._space, settings.enqueue, defaults)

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
        stored = driver.stored if driver.stored and driver.stored.kind == "gp" else None
        pruner, warmup, n_initial = pruning_of(settings, stored, configs)
        if pruner and objectives[0] != monitor:
            remedy = "hydra.sweeper.pruner=none"
            if not objectives[0].startswith("model/"):
                remedy = f"monitor={objectives[0]} or {remedy}"
            raise ConfigError(f"Pruning follows {monitor}. To search by {objectives[0]}, add {remedy}.")

        self._sweep = Sweep(
            name=driver.name(configs[0], "gp"),
            kind="gp",
            overrides=driver.request.shared,
            seeds=seeds,
            folds=driver.folds(points[0], configs[0]),
            objectives=objectives,
            limits=settings.limits,
            maximized=maximized,
            space={key: text for key, text in request.expressions.items() if key in self._space.dimensions},
            studies=settings.studies(seeds[0], n_initial),
            conditions=settings.conditions,
            pruner=pruner,
            pruner_warmup=warmup,
            asynchronous=or_auto(settings.asynchronous, stored.asynchronous if stored else True),
        )
        settle_confirmation(self._sweep, stored, settings.confirm, settings.leaders, SEEDS)
        if driver.stored:
            if changes := self._changes(driver.stored):
                raise driver.refusal(changes)
            self._keep(driver.stored)
        if settings.warm_start and not self._sweep.warm_start:
            self._warm_start(settings.warm_start)

    def run(self) -> None:
        """Take the folder, and search to the end."""
        driver, sweep = self._driver, self._sweep
        total = sum(max(self._settings.n_trials, len(self._trials_of(study))) for study in sweep.studies)
        with driver.working_on(sweep, total) as progress:
            self._began = time.monotonic() - sweep.seconds
            progress.deadline = self._began + (self._settings.timeout or math.inf)
            self._ended: set[str] = set()  # the studies that get no more trials
            names = [study.name for study in sweep.studies]
            journal = Journal(driver.folder.journal_file, self._space, names, sweep.objectives, sweep.maximized)
            progress.on_change = lambda: self._update(journal, progress)
            self._reopen_continued(progress)
            driver.train(sweep, progress, self._extra, plan=lambda: self._plan(progress))

            self._add_default(progress)
            confirm(driver, sweep, progress, self._extra(), self._settings.train_default)
            if self._settings.retrain and (best := winner_of(sweep, progress.results())):
                winner = best.trial
                runs = self._sweep.run_names(f"retrained-{winner.stem.removeprefix('confirm-')}")
                sweep.trials.append(Trial(winner.number, winner.params, runs, winner.study, role="retrained"))
            if self._settings.timeout:
                sweep.seconds = time.monotonic() - self._began
            driver.train(sweep, progress, self._extra)
            close(driver, sweep, progress.results())

    def _keep(self, stored: Sweep) -> None:
        """Take over the stored trials. What follows them is chosen again, and finds its runs if it is the same."""
        sweep, folder = self._sweep, self._driver.folder
        sweep.trials = [trial for trial in stored.trials if trial.role == "trial"]
        sweep.seconds, sweep.warm_start = stored.seconds, stored.warm_start
        sweep.warm_points, sweep.warm_trials = stored.warm_points, stored.warm_trials
        # A run that failed was perhaps chosen only because a better one had failed just before.
        failed = {trial.runs[0] for trial in sweep.trials if trial_result(folder, trial).status == "failed"}
        sweep.continued = [run for run in stored.continued if run not in failed]
        for study in sweep.studies:
            self._withdraw_misled_trials(study)

    def _warm_start(self, source: str) -> None:
        def is_same_work(point: Point, result: RunResult) -> bool:
            config = self._driver.config_of(point) | {key: result.config[key] for key in ("test", "measure_latency")}
            return not self._driver.changes(result, config)

        sweep = self._sweep
        sweep.warm_start = str(source)
        sweep.warm_points, sweep.warm_trials = earlier_trials(Path(str(source)).expanduser(), self._space, is_same_work)
        log.info(
            f"From {source}, the best {len(sweep.warm_points)} points train first, "
            f"and the sampler learns from {len(sweep.warm_trials)} more with these settings and this data."
        )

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

    def _extra(self, trial: Trial | None = None) -> list[str]:
        ending = ["retrain=true", "test=true"] if trial and trial.role == "retrained" else ["test=false"]
        return [*ending, "measure_latency=true"] if self._timed else ending

    def _trials_of(self, study: Study) -> list[Trial]:
        return [trial for trial in self._sweep.trials if trial.study == study.name and trial.role == "trial"]

    def _history(self, study: Study, progress: Progress) -> list[Observation]:
        results = map(progress.result_of, self._trials_of(study))
        return [Observation(each.trial.params, each.status, each.metrics, each.curve) for each in results]

    def _update(self, journal: Journal, progress: Progress) -> None:
        """A paused trial stays open in the journal while it may yet go on, since Optuna cannot reopen one."""
        for study in self._sweep.studies:
            history = self._history(study, progress)
            starts = history[: study.n_initial]
            unsettled = len(starts) < study.n_initial and study.name not in self._ended
            unsettled |= any(each.status == "interrupted" for each in starts) or self._to_continue(starts) is not None
            if unsettled:
                history[: len(starts)] = [
                    Observation(each.point) if each.status == "pruned" else each for each in starts
                ]
            journal.update(study.name, history)

    def _plan(self, progress: Progress) -> bool:
        """Give each study what work it has room for, and say whether any got some."""
        changed = False
        for study in self._sweep.studies:
            if len(self._trials_of(study)) >= study.n_initial:
                changed |= self._continue_best_start(study, progress)
            changed |= self._extend(study, progress)
            if study.name in self._ended:
                changed |= self._continue_best_start(study, progress)
        return changed

    def _to_continue(self, starts: Sequence[Observation]) -> int | None:
        sweep = self._sweep
        return next_to_continue(starts, sweep.pruner_warmup, sweep.objectives[0] in sweep.maximized)

    def _continue_best_start(self, study: Study, progress: Progress) -> bool:
        number = self._to_continue(self._history(study, progress)[: study.n_initial])
        if number is None:
            return False
        self._sweep.continued.append(self._trials_of(study)[number].runs[0])
        self._driver.folder.write(self._sweep)  # first, so that a kill cannot leave the run reopened but not chosen
        self._reopen_continued(progress)
        return True

    def _reopen_continued(self, progress: Progress) -> None:
        for run in (RunFolder(self._driver.folder.path / name) for name in self._sweep.continued):
            if run.exists() and (result := run.read()).status == "pruned":
                run.write(replace(result, status="interrupted", cause=None))
        progress.forget()

    def _extend(self, study: Study, progress: Progress) -> bool:
        """Add trials until `n_jobs` are unfinished. The starting points are a batch of their own."""
        sweep, settings, trials = self._sweep, self._settings, self._trials_of(study)
        # Enough for this study's share of the machine.
        n_jobs = settings.n_jobs or math.ceil(progress.width / len(sweep.studies))
        start = len(trials)
        end = start + n_jobs - sum(bool(progress.due(trial)) for trial in trials)
        if start < study.n_initial:
            end = min(end, study.n_initial) if settings.timeout else study.n_initial
        if start >= settings.n_trials:
            self._ended.add(study.name)
        if study.name in self._ended or end <= start:
            return False
        if self._is_out_of_time(progress):
            log.info(f"{study.name} ends at {start} trials, to finish within the timeout.")
            self._ended.add(study.name)
            return False

        history, earlier = self._history(study, progress), [Observation(**each) for each in sweep.warm_trials]
        if sweep.pruner == "leader":
            view = sweep.objectives[0], sweep.pruner_warmup, sweep.objectives[0] in sweep.maximized
            history, earlier = at_equal_length(history, *view), at_equal_length(earlier, *view)
        goal, first = (sweep.objectives, sweep.limits, sweep.maximized), [*self._enqueued, *sweep.warm_points]
        for number in range(start, min(end, settings.n_trials)):
            point = suggest(self._space, study, history, *goal, enqueued=first, earlier=earlier)
            if point is None:
                log.info(f"{study.name} ends at {number} trials: its space has no other point.")
                self._ended.add(study.name)
                break
            history.append(Observation(point))
            sweep.trials.append(self._new_trial(study, number, point))
        return len(history) > start

    def _is_out_of_time(self, progress: Progress) -> bool:
        """Whether one more trial, if it ran to its end, would leave too little of the timeout for what must follow."""
        sweep, timeout = self._sweep, self._settings.timeout
        if timeout is None:
            return False
        sweep.seconds = time.monotonic() - self._began
        needed = seconds_to_finish(sweep, progress.results(), progress.width, self._settings.retrain)
        return needed is not None and sweep.seconds + needed > timeout

    def _new_trial(self, study: Study, number: int, point: Point) -> Trial:
        sweep = self._sweep
        params = {key: point[key] for key in sweep.space if key in point}
        shared = self._sweep.run_names(f"start-s{study.seed}-{number:03d}")  # unless other points were enqueued by then
        sharing = number < study.n_initial and all(
            each.params == params for each in sweep.trials if each.runs == shared
        )
        trial = Trial(
            number, params, shared if sharing else self._sweep.run_names(f"{study.name}-{number:03d}"), study.name
        )
        if not sweep.may_prune(trial):  # a run that nothing can prune is the same for any study
            twins = (other for other in sweep.trials if other.params == params and not sweep.may_prune(other))
            trial.runs = next(twins, trial).runs
        return trial

    def _add_default(self, progress: Progress) -> None:
        """The reference that tells whether searching was worth it. A complete trial may already be that."""
        default = self._driver.default_config(self._extra())
        if default is None:
            return
        for each in progress.results():
            result = each.result
            fold = {} if result.fold is None else {"fold": result.fold}
            same = not differences(result.config, default | {"seed": result.seed, "data": default["data"] | fold})
            each.trial.is_default = same and each.status != "pruned"
        missing = not any(trial.is_default for trial in self._sweep.trials)
        if missing and self._settings.train_default and not self._sweep.confirm:  # a confirmation trains it anyway
            self._sweep.trials.append(Trial(0, {}, self._sweep.run_names("default"), role="default", is_default=True))

    def _changes(self, stored: Sweep) -> Sequence[str]:
        """A search may gain trials and studies. Anything else would mix results that do not compare."""
        new = self._sweep
        if stored.kind != "gp":
            return ["hydra/sweeper: basic → gp"]
        settings = [(key, getattr(stored, key), getattr(new, key)) for key in _FIXED_AT_THE_START]
        settings.append(("n_initial", stored.studies[0].n_initial, new.studies[0].n_initial))
        if stored.warm_start and self._settings.warm_start:
            settings.append(("warm_start", stored.warm_start, str(self._settings.warm_start)))
        changes = [f"{key}: {before} → {after}" for key, before, after in settings if before != after]
        before, after = ([study.name for study in sweep.studies] for sweep in (stored, new))
        if not set(before) <= set(after):
            changes.append(f"studies (sampler, acquisition and study_seeds): {before} → {after}")

        changes += space_changes(stored.space, new.space)
        if changes:
            return changes

        for trial in stored.trials:  # all share the rest of the config, so one speaks for them
            result = self._driver.first_result(trial)
            if result and result.data:
                return self._driver.changes(result, self._driver.config_of(trial.params, self._extra(trial)))
        return []
