"""Small element-wise functions that long runs compile, and everything else calls as they are.

Compiling a whole network takes minutes and starts again at every width that a search tries.
"""

import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Sizes that vary become symbols, but each mix of types, absent arguments and sizes of 1 is still compiled apart.
# Past its limit, 8 by default, PyTorch would leave the rest of a search uncompiled.
MOST_VARIANTS = 128

_compiling = ContextVar("compiling", default=False)


@contextmanager
def compiling(enabled: bool = True) -> Iterator[None]:
    """Inside this block, `fusable` functions run compiled."""
    token = _compiling.set(enabled)
    try:
        yield
    finally:
        _compiling.reset(token)


def fusable(function: Callable[Arguments, Result], *, any_size: bool = False) -> Callable[Arguments, Result]:
    """Mark a function of tensors as worth compiling."""

    @functools.cache
    def compiled() -> Callable[Arguments, Result]:
        shapes = importlib.import_module("torch.fx.experimental._config")  # here, as it takes a while to import

        optimised = torch.compile(function, dynamic=any_size or None)

        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            # Duck shapes take two sizes that happen to be equal to be always equal, and recompile when they part.
            with torch._dynamo.config.patch(recompile_limit=MOST_VARIANTS), shapes.patch(use_duck_shape=not any_size):
                return optimised(*args, **kwargs)

        return run

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not torch.compiler.is_compiling() and _compiling.get():
            return compiled()(*args, **kwargs)
        return function(*args, **kwargs)

    return call


def fusable_at_any_size(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `fusable`, where sizes are sure to vary: the first compilation already serves them all."""
    return fusable(function, any_size=True)
