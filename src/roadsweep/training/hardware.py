"""The fast defaults for the machine at hand."""

import ctypes
import platform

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


def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, and faulting them in again takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
