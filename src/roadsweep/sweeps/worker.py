"""The worker process: `python -m roadsweep.sweeps.worker PIPE PARENT`. It trains each job that the pipe brings."""

import contextlib
import gc
import os
import signal
import sys
from multiprocessing.connection import Connection

from roadsweep.sweeps.processes import STOP_SIGNALS, exit_with_parent


def serve(connection: Connection) -> None:
    # These take seconds, during which the parent's death must already end this process.
    import roadsweep.training.fit  # noqa: F401  (Lightning, while the driver is still planning)
    from roadsweep.errors import UserError
    from roadsweep.sweeps.trial import train_job
    from roadsweep.training import console

    console.configure()
    gc.freeze()  # collecting after each run then skips the libraries' own objects
    with contextlib.suppress(EOFError, ConnectionError):  # the parent has hung up
        while True:
            job = connection.recv()
            os.environ.update(job.environment)
            try:
                connection.send(train_job(job))
            except (UserError, OSError) as error:
                connection.send(error)
            gc.collect()  # a Trainer is a reference cycle that holds the network and its optimiser


if __name__ == "__main__":
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning of a time-out is for the parent, which requeues
    exit_with_parent(int(sys.argv[2]))
    serve(Connection(int(sys.argv[1])))
