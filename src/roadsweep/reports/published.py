"""The papers' own figures, which are handed out only for runs with the papers' data and protocol."""

from typing import Any

import pandas as pd

from roadsweep.reports.candidates import Candidate, recipe_of
from roadsweep.stereo.metrics import METRICS

# Riboni et al. (arXiv 2110.13629), Tables 3 to 5.
_STEERING_MODELS = ["PilotNet", "J-Net", "ST-LSTM", "BO_ST-LSTM"]
_STEERING = {
    "train/mse": [0.0209, 0.0114, 0.0405, 0.1831],
    "train/mae": [0.0870, 0.0697, 0.1181, 0.1971],
    "train/std_ae": [0.1155, 0.0810, 0.1630, 0.3798],
    "train/bias2": [0.0004, 0.0002, 0.0001, 0.0002],
    "train/variance": [0.0205, 0.0112, 0.0404, 0.1829],
    "val/mse": [0.6814, 0.5842, 0.6139, 0.5019],
    "val/mae": [0.4409, 0.4262, 0.4710, 0.4042],
    "val/std_ae": [0.6979, 0.6345, 0.6263, 0.5820],
    "val/bias2": [0.0350, 0.0440, 0.0755, 0.0130],
    "val/variance": [0.6464, 0.5402, 0.5384, 0.4881],
}
_STEERING_RETRAINED = {"train/mse": [0.2917, 0.0159, 0.0442, 0.0204], "test/mse": [0.2810, 0.3204, 0.2758, 0.2700]}
_STEERING_PROTOCOL = {"data.name": "sullychen", "data.height": 66, "data.width": 200, "trainer.max_epochs": 15}

# The depth paper's Appendix B: its default and its best cell. Its one a2 that repeats a1 is a misprint, left out.
_DEPTH = {
    ("α_lr 1, α_ds 0.5", "none"): (0.1128, 1.1528, 5.735, 0.201, 27.367, 0.857, 0.946, 0.978),
    ("α_lr 1, α_ds 0.5", "flip"): (0.1063, 0.9913, 5.400, 0.191, 26.021, 0.864, 0.951, 0.982),
    ("α_lr 1, α_ds 0.5", "edge_guided"): (0.1057, 0.9815, 5.309, 0.187, 25.727, 0.867, None, 0.983),
    ("α_lr 0.25, α_ds 0.5", "none"): (0.1116, 1.0944, 5.688, 0.202, 27.264, 0.856, 0.944, 0.978),
    ("α_lr 0.25, α_ds 0.5", "flip"): (0.1047, 0.9482, 5.397, 0.191, 25.505, 0.862, 0.949, 0.981),
    ("α_lr 0.25, α_ds 0.5", "edge_guided"): (0.1041, 0.9424, 5.292, 0.186, 25.117, 0.866, 0.952, 0.983),
}
_DEPTH_PROTOCOL = {"data.name": "kitti", "data.height": 256, "data.width": 512, "trainer.max_epochs": 100}
_HELD_OUT = 0.15  # the paper trains on all 29,000 pairs, where we keep whole drives back for validation

_SHORTCUTS = ("trainer.limit_train_batches", "trainer.max_time", "trainer.max_steps")


def published_steering(candidates: list[Candidate]) -> pd.DataFrame:
    """A row for each of the paper's models, or no rows."""
    experiments = ("steering_paper", "st_lstm_bo", "acquisition_study")
    if not all(
        _follows(each, experiments, _STEERING_PROTOCOL)
        and (sum(each.result.samples.values()), each.result.samples["test"]) == (39_000, 7_800)
        for each in candidates
    ):
        return pd.DataFrame()
    scores = _STEERING_RETRAINED if candidates[0].is_retrained else _STEERING
    return pd.DataFrame({"Model": [f"Published: {model}" for model in _STEERING_MODELS], **scores})


def published_depth(candidates: list[Candidate]) -> list[dict[str, Any]]:
    if not all(
        _follows(each, ("depth_paper", "depth_grid"), _DEPTH_PROTOCOL)
        and each.result.samples["test"] == 200
        and abs(each.result.samples["train"] / 29_000 - 1) <= _HELD_OUT
        for each in candidates
    ):
        return []
    return [
        {"Model": f"Published: {cell}", "Post-processing": kind, **dict(zip(METRICS, scores, strict=True))}
        for (cell, kind), scores in _DEPTH.items()
    ]


def _follows(candidate: Candidate, experiments: tuple[str, ...], protocol: dict[str, Any]) -> bool:
    settings = recipe_of(candidate.result.config)
    return (
        settings.get("experiment_name") in experiments
        and all(settings.get(key) == value for key, value in protocol.items())
        and all(settings.get(key) in (None, -1) for key in _SHORTCUTS)
    )
