"""The baseline of every speed ratio: the papers' networks as one would write them without roadsweep.

Eager float32, with a DataLoader that decodes the image files. Prints one JSON object.

    python -m benchmarks.baseline st_lstm DRIVES --maps 4 8 10 16
    python -m benchmarks.baseline vgg_aspp STEREO_FOLDER
"""

import argparse
import itertools
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms.functional import to_tensor

from benchmarks.plain_networks import build, stereo_loss


class Windows(Dataset):
    def __init__(self, root: Path, frames: int) -> None:
        self.files, self.frames = sorted(root.rglob("*.jpg")), frames

    def __len__(self) -> int:
        return len(self.files) - self.frames + 1

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        window = []
        for file in self.files[index : index + self.frames]:
            image = Image.open(file)
            road = image.crop((0, int(0.414 * image.height), image.width, image.height))
            window.append(to_tensor(road.resize((200, 66), Image.Resampling.BILINEAR)))
        return torch.stack(window), torch.tensor(index / len(self))  # the label's value does not affect the time


class Pairs(Dataset):
    def __init__(self, root: Path) -> None:
        self.files = list(zip(*(sorted((root / side).rglob("*.*g")) for side in ("left", "right")), strict=True))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        images = [Image.open(file).resize((512, 256), Image.Resampling.BOX) for file in self.files[index]]
        views = torch.stack([to_tensor(image) for image in images])
        if torch.rand(()) < 0.5:
            views = views.flip(0, -1)
        if torch.rand(()) < 0.5:
            gain = torch.empty(()).uniform_(0.5, 2) * torch.empty(3, 1, 1).uniform_(0.8, 1.2)
            views = (views ** torch.empty(()).uniform_(0.8, 1.2) * gain).clamp(0, 1)
        return views[0], views[1]


def samples_per_second(
    step: Callable[[Tensor, Tensor], float], loader: DataLoader, warm_up: int, seconds: float
) -> float:
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for batch in itertools.islice(batches, warm_up):
        step(*batch)
    start, samples, steps = time.perf_counter(), 0, 0
    while steps < 2 or time.perf_counter() - start < seconds:
        inputs, targets = next(batches)
        step(inputs, targets)
        samples, steps = samples + len(inputs), steps + 1
    return samples / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["pilotnet", "jnet", "st_lstm", "vgg_aspp", "vgg"])
    parser.add_argument("root", type=Path)
    parser.add_argument("--maps", type=int, nargs=4, default=[8, 8, 8, 8], help="ST-LSTM's widths")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()

    gpu, depth = torch.cuda.is_available(), options.model.startswith("vgg")
    device = "cuda" if gpu else "cpu"
    torch.backends.cudnn.benchmark = True
    network = build(options.model, options.maps).to(device)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    loader = DataLoader(
        Pairs(options.root) if depth else Windows(options.root, 3 if options.model == "st_lstm" else 1),
        batch_size=8 if depth else 50,
        shuffle=True,
        drop_last=True,
        num_workers=min(8, os.cpu_count() or 1) * gpu,
        pin_memory=gpu,
        persistent_workers=gpu,
    )

    def step(inputs: Tensor, targets: Tensor) -> float:
        inputs, targets = inputs.to(device, non_blocking=True), targets.to(device, non_blocking=True)
        outputs = network(inputs)
        loss = stereo_loss(outputs, inputs, targets) if depth else F.mse_loss(outputs[:, 0], targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    print(json.dumps({"samples_per_second": samples_per_second(step, loader, 20 if gpu else 2, options.seconds)}))


if __name__ == "__main__":
    main()
