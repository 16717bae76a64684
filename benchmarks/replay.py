"""roadsweep's own decisions, made on known learning curves instead of trainings."""

import json
from pathlib import Path

from benchmarks.lcbench import SETTINGS, Meter, Surrogate
from roadsweep.runs.ranking import trial_result
from roadsweep.runs.sweep import Study, SweepFolder
from roadsweep.sweeps.gp.pruning import first_tenth, pausing_rule, pruning_rule
from roadsweep.sweeps.gp.space import Choice, Interval, Point, Space
from roadsweep.sweeps.gp.study import Observation, at_equal_length, next_to_continue, suggest
from roadsweep.training.console import log_levels

# The two wide ranges of whole numbers are searched as continuous and rounded, which Optuna's GP does much faster.
_LCBENCH = Space(
    {name: Interval(float(low) if log else low, high, log) for name, (low, high, log) in sorted(SETTINGS.items())}
)


class Recording:
    """The validation curve of each cell of a grid, for its first seed. A cell that ended early keeps its last value."""

    def __init__(self, path: Path) -> None:
        folder = SweepFolder(path)
        sweep = folder.read()
        cells = [trial for trial in sweep.trials if trial.role == "trial"]
        self.space = Space({key: Choice.of([trial.params[key] for trial in cells]) for key in sweep.space})
        self._curves = {}
        for trial in cells:
            result = trial_result(folder, trial)
            if result.status == "interrupted":
                raise SystemExit(f"Cell {trial.number} has not finished. Run: roadsweep resume {path}")
            costs = [sweep.cost(sweep.objectives[0], value) for value in result.curve if value is not None]
            self._curves[json.dumps(trial.params, sort_keys=True)] = costs
        self.epochs = max(map(len, self._curves.values()))

    def curve(self, point: Point) -> list[float]:
        """The cost after each epoch."""
        costs = self._curves[json.dumps(point, sort_keys=True)]
        return costs + costs[-1:] * (self.epochs - len(costs))

    def reference(self) -> list[float]:
        """Each cell's best cost."""
        return [min(costs) for costs in self._curves.values()]


@log_levels({"optuna": 40})
def replay(pruner: str | None, task: Surrogate | Recording, meter: Meter, seed: int) -> None:
    """One sequential search, with the defaults that go with the pruner, until the meter or the space runs out."""
    space = task.space if isinstance(task, Recording) else _LCBENCH
    leading = pruner == "leader"
    n_initial, warmup = (10, first_tenth(task.epochs)) if leading else (5, 2)
    study = Study("replay", "lcb", seed, n_initial)
    history: list[Observation] = []

    def trained(point: Point, start: int, end: int) -> Observation:
        curve = task.curve(point)[:end]
        meter.train(curve[start:])
        return Observation(point, "complete" if end == task.epochs else "pruned", {"cost": min(curve)}, curve)

    while True:
        if leading and len(history) == n_initial and (best := next_to_continue(history, warmup, False)) is not None:
            history[best] = trained(history[best].point, len(history[best].curve), task.epochs)
        told = at_equal_length(history, "cost", warmup, False) if leading else history
        if (point := suggest(space, study, told, ["cost"], {})) is None:
            return
        if len(history) < n_initial:
            rule = pausing_rule(warmup) if leading else None
        else:
            rivals = [each.curve for each in history if leading or each.status == "complete"]
            rule = pruning_rule(pruner, warmup, rivals) if pruner else None
        curve = task.curve(point)
        stops = (end for end in range(1, task.epochs) if rule and rule(end - 1, min(curve[:end])))
        history.append(trained(point, 0, next(stops, task.epochs)))
