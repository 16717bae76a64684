"""Time a report on the whole acquisition study: 750 trials with synthetic scores. Run: python -m benchmarks.report"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.reports.synthetic import search, write_frames

LIMIT_SECONDS = 30
VALIDATION_FRAMES = 6240  # the paper's

BUILD = """
import pathlib, sys
from roadsweep.reports.build import build_report
build_report([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[1]))
"""


def main() -> None:
    """Print the seconds and the page's size, and exit with 1 if the limit is passed."""
    with TemporaryDirectory() as scratch:
        recording, study = Path(scratch, "frames"), Path(scratch, "study")
        write_frames(recording, VALIDATION_FRAMES)
        search(study, ("lcb", "ei", "mpi"), range(10), n_trials=25, frames=VALIDATION_FRAMES, recording=recording)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", BUILD, study], check=True)  # a fresh process, so that imports count
        seconds = time.perf_counter() - start
        megabytes = (study / "report.html").stat().st_size / 1e6
    print(f"Report on 750 synthetic trials: {seconds:.1f} s (limit {LIMIT_SECONDS} s), {megabytes:.1f} MB")
    sys.exit(seconds > LIMIT_SECONDS)


if __name__ == "__main__":
    main()
