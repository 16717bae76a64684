"""What pruning saves and costs, by replaying recorded learning curves through the search's own code.

Record the curves once, as a grid that trains every cell to its end (96 cells of 15 epochs):

    python train.py -m model=pilotnet data=udacity data.root=DIR data.height=33 data.width=100 \\
        logger=csv test=false patience=null hydra.sweep.dir=multirun/curves \\
        optimizer.lr=1e-5,1e-4,3e-4,1e-3,3e-3,1e-2 data.batch_size=64,128,256,512 \\
        optimizer.weight_decay=0,0.1,1,10

Any complete grid will do. Then:

    python -m benchmarks.pruning multirun/curves

Each search is 5 + 20 trials with LCB. The target is the unpruned search's best value, within its spread over
the searches, for at most half its epochs. The searches take the grid's training seeds in turn, so record with
seed=0,1,2 if you can: with one seed, the spread leaves out the luck of training, and can even be 0.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from roadsweep.runs.files import read_table
from roadsweep.runs.ranking import trial_result
from roadsweep.runs.run import Status
from roadsweep.runs.sweep import Study, SweepFolder
from roadsweep.sweeps.gp.space import Choice, Point, Space
from roadsweep.sweeps.gp.study import PERCENTILES, Observation, pruning_rule, suggest

N_TRIALS, N_INITIAL = 25, 5


class Recording:
    """The validation curve of each run of a grid."""

    def __init__(self, folder: SweepFolder, patience: int | None) -> None:
        sweep = folder.read()
        self.monitor = sweep.objectives[0]
        self.space = Space({key: Choice.of([trial.params[key] for trial in sweep.trials]) for key in sweep.space})
        self._patience = patience or math.inf
        self._cells: defaultdict[str, list[tuple[Status, list[float]]]] = defaultdict(list)
        for trial in sweep.trials:
            standing = trial_result(folder, trial)
            if standing.status == "interrupted":
                raise SystemExit(f"Cell {trial.number} has not finished. Run: roadsweep resume {folder.path}")
            for run, result in standing.runs:
                curve = read_table(run.curves_file)[self.monitor].dropna().tolist() if run.curves_file.exists() else []
                self._cells[json.dumps(trial.params, sort_keys=True)].append((result.status, curve))

    def train(
        self, point: Point, seed: int, should_prune: Callable[[int, float], bool] | None
    ) -> tuple[Status, list[float]]:
        """How the trial would have ended, and its curve up to then."""
        runs = self._cells[json.dumps(point, sort_keys=True)]
        status, curve = runs[seed % len(runs)]
        for index in range(len(curve) - 1):
            so_far = curve[: index + 1]
            if index - so_far.index(min(so_far)) >= self._patience:
                return "complete", so_far
            if should_prune and should_prune(index, min(so_far)):
                return "pruned", so_far
        return status, curve


def replay(recording: Recording, seed: int, pruner: str | None, warmup: int) -> dict[str, float]:
    study = Study("replay", "lcb", seed, N_INITIAL)
    history: list[Observation] = []
    complete: list[list[float]] = []
    epochs = 0
    while len(history) < N_TRIALS and (point := suggest(recording.space, study, history, [recording.monitor], {})):
        rule = pruning_rule(pruner, warmup, complete) if pruner and len(history) >= N_INITIAL else None
        status, curve = recording.train(point, seed, rule)
        history.append(Observation(point, status, {recording.monitor: min(curve)} if curve else {}))
        epochs += len(curve)
        if status == "complete":
            complete.append(curve)
    return {"best": min(map(min, complete)), "epochs": epochs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("grid", type=Path, help="the folder of a finished grid")
    parser.add_argument("--seeds", type=int, default=10, help="searches for each pruner")
    parser.add_argument("--warmups", type=int, nargs="+", default=[1, 2], help="values of pruner_warmup")
    parser.add_argument("--patience", type=int, help="also stop every trial early, with this patience")
    arguments = parser.parse_args()

    recording = Recording(SweepFolder(arguments.grid), arguments.patience)
    rules = [(None, 0), *((pruner, warmup) for pruner in PERCENTILES for warmup in arguments.warmups)]
    searches = pd.DataFrame(
        {"pruner": f"{pruner}, warm-up {warmup}" if pruner else "none"} | replay(recording, seed, pruner, warmup)
        for pruner, warmup in rules
        for seed in range(arguments.seeds)
    )
    table = searches.groupby("pruner", sort=False).agg(
        best=("best", "mean"), spread=("best", "std"), epochs=("epochs", "mean")
    )
    unpruned = table.loc["none"]
    table["share of epochs"] = table.epochs / unpruned.epochs
    table["meets target"] = (table["share of epochs"] <= 0.5) & (table.best <= unpruned.best + unpruned.spread)
    print(f"Best {recording.monitor}: mean and standard deviation over {arguments.seeds} searches")
    print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
