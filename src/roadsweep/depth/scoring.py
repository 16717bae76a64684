"""Depth errors for each post-processing, beside those of one fixed disparity for each image row."""

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roadsweep.data.batches import Batch
from roadsweep.depth import MEDIAN_SCALED
from roadsweep.depth.data import StereoData
from roadsweep.depth.scene_scores import SceneScores
from roadsweep.networks.inputs import unit_range
from roadsweep.stereo.postprocess import edge_guided, flip_average
from roadsweep.training.scoring import Scorer, device_of, exact_inference

_EXAMPLES = 4
_FLAT = 0.02  # a map whose standard deviation is below this share of its mean has collapsed
_WORST_ERROR = 0.5  # the relative error at the top of the preview's colour scale


def _disparities(network: nn.Module, images: Tensor, post_process: bool = True) -> dict[str, Tensor]:
    """The left view's (N, H, W) disparity under each post-processing, from one pair of forward passes."""
    plain = network(images)[0].float()
    if not post_process:
        return {"none": plain[:, 0]}
    mirrored = network(images.flip(-1))[0].float()
    return {"none": plain[:, 0], "flip": flip_average(plain, mirrored), "edge_guided": edge_guided(plain, mirrored)}


def left_disparity(network: nn.Module, images: Tensor, post_processing: str) -> Tensor:
    """Images (N, 3, H, W) in [0, 1] → the left view's disparity (N, H, W), as a fraction of the width."""
    return _disparities(network, images, post_process=post_processing != "none")[post_processing]


class DepthScorer(Scorer):
    """Validation scores the plain output. The test split scores each post-processing too.

    `median_scaling` adds the plain output's scores once the ground truth has set each map's scale.
    """

    def __init__(self, data: StereoData, split: str, baseline: list[float], median_scaling: bool = False) -> None:
        super().__init__(data, split, baseline)
        self.scenes, self._median_scaling = data.scenes(split), median_scaling
        self._scores = SceneScores(self.scenes, self.samples, baseline)

    def _maps(self, network: nn.Module, frames: Tensor) -> dict[str, NDArray[np.float32]]:
        maps = _disparities(network, frames[:, 0], post_process=self.split == "test")
        return {name: batch.cpu().numpy() for name, batch in maps.items()}

    def rows(self, network: nn.Module, batch: Batch) -> pd.DataFrame:
        """A row for each scene and post-processing, and one for each scene's constant."""
        maps, rows = self._maps(network, batch["frames"]), []
        for position, index in enumerate(batch["index"].tolist()):
            predictions = {method: stack[position] for method, stack in maps.items()}
            if self._median_scaling:
                predictions[MEDIAN_SCALED] = self.scenes[index].median_scaled(predictions["none"])
            flat = predictions["none"].std() <= _FLAT * predictions["none"].mean()
            rows += [row | {"flat": flat} for row in self._scores.rows(index, predictions)]
        return pd.DataFrame(rows).set_index("index")

    def metrics(self, rows: pd.DataFrame) -> dict[str, float]:
        """The means over scenes."""
        return self._scores.metrics(rows, self.split)

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """Whether most predictions are one flat value."""
        found = []
        if rows.loc[rows["post_processing"] == "none", "flat"].mean() > 0.5:
            found.append(
                f"Disparity has collapsed to a constant on the {self.split} split. "
                "Try a lower optimizer.lr or loss.alpha_ds, and check the pairs with `roadsweep inspect`."
            )
        return found

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows under their scenes' clips and names."""
        return self._scores.table(rows.drop(columns="flat"))

    def gallery(self, rows: pd.DataFrame) -> dict[str, NDArray]:
        """A `Gallery` of the plain output."""
        return vars(self._scores.gallery(rows))

    def _example_indices(self) -> NDArray[np.intp]:
        return np.unique(np.linspace(0, len(self.scenes) - 1, _EXAMPLES).astype(np.intp))

    def examples(self, network: nn.Module) -> dict[str, NDArray]:
        """A few scenes' `names`, uint8 `images` (n, H, W, 3), and disparities (n, H, W) by post-processing."""
        indices = self._example_indices()
        frames = self.samples.frames[self.samples.rows[indices]]
        with exact_inference():
            maps = self._maps(network, unit_range(torch.from_numpy(frames).to(device_of(network))))
        return {
            "names": np.array([self.scenes[index].name for index in indices]),
            "images": frames[:, 0],
            **{name: stack.astype(np.float16) for name, stack in maps.items()},
        }

    def preview(self, network: nn.Module) -> NDArray[np.uint8]:
        """An RGB picture (n × H, 3 × W, 3) of the examples."""
        examples = self.examples(network)
        predicted = examples["none"].astype(np.float32)
        references = [self.scenes[index].reference(*predicted.shape[1:]) for index in self._example_indices()]
        return _preview_rows(examples["images"], predicted, np.stack(references))


def _coloured(shares: NDArray, colour_map: int) -> NDArray[np.uint8]:
    levels = (255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, colour_map)[..., ::-1], np.uint8)


def coloured_disparity(disparity: NDArray, nearest: float | None = None) -> NDArray[np.uint8]:
    """(H, W) → RGB, brightest at the disparity `nearest`, or else at the map's own nearest things."""
    return _coloured(disparity / max(nearest or np.percentile(disparity, 98), 1e-6), cv2.COLORMAP_MAGMA)


def _preview_rows(images: NDArray[np.uint8], predicted: NDArray, references: NDArray) -> NDArray[np.uint8]:
    """A row a scene: image, disparity, and relative depth error, which is black where there is no reference."""
    rows = []
    for image, disparity, reference in zip(images, predicted, references, strict=True):
        error = np.abs(reference / np.maximum(disparity, 1e-6) - 1)
        shown = _coloured(error / _WORST_ERROR, cv2.COLORMAP_TURBO) * (reference > 0)[..., None]
        rows.append(np.hstack([image, coloured_disparity(disparity), shown]))
    return np.vstack(rows)
