"""A trained model on other recordings: their units, their frame rate, and copies of its training data."""

import shutil

import cv2
import numpy as np
import pytest

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import read_image
from roadsweep.inference.evaluate import evaluate
from roadsweep.inference.model import load_model
from roadsweep.inference.predict import predict
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.steering.data import synthetic_road
from roadsweep.training.checkpoint import CARD_KEY, read_checkpoint, write_checkpoint
from roadsweep.training.command import quoted
from roadsweep.training.composition import composed
from roadsweep.training.run import train
from tests.formats import recordings
from tests.formats.recordings import copy_frames, some_angles
from tests.inference.conftest import QUICK
from tests.inference.models import copy_run

HELD_OUT = range(64, 100)


@pytest.fixture(scope="module")
def road():
    return synthetic_road(100, seed=3)[0]


@pytest.fixture(scope="module")
def run(road, tmp_path_factory):
    """Trained on the road's first 64 frames, at 20 a second. Its windows are three frames, two apart."""
    folder = tmp_path_factory.mktemp("road_run")
    root = copy_frames(road, folder / "drive", range(100))
    data = ["data=sullychen", f"data.root={quoted(root)}", "data.height=16", "data.width=48", "data.frame_step=2"]
    model = ["model=motion_net", "model.frames=3", "model.maps=4", "trainer.max_epochs=1", "test=false"]
    assert train(composed([*QUICK, *data, *model]), RunFolder(folder / "run")).status == "complete"
    return folder / "run"


def changed_run(run, folder, data=None, settings=None, root=None):
    """A copy with no signature, whose card has the description `data`, and whose config has these data `settings`."""
    copy = RunFolder(copy_run(run, folder, root))
    if data is not None:
        checkpoint = read_checkpoint(copy.best_checkpoint)
        checkpoint[CARD_KEY]["data"] = data
        write_checkpoint(checkpoint, copy.best_checkpoint)
    if settings:
        result = copy.read()
        result.config["data"] = composed(settings)["data"] | load_model(run).card.preprocessing
        copy.write(result)
    return folder


def scored(run, root, *overrides, split=None, name="sullychen"):
    evaluation = evaluate(run, [f"data={name}", f"data.root={quoted(root)}", *overrides], split)
    return read_table(evaluation.path / "predictions/test.csv"), " ".join(evaluation.warnings)


@pytest.mark.parametrize("kept", ["signature", "data"])
@pytest.mark.parametrize("size", [None, (80, 60)])
def test_a_copy_of_training_frames_is_scored_only_on_purpose(run, road, tmp_path, kept, size):
    run_copy = changed_run(run, tmp_path / "run", root=tmp_path / "gone" if kept == "signature" else None)
    if kept == "signature":
        shutil.copy(RunFolder(run).signature_file, RunFolder(run_copy).signature_file)
    copy_frames(road, tmp_path / "drives/new", range(80, 100), size)
    assert "trained on" not in scored(run_copy, tmp_path / "drives")[1]

    copy_frames(road, tmp_path / "drives/old", range(20, 50), size)
    with pytest.raises(DataError, match=r"copy of this run's training data.*old/\d+\.jpg.*--split all"):
        scored(run_copy, tmp_path / "drives")
    rows, warnings = scored(run_copy, tmp_path / "drives", split="all")
    assert len(rows) == 50 and "include samples that the model was trained on" in warnings


def test_the_held_out_split_of_a_copy_is_no_leak(run, road, tmp_path):
    copy = copy_frames(road, tmp_path / "copy", range(100))
    rows, warnings = scored(run, copy, split="test")
    assert len(rows) == 20 and "trained on" not in warnings
    with pytest.raises(DataError, match="copy of this run's training data"):
        scored(run, copy, "data.split.test=0.7", split="test")


def test_a_run_with_neither_signature_nor_data_knows_only_its_own_files(run, road, tmp_path):
    bare = changed_run(run, tmp_path / "run", root=tmp_path / "gone")
    assert "may include samples" in scored(bare, copy_frames(road, tmp_path / "part", range(10)))[1]
    with pytest.raises(DataError, match="the recording that the run was trained on"):
        scored(bare, copy_frames(road, tmp_path / "whole", range(100)))


def test_a_run_of_format_1_is_told_why_its_tub_no_longer_matches(run, tmp_path):
    catalog = recordings.write_donkey(tmp_path / "tub", some_angles(20))
    catalog.write_text(catalog.read_text().replace('"user"', '"local"', 3))
    settings = ["data=donkey", f"data.root={quoted(tmp_path / 'tub')}"]
    with pytest.raises(DataError, match=r"read differently.*autopilot"):
        evaluate(changed_run(run, tmp_path / "run", {"fingerprint": "of all 20 records"}, settings))


def test_another_tub_keeps_the_runs_full_lock_and_other_formats_do_not(run, tmp_path):
    description = {"fingerprint": "", "full_lock_degrees": 10, "deleted_records": 0}
    settings = ["data=donkey", "data.root=gone", "data.source.full_lock_degrees=10"]
    tub_run, angles = changed_run(run, tmp_path / "run", description, settings), some_angles(4)
    recordings.write_donkey(tmp_path / "tub", angles)
    recordings.write_udacity_sim(tmp_path / "sim", angles)
    for name, folder, degrees in (("donkey", "tub", 10), ("udacity_sim", "sim", 25)):
        rows, _ = scored(tub_run, tmp_path / folder, name=name)
        table = read_table(predict(tub_run, tmp_path / folder, tmp_path / "out").path / "angles.csv")
        np.testing.assert_allclose([rows["angle_rad"], table["true_angle_rad"]], [angles * degrees / 25] * 2, atol=1e-6)
    rows, _ = scored(tub_run, tmp_path / "tub", "data.source.full_lock_degrees=50", name="donkey")
    np.testing.assert_allclose(rows["angle_rad"], 2 * angles, atol=1e-6)


def test_another_table_keeps_the_runs_unit_and_sign_unless_given_its_own(run, tmp_path):
    columns = ["data.source.image_column=image", "data.source.angle_column=angle"]
    units = ["data.source.unit=normalized", "data.source.full_lock_degrees=10", "data.source.positive=left"]
    table_run = changed_run(run, tmp_path / "run", settings=["data=steering_csv", "data.root=gone", *columns, *units])
    angles = np.radians([0.5, -0.25])
    recordings.write_steering_csv(tmp_path / "laps", angles)
    rows, warnings = scored(table_run, tmp_path / "laps", *columns, name="steering_csv")
    assert rows["angle_rad"].tolist() == pytest.approx(10 * angles) and "data.source.positive=left" in warnings
    rows, _ = scored(table_run, tmp_path / "laps", *columns, "data.source.unit=degrees", name="steering_csv")
    assert rows["angle_rad"].tolist() == pytest.approx(angles)


def test_half_the_rate_gives_the_same_angles_by_every_route(run, road, tmp_path):
    model, images = load_model(run), np.stack([read_image(road.frames[row]) for row in HELD_OUT])
    assert model.card.data["frame_rate"] == 20
    expected, halved = model.predict(images)["angle_rad"][::2], images[::2]
    assert np.abs(model.predict(halved)["angle_rad"] - expected).max() > 1e-4

    recording = copy_frames(road, tmp_path / "halved", HELD_OUT[::2], seconds=0.1)
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (160, 120))
    for image in halved:
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
    routes = [
        model.predict(halved, rate=10)["angle_rad"],
        model.predict(halved, times=100 + np.arange(len(halved)) / 10)["angle_rad"],
        scored(run, recording)[0]["predicted_rad"],
    ]
    for source in (recording, tmp_path / "clip.avi"):
        prediction = predict(run, source, tmp_path / "out")
        assert "taken by time" in prediction.lines[-1] and "interpolated" not in prediction.lines[-1]
        routes.append(read_table(prediction.path / "angles.csv")["angle_rad"])
    np.testing.assert_allclose(routes, [expected] * 5, atol=1e-6)


@pytest.mark.parametrize("seconds", [0.2, 0.035])
def test_predict_and_evaluate_interpolate_alike(run, road, tmp_path, seconds):
    recording = copy_frames(road, tmp_path / "other", HELD_OUT[::4], seconds=seconds)
    rows, warnings = scored(run, recording)
    assert ("interpolated" in warnings) == (seconds == 0.2)
    table = read_table(predict(run, recording, tmp_path / "out").path / "angles.csv")
    np.testing.assert_allclose(table["angle_rad"], rows["predicted_rad"], atol=1e-5)


def test_a_pause_in_the_times_starts_the_window_anew(run, road):
    model, images = load_model(run), np.stack([read_image(path) for path in road.frames[:12]])
    times = np.arange(12) / 20 + 60 * (np.arange(12) >= 6)
    after = model.predict(images, times=times)["angle_rad"][6:]
    np.testing.assert_allclose(after, model.predict(images[6:])["angle_rad"], atol=1e-6)
    for options in ({"times": times[1:]}, {"times": [*times, 99]}, {"rate": 0}, {"rate": 20, "times": times}):
        with pytest.raises(ConfigError, match="times"):
            model.predict(images, **options)


def test_a_model_with_no_recorded_rate_counts_frames_and_says_so(run, road, tmp_path):
    old = changed_run(run, tmp_path / "run", {"fingerprint": ""})
    slow, usual = (copy_frames(road, tmp_path / str(step), range(90, 100), seconds=step) for step in (0.1, 0.05))
    rows, warnings = scored(old, slow)
    assert "counts frames" in warnings and "counts frames" in predict(old, slow, tmp_path / "out").lines[-1]
    np.testing.assert_allclose(rows["predicted_rad"], scored(run, usual)[0]["predicted_rad"], atol=1e-6)


def test_a_folder_of_clock_readings_is_predicted_in_time_order(run, road, tmp_path):
    names = ["1700000000951.jpg", "17000000010.jpg", "1700000001051.jpg", "17000000011.jpg"]
    (tmp_path / "in").mkdir()
    for name, frame in zip(names, road.frames, strict=False):
        shutil.copy(frame, tmp_path / "in" / name)
    out = predict(run, tmp_path / "in", tmp_path / "out").path
    assert read_table(out / "angles.csv")["frame"].tolist() == names
