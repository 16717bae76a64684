"""Running roadsweep as its users do, and measuring the process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from roadsweep.training.composition import quoted

TRAIN = Path(__file__).resolve().parents[1] / "train.py"


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    peak_gb: float  # resident memory of the host


def measure(*arguments: object, expected_status: int = 0) -> Measured:
    """Run `python ARGUMENTS...` to its end."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if os.waitstatus_to_exitcode(status) != expected_status:
            sys.exit(f"{process.args!r} failed:\n{log.read()}")
        return Measured(log.read(), seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))


def recordings(depth: bool) -> tuple[Path, list[str]]:
    """A folder of data, and the overrides that read it: real if ROADSWEEP_SAMPLES is set, else synthetic."""
    if samples := os.environ.get("ROADSWEEP_SAMPLES"):
        name, root = ("stereo_folder", "stereo_pairs") if depth else ("udacity", "udacity")
        return Path(samples, root), [f"data={name}", f"data.root={quoted(Path(samples, root))}"]
    if depth:
        from roadsweep.data.stereo_synthetic import synthetic_pairs

        left = synthetic_pairs(100)[0].left
        return next(folder for folder in left.parents if folder.name == "left").parent, [
            "data.height=256",
            "data.width=512",
        ]
    from roadsweep.data.synthetic import road

    return road(1500, 0)[0].frames[0].parent, []
