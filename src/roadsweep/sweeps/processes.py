"""The child process that trains. It stays warm between runs, and its death costs only the run that it had."""

import atexit
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_POLL_SECONDS = 0.1


class WorkerDied(Exception):
    def __init__(self, exit_code: int) -> None:
        super().__init__(f"exit code {exit_code}" if exit_code >= 0 else signal.Signals(-exit_code).name)
        self.signal = -exit_code


class Worker:
    """The parent's end of a `roadsweep.sweeps.worker` process."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "roadsweep.sweeps.worker", str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # where a user's own network is found
                start_new_session=True,  # Ctrl-C reaches it once, through `stop`
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, message: Any) -> Any:
        with contextlib.suppress(EOFError, ConnectionError):
            self._connection.send(message)
            # The processes that it forked keep the pipe open, so its death need not show there.
            while self.alive and not self._connection.poll(_POLL_SECONDS):
                pass
            if self._connection.poll():
                return self._connection.recv()
        raise WorkerDied(self._process.wait())

    def stop(self) -> None:
        """Let a run save its checkpoint, and wait for the process to end."""
        self._process.terminate()
        self._connection.close()
        self._process.wait()


_worker: Worker | None = None


def warm_worker() -> Worker:
    """This process's worker, started if it has none alive."""
    global _worker
    if _worker is None or not _worker.alive:
        stop_worker()
        _worker = Worker()
    return _worker


@atexit.register
def stop_worker() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker:
        worker.stop()


def exit_with_parent(parent: int) -> None:
    """After kill -9 of a driver, nothing goes on training or holds a folder's lock."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
