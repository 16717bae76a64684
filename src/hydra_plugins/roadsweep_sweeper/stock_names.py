"""Lets `conf/hydra` refine the stock `basic` sweeper and `joblib` and `submitit_slurm` launchers under their names."""

import warnings

from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.search_path_plugin import SearchPathPlugin


def allow_stock_names() -> None:
    """Hydra 1.3 merges such a file over the stock settings, which is what we want, and warns that it does."""
    warnings.filterwarnings("ignore", r"\s*'hydra/(sweeper/basic|launcher/(joblib|submitit_slurm))' is validated")


class StockNames(SearchPathPlugin):
    """Hydra's only hook before it composes. A filter that is set while plugins are imported is thrown away."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        allow_stock_names()
