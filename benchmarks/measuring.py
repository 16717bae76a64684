"""Running roadsweep as its users do, and measuring the process."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from roadsweep.training.command import quoted

TRAIN = Path(__file__).resolve().parents[1] / "train.py"


@dataclass(frozen=True)
class Measured:
    status: int
    output: str
    seconds: float
    peak_gb: float  # resident memory of the host


def measure(*arguments: object, expected_status: int = 0) -> Measured:
    """Run `python ARGUMENTS...` to its end."""
    command = [sys.executable, *map(str, arguments)]
    # A child's peak memory starts from its parent's, so a parent that has imported nothing stands in between.
    watched = subprocess.run([sys.executable, "-m", "benchmarks.watcher", *command], capture_output=True, check=True)
    measured = Measured(**json.loads(watched.stdout))
    if measured.status != expected_status:
        sys.exit(f"{command} failed:\n{measured.output}")
    return measured


def recordings(depth: bool) -> tuple[Path, list[str]]:
    """A folder of data, and the overrides that read it: real if ROADSWEEP_SAMPLES is set, else synthetic."""
    if samples := os.environ.get("ROADSWEEP_SAMPLES"):
        name, root = ("stereo_folder", "stereo_pairs") if depth else ("udacity", "udacity")
        return Path(samples, root), [f"data={name}", f"data.root={quoted(Path(samples, root))}"]
    if depth:
        from roadsweep.depth.data import synthetic_pairs

        left = synthetic_pairs(100)[0].left
        return next(folder for folder in left.parents if folder.name == "left").parent, [
            "data.height=256",
            "data.width=512",
        ]
    from roadsweep.steering.data import synthetic_road

    return synthetic_road(1500, 0)[0].frames[0].parent, []
