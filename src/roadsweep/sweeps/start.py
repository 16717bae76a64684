"""From Hydra's sweeper plugin to a grid or a search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from roadsweep.sweeps.driver import Driver
from roadsweep.sweeps.grid import run_grid
from roadsweep.sweeps.launching import Launcher
from roadsweep.sweeps.request import Request
from roadsweep.sweeps.search import Search
from roadsweep.sweeps.search_settings import SearchSettings
from roadsweep.sweeps.stopping import stopping_gracefully


def grid(context: HydraContext, task: TaskFunction, master: DictConfig, arguments: Sequence[str]) -> None:
    with _driver(context, task, master, arguments) as driver:
        run_grid(driver, master.hydra.sweeper.max_batch_size)


def search(context: HydraContext, task: TaskFunction, master: DictConfig, arguments: Sequence[str]) -> None:
    given = {key: value for key, value in _sweeper(master).items() if key not in ("_target_", "params")}
    settings = SearchSettings.of(given)
    with _driver(context, task, master, arguments, settings.n_jobs) as driver:
        Search(driver, settings).run()


@contextmanager
def _driver(
    context: HydraContext, task: TaskFunction, master: DictConfig, arguments: Sequence[str], n_jobs: int | None = None
) -> Iterator[Driver]:
    request = Request.parse(_sweeper(master)["params"] or {}, arguments, context.config_loader)
    with stopping_gracefully():
        yield Driver(context, master, Launcher(context, task, master, n_jobs), request)


def _sweeper(master: DictConfig) -> Any:
    return OmegaConf.to_container(master.hydra.sweeper, resolve=True)
