import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roadsweep
from roadsweep.formats.images import fit_image
from roadsweep.formats.synthetic_track import Car, Track
from roadsweep.inference.export import export
from roadsweep.steering import pilot
from roadsweep.steering.pilot import STOP, DonkeyPart, Pilot
from tests.steering import cars


class Recorder(Pilot):
    """It answers `outputs`, and keeps the numbers of the last window's frames."""

    def __init__(self, frames=3, step=2, training_rate=20, full_lock=25, **options):
        data = {"frame_rate": training_rate} | ({"full_lock_degrees": full_lock} if full_lock else {})
        card = {"preprocessing": {"frames": frames, "frame_step": step}, "data": data}
        super().__init__(card, **{"throttle": 0.3} | options)
        self.angle = 0.1

    def shrink(self, image):
        return image

    def answer(self, window, speed):
        self.seen = window[0, :, 0, 0, 0].tolist()
        return {"angle_rad": np.array([self.angle])}


def frame(number):
    return np.array([[[number, 255, 0]]], np.uint8)


@pytest.fixture(scope="module")
def exported(windowed_checkpoint):
    return export(windowed_checkpoint)


@pytest.mark.parametrize(("angle", "full_lock", "steering"), [(10, None, 0.4), (-10, 40, -0.25), (-60, None, -1)])
def test_steering_is_a_share_of_full_lock(angle, full_lock, steering):
    part = Recorder(full_lock_degrees=full_lock)
    part.angle = math.radians(angle)
    assert part.run(frame(0)) == pytest.approx((steering, 0.3))


@pytest.mark.parametrize(
    "options", [{"throttle": None}, {"throttle": 20}, {"throttle": math.nan}, {"full_lock": None}, {"rate": 0}]
)
def test_nothing_about_the_car_is_guessed(options):
    with pytest.raises(ValueError, match=r"throttle|full lock"):
        Recorder(**options)


@pytest.mark.parametrize(
    ("rate", "training_rate", "window"),
    [(20, 20, [16, 18, 20]), (60, 20, [8, 14, 20]), (10, 20, [18, 19, 20]), (60, None, [16, 18, 20])],
)
def test_the_window_spans_the_time_that_it_did_in_training(rate, training_rate, window):
    part = Recorder(training_rate=training_rate, rate=rate)
    for number in range(21):
        part.run(frame(number))
    assert part.seen == window and len(part._recent) < 15


def test_frames_are_timed_as_they_arrive_and_a_pause_starts_anew(monkeypatch):
    part, windows = Recorder(), []
    for number, seconds in enumerate([100, 100.05, 100.11, 100.2, 100.3, 103, 103.1]):
        monkeypatch.setattr(pilot.time, "monotonic", lambda seconds=seconds: seconds)
        part.run(frame(number))
        windows.append(part.seen)
    assert windows[0] == [0, 0, 0] and windows[4:] == [[2, 3, 4], [5, 5, 5], [5, 5, 6]]


@pytest.mark.parametrize(
    "bad", [None, "frame", frame(1)[0], frame(1) / 255, frame(1)[:0], frame(1)[..., :2], np.zeros((4, 4, 3), np.uint8)]
)
def test_a_bad_frame_stops_the_car_and_is_reported_once(bad, caplog):
    part = Recorder(rate=20)
    part.run(frame(0))
    assert [part.run(bad), part.run(bad)] == [STOP, STOP] and len(caplog.records) == 1
    assert part.run(frame(3)) != STOP and part.seen == [3, 3, 3]


@pytest.mark.parametrize("angle", [math.nan, math.inf, None])
def test_an_answer_that_is_no_finite_number_stops_the_car(angle):
    part = Recorder()
    part.angle = angle
    assert part.run(frame(0)) == STOP


def test_a_frozen_camera_stops_the_car(exported):
    part, image = DonkeyPart(exported.path, throttle=0.3, rate=10), Track(0, 10).view(0)
    throttles = [part.run(image)[1] for _ in range(13)]
    assert throttles[:10] == [0.3] * 10 and throttles[-1] == 0
    image[0, 0] += 1  # a camera may use one array for all its frames
    assert part.run(image)[1] == 0.3


@given(st.integers(60, 150), st.integers(60, 150))
def test_a_large_frame_shrinks_as_in_training(exported, height, width):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    small = DonkeyPart(exported.path, throttle=0).shrink(image)
    assert small.shape[1] == 48
    difference = fit_image(small, 16, 48, (0.3, 0.1)).astype(int) - fit_image(image, 16, 48, (0.3, 0.1))
    assert np.abs(difference).max() <= 1


def test_the_printed_lines_drive_a_real_donkeycar_as_predict_would(exported, windowed_checkpoint):
    if not (python := os.environ.get("ROADSWEEP_DONKEY_PYTHON")):
        pytest.skip("ROADSWEEP_DONKEY_PYTHON does not name a Python that has donkeycar and onnxruntime")
    lines = [line.replace("throttle=0.2", "throttle=0.2, rate=20") for line in exported.lines]  # not in real time
    with cars.donkey_car(python, exported.path.parent, lines) as step:
        assert step(None) == STOP  # a camera gives None while it warms up
        images, steering, throttles = zip(*cars.drive(Car(Track(1, 50)), step, 30), strict=True)
    expected = roadsweep.load(windowed_checkpoint).predict(images)["angle_rad"] / math.radians(20)
    np.testing.assert_allclose(steering, expected, atol=0.05 * expected.std())
    assert set(throttles) == {0.2}
