"""What the driver does on Ctrl-C, SIGTERM or a closed terminal."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from roadsweep.sweeps.processes import STOP_SIGNALS, stop_worker


@contextmanager
def stopping_gracefully() -> Iterator[None]:
    """On a stop signal, let the local runs save their checkpoints, and exit non-zero."""

    def stop(number: int, _frame: object) -> None:
        handle_stop_signals(signal.SIG_DFL)  # a second signal ends everything at once
        stop_worker()
        pool = multiprocessing.active_children()
        with suppress(psutil.NoSuchProcess):
            workers = [worker for process in pool for worker in psutil.Process(process.pid).children()]
            for process in pool:
                process.terminate()
            psutil.wait_procs(workers)
        raise SystemExit(128 + number)

    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    handle_stop_signals(stop)
    try:
        yield
    finally:
        stop_worker()
        for number, handler in before.items():
            signal.signal(number, handler)


def handle_stop_signals(handler: Callable[[int, Any], None] | signal.Handlers) -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, handler)
