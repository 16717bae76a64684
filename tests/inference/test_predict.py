import shutil
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from roadsweep.depth.prediction import DepthPredictor
from roadsweep.errors import ConfigError, DataError, FolderError
from roadsweep.formats import read_drives
from roadsweep.formats.images import read_image
from roadsweep.inference.evaluate import evaluate
from roadsweep.inference.model import load_model
from roadsweep.inference.predict import predict, video_writer
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.steering.video import annotated, saliency
from roadsweep.training.checkpoint import CARD_KEY, read_checkpoint
from roadsweep.training.command import quoted
from tests.formats import recordings
from tests.formats import stereo_files as files
from tests.inference.models import run_command, write_untrained


def angles(*arguments, **options):
    return read_table(predict(*arguments, **options).path / "angles.csv")


def maps_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.png"))


def write_video(path, images):
    """Lossless, so that its frames are the images."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 20, images[0].shape[1::-1])
    for image in images:
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


@pytest.fixture(scope="module")
def images(drive):
    return [read_image(path) for path in read_drives(drive)[0].frames]


@pytest.mark.parametrize("crop", [None, [0.1, 0.2]])
def test_a_recording_gives_the_angles_that_evaluate_scores(steering_run, drive, tmp_path, crop):
    cropped = [f"data.crop_top={crop[0]}", f"data.crop_bottom={crop[1]}"] if crop else []
    scored = read_table(evaluate(steering_run, cropped, "all").path / "predictions/test.csv")
    table = angles(steering_run, drive, tmp_path, crop=crop)
    assert list(table) == ["frame", "angle_rad", "angle_deg", "true_angle_rad", "true_angle_deg"]
    assert table["angle_rad"].std() > 1e-3
    np.testing.assert_allclose(table["angle_rad"], scored["predicted_rad"], atol=1e-6)
    np.testing.assert_allclose(table["true_angle_rad"], scored["angle_rad"], atol=1e-6)
    np.testing.assert_allclose(table["angle_deg"], np.degrees(table["angle_rad"]), atol=1e-4)


def test_a_video_a_folder_and_an_image_agree_with_the_recording(steering_run, drive, images, tmp_path):
    recorded = angles(steering_run, drive, tmp_path / "out")["angle_rad"]
    folder = angles(steering_run, drive / "data", tmp_path / "out")
    assert list(folder) == ["frame", "angle_rad", "angle_deg"]
    same = np.isclose(folder["angle_rad"], recorded, rtol=0, atol=1e-6)
    assert np.flatnonzero(~same).tolist() == [54, 55, 56, 57]  # only the recording knows of the pause

    video = angles(steering_run, write_video(tmp_path / "clip.avi", images), tmp_path / "out")
    np.testing.assert_allclose(video["angle_rad"], folder["angle_rad"], atol=1e-6)
    single = angles(RunFolder(steering_run).best_checkpoint, drive / "data/54.jpg", tmp_path / "out")
    assert single["angle_rad"].tolist() == pytest.approx([recorded[54]], abs=1e-6)


def test_memory_does_not_grow_with_the_video(steering_run, images, tmp_path):
    def peak(repeats):
        clip = write_video(tmp_path / "clip.avi", images * repeats)
        tracemalloc.start()
        predict(steering_run, clip, tmp_path / "out")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(4) < 1.2 * peak(1)


def test_damage_stops_it_or_breaks_the_window_as_in_training(steering_run, drive, tmp_path):
    copy = shutil.copytree(drive, tmp_path / "drive")
    files.cut_short(copy / "data/40.jpg")
    with pytest.raises(DataError, match=r"40\.jpg: not a readable image.*--skip-damaged"):
        predict(steering_run, copy, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
    (copy / "data/10.jpg").unlink()
    with pytest.raises(DataError, match=r"(?s)10\.jpg.*--skip-damaged"):
        predict(steering_run, copy, tmp_path / "out")

    overrides = ["data=sullychen", f"data.root={quoted(copy)}", "data.skip_damaged=true"]
    scored = evaluate(steering_run, overrides, "all").path
    expected = read_table(scored / "predictions/test.csv")["predicted_rad"]
    assert len(expected) == 58
    table = angles(steering_run, copy, tmp_path / "out", skip_damaged=True)
    np.testing.assert_allclose(table["angle_rad"], expected, atol=1e-6)


def test_a_name_stays_text_in_a_spreadsheet(steering_run, images, tmp_path):
    out = predict(steering_run, files.save(tmp_path / '=1+1, "x".png', images[0]), tmp_path / "out").path
    assert pd.read_csv(out / "angles.csv")["frame"].tolist() == ['\'=1+1, "x".png']


def test_the_video_has_every_frame_at_the_recordings_rate(steering_run, tmp_path):
    recordings.write_udacity(tmp_path / "drive", recordings.some_angles(5))
    video = cv2.VideoCapture(
        str(predict(steering_run, tmp_path / "drive", tmp_path / "out", video=True).path / "steering.mp4")
    )
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (5, 20)
    assert video.read()[1].shape == (480 + 96, 640, 3)


def test_frames_of_another_size_are_not_dropped_from_the_video(tmp_path):
    with video_writer(tmp_path / "clip.mp4", 20) as add:
        add(np.zeros((32, 64, 3), np.uint8))
        add(np.zeros((48, 64, 3), np.uint8))
    assert cv2.VideoCapture(str(tmp_path / "clip.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 2


def test_saliency_lands_on_the_pixel_that_decides_and_right_turns_clockwise():
    [heat] = saliency(lambda frames: frames[:, -1, 0, 5, 30], torch.rand(1, 2, 3, 10, 40))
    picture = annotated(np.zeros((320, 640, 3), np.uint8), heat, (0.5, 0), np.pi / 2, -np.pi / 2)
    row, column = np.unravel_index(picture[:320, :, 1].argmax(), (320, 640))
    assert ((row - 160) // 16, column // 16) == (5, 30)
    marks = picture[320 + 48, [48 + 36, 320 + 48 - 36]]  # the top of each wheel, a quarter turn on
    assert (marks == 255).all()


@pytest.mark.parametrize("method", ["none", "flip", "edge_guided"])
def test_metric_depth_scores_as_evaluate_does(depth_run, scenes, tmp_path, method):
    out = predict(depth_run, scenes / "image_2", tmp_path, post_processing=method).path
    rows = read_table(RunFolder(depth_run).predictions_file("test")).query("post_processing == @method")
    for index, abs_rel in enumerate(rows["abs_rel"]):
        steps = np.asarray(Image.open(out / f"depth/{index:06}_10.png"))
        assert (steps.dtype, steps.shape) == (np.uint16, (files.HEIGHT, files.WIDTH))
        true = files.FOCAL_PX * files.BASELINE_M / (files.SHIFT + index)
        assert np.mean(np.abs(steps / 256 - true) / true) == pytest.approx(abs_rel, abs=2e-5)
    assert read_image(out / "coloured/000001_10.png").shape == (files.HEIGHT, files.WIDTH, 3)


def test_metres_need_a_camera(scenes, tmp_path):
    model = write_untrained(tmp_path / "model.ckpt", {"_target_": "roadsweep.networks.VggAspp"}, 32, 64)
    image = scenes / "image_2/000000_10.png"
    prediction = predict(model, image, tmp_path / "out")
    assert maps_in(prediction.path) == ["coloured/000000_10.png"]
    assert "add --focal-px and --baseline-m" in prediction.lines[-1]
    with pytest.raises(ConfigError, match="give both"):
        predict(model, image, tmp_path / "out", focal_px=100)

    def metres(focal_px):
        out = predict(model, image, tmp_path / "out", focal_px=focal_px, baseline_m=0.5).path
        return np.asarray(Image.open(out / "depth" / image.name)) / 256

    np.testing.assert_allclose(metres(200), 2 * metres(100), atol=2 / 256)
    assert (metres(1e6) == 65535 / 256).all()


def test_another_models_maps_are_removed_and_no_other_file(depth_run, images, tmp_path):
    a, b, c = (files.save(tmp_path / f"in/{name}.png", images[0]) for name in "abc")
    out = tmp_path / "out"
    for image in a, b:
        predict(depth_run, image, out)
    assert maps_in(out) == ["coloured/a.png", "coloured/b.png", "depth/a.png", "depth/b.png"]
    for name in "depth/b.png", "depth/c.png":  # the user's now
        files.save(out / name, images[1])

    without_camera = write_untrained(tmp_path / "model.ckpt", {"_target_": "roadsweep.networks.VggAspp"}, 32, 64)
    predict(without_camera, c, out)
    assert maps_in(out) == ["coloured/c.png", "depth/b.png", "depth/c.png"]


def test_another_models_video_is_removed_but_not_the_other_tasks_results(steering_run, depth_run, drive, tmp_path):
    image, out = drive / "data/0.jpg", tmp_path / "out"
    predict(steering_run, image, out, video=True)
    predict(depth_run, image, out)
    assert (out / "steering.mp4").exists()
    predict(RunFolder(steering_run).last_checkpoint, image, out)
    assert sorted(path.name for path in out.glob("[!.]*")) == ["angles.csv", "coloured", "depth", "disparity"]


def test_two_images_never_share_one_map(depth_run, images, tmp_path):
    for name in ("a.jpg", "a.png"):
        files.save(tmp_path / "in" / name, images[0])
    with pytest.raises(DataError, match="both be written"):
        predict(depth_run, tmp_path / "in", tmp_path / "out")


def test_the_input_is_never_written_to(depth_run, images, tmp_path, monkeypatch):
    image = files.save(tmp_path / "depth/a.png", images[0])
    before = image.read_bytes()
    monkeypatch.chdir(image.parent)
    for source, out in ((image, tmp_path), (image.parent, tmp_path), (Path(), None)):
        with pytest.raises(FolderError, match="would change the input"):
            predict(depth_run, source, out)
    assert list(image.parent.iterdir()) == [image] and image.read_bytes() == before


@pytest.mark.parametrize(("name", "message"), [("a.jpg", "not a readable image"), ("a.pdf", "is not an image")])
def test_unreadable_input_is_refused(steering_run, tmp_path, name, message):
    (tmp_path / name).write_bytes(b"something else")
    with pytest.raises(DataError, match=message):
        predict(steering_run, tmp_path / name, tmp_path / "out")


def test_an_unreadable_video_gets_one_line_on_the_command_line(steering_run, tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"something else")
    done = run_command("predict", steering_run, tmp_path / "a.mp4", "--out", tmp_path / "out")
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "a.mp4 is not a readable video" in line


def test_the_other_tasks_options_are_refused(steering_run, depth_run, drive, tmp_path):
    with pytest.raises(ConfigError, match="--focal-px is not an option for steering"):
        predict(steering_run, drive, tmp_path, focal_px=700)
    with pytest.raises(ConfigError, match="--rate is not an option for depth"):
        predict(depth_run, drive, tmp_path, rate=10)


def test_a_checkpoint_cannot_run_code(steering_run, drive, tmp_path):
    marker = tmp_path / "ran"

    class Pickled:
        def __reduce__(self):
            return Path.touch, (marker,)

    sound = read_checkpoint(RunFolder(steering_run).best_checkpoint)
    function = sound[CARD_KEY] | {"network": {"_target_": "os.makedirs", "name": str(marker)}}
    for change, message in (
        ({"extra": Pickled()}, "others can run code"),
        ({CARD_KEY: function}, "names os.makedirs"),
    ):
        torch.save(sound | change, tmp_path / "model.ckpt")
        with pytest.raises(FolderError, match=message):
            predict(tmp_path / "model.ckpt", drive, tmp_path / "out")
    assert not marker.exists()


def test_raw_disparity_needs_no_camera_and_points_do(scenes, tmp_path):
    model = write_untrained(tmp_path / "model.ckpt", {"_target_": "roadsweep.networks.VggAspp"}, 32, 64)
    image = scenes / "image_2/000000_10.png"
    out = predict(model, image, tmp_path / "out").path
    expected = load_model(model).predict(read_image(image)[None])["disparity"][0]
    np.testing.assert_array_equal(np.load(out / "disparity/000000_10.npy"), expected)
    with pytest.raises(ConfigError, match="give both"):
        predict(model, image, out, points=True)


def test_a_point_projects_back_onto_its_pixel_in_the_uncropped_frame(depth_run, scenes, tmp_path):
    image = scenes / "image_2/000000_10.png"
    out = predict(depth_run, image, tmp_path, points=True, crop=(0.25, 0)).path
    header, _, body = (out / "points/000000_10.ply").read_bytes().partition(b"end_header\n")
    points = np.frombuffer(body, [("place", "<f4", 3), ("colour", "u1", 3)])
    assert f"element vertex {48 * files.WIDTH}\n".encode() in header and len(points) == 48 * files.WIDTH
    x, y, z = points["place"].T
    columns, rows = (np.rint(files.FOCAL_PX * at / z + middle).astype(int) for at, middle in ((x, 79.5), (y, 31.5)))
    np.testing.assert_array_equal(points["colour"], read_image(image)[rows, columns])
    np.testing.assert_allclose(z, np.ravel(Image.open(out / "depth/000000_10.png")) / 256, atol=1 / 256)


def test_a_distance_keeps_its_colour_through_a_depth_video(depth_run, tmp_path, monkeypatch):
    maps = torch.full((3, 1, 32, 64), 0.03)
    maps[1, ..., :32] = 0.25  # something comes near on the left
    answers = iter(maps)
    monkeypatch.setattr(DepthPredictor, "answer", lambda *_: {"disparity": next(answers)})
    out = predict(depth_run, recordings.write_video(tmp_path / "in.mp4", 3), tmp_path / "out").path
    pictures = np.stack([read_image(out / f"depth.mp4#{number}") for number in range(3)]).astype(int)
    assert pictures.shape == (3, 64, 80, 3)
    assert np.ptp(pictures[:, 50, 70], axis=0).max() <= 6 and np.ptp(pictures[:, 50, 10], axis=0).max() > 60
