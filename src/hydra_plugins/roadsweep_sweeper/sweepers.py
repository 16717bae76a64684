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
        self._setting = hydra_context, task_function, config


class GridSweeper(_Shell):
    def sweep(self, arguments: list[str]) -> None:
        from roadsweep.sweeps import start

        start.grid(*self._setting, arguments)


class GpSweeper(_Shell):
    def sweep(self, arguments: list[str]) -> None:
        from roadsweep.sweeps import start

        start.search(*self._setting, arguments)
