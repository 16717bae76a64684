"""Stopping a real sweep at a seeded moment."""

import random
import signal
import time

from tests.sweeps.commands import finish, finished, start, wait_for


def interrupt(arguments, folder, number, seed):
    """Send the driver a signal within half a second of its next checkpoint. No finished run may be touched."""

    def checkpoints():
        return {(path, path.stat().st_mtime_ns) for path in folder.glob("*/checkpoints/last.ckpt")}

    kept, saved = finished(folder), checkpoints()
    process = start(arguments)
    wait_for(lambda: checkpoints() - saved, process)
    time.sleep(random.Random(seed).uniform(0, 0.5))
    process.send_signal(number)
    output = finish(process, status=-number if number == signal.SIGKILL else 128 + number)
    assert number == signal.SIGKILL or "roadsweep resume" in output
    assert kept.items() <= finished(folder).items()
