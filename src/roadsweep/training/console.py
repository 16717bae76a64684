"""Our own messages, plainly, and none of the libraries' chatter."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def printing(name: str = "roadsweep") -> Iterator[None]:
    """Print a logger's lines during the block, unless the user has given it a level or a handler of their own."""
    logger = logging.getLogger(name)
    if logger.handlers or logger.level:
        yield
        return
    handler = logging.StreamHandler(sys.stdout)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True


@contextmanager
def log_levels(levels: dict[str, int]) -> Iterator[None]:
    """Give these loggers these levels during the block."""
    before = {name: logging.getLogger(name).level for name in levels}
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    try:
        yield
    finally:
        for name, level in before.items():
            logging.getLogger(name).setLevel(level)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Lightning sets its log level when it is imported, so this comes after."""
    levels = dict.fromkeys(("pytorch_lightning", "lightning_fabric"), logging.WARNING)
    levels |= dict.fromkeys(("torch.utils._sympy", "torch.utils.cpp_extension"), logging.ERROR)  # while compiling
    with log_levels(levels), warnings.catch_warnings(), printing("pytorch_lightning.profilers"):
        warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_fabric)\.")
        yield
