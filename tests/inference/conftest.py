"""One small trained run of each task, which the tests of evaluate, predict and export share."""

import cv2
import numpy as np
import pytest

from roadsweep.formats import read_drives
from roadsweep.runs.run import RunFolder
from roadsweep.training.command import quoted
from roadsweep.training.composition import composed
from roadsweep.training.run import train
from tests.formats import recordings
from tests.formats import stereo_files as files

QUICK = ["logger=csv", "compile=false", "trainer.accelerator=cpu", "trainer.enable_progress_bar=false"]


def _trained(folder, *overrides):
    result = train(composed([*QUICK, *overrides]), RunFolder(folder))
    assert result.status == "complete", result.cause
    return folder


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """60 frames of 160×90, with a pause inside the test split."""
    root = tmp_path_factory.mktemp("recordings") / "drive"
    recordings.write_sullychen_2018(root, recordings.some_angles(60), gaps=(54,))
    rng = np.random.default_rng(0)
    for path in read_drives(root)[0].frames:
        files.save(path, cv2.resize(rng.integers(0, 256, (9, 16, 3), np.uint8), (160, 90)))
    return root


@pytest.fixture(scope="session")
def steering_run(tmp_path_factory, drive):
    """Its windows are three frames, two apart. Like a search's trial, it was never tested."""
    data = ["data=sullychen", f"data.root={quoted(drive)}", "data.height=16", "data.width=48", "data.frame_step=2"]
    model = ["model=st_lstm", "model.layers=1", "model.frames=3", "trainer.max_epochs=2", "test=false"]
    return _trained(tmp_path_factory.mktemp("steering_run"), *data, *model)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return files.write_kitti2015(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="session")
def depth_run(tmp_path_factory, scenes):
    pairs = files.write_stereo_folder(tmp_path_factory.mktemp("pairs"), [("a", 2), ("b", 1)])
    data = ["data=stereo_folder", f"data.root={quoted(pairs)}", f"data.eval_root={quoted(scenes)}"]
    camera = [f"data.focal_px={files.FOCAL_PX}", f"data.baseline_m={files.BASELINE_M}"]
    model = ["model=vgg_aspp", "data.height=32", "data.width=64", "trainer.max_epochs=1"]
    return _trained(tmp_path_factory.mktemp("depth_run"), *data, *camera, *model)
