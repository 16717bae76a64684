"""Small element-wise functions that long runs compile, and everything else calls as they are.

Compiling a whole network takes minutes and starts again at every width that a search tries.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_compiling = ContextVar("compiling", default=False)


@contextmanager
def compiling(enabled: bool = True) -> Iterator[None]:
    """Inside this block, `fusable` functions run compiled."""
    token = _compiling.set(enabled)
    try:
        yield
    finally:
        _compiling.reset(token)


def fusable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function of tensors as worth compiling."""
    compiled = functools.cache(lambda: torch.compile(function))

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not torch.compiler.is_compiling() and _compiling.get():
            return compiled()(*args, **kwargs)
        return function(*args, **kwargs)

    return call
