"""Forward passes alone, in float32, for one input and for a batch, beside the plain networks'.

python -m benchmarks.inference
"""

import pandas as pd
import torch
from torch import Tensor, nn
from torch.utils.benchmark import Timer

from benchmarks.plain_networks import build
from roadsweep import networks
from roadsweep.training.hardware import device_type, reusing_freed_memory

CASES = {  # network, the shape of one input with channels last, and the batch size
    "pilotnet": (networks.PilotNet, (1, 66, 200, 3), 50),
    "jnet": (networks.JNet, (1, 66, 200, 3), 50),
    "st_lstm": (networks.StLstm, (3, 66, 200, 3), 50),
    "vgg_aspp": (networks.VggAspp, (256, 512, 3), 8),
}


@torch.inference_mode()
def milliseconds(network: nn.Module, inputs: Tensor) -> float:
    names = {"network": network.to(inputs.device).eval(), "inputs": inputs}
    timer = Timer("network(inputs)", globals=names, num_threads=torch.get_num_threads())
    timer.timeit(1)
    return 1000 * timer.blocked_autorange(min_run_time=1).median


@reusing_freed_memory()
def main() -> None:
    rows = []
    for model, (network, shape, batch) in CASES.items():
        plain, ours = build(model, [8] * 4).to(device_type("auto")), network().to(device_type("auto"))
        for count in (1, batch):
            inputs = torch.rand(count, *shape, device=device_type("auto")).movedim(-1, -3)
            rows.append((model, count, milliseconds(plain, inputs.contiguous()), milliseconds(ours, inputs)))
    table = pd.DataFrame(rows, columns=["model", "batch", "baseline ms", "roadsweep ms"])
    table["ratio"] = table["baseline ms"] / table["roadsweep ms"]
    print(table.to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
