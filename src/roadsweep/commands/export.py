"""`roadsweep export`: one ONNX file that takes camera frames, checked against PyTorch."""

import json
import logging
import os
import statistics
import timeit
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roadsweep.commands.camera_network import CameraNetwork, crop_of
from roadsweep.commands.choice import chosen_model, chosen_path
from roadsweep.errors import ConfigError, UserError, require_extra
from roadsweep.formats.images import fit_image, resize_area
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import atomic
from roadsweep.scoring.scorer import exact_inference
from roadsweep.training.checkpoint import CARD_KEY, Card

INPUT, OUTPUTS = "frames", {"steering": "angle_rad", "depth": "disparity"}
_TOLERANCES = {"steering": 1e-3, "depth": 1e-4}  # 0.06°, and an eighth of a pixel in a KITTI image
_TIMED_HEIGHT, _TIMED_WIDTH = 480, 640
_WARM_UP, _REPEATS = 2, 9


def export(
    run: Path, out: Path | None = None, *, crop: list[float] | None = None, post_processing: str | None = None
) -> Path:
    """Return the file, which is written only if ONNX Runtime agrees with PyTorch."""
    require_extra("export", "onnx", "onnxscript", "onnxruntime")
    if out and out.suffix != ".onnx":
        raise ConfigError(f"--out names a file that ends in .onnx, not {out}.")
    path = chosen_path(run)
    model = chosen_model(path, crop, post_processing)
    network, card = CameraNetwork(model, post_processing or "none").eval(), model.card
    out = out or (path / "model.onnx" if path.is_dir() else path.with_suffix(".onnx"))

    with atomic(out) as scratch:
        _convert(network, scratch)
        session = _session(scratch)
        difference = _largest_difference(network, session)
        if not difference <= _TOLERANCES[card.task]:
            raise UserError(
                f"ONNX Runtime differs from PyTorch by {difference:.2g} ({card.units}), so nothing was written. "
                "Check that the network's weights are finite, and that it has no branch on its batch size."
            )

    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB)")
    for port, meaning in ((session.get_inputs()[0], "uint8 RGB"), (session.get_outputs()[0], card.units)):
        print(f"  {port.name} ({', '.join(map(str, port.shape))}): {meaning}")
    print(f"Largest difference from PyTorch: {difference:.1e}")
    size = f"{_TIMED_WIDTH}×{_TIMED_HEIGHT}"
    print(f"Latency in ONNX Runtime: {_latency_ms(session, card):.1f} ms for one {size} input on one CPU core")
    return out


def _convert(network: CameraNetwork, path: Path) -> None:
    card = network.card
    example = torch.from_numpy(_frames(card, 2, 97, 131))  # a batch of 1 would be taken for a constant
    axes = {0: "batch", example.ndim - 3: "height", example.ndim - 2: "width"}
    with _quiet(), torch.no_grad():
        try:
            program = torch.onnx.export(
                network,
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUTS[card.task]],
                dynamic_shapes=[axes],
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0]
            raise UserError(f"{card.network['_target_']} cannot be exported to ONNX: {cause}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props[CARD_KEY] = json.dumps(asdict(card) | {"post_processing": network.post_processing})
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


def _largest_difference(network: CameraNetwork, session: Any) -> float:
    """From the preprocessing and the network that training uses, at other sizes than the export saw."""
    card, differences = network.card, []
    height, width, crop = card.preprocessing["height"], card.preprocessing["width"], crop_of(card)
    for batch, scale in ((1, 2.3), (3, 1.4)):
        frames = _frames(card, batch, round(scale * height / (1 - sum(crop))), round(scale * width) | 1)
        fitted = np.stack([fit_image(frame, height, width, crop) for frame in frames.reshape(-1, *frames.shape[-3:])])
        with exact_inference():
            expected = network.answer(unit_range(torch.from_numpy(fitted).unflatten(0, frames.shape[:-3])))
        differences.append(np.abs(session.run(None, {INPUT: frames})[0] - expected.numpy()).max())
    return float(np.max(differences))


def _latency_ms(session: Any, card: Card) -> float:
    inputs = {INPUT: _frames(card, 1, _TIMED_HEIGHT, _TIMED_WIDTH)}
    seconds = timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=_WARM_UP + _REPEATS)
    return 1000 * statistics.median(seconds[_WARM_UP:])


def _frames(card: Card, batch: int, height: int, width: int) -> NDArray[np.uint8]:
    """Blotches of colour, which unlike noise keep their contrast when they shrink."""
    leading = (batch, card.preprocessing["frames"]) if card.task == "steering" else (batch,)
    blotches = np.random.default_rng(0).integers(0, 256, (np.prod(leading), 17, 29, 3), np.uint8)
    return np.stack([resize_area(frame, height, width) for frame in blotches]).reshape(*leading, height, width, 3)
