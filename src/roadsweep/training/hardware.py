"""The machine at hand: its device and fast defaults, and this process's place among those that share a run."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from roadsweep.errors import UserError

# glibc's mallopt parameters.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def device_type(accelerator: str) -> str:
    """One of "cuda", "mps" and "cpu", as Lightning will choose."""
    import torch  # late, since a run asks for its rank before it has checked its data

    if accelerator in ("auto", "gpu"):
        accelerator = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if accelerator == "cuda" and torch.cuda.is_available():
        require_kernels(torch.cuda.get_device_name(), torch.cuda.get_device_capability(), torch.cuda.get_arch_list())
    return accelerator


def require_kernels(gpu: str, capability: tuple[int, int], architectures: Sequence[str]) -> None:
    """Refuse a GPU that this build of torch cannot run on. `architectures` are such as `sm_75` and `compute_90`."""
    matches = (re.match(r"(sm|compute)_(\d+)(\d)", name) for name in architectures)
    built = [(match[1], (int(match[2]), int(match[3]))) for match in matches if match]
    # Machine code runs on later cards of its generation, and `compute` code on all later cards.
    usable = [version <= capability and (kind == "compute" or version[0] == capability[0]) for kind, version in built]
    if not built or any(usable):  # a build for another maker's cards lists none of these
        return
    too_old = capability < min(version for _, version in built)
    build = "its CUDA 12.6 build (cu126)" if too_old else "a build for a newer CUDA"
    raise UserError(
        f"This torch has no kernels for the {gpu} (sm_{capability[0]}{capability[1]}). Install {build}, "
        "as pytorch.org/get-started shows, or use the CPU by setting CUDA_VISIBLE_DEVICES= to nothing."
    )


def precision_of(setting: str | int, device: str) -> str:
    """`auto` is bfloat16 where the hardware has it. Emulated, that is far slower than float32."""
    import torch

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


def started_by_slurm() -> bool:
    """Whether srun started several tasks. In a one-task job, Lightning starts the other processes itself."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


def is_rank_zero() -> bool:
    """Under DDP, only this process writes to the run's folder and prints."""
    names = ("SLURM_PROCID",) if started_by_slurm() else ("RANK", "LOCAL_RANK", "NODE_RANK")
    return not any(int(os.environ.get(name, 0)) for name in names)
