import numpy as np
import pytest

from roadsweep.errors import ConfigError
from roadsweep.formats import synthetic_track as world
from roadsweep.runs.targets import build
from roadsweep.steering.driving.geometry import Geometry, NoFitError, fit_recording
from roadsweep.training.composition import composed
from tests.steering.driving.tracks import changed_copy, opened

pytestmark = pytest.mark.xdist_group("driving")


def test_the_fit_finds_the_tracks_camera_and_car(recording):
    calibration = opened(recording).calibration
    geometry = calibration.geometry
    assert geometry.horizon == pytest.approx(world.HORIZON / world.HEIGHT, abs=0.011)
    assert geometry.focal == pytest.approx(world.FOCAL_PX / world.WIDTH, rel=0.06)
    assert geometry.curvature_per_rad == pytest.approx(world.CURVATURE_PER_RAD, rel=0.12)
    assert geometry.lag_seconds == pytest.approx(world.LAG_SECONDS, abs=0.051)
    assert geometry.bonnet == 1
    assert calibration.side_camera_m == pytest.approx(world.SIDE_CAMERA_M, abs=0.05)


def test_without_a_speed_the_ground_gives_one(recording):
    data = opened(recording)
    fit = fit_recording(data.calibration.recording._replace(speeds=None), data.rows("train")[:100])
    geometry = Geometry.of(fit, None, world.CAMERA_HEIGHT_M, field_of_view_degrees=67.4)
    assert geometry.speed == pytest.approx(np.median(data.calibration.recording.speeds[:100]), rel=0.1)
    assert geometry.curvature_per_rad == pytest.approx(world.CURVATURE_PER_RAD, rel=0.2)


def test_settings_override_the_fit(recording):
    data = opened(recording, "data.max_rows=400", "data.driving.horizon=0.36", "data.driving.curvature_per_rad=0.05")
    assert (data.calibration.geometry.horizon, data.calibration.geometry.curvature_per_rad) == (0.36, 0.05)
    with pytest.raises(ConfigError, match=r"data\.driving\.horizon must be a number between 0 and 1"):
        opened(recording, "data.driving.horizon=36")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda angles: -angles, "Check the labels' sign"),
        (np.random.default_rng(0).permutation, "do not turn with the steering"),
        (np.zeros_like, "never changes"),
    ],
)
def test_labels_that_do_not_fit_the_pictures_are_named(recording, change, reason):
    data = opened(recording)
    frames = data.calibration.recording
    with pytest.raises(NoFitError, match=reason):
        fit_recording(frames._replace(angles=change(frames.angles)), data.rows("train")[:130])


def test_a_bonnet_is_found(recording, tmp_path):
    def paint(pixels):
        pixels[84:] = np.linspace(40, 220, world.WIDTH)[:, None]

    calibration = opened(changed_copy(recording, tmp_path / "copy", paint, sides=False)).calibration
    assert calibration.geometry.bonnet == pytest.approx(84 / world.HEIGHT, abs=0.03)
    assert calibration.side_camera_m is None
    assert "of the height is the car itself" in calibration.summary()


def test_the_real_simulators_geometry_is_found(samples):
    config = composed(["data=udacity_sim", f"data.root={samples / 'udacity_sim'}"])
    geometry = build(config, "data").calibration.geometry
    assert geometry.horizon == pytest.approx(0.37, abs=0.025)
    assert 1 / geometry.curvature_per_rad == pytest.approx(2.87, rel=0.15)  # the car's wheelbase
    assert geometry.bonnet == pytest.approx(0.85, abs=0.03)
