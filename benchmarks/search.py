"""What a search finds for its compute, beside other tuners.

On YAHPO Gym's surrogate of LCBench, whose folder holds model.onnx, encoding.json and config_space.json:

    python -m benchmarks.search LCBENCH leader quartile optuna-tpe-asha optuna-gp-median
    python -m venv PEERS && PEERS/bin/pip install smac syne-tune huggingface_hub onnxruntime
    PEERS/bin/python -m benchmarks.search LCBENCH smac asha-cqr

Or on the recorded curves of any finished grid, such as this one:

    python train.py -m model=pilotnet data=udacity data.root=DIR data.height=16 data.width=48 test=false \\
        schedule=cosine trainer.limit_train_batches=8 hydra.sweep.dir=multirun/curves \\
        optimizer.lr=1e-4,3e-4,1e-3,3e-3,1e-2,3e-2 data.batch_size=16,32,64 optimizer.weight_decay=0,1,10
    python -m benchmarks.search multirun/curves leader quartile none

roadsweep's methods are named by their pruner. Each search is kept in --out, so the table has all that were run.
A budget is in full trainings. Regret is that of the best validation so far: 0 is the best of 3,000 random configs,
or of the grid, and 1 their median. Choose defaults with --half tuning, and never on the reported half.
"""

import argparse
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.lcbench import Meter, Spent, Surrogate, tasks
from benchmarks.peers import PEERS

BUDGETS = (3, 6, 12, 25)
PRUNERS = ("leader", "quartile", "median", "none")


def method_of(name: str) -> Any:
    if name in PEERS:
        return PEERS[name]
    from benchmarks.replay import replay  # the peers' environment has no roadsweep

    return partial(replay, None if name == "none" else name)


def problems(folder: Path, half: str) -> dict[str, Any]:
    if (folder / "model.onnx").exists():
        return {name: Surrogate(folder, name) for name in tasks(folder, half)}
    from benchmarks.replay import Recording

    return {folder.name: Recording(folder)}


def regrets(costs: list[float], reference: list[float], epochs: int, budget: int) -> dict[int, float]:
    best, median = min(reference), np.median(reference)
    return {each: (min(costs[: each * epochs]) - best) / (median - best) for each in BUDGETS if each <= budget}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the surrogate's, or a finished grid's")
    parser.add_argument("methods", nargs="+", choices=[*PRUNERS, *PEERS], metavar="METHOD", help="%(choices)s")
    parser.add_argument("--half", choices=("tuning", "reported"), default="reported")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=int, choices=BUDGETS, default=12)
    parser.add_argument("--out", type=Path, default=Path("outputs/search-benchmark"))
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, problem in problems(arguments.folder, arguments.half).items():
        epochs = arguments.budget * problem.epochs
        for method in arguments.methods:
            for seed in range(arguments.seeds):
                file = arguments.out / f"{name} {method} {seed}.json"
                if file.exists() and json.loads(file.read_bytes())["budget"] >= arguments.budget:
                    continue
                meter = Meter(epochs)
                with suppress(Spent):
                    method_of(method)(problem, meter, seed)
                record = {"method": method, "budget": arguments.budget, "costs": meter.costs}
                file.write_text(json.dumps(record))
        reference = problem.reference()
        for file in arguments.out.glob(f"{name} *.json"):
            record = json.loads(file.read_bytes())
            found = regrets(record["costs"], reference, problem.epochs, record["budget"])
            rows += [{"method": record["method"], "budget": each, "regret": found[each]} for each in found]

    cells = pd.DataFrame(rows).groupby(["method", "budget"]).regret
    print("Mean regret ± its standard error (searches)")
    print(cells.agg(lambda each: f"{each.mean():.2f} ± {each.sem():.2f} ({len(each)})").unstack().to_string(na_rep=""))


if __name__ == "__main__":
    main()
