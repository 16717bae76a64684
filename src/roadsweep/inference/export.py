"""`roadsweep export`: one ONNX file that takes camera frames, checked against PyTorch."""

import json
import logging
import os
import statistics
import timeit
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roadsweep.errors import ConfigError, UserError, require_extra
from roadsweep.formats.images import resize_area
from roadsweep.inference.model import load_model
from roadsweep.inference.predictor import Predictor
from roadsweep.runs.files import atomic
from roadsweep.training.checkpoint import CARD_KEY, Card, run_of
from roadsweep.training.scoring import example_side_inputs

INPUT = "frames"
TIMED_HEIGHT, TIMED_WIDTH = 480, 640
_WARM_UP, _REPEATS = 2, 9


@dataclass(frozen=True)
class Export:
    """An ONNX file that was written."""

    path: Path
    ports: list[str]  # each input and output, with its shape and meaning
    difference: float  # the largest between ONNX Runtime and PyTorch
    latency_ms: float  # for one input of the timed size, on one CPU core
    lines: list[str]  # about what the task wrote beside it


def export(path: Path, out: Path | None = None, *, accept_code: bool = False, **options: Any) -> Export:
    """Write the model at `path`, but only if ONNX Runtime agrees with PyTorch. `options` are its predictor's."""
    require_extra("export", "onnx", "onnxscript", "onnxruntime")
    if out and out.suffix != ".onnx":
        raise ConfigError(f"--out names a file that ends in .onnx, not {out}.")
    model = load_model(path, accept_code)
    predictor = model.predictor(**options)
    run = run_of(model.checkpoint) if path.is_dir() else None
    out = out or (run.path / "model.onnx" if run else model.checkpoint.with_suffix(".onnx"))

    with atomic(out) as scratch:
        _convert(predictor, scratch)
        session = _session(scratch)
        difference = _largest_difference(predictor, session)
        if not difference <= predictor.tolerance:
            raise UserError(
                f"ONNX Runtime differs from PyTorch by {difference:.2g} ({model.card.units}), so nothing was written. "
                "Check that the network's weights are finite, and that it has no branch on its batch size."
            )
    units = {INPUT: "uint8 RGB", **predictor.units}
    ports = [
        f"{port.name} ({', '.join(map(str, port.shape))}): {units.get(port.name, model.card.units)}"
        for port in (*session.get_inputs(), *session.get_outputs())
    ]
    lines = model.task.write_companions(predictor.card, out)
    return Export(out, ports, difference, _latency_ms(session, model.card), lines)


def _convert(predictor: Predictor, path: Path) -> None:
    card = predictor.card
    example = torch.from_numpy(_frames(card, 2, 97, 131))  # a batch of 1 would be taken for a constant
    axes = {0: "batch", example.ndim - 3: "height", example.ndim - 2: "width"}
    side = example_side_inputs(card.preprocessing, 2)
    side_axes = [tuple({0: "batch"} for _ in side)] if side else []  # `forward` takes them as one tuple
    with _quiet(), torch.no_grad():
        try:
            program = torch.onnx.export(
                predictor,
                (example, *side.values()),
                input_names=[INPUT, *side],
                output_names=list(predictor.outputs),
                dynamic_shapes=[axes, *side_axes],
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0]
            raise UserError(f"{card.network['_target_']} cannot be exported to ONNX: {cause}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props[CARD_KEY] = json.dumps(asdict(card) | predictor.metadata())
    program.save(path, external_data=False)


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _session(path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3  # errors only
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _largest_difference(predictor: Predictor, session: Any) -> float:
    """From the preprocessing and the network that training uses, at other sizes than the export saw."""
    height, width = predictor.size
    uncropped_height = height / (1 - sum(predictor.crop))
    differences = []
    for batch, scale in ((1, 2.3), (3, 1.4)):
        frames = _frames(predictor.card, batch, round(scale * uncropped_height), round(scale * width) | 1)
        fitted = np.stack([predictor.fitted(frame) for frame in frames.reshape(-1, *frames.shape[-3:])])
        side = _side_inputs(predictor.card, batch)
        expected = predictor.run(fitted.reshape(*frames.shape[:-3], *fitted.shape[1:]), *side.values())
        for name, output in zip(predictor.outputs, session.run(None, {INPUT: frames, **side}), strict=True):
            differences.append(np.abs(output - expected[name]).max())
    return float(np.max(differences))


def _latency_ms(session: Any, card: Card) -> float:
    inputs = {INPUT: _frames(card, 1, TIMED_HEIGHT, TIMED_WIDTH), **_side_inputs(card, 1)}
    seconds = timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=_WARM_UP + _REPEATS)
    return 1000 * statistics.median(seconds[_WARM_UP:])


def _side_inputs(card: Card, batch: int) -> dict[str, NDArray[np.float32]]:
    return {name: values.numpy() for name, values in example_side_inputs(card.preprocessing, batch).items()}


def _frames(card: Card, batch: int, height: int, width: int) -> NDArray[np.uint8]:
    """Blotches of colour, which unlike noise keep their contrast when they shrink."""
    leading = (batch, card.preprocessing["frames"]) if "frames" in card.preprocessing else (batch,)
    blotches = np.random.default_rng(0).integers(0, 256, (np.prod(leading), 17, 29, 3), np.uint8)
    return np.stack([resize_area(frame, height, width) for frame in blotches]).reshape(*leading, height, width, 3)
