from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from roadsweep.formats import synthetic_track as world
from roadsweep.formats.synthetic_track import Track
from roadsweep.networks import LaneNet
from roadsweep.steering.driving.closed_loop import Driver, drive_tracks, driving_metrics, replay
from roadsweep.steering.driving.geometry import Geometry
from roadsweep.steering.driving.recovery import Recovery
from roadsweep.steering.driving.redraw import Redrawer, redrawn_image
from roadsweep.steering.driving.scores import replayed
from tests.steering.driving.tracks import changed_copy, opened

pytestmark = pytest.mark.xdist_group("driving")

CPU = torch.device("cpu")
TRUE = Geometry(0.375, 1.0, 0.6, 0.75, 1.5, world.CURVATURE_PER_RAD, world.LAG_SECONDS, 14.0, True)
QUICK = settings(max_examples=25, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def data(recording):
    return opened(recording)


def test_a_redrawn_frame_looks_like_the_true_view():
    track = Track(2, 100)
    true, centre = track.view(50, 0.6, 0.03).astype(int), track.view(50)
    near = np.s_[50:, 40:120]
    assert np.abs(redrawn_image(centre, TRUE, 0.6, 0.03) - true)[near].mean() < 0.4 * np.abs(centre - true)[near].mean()


@QUICK
@given(offset=st.floats(-1, 1), heading=st.floats(-0.1, 0.1))
def test_a_replays_smeared_edges_do_not_tell_left_from_right(offset, heading):
    ramp = torch.linspace(0, 1, 96).expand(1, 1, 32, 96)
    one, other = (
        Redrawer(TRUE, 32)(ramp, torch.tensor([side * offset]), torch.tensor([side * heading])) for side in (1, -1)
    )
    assert torch.allclose(one.diff(), other.diff(), atol=1e-5)


def test_the_bonnet_stays_where_it_is():
    frames = torch.rand(1, 3, 20, 40)
    redrawn = Redrawer(replace(TRUE, bonnet=0.8), 20)(frames, torch.tensor([0.7]), torch.tensor([0.05]))
    assert (redrawn - frames).abs().amax((0, 1, 3)).gt(1e-3).tolist() == [True] * 16 + [False] * 4


@QUICK
@given(focal=st.floats(0.3, 4), top=st.floats(0, 0.6), reach=st.floats(0.2, 30))
def test_lane_net_never_sees_the_edges_that_recovery_smears(focal, top, reach):
    recovery = Recovery()
    recovery.prepare(replace(TRUE, focal=focal), 32, (top, 0), 1.0, reach)
    shifts = recovery.offset * recovery.redraw.per_metre + recovery.heading * recovery.redraw.per_radian
    ignored = (1 - LaneNet(32, 96).window).sum(1) / 2
    assert recovery.offset > 0
    assert (96 * shifts <= ignored + 0.5).all()


def test_recovery_steers_against_the_pose_that_it_draws():
    recovery = Recovery()
    recovery.prepare(TRUE, 32, (0.375, 0), 1.0, reach=8.0)
    frames = torch.zeros(64, 1, 3, 32, 96)
    frames[..., 47:49] = 1  # the path, straight ahead
    torch.manual_seed(0)
    redrawn, angles = recovery(frames, torch.zeros(64))
    row = redrawn[:, 0, 0, 11]  # 8.3 m ahead
    rightward = ((row * torch.arange(96)).sum(1) / row.sum(1) - 47.5) / 96
    assert angles.numpy() == pytest.approx(2 * rightward.numpy() / 0.75 / 8 / world.CURVATURE_PER_RAD, abs=0.03)


def test_the_recorded_angles_never_leave_the_path_and_a_steady_error_does(data):
    recorded = data.angles[data.targets("val")]

    def trace(error):
        angles = iter(recorded + error)
        return replay(data, "val", 150, Driver(lambda frames, speeds: torch.tensor([next(angles)]), 1, 1, CPU))

    assert driving_metrics(trace(0)) == {
        "interventions_per_km": 0,
        "rms_offset_m": 0,
        "whiteness": pytest.approx(np.sqrt(np.mean((20 * np.diff(recorded)) ** 2))),
        "km": pytest.approx(data.calibration.recording.speeds[data.targets("val")].sum() / 20_000),
    }
    drifting = trace(0.1)
    first = drifting["intervention"].argmax()
    on_an_arc = np.sqrt(2 / (0.1 * world.CURVATURE_PER_RAD)) + 14 * world.LAG_SECONDS
    assert drifting["metres"][: first + 1].sum() == pytest.approx(on_an_arc, rel=0.1)
    assert (drifting["offset_m"][first] > 0.8, drifting["offset_m"][first + 1]) == (True, 0)
    assert trace(np.nan)["intervention"].all()


def test_a_driver_keeps_each_cars_window():
    windows = []
    driver = Driver(lambda frames, speeds: windows.append(frames[:, :, 0, 0, 0].tolist()) or speeds, 3, 2, CPU)
    for number, cars in enumerate([2, 2, 2, 2, 2, 1]):
        driver((number + 10.0 * torch.arange(cars)).view(-1, 1, 1, 1), np.zeros(cars))
    assert windows[0] == [[0, 0, 0], [10, 10, 10]]
    assert windows[3] == [[0, 1, 3], [10, 11, 13]]
    assert windows[5] == [[1, 3, 5]]


def test_replay_and_the_true_track_agree_on_the_constant(data):
    true = driving_metrics(drive_tracks([Track(seed, 500) for seed in range(2)], 0.0, (32, 96), (0, 0)))
    assert true["km"] == pytest.approx(1, abs=0.005)
    replay_rate = driving_metrics(replay(data, "val", 150, 0.0))["interventions_per_km"]
    assert replay_rate == pytest.approx(true["interventions_per_km"], rel=0.35)


class MarkReader(nn.Module):
    """Steers by where a scratch on the glass has moved to, and never looks at the road."""

    def forward(self, frames):
        red = (frames[:, -1, 0, 12] - frames[:, -1, 1, 12] - 0.5).clamp(min=0)
        return 0.06 * ((red * torch.arange(96)).sum(1) / red.sum(1).clamp(min=1e-6) - 47.5)


def test_a_model_that_reads_the_redrawing_gets_no_score(recording, tmp_path):
    def scratch(pixels):
        pixels[57:62, 77:83] = 255, 0, 0

    data = opened(changed_copy(recording, tmp_path / "copy", scratch))
    outcome = replayed(MarkReader(), data, "val", 150, baseline=0.0)
    assert outcome.trace["intervention"].sum() == 0 < outcome.constant["intervention"].sum()
    scores = outcome.scores("val")
    assert "reads the redrawing and not the road" in scores.warnings[0]
    assert "val/interventions_per_km" not in scores.metrics
    assert abs(scores.metrics["val/side_response"]) < 0.02 * scores.metrics["val/redrawn_response"]
