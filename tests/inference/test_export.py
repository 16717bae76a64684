import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep import networks
from roadsweep.errors import ConfigError, UserError
from roadsweep.formats import read_drives
from roadsweep.formats.images import fit_image, kept_rows, list_images, read_image
from roadsweep.inference.evaluate import evaluate
from roadsweep.inference.export import export
from roadsweep.inference.predictor import fit_frames
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.steering.windows import windows
from tests.inference.models import run_command, write_untrained

SMALL = {"height": 16, "width": 48}
ENCODER = {"encoder": "resnet10t", "pretrained": False}
# The trained runs cover StLstm and VggAspp.
OTHERS = {
    "PilotNet": (SMALL, (16, 48, 1)),
    "JNet": (SMALL | {"frames": 2}, (16, 48, 2)),
    "LaneNet": (SMALL, (16, 48, 1)),
    "MotionNet": (SMALL | {"frames": 3}, (16, 48, 3)),
    "ResnetSteering": (ENCODER, (32, 64, 1)),
    "Vgg": ({}, (128, 128)),
    "ResnetDepth": (ENCODER, (32, 64)),
    "FrozenDepth": ({"encoder": "test_vit", "layers": [0, 1], "pretrained": False}, (32, 64)),
}


class ExportsWrongly(torch.nn.Module):
    def forward(self, frames):
        return frames.mean((1, 2, 3, 4)) + (0 if torch.compiler.is_exporting() else 1)


def fitted(image, *size, crop):
    return fit_frames(torch.from_numpy(image), *size, crop).movedim(0, -1).numpy()


@given(*[st.integers(1, 30)] * 4, st.floats(0, 0.6), st.floats(0, 0.39))
def test_the_graph_averages_areas_exactly(rows, columns, height, width, top, bottom):
    image = np.random.default_rng(0).integers(0, 256, (rows, columns, 3), np.uint8)
    fine = image[kept_rows(rows, (top, bottom))].repeat(height, 0).repeat(width, 1)
    means = fine.reshape(height, -1, width, columns, 3).mean((1, 3))
    np.testing.assert_allclose(fitted(image, height, width, crop=(top, bottom)), means, atol=0.5001)


@pytest.mark.parametrize("size", [(66, 200), (132, 400), (264, 800), (132, 200), (151, 455)])
def test_it_rounds_as_the_cache_does(size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert np.mean(fitted(image, 66, 200, crop=(0, 0)) != fit_image(image, 66, 200)) < 1e-3


def test_steering_agrees_with_evaluate_from_a_quiet_command(steering_run, drive, tmp_path):
    done = run_command("export", steering_run, "--out", tmp_path / "model.onnx")
    assert (done.returncode, done.stderr) == (0, "") and "full_lock_degrees=DEGREES" in done.stdout
    assert "frames (batch, 3, height, width, 3)" in done.stdout and "Latency" in done.stdout
    file, part = sorted(tmp_path.iterdir())
    assert part.name == "roadsweep_pilot.py"
    assert b"site-packages" not in file.read_bytes()

    session = onnxruntime.InferenceSession(file)
    shape = json.loads(session.get_modelmeta().custom_metadata_map["roadsweep"])["preprocessing"]
    [recording] = read_drives(drive)
    images = np.stack([read_image(path) for path in recording.frames])
    clips = images[windows(np.arange(len(images)), recording.starts, shape["frames"], shape["frame_step"])]
    scored = read_table(evaluate(steering_run, [], "all").path / "predictions/test.csv")
    np.testing.assert_allclose(session.run(["angle_rad"], {"frames": clips})[0], scored["predicted_rad"], atol=5e-4)


def test_depth_agrees_with_evaluate(depth_run, scenes):
    session = onnxruntime.InferenceSession(export(depth_run, post_processing="edge_guided").path)
    images = np.stack([read_image(path) for path in list_images(scenes / "image_2")])
    expected = np.load(RunFolder(evaluate(depth_run, [], pictures=False).path).examples_file("test"))[
        "edge_guided"
    ]  # float16
    np.testing.assert_allclose(session.run(["disparity"], {"frames": images})[0], expected, rtol=1e-3)


def test_no_network_is_left_out():
    assert {*OTHERS, "StLstm", "VggAspp"} == set(networks.__all__)


@pytest.mark.parametrize("name", OTHERS)
def test_every_network_passes_the_check_against_pytorch(name, tmp_path):
    arguments, shape = OTHERS[name]
    checkpoint = write_untrained(tmp_path / "a.ckpt", {"_target_": f"roadsweep.networks.{name}", **arguments}, *shape)
    assert export(checkpoint).path == tmp_path / "a.onnx"


def test_a_graph_that_disagrees_is_not_written(tmp_path):
    network = {"_target_": "tests.inference.test_export.ExportsWrongly"}
    checkpoint = write_untrained(tmp_path / "a.ckpt", network, 8, 8, 1)
    with pytest.raises(UserError, match="differs from PyTorch by 1 "):
        export(checkpoint, accept_code=True)
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_the_checkpoint_cannot_be_the_output(steering_run):
    with pytest.raises(ConfigError, match=r"ends in \.onnx"):
        export(steering_run, RunFolder(steering_run).best_checkpoint)


def test_a_missing_extra_names_its_install_command(steering_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(UserError, match=r"pip install -e '\.\[export\]'"):
        export(steering_run)
