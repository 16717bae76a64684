"""The fast defaults for the machine at hand."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# glibc's mallopt parameters.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def device_type(accelerator: str) -> str:
    """ "cuda", "mps" or "cpu", as Lightning will choose."""
    if accelerator not in ("auto", "gpu"):
        return accelerator
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def precision_of(setting: str | int, device: str) -> str:
    """`auto` is bfloat16 where the hardware has it. Emulated, that is far slower than float32."""
    if setting != "auto":
        return str(setting)
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """glibc hands large blocks back to the system at once, and faulting them in again takes a third of a step.

    They go back after this block instead, lest a sweep's worker always hold what its largest trial needed.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        libc.malloc_trim(0)
