"""Our own messages, plainly, and none of the libraries' chatter."""

import logging
import sys
import warnings


def configure() -> None:
    _print_plainly("roadsweep")
    warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_fabric)\.")


def quieten_lightning() -> None:
    """Lightning sets its log level when it is imported, so this comes after."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for name in ("torch.utils._sympy", "torch.utils.cpp_extension"):  # harmless warnings while compiling
        logging.getLogger(name).setLevel(logging.ERROR)
    _print_plainly("pytorch_lightning.profilers")


def _print_plainly(name: str) -> None:
    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stdout)], False
    logger.setLevel(logging.INFO)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
