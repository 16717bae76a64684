"""Does the default precision reach float32's validation error? Five seeds of each, at a reduced size.

python -m benchmarks.precision [MODEL ...]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measuring import TRAIN, measure, recordings
from roadsweep.runs.run import RunFolder
from roadsweep.training.hardware import device_type, precision_of

STEERING = ["data.height=33", "data.width=100", "trainer.max_epochs=5"]
DEPTH = ["data.height=64", "data.width=192", "trainer.max_epochs=8"]
SIZES = {"pilotnet": STEERING, "jnet": STEERING, "st_lstm": STEERING, "vgg_aspp": DEPTH}


def compare(model: str) -> pd.DataFrame:
    overrides = [*recordings(depth=model.startswith("vgg"))[1], f"model={model}", *SIZES[model], "logger=csv"]
    with tempfile.TemporaryDirectory() as folder:
        grid = ["trainer.precision=auto,32", "seed=0,1,2,3,4", "test=false", f"hydra.sweep.dir={folder}"]
        measure(TRAIN, "-m", *overrides, *grid)
        results = [RunFolder(path.parent).read() for path in Path(folder).glob("*/result.json")]
    scores = [(model, str(run.config["trainer"]["precision"]), run.metrics[run.monitor]) for run in results]
    table = pd.DataFrame(scores, columns=["model", "precision", "validation error"])
    return table.groupby(["model", "precision"]).agg(["mean", "std"])


if __name__ == "__main__":
    if precision_of("auto", device_type("auto")) == "32-true":
        print("This machine has no bfloat16, so its default precision is float32.")
    else:
        print(pd.concat(map(compare, sys.argv[1:] or SIZES)).to_string(float_format="{:.4f}".format))
