"""Training speed and peak memory through `python train.py`, as ratios to the plain baseline in the same run.

    python -m benchmarks.training [--rounds 3] [CASE ...]

Each round runs the baseline and then roadsweep, and medians are shown. roadsweep's runs are cut short, but compile
exactly when a run of the default length would. `start s` is the time of the first steps, compilation included.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd
import torch

from benchmarks.measuring import TRAIN, measure, recordings
from roadsweep.runs.run import RunFolder
from roadsweep.runs.targets import build
from roadsweep.training.composition import composed
from roadsweep.training.trainer import should_compile

# name → model, ST-LSTM's widths, and the steps to time on a CPU and on a GPU
CASES = {
    "pilotnet": ("pilotnet", (), 100, 2000),
    "jnet": ("jnet", (), 60, 2000),
    "st_lstm": ("st_lstm", (8, 8, 8, 8), 7, 400),
    "st_lstm-4": ("st_lstm", (4, 4, 4, 4), 7, 400),
    "st_lstm-10": ("st_lstm", (10, 10, 10, 10), 6, 400),
    "st_lstm-16": ("st_lstm", (16, 16, 16, 16), 5, 400),
    "st_lstm-mixed": ("st_lstm", (16, 4, 10, 8), 6, 400),
    "vgg_aspp": ("vgg_aspp", (), 5, 300),
    "vgg": ("vgg", (), 5, 300),
}


def one_round(case: str) -> dict[str, float]:
    model, widths, *counts = CASES[case]
    root, overrides = recordings(depth=model.startswith("vgg"))
    overrides += [f"model={model}", *(f"model.maps{layer}={maps}" for layer, maps in enumerate(widths, 1))]
    config, steps = composed(overrides), counts[torch.cuda.is_available()]
    compiled = should_compile(config, build(config, "data").samples("train"))

    plain = measure("-m", "benchmarks.baseline", model, root, *(("--maps", *widths) if widths else ()))
    with tempfile.TemporaryDirectory() as folder:
        short = [f"trainer.max_steps={steps}", "trainer.max_epochs=null", f"trainer.limit_train_batches={steps}"]
        short += ["trainer.limit_val_batches=1", "patience=null", "test=false", "logger=csv"]
        ours = measure(TRAIN, *overrides, *short, f"compile={compiled}", f"hydra.run.dir={folder}")
        result = RunFolder(Path(folder)).read()
    speed, plain_speed = (
        result.train_samples_per_second,
        json.loads(plain.output.splitlines()[-1])["samples_per_second"],
    )
    assert speed is not None
    return {
        "baseline /s": plain_speed,
        "roadsweep /s": speed,
        "ratio": speed / plain_speed,
        "compiled": compiled,
        "start s": result.seconds - steps * config["data"]["batch_size"] / speed,
        "baseline GB": plain.peak_gb,
        "roadsweep GB": ours.peak_gb,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for index, case in enumerate(options.cases):
        medians = pd.DataFrame([one_round(case) for _ in range(options.rounds)]).median().to_frame(f"{case:<14}").T
        print(medians.to_string(header=not index, col_space=13, float_format="{:.2f}".format), flush=True)


if __name__ == "__main__":
    main()
