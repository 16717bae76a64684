"""A grid: every combination of the swept values, once for each seed and fold."""

import itertools
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.types import HydraContext
from omegaconf import DictConfig

from roadsweep.errors import ConfigError
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import Config, differences
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.sweeps.confirmation import confirm, settle_confirmation
from roadsweep.sweeps.driver import Driver, driving, sweeper_settings
from roadsweep.sweeps.request import MAX_VALUES, values_of
from roadsweep.sweeps.summary import close

_MAX_NAME_LENGTH = 80


@dataclass
class _Cell:
    params: dict[str, Any]
    config: Config
    stored: Trial | None = None  # the folder's trial with this config


def run_grid(context: HydraContext, master: DictConfig, arguments: Sequence[str]) -> SweepFolder:
    """What `hydra/sweeper=basic` does."""
    with driving(context, master, arguments) as driver:
        _run(driver, sweeper_settings(master))
        return driver.folder


def _run(driver: Driver, settings: dict[str, Any]) -> None:
    max_batch_size = settings.get("max_batch_size")
    if max_batch_size is not None and max_batch_size < 1:
        raise ConfigError(f"hydra.sweeper.max_batch_size is at least 1, or null, not {max_batch_size}.")
    cells = _cells(driver)
    first = cells[0].config
    monitors = {cell.config["monitor"] for cell in cells}
    if len(monitors) > 1:
        raise ConfigError(f"These cells are scored by {' and '.join(sorted(monitors))}. Run a sweep for each.")
    for cell in cells:
        driver.expect(cell.params, cell.config)

    seeds = driver.request.seeds or [first["seed"]]
    if driver.stored:
        _match_stored(driver, driver.stored, cells, seeds)
        seeds = list(dict.fromkeys([*driver.stored.seeds, *seeds]))
    sweep = Sweep(
        name=driver.name(first, "grid"),
        kind="grid",
        overrides=driver.request.shared,
        seeds=seeds,
        objectives=[*monitors],
        maximized=driver.maximized([*monitors], first),
        space=driver.request.expressions,
        folds=driver.folds(cells[0].params, first),
    )
    sweep.trials = _trials(cells, sweep, driver.default_config())
    settle_confirmation(sweep, driver.stored, settings.get("confirm", "auto"), settings.get("leaders", "auto"), 0)
    with driver.working_on(sweep, total=len(cells)) as progress:
        driver.train(sweep, progress, extra=lambda _: (), batch_size=max_batch_size)
        confirm(driver, sweep, progress)
        close(driver, sweep, progress.results())


def _cells(driver: Driver) -> list[_Cell]:
    """One for each distinct config."""
    axes = {key: values_of(override) for key, override in driver.request.swept.items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_VALUES:
        raise ConfigError(f"This grid has {count:,} cells, and the limit is {MAX_VALUES:,}. Try hydra/sweeper=gp.")
    cells: dict[str, _Cell] = {}
    for values in itertools.product(*axes.values()):
        params = dict(zip(axes, values, strict=True))
        config = driver.config_of(params)
        cells.setdefault(json.dumps(config, sort_keys=True), _Cell(params, config))
    return list(cells.values())


def _match_stored(driver: Driver, stored: Sweep, cells: list[_Cell], seeds: list[int]) -> None:
    """Find the cell of each trial that has started, by its config. A grid may grow, but not change."""
    if stored.kind != "grid":
        raise driver.refusal(["hydra/sweeper: gp → basic"])
    if not set(stored.seeds) <= set(seeds):
        raise driver.refusal([f"seed: {stored.seeds} → {seeds}"])
    for trial in stored.trials:
        if trial.role == "trial" and (result := driver.first_result(trial)):
            likely_first = sorted(cells, key=lambda cell: cell.params != trial.params)
            _cell_of(driver, result, likely_first).stored = trial


def _cell_of(driver: Driver, result: RunResult, cells: list[_Cell]) -> _Cell:
    """The cell that gave a stored result. If there is none, the refusal names the nearest one's changes."""
    misses = []
    for cell in cells:
        if not (changes := driver.changes(result, cell.config)):
            return cell
        misses.append(changes)
    raise driver.refusal(min(misses, key=len))


def _trials(cells: list[_Cell], sweep: Sweep, default: Config | None) -> list[Trial]:
    taken = {cell.stored.number for cell in cells if cell.stored}
    free = (number for number in itertools.count() if number not in taken)
    trials = []
    for cell in cells:
        number, runs = (cell.stored.number, cell.stored.runs) if cell.stored else (next(free), [])
        runs = [*runs, *sweep.run_names(_stem(number, cell.params))[len(runs) :]]
        is_default = default is not None and not differences(default, cell.config)
        trials.append(Trial(number, cell.params, runs, is_default=is_default))
    return sorted(trials, key=lambda trial: trial.number)


def _stem(number: int, params: dict[str, Any]) -> str:
    """Such as `003-model_jnet-lr_0.001`: safe in a path, a shell and a Hydra override."""
    words = [f"{number:03d}"]
    for key, value in params.items():
        *groups, name = key.split(".")
        if name == "_target_":  # `loss._target_=torch.nn.L1Loss` reads as `loss_L1Loss`
            name, value = groups[-1], str(value).rpartition(".")[2]
        words.append(f"{name}_{Path(value).name if str(value).startswith('/') else value}")
    return re.sub(r"[^\w.-]+", "_", "-".join(words), flags=re.ASCII)[:_MAX_NAME_LENGTH]
