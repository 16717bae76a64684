"""Small element-wise functions that long runs compile, and everything else calls as they are.

Compiling a whole network takes minutes and starts again at every width that a search tries.
"""

import functools
import importlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import torch

from roadsweep.errors import ConfigError

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Sizes that vary become symbols, but each mix of types, absent arguments and sizes of 1 is still compiled apart.
# Past its limit, 8 by default, PyTorch would leave the rest of a search uncompiled.
MOST_VARIANTS = 128
_REMEDY = "To compile, install Python's headers (python3-dev) and a g++ with C++20, which CXX can name"

_enabled = ContextVar("compiling", default=False)
_required = ContextVar("compiling required", default=False)
_failure: str | None = None  # why this process has given up compiling


@contextmanager
def compiling(enabled: bool = True, required: bool = False) -> Iterator[None]:
    """Inside this block, `fusable` functions run compiled.

    If compiling fails, they run uncompiled for the rest of the process, and one logged line says why. With `required`,
    they raise a ConfigError instead.
    """
    enabled_token, required_token = _enabled.set(enabled), _required.set(required)
    try:
        yield
    finally:
        _enabled.reset(enabled_token)
        _required.reset(required_token)


def fusable(function: Callable[Arguments, Result], *, any_size: bool = False) -> Callable[Arguments, Result]:
    """Mark a function of tensors as worth compiling.

    It must leave its arguments unchanged and draw no random numbers, since a call that fails to compile is repeated.
    """

    @functools.cache
    def compiled() -> Callable[Arguments, Result]:
        # Imported here, as they take a while.
        shapes = importlib.import_module("torch.fx.experimental._config")
        autograd = importlib.import_module("torch._functorch.config")

        optimised = torch.compile(function, dynamic=any_size or None)

        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with (
                torch._dynamo.config.patch(recompile_limit=MOST_VARIANTS),
                # Duck shapes take two sizes that happen to be equal to be always equal, and recompile when they part.
                shapes.patch(use_duck_shape=not any_size),
                # Compile the backward pass now: inside `backward()`, it would be too late to fall back.
                autograd.patch(force_non_lazy_backward_lowering=True),
            ):
                return optimised(*args, **kwargs)

        return run

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if torch.compiler.is_compiling() or not _enabled.get():
            return function(*args, **kwargs)
        if _failure is not None:
            _refuse_if_required(_failure)
            return function(*args, **kwargs)
        try:
            return compiled()(*args, **kwargs)
        except (MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            cause = _cause(error)
        result = function(*args, **kwargs)  # if this raises too, the compiler was not at fault
        _give_up(cause)
        return result

    return call


def fusable_at_any_size(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `fusable`, where sizes are sure to vary: the first compilation already serves them all."""
    return fusable(function, any_size=True)


def _cause(error: Exception) -> str:
    """One line of the hundreds: the C++ compiler's first complaint, if it made one."""
    error = getattr(error, "inner_exception", error)
    lines = str(error).strip().splitlines() or [type(error).__name__]
    complaints = [line[line.index("error: ") :] for line in lines if "error: " in line]
    return (complaints or lines)[0][:200]


def _give_up(cause: str) -> None:
    global _failure
    _refuse_if_required(cause)
    _failure = cause
    log.warning("Compiling failed (%s), so training goes on uncompiled. %s.", cause, _REMEDY)


def _refuse_if_required(cause: str) -> None:
    if _required.get():
        raise ConfigError(f"compile=true, but compiling failed ({cause}). {_REMEDY}, or set compile=false.")
