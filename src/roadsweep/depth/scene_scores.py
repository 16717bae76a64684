"""From predicted disparities to each scene's row of scores, their means, and the gallery. It needs no network."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import pandas as pd

from roadsweep.data.samples import Samples
from roadsweep.depth import metric_name
from roadsweep.depth.gallery import DISTANCES, Gallery, band_sums, kept_size, packed, worth_picturing
from roadsweep.depth.scenes import Scene
from roadsweep.stereo.metrics import METRICS

_FOR_THE_GALLERY = ["map", "bands"]  # columns that hold arrays


class SceneScores:
    """Scores scenes, whose left images are `samples`. `baseline` is the trivial one: a disparity for each image row."""

    def __init__(self, scenes: Sequence[Scene], samples: Samples, baseline: Sequence[float] | None = None) -> None:
        self._scenes, self._samples = scenes, samples
        height, width = samples.frames.shape[1:3]
        self._constant = None if baseline is None else np.tile(np.array(baseline, np.float32)[:, None], width)
        self._constant_rows: dict[int, dict[str, Any]] = {}  # the same at every validation
        rows, columns = scenes[0].truth().shape if scenes else (1, 1)
        self._shape = rows, columns  # of the scenes themselves: a network's input may be squeezed
        kept = kept_size(*self._shape, scenes=len(scenes) or 1)
        self._map_size = min(kept[0], height), min(kept[1], width)

    def rows(self, index: int, predictions: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
        """One scene's row for each (h, w) disparity, by post-processing, and the baseline's. The first is pictured."""
        scene, first = self._scenes[index], next(iter(predictions))
        if self._constant is not None and index not in self._constant_rows:
            predictions = {**predictions, "constant": self._constant}
        rows = {}
        for method, depths in zip(predictions, scene.depths(predictions.values()), strict=True):
            rows[method] = {"index": index, "post_processing": method, **scene.metrics(depths)}
            if method in (first, "constant"):
                rows[method]["bands"] = band_sums(depths)
        rows[first]["map"] = packed(predictions[first], *self._map_size)
        if self._constant is not None:
            rows["constant"] = self._constant_rows.setdefault(index, rows.get("constant", {}))
        return list(rows.values())

    def metrics(self, rows: pd.DataFrame, split: str) -> dict[str, float]:
        """The means over scenes, under their full names. Here and below, `rows` are indexed by their `index`."""
        present = [metric for metric in METRICS if metric in rows]
        means = rows.groupby("post_processing", sort=False)[present].mean(skipna=False)
        return {metric_name(split, method, metric): float(mean) for (method, metric), mean in means.stack().items()}

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows under their scenes' clips and names."""
        names = pd.DataFrame([{"clip": scene.clip, "scene": scene.name} for scene in self._scenes])
        return names.join(rows.drop(columns=_FOR_THE_GALLERY), how="inner")

    def gallery(self, rows: pd.DataFrame) -> Gallery:
        """What the report's pictures take."""
        own = rows[rows["map"].notna()]
        constant_bands = list(rows.loc[rows["post_processing"] == "constant", "bands"])
        pictured = worth_picturing(own["abs_rel"].to_numpy())
        indices = own.index[pictured]
        scenes = [self._scenes[index] for index in indices]
        height, width = kept_size(*self._shape)
        frames = self._samples.frames[self._samples.rows[indices, 0]]
        image_size = min(width, frames.shape[2]), min(height, frames.shape[1])
        return Gallery(
            names=np.array([self._scenes[index].name for index in own.index]),
            abs_rel=own["abs_rel"].to_numpy(),
            maps=np.stack(list(own["map"])),
            bands=np.stack(list(own["bands"])),
            constant_bands=np.array(constant_bands, np.float32).reshape(-1, 3, len(DISTANCES) + 1),
            pictured=pictured,
            images=np.stack([cv2.resize(frame, image_size, interpolation=cv2.INTER_AREA) for frame in frames]),
            truths=np.stack([scene.reference(height, width) for scene in scenes]).astype(np.float16),
            units=np.array([scene.unit for scene in scenes]),
            truth_kind=np.array(scenes[0].kind),
            in_metres=np.array(all(scene.camera for scene in scenes)),
        )
