"""What a search is given to begin with: points that the user names, and the trials of an earlier sweep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from roadsweep.errors import ConfigError
from roadsweep.runs.ranking import ranked, trial_result
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import flattened
from roadsweep.runs.sweep import SweepFolder
from roadsweep.sweeps.gp.space import Point, Space
from roadsweep.sweeps.gp.study import Observation

_BEST_POINTS = 3  # of an earlier sweep, which train again here so that they can win


def enqueued_points(space: Space, given: Sequence[Mapping[str, Any]], defaults: Mapping[str, Any]) -> list[Point]:
    """A parameter that a point leaves out has its default, or the middle of its range if that lacks the default."""
    usable = {key: defaults[key] for key, own in space.dimensions.items() if key in defaults and defaults[key] in own}
    points = []
    for values in (dict(flattened(point)) for point in given):
        for key, value in values.items():
            if key not in space.dimensions:
                raise ConfigError(
                    f"hydra.sweeper.enqueue sets {key}, which is not among {', '.join(space.dimensions)}."
                )
            if value not in space.dimensions[key]:
                raise ConfigError(f"hydra.sweeper.enqueue has {key}={value}, outside what is searched. Widen that.")
        points.append(space.completed(usable | values))
    return points


def earlier_trials(
    path: Path, space: Space, is_same_work: Callable[[Point, RunResult], bool]
) -> tuple[list[Point], list[dict[str, Any]]]:
    """An earlier sweep's best points within the space, and its other trials as stored `Observation`s.

    The scores of those are of use only if `is_same_work`: if this search would have trained their points alike.
    """
    folder = SweepFolder(path)
    if not folder.exists():
        raise ConfigError(f"hydra.sweeper.warm_start takes the folder of a sweep, and {path} has no sweep.json.")
    sweep = folder.read()
    results = [trial_result(folder, trial) for trial in sweep.trials if trial.role == "trial"]
    leaders = ranked(sweep, results)
    best: list[Point] = []
    others: list[Observation] = []
    for each in leaders + [each for each in results if each.status in ("pruned", "diverged")]:
        config = each.result.config
        values = dict(flattened(config)) | {"model": config["model_name"]} | each.trial.params
        known = {key: values[key] for key in space.dimensions if key in values}
        if any(value not in space.dimensions[key] for key, value in known.items()):
            continue
        point = space.completed(known)
        if point in best or point in (other.point for other in others):
            continue
        if each.status == "complete" and len(best) < _BEST_POINTS:
            best.append(point)
        elif is_same_work(point, each.result):
            others.append(Observation(point, each.status, each.metrics, each.curve))
    if not best and not others:
        raise ConfigError(f"hydra.sweeper.warm_start: {path} has no finished trial within what is searched now.")
    return best, [asdict(other) for other in others]
