"""One machine's cores and GPUs, divided among joblib's processes."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from roadsweep.sweeps.processes import exit_with_parent, stop_worker, warm_worker
from roadsweep.sweeps.stopping import handle_stop_signals

_CORES_PER_RUN = 4  # these networks gain little from more threads, and each worker holds about 1 GB

_seats: list[FileLock] = []  # held until this process ends


def pool_settings(sweep: Path, n_jobs: int | None) -> dict[str, Any]:
    """Arguments for `joblib.Parallel`, which itself shares out the cores through OMP_NUM_THREADS."""
    import joblib
    import torch

    count, cores = torch.cuda.device_count(), joblib.cpu_count()
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
    width = joblib.effective_n_jobs(n_jobs or count or max(cores // _CORES_PER_RUN, min(cores, 2)))
    return {"n_jobs": width, "initializer": _prepare_process, "initargs": (os.getpid(), sweep / ".seats", width, gpus)}


def _prepare_process(driver: int, seats: Path, width: int, gpus: list[str]) -> None:
    def stop(_number: int, _frame: object) -> None:
        handle_stop_signals(signal.SIG_IGN)
        stop_worker()
        while True:  # were it to exit, joblib would kill the others before they have saved
            signal.pause()

    exit_with_parent(driver)
    handle_stop_signals(stop)
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[take_seat(seats, width) % len(gpus)]
    warm_worker()


def take_seat(folder: Path, count: int) -> int:
    """A number below `count` that no living process has. joblib replaces idle processes, so counting would drift."""
    while True:
        for number in range(count):
            seat = FileLock(folder / str(number))
            with suppress(Timeout):
                seat.acquire(timeout=0.05)
                _seats.append(seat)
                return number
