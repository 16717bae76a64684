import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadsweep.formats import read_drives
from roadsweep.formats import synthetic_track as world
from roadsweep.formats.images import read_image
from roadsweep.formats.synthetic_track import Car, Track, expert_angle, write_track_drive


def test_a_seed_settles_a_track():
    one, same, other = (Track(seed, 50).view(30, 0.4, 0.02) for seed in (3, 3, 4))
    assert one.shape == (world.HEIGHT, world.WIDTH, 3)
    assert np.array_equal(one, same)
    assert np.abs(one.astype(int) - other).mean() > 5


def test_an_offset_shears_the_ground_and_leaves_the_sky():
    track, row = Track(1, 50), world.HORIZON + 30
    centre, right = (track.view(0, offset).astype(float) for offset in (0, 0.5))
    errors = [np.abs(np.roll(centre[row], -shift, axis=0) - right[row])[20:-20].mean() for shift in range(20)]
    assert np.argmin(errors) == round(0.5 / world.CAMERA_HEIGHT_M * 30.5)
    assert np.median(np.abs(centre[:10] - right[:10])) == 0


@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), offset=st.floats(-0.9, 0.9))
def test_the_expert_gets_back_to_the_lane_and_keeps_to_it(seed, offset):
    car, offsets = Car(Track(seed, 400), offset=offset), []
    while car.along < 400:
        car.steer(expert_angle(car))
        offsets.append(abs(car.offset))
    assert max(offsets[100:]) < 0.15


def test_a_recording_is_read_as_the_simulators(tmp_path):
    write_track_drive(tmp_path / "drive", 5, frames=12)
    [drive] = read_drives(tmp_path / "drive", side_cameras=True)
    assert (drive.format, len(drive), drive.rate) == ("udacity_sim", 12, pytest.approx(20))
    assert drive.speed[0] == pytest.approx(Car(Track(5)).speed, abs=1e-3)
    assert ((drive.throttle > 0) & (drive.throttle < 1)).all()
    left = read_image(drive.side_frames[0][0]).astype(int)
    errors = [np.abs(left - world.recorded_track(5, 12).view(0, side)).mean() for side in (-0.9, 0, 0.9)]
    assert np.argmin(errors) == 0
