"""A network behind its own preprocessing, written in operations that ONNX has."""

import torch
from torch import Tensor, nn

from roadsweep.scoring.depth import left_disparity
from roadsweep.training.checkpoint import Card, TrainedModel


class CameraNetwork(nn.Module):
    """uint8 RGB frames of any size → what `answer` gives.

    Steering takes windows (N, T, H, W, 3), and depth takes images (N, H, W, 3).
    """

    def __init__(self, model: TrainedModel, post_processing: str) -> None:
        super().__init__()
        self.network, self.card, self.post_processing = model.network, model.card, post_processing

    def forward(self, frames: Tensor) -> Tensor:
        shape = self.card.preprocessing
        return self.answer(fit_frames(frames, shape["height"], shape["width"], crop_of(self.card)) / 255)

    def answer(self, inputs: Tensor) -> Tensor:
        """The network's own inputs → angles (N,), or the left view's disparities (N, h, w)."""
        if self.card.task == "steering":
            angles: Tensor = self.network(inputs)
            return angles
        return left_disparity(self.network, inputs, self.post_processing)


def crop_of(card: Card) -> tuple[float, float]:
    return card.preprocessing.get("crop_top", 0), card.preprocessing.get("crop_bottom", 0)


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
