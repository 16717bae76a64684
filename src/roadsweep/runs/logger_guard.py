"""Keeping a logger's faults from the work that it logs: its errors become warnings, and its waits end."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from roadsweep.errors import ConfigError

LONG_SECONDS = 3.0  # a wait in vain that later runs should be spared

_PAUSE_FACTOR = 20  # so that such waits take at most a twentieth of a sweep's time
_paused_until: dict[str, float] = {}  # by time.monotonic()


def pause(what: str, began: float) -> None:
    """Keep this process from trying `what` for a while, if the wait that `began` (by time.monotonic()) was long."""
    if (waited := time.monotonic() - began) >= LONG_SECONDS:
        _paused_until[what] = time.monotonic() + _PAUSE_FACTOR * waited


def is_paused(what: str) -> bool:
    """Whether `pause` still holds for `what`."""
    return time.monotonic() < _paused_until.get(what, 0)


class Backend:
    """A place that curves go to. A Guard makes every call to it.

    `charted` holds the (metric, step) pairs that it had before it was last opened, `patience` the seconds that
    one call may take, and `attempts` the number of faults after which it is given up.
    """

    title = "The logger"
    patience = 30.0
    attempts = 1

    def __init__(self) -> None:
        self.experiment: Any = None
        self.charted: set[tuple[str, int]] = set()
        self.rows_sent = 0
        self.warnings: list[str] = []

    def open(self) -> None:
        """Start the run, or continue it. A ConfigError from here reaches the user."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise if it is known that nothing logged now would arrive."""

    def log(self, values: dict[str, float], step: int, preview: Path | None) -> None:
        """Chart `values`, and the picture in the file `preview`, at the training step `step`."""
        raise NotImplementedError

    def log_hyperparams(self, values: dict[str, Any]) -> None:
        """Add to the run's config."""
        raise NotImplementedError

    def close(self, summary: dict[str, Any], failed: bool) -> None:
        """Record the run's final values, and finish it."""
        raise NotImplementedError

    def abandon(self) -> None:
        """Clear up after a fault, so that the next `open` in this process can succeed."""


class _Caller:
    """One thread for all of a backend's calls. Unlike an executor's, it does not hold up the exit when it hangs."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], object], Future[None]] | None] = SimpleQueue()
        threading.Thread(target=self._work, name="roadsweep-logger", daemon=True).start()

    def _work(self) -> None:
        while job := self._jobs.get():
            action, outcome = job
            try:
                action()
            except Exception as error:
                outcome.set_exception(error)
            except BaseException as error:  # a library's sys.exit() is its fault, and not the user's interrupt
                outcome.set_exception(RuntimeError(repr(error)))
            else:
                outcome.set_result(None)

    def call(self, action: Callable[[], object], seconds: float) -> None:
        outcome: Future[None] = Future()
        self._jobs.put((action, outcome))
        if not wait([outcome], seconds).done:
            raise TimeoutError(f"no answer in {seconds:g} s")
        outcome.result()

    def stop(self) -> None:
        self._jobs.put(None)


class Guard:
    """Opens `backend` when it is first needed, and again after a fault. Each fault is added to its warnings."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._attempts = backend.attempts
        self._caller = _Caller()
        self._started = self._opened = False
        self._may_open = True
        if is_paused(backend.title):
            self._attempts = 0
            backend.warnings.append(f"{backend.title} was left out, because it kept an earlier run waiting.")

    def call(self, action: Callable[[], object]) -> bool:
        """Whether `action`, which uses the backend, was carried out. It is repeated if the backend is opened again."""
        while self._attempts:
            began = time.monotonic()
            try:
                self._caller.call(lambda: self._open_and(action), self.backend.patience)
            except Exception as error:
                if isinstance(error, ConfigError) and not self._started:
                    raise
                self._recover(error)
                if not self._attempts:
                    pause(self.backend.title, began)
            else:
                return True
        return False

    def close(self, action: Callable[[], object], *, retry: bool) -> bool:
        """Make the last call, in which `action` closes the backend. Without `retry`, nothing is opened for it."""
        if not retry:
            self._attempts, self._may_open = min(self._attempts, 1), False
        try:
            return self.call(action)
        finally:
            self._attempts = 0
            self._caller.stop()

    def _open_and(self, action: Callable[[], object]) -> None:
        if not self._opened:
            if not self._may_open:
                return
            self.backend.rows_sent = 0
            self.backend.open()
            self._started = self._opened = True
        self.backend.check()
        action()

    def _recover(self, error: Exception) -> None:
        self._attempts -= 1
        self._opened = False
        self._caller.stop()
        self._caller = _Caller()  # the old one may be stuck
        with suppress(Exception):
            self._caller.call(self.backend.abandon, self.backend.patience)
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        outcome = "was started again" if self._attempts else "was left out from there on"
        self.backend.warnings.append(f"{self.backend.title} failed ({cause}), and {outcome}.")
