"""Mistakes that the user can mend, and being told to stop. The command line prints these without a traceback."""

import importlib.util
import signal
from pathlib import Path


class UserError(Exception):
    """Its message names what is wrong, where, and the remedy."""


class ConfigError(UserError):
    """A setting is unknown, missing or out of range."""


class DataError(UserError):
    """A recording, or a file in it, cannot be used."""


class ShapeError(UserError):
    """A network cannot take the input size. In a sweep over models or sizes, this costs only one trial."""


class FolderError(UserError):
    """A run or sweep folder is missing, in use, or holds other work."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the work, which is saved. `folder`, if it is known, is what `resume` continues."""

    def __init__(self, number: int = signal.SIGINT, folder: Path | None = None) -> None:
        super().__init__(number, folder)
        self.number, self.folder = number, folder


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command when an optional dependency is absent."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise UserError(f"This needs {module}. In the roadsweep checkout, run: pip install -e '.[{extra}]'")
