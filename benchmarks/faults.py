"""The faults that `benchmarks.soak` draws from. None is a trial's own, so none may change a search's result."""

import errno
import os
import random
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil


def wait_until(driver: subprocess.Popen[bytes], condition: Callable[[], Any]) -> None:
    while not condition():
        if driver.poll() is not None:
            raise SystemExit(f"The search ended too soon, with status {driver.returncode}. Raise --trials.")
        time.sleep(0.02)


@dataclass
class Search:
    """The search that suffers the faults. It is started again whenever one has stopped it."""

    folder: Path
    recording: Path
    cache: Path
    launch: Callable[[dict[str, str]], subprocess.Popen[bytes]]  # with additions to the environment
    moments: random.Random
    window: float  # seconds after a checkpoint within which a fault comes
    driver: subprocess.Popen[bytes] | None = None

    @property
    def order_file(self) -> Path:
        return self.folder.with_suffix(".order")

    def training(self, **environment: str) -> subprocess.Popen[bytes]:
        """The driver, at a seeded moment after its next checkpoint."""
        before = self._checkpoints()
        self.driver = self.driver or self.launch(environment)
        wait_until(self.driver, lambda: self._checkpoints() - before)
        time.sleep(self.moments.uniform(0, self.window))
        return self.driver

    def descendants(self, word: str) -> list[psutil.Process]:
        """The driver's processes that have `word` in their command, once there are any."""

        def found() -> list[psutil.Process]:
            with suppress(psutil.Error):
                return [each for each in psutil.Process(driver.pid).children(True) if word in " ".join(each.cmdline())]
            return []

        driver = self.training()
        while not (processes := found()):
            wait_until(driver, found)
        return processes

    def stop(self, number: signal.Signals, everyone: bool = False) -> None:
        if self.driver is None:
            return
        family = psutil.Process(self.driver.pid).children(True)
        self.driver.send_signal(number)
        for process in family if everyone else ():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        self.expect_refusal()
        psutil.wait_procs([each for each in family if each.is_running() and "python" in each.name()], timeout=5)

    def expect_refusal(self, **environment: str) -> None:
        driver, self.driver = self.driver or self.launch(environment), None
        assert driver.wait() != 0, "a search that could not go on exited with 0"

    def order(self, fault: str) -> None:
        """Have the `saboteur` cause a fault in the next training step."""
        self.training()
        self.order_file.write_text(fault)

    def _checkpoints(self) -> set[tuple[Path, int]]:
        found = set()
        for path in self.folder.glob("*/checkpoints/last.ckpt"):
            with suppress(FileNotFoundError):
                found.add((path, path.stat().st_mtime_ns))
        return found


def kill_the_driver(search: Search) -> None:
    search.training()
    search.stop(signal.SIGKILL)


def ctrl_c(search: Search) -> None:
    search.training()
    search.stop(signal.SIGINT)


def shut_down(search: Search) -> None:
    search.training()
    search.stop(signal.SIGTERM, everyone=True)


def kill_the_worker(search: Search) -> None:
    search.descendants("roadsweep.sweeps.worker")[0].kill()


def kill_wandb_core(search: Search) -> None:
    for process in search.descendants("wandb-core"):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wandb_is_down(search: Search) -> None:
    search.stop(signal.SIGTERM)
    with _server_that_answers_503() as address:
        search.training(WANDB_MODE="online", WANDB_BASE_URL=address, WANDB_API_KEY="0" * 40)
        search.training()
        search.stop(signal.SIGTERM)


def cut_the_cache(search: Search) -> None:
    """While the worker has it mapped."""
    search.training()
    _cut(max(search.cache.glob("*.npy"), key=lambda path: path.stat().st_size))


def cut_a_checkpoint(search: Search) -> None:
    kill_the_driver(search)
    _cut(max(search.folder.glob("*/checkpoints/last.ckpt"), key=lambda path: path.stat().st_mtime))


def cut_a_result(search: Search) -> None:
    kill_the_driver(search)
    _cut(search.moments.choice(sorted(search.folder.glob("*/result.json"))))


def break_the_imports(search: Search) -> None:
    kill_the_driver(search)
    broken = search.folder.with_suffix(".broken")
    broken.mkdir(exist_ok=True)
    (broken / "pytorch_lightning.py").write_text("raise ImportError('half installed')")
    search.expect_refusal(PYTHONPATH=str(broken))


def make_an_image_unreadable(search: Search) -> None:
    kill_the_driver(search)
    image = search.moments.choice(sorted(search.recording.rglob("*.jpg")))
    sound = image.read_bytes()
    image.write_bytes(bytes(len(sound)))
    search.expect_refusal()
    image.write_bytes(sound)


def fail_every_trial(search: Search) -> None:
    search.order("raise")
    search.expect_refusal()
    search.order_file.unlink()


def falter(search: Search) -> None:
    search.order("falter")
    assert search.driver
    wait_until(search.driver, lambda: not search.order_file.exists())


def hang(search: Search) -> None:
    search.order("hang")
    assert search.driver
    wait_until(search.driver, lambda: not search.order_file.exists())


FAULTS = (
    *(kill_the_driver, ctrl_c, shut_down, kill_the_worker, kill_wandb_core, wandb_is_down, cut_the_cache),
    *(cut_a_checkpoint, cut_a_result, break_the_imports, make_an_image_unreadable, fail_every_trial, falter, hang),
)


def _cut(path: Path) -> None:
    os.truncate(path, path.stat().st_size // 2)


@contextmanager
def _server_that_answers_503() -> Iterator[str]:
    class Down(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.send_error(503)

        do_GET = do_HEAD = do_POST

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Down) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def saboteur() -> Any:
    """A Lightning callback that causes the fault in the file that SOAK_ORDER names. Only `raise` lasts."""
    from pytorch_lightning import Callback  # only workers need to import it

    class Saboteur(Callback):
        def on_train_batch_start(self, *_: Any) -> None:
            order = Path(os.environ["SOAK_ORDER"])
            fault = order.read_text() if order.exists() else None
            if fault == "raise":
                raise RuntimeError("the driver of a device is broken")
            if fault:
                order.unlink()
            if fault == "falter":
                raise OSError(errno.EIO, "Input/output error")
            if fault == "hang":
                time.sleep(3600)

    return Saboteur()
