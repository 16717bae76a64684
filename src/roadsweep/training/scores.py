"""Scoring the weights that a run keeps, in one process and in float32."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from roadsweep.runs.files import atomic, write_table
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.scoring.depth import DepthScorer
from roadsweep.scoring.latency import latency_ms
from roadsweep.scoring.scorer import Scorer
from roadsweep.scoring.steering import SteeringScorer
from roadsweep.training.checkpoint import Card, load_model
from roadsweep.training.config import Config

SCORERS: dict[str, Any] = {"steering": SteeringScorer, "depth": DepthScorer}


def score_split(
    scorer: Scorer, network: nn.Module, folder: RunFolder, limit: float | None = None
) -> tuple[dict[str, float], list[str]]:
    """Store a split's per-sample results under `folder`, and return its metrics and warnings."""
    rows = scorer.all_rows(network, limit)
    write_table(folder.predictions_file(scorer.split), scorer.table(rows))
    if (examples := scorer.examples(network)) is not None:
        with atomic(folder.examples_file(scorer.split)) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **examples)
    warnings, scored = scorer.warnings(rows), rows.index.nunique()
    if scored < len(scorer.samples):
        warnings.append(f"Only the first {scored} of {len(scorer.samples)} {scorer.split} samples were scored.")
    return scorer.metrics(rows), warnings


def record_scores(config: Config, data: Any, folder: RunFolder, result: RunResult, device: torch.device) -> None:
    model = load_model(folder.path)
    network, make_scorer = model.network.to(device), SCORERS[result.task]
    metrics: dict[str, float] = {}
    if config["measure_latency"]:
        metrics["model/latency_ms"] = latency_ms(network, one_input(model.card))
    if result.task == "steering":  # depth has no truth for its training pairs
        scorer = make_scorer(data, "train+val" if config["retrain"] else "train", model.card.baseline)
        metrics |= scorer.metrics(scorer.all_rows(network, config["trainer"]["limit_train_batches"]))
    for split in ("val", "test") if config["test"] else ("val",):
        if result.samples[split]:
            scorer, limit = (
                make_scorer(data, split, model.card.baseline),
                config["trainer"].get(f"limit_{split}_batches"),
            )
            scores, warnings = score_split(scorer, network, folder, limit)
            metrics |= scores
            result.warnings += warnings
    result.metrics |= {name: value for name, value in metrics.items() if math.isfinite(value)}
    result.best_epoch = model.epoch


def one_input(card: Card) -> torch.Tensor:
    """A batch of one, as the card's network takes it."""
    shape = card.preprocessing
    window = [shape["frames"]] if "frames" in shape else []
    return torch.full((1, *window, shape["height"], shape["width"], 3), 0.5).movedim(-1, -3)
