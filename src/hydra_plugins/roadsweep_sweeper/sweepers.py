"""Every Hydra program imports this at its start, so roadsweep itself is imported only when a sweep begins."""

from abc import ABC
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class _Shell(Sweeper, ABC):
    def __init__(self, **_settings: Any) -> None:
        """The settings are read from the config that `setup` brings."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._context, self._master = hydra_context, config


class GridSweeper(_Shell):
    """`hydra/sweeper=basic`."""

    def sweep(self, arguments: list[str]) -> Any:
        from roadsweep.sweeps.grid import run_grid

        return run_grid(self._context, self._master, arguments)


class GpSweeper(_Shell):
    """`hydra/sweeper=gp`."""

    def sweep(self, arguments: list[str]) -> Any:
        from roadsweep.sweeps.search import run_search

        return run_search(self._context, self._master, arguments)
