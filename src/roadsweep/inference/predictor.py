"""A network behind its own preprocessing: what `predict` and `export` ask of a task."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roadsweep.errors import ConfigError, UserError
from roadsweep.formats.footage import Footage, open_footage
from roadsweep.formats.images import fit_image, is_crop
from roadsweep.inference.model import Model
from roadsweep.networks.inputs import unit_range
from roadsweep.training.scoring import device_of, exact_inference

if TYPE_CHECKING:
    from roadsweep.inference.predict import PredictionFolder


class Predictor(nn.Module, ABC):
    """A task's subclass takes its options, such as `crop`, as keyword arguments after the model."""

    outputs: tuple[str, ...]  # their names, which are also the exported graph's
    units: Mapping[str, str] = {}  # by name: of side inputs, and of outputs that are not in the task's own
    tolerance = 1e-3  # by how much an exported graph may differ from PyTorch, in the outputs' units
    files: tuple[str, ...] = ()  # the files and folders that `write` may make
    batch_size = 16

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.card = model.network, model.card

    @abstractmethod
    def answer(self, inputs: Tensor) -> dict[str, Tensor]:
        """The outputs for a batch of the network's own inputs, in [0, 1]. It may use only operations that ONNX has."""

    def inputs(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
        """For each camera image in time order, one input of the network: (h, w, 3), or (T, h, w, 3) with windows.

        A window counts frames, and repeats the first image where it would reach back past it, as in training.
        """
        preprocessing = self.card.preprocessing
        step = preprocessing.get("frame_step", 1)
        span = (preprocessing.get("frames", 1) - 1) * step + 1
        recent: deque[NDArray[np.uint8]] = deque(maxlen=span)
        for image in map(self.fitted, images):
            recent.extend([image] * (1 if recent else span))
            yield np.stack(list(recent)[::step]) if "frames" in preprocessing else image

    def footage(self, source: Path, skip_damaged: bool) -> Footage:
        """The frames that `roadsweep predict` is to go through."""
        return open_footage(source, skip_damaged)

    def write(self, footage: Footage, out: "PredictionFolder") -> list[str]:
        """Store the outputs for every frame in `out`, and return what to tell the user."""
        raise UserError(f"The {self.card.task} task writes no prediction files. Use roadsweep.load(…).predict(…).")

    def metadata(self) -> dict[str, object]:
        """What an exported graph's card says about the options that were chosen."""
        return {}

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the network's input."""
        return self.card.preprocessing["height"], self.card.preprocessing["width"]

    @property
    def crop(self) -> tuple[float, float]:
        """The shares of an image's height that are cut off at its top and its bottom."""
        return self.card.preprocessing.get("crop_top", 0), self.card.preprocessing.get("crop_bottom", 0)

    def set_crop(self, top: float, bottom: float) -> None:
        """Use another crop than training's, for a camera that is mounted differently."""
        if not is_crop(top, bottom):
            raise ConfigError("--crop takes two fractions of the height, together below 1.")
        self.card = replace(self.card, preprocessing=self.card.preprocessing | {"crop_top": top, "crop_bottom": bottom})

    def fitted(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A camera image (H, W, 3), cropped and resized as in training."""
        return fit_image(image, *self.size, self.crop)

    def run(self, inputs: NDArray[np.uint8], *side: NDArray[np.float32]) -> dict[str, NDArray]:
        """The outputs for a batch of what `inputs` gives. `answer` also gets any `side` inputs, each (N,)."""
        frames, *numbers = (torch.from_numpy(array).to(device_of(self.network)) for array in (inputs, *side))
        with exact_inference():
            outputs = self.answer(unit_range(frames), *numbers)
        return {name: output.cpu().numpy() for name, output in outputs.items()}

    def predict(self, images: Iterable[NDArray[np.uint8]]) -> dict[str, NDArray]:
        """The outputs for camera images in time order, with a row for each."""
        inputs, batches = self.inputs(images), []
        while batch := list(islice(inputs, self.batch_size)):
            batches.append(self.run(np.stack(batch)))
        return {name: np.concatenate([outputs[name] for outputs in batches]) for name in self.outputs}

    def forward(self, frames: Tensor, *side: Tensor) -> tuple[Tensor, ...]:
        """What is exported: uint8 RGB camera frames of any size, (N, H, W, 3) or (N, T, H, W, 3), to the outputs."""
        outputs = self.answer(fit_frames(frames, *self.size, self.crop) / 255, *side)
        return tuple(outputs[name] for name in self.outputs)


def fit_frames(frames: Tensor, height: int, width: int, crop: tuple[float, float]) -> Tensor:
    """`formats.images.fit_image` as two matrix products: (..., H, W, 3) uint8 → (..., 3, height, width), rounded."""
    down, rows = _overlaps(frames.shape[-3], height, crop)
    across, columns = _overlaps(frames.shape[-2], width, (0, 0))
    bands = (down @ frames.flatten(-2).float()).unflatten(-1, (-1, 3)).movedim(-1, -3)
    means = bands @ across.T / (rows * columns)
    halved = (rows == 2 * height) & (columns == 2 * width)  # the one case in which OpenCV rounds a half up, not to even
    return (means + halved.float() / 8).round()


def _overlaps(length: int, cells: int, crop: tuple[float, float]) -> tuple[Tensor, Tensor]:
    """(cells, length): how much of each pixel lies in each cell, and the number of pixels that the crop keeps.

    Overlaps are counted in 1/cells of a pixel. That makes them whole numbers, and a cell's add up to the pixels kept.
    """
    pixel_edges = torch.arange(length + 1)
    total = pixel_edges[-1]
    cut = (total.double() * torch.tensor(crop, dtype=torch.float64) + 0.5).long()
    first = cut[0].minimum(total - 1)
    kept = (total - cut[1] - first).clamp(min=1)
    pixels, cell_edges = ((pixel_edges - first) * cells).float(), (torch.arange(cells + 1)[:, None] * kept).float()
    return (pixels[1:].minimum(cell_edges[1:]) - pixels[:-1].maximum(cell_edges[:-1])).relu(), kept.float()
