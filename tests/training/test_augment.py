import pytest
import torch

from roadsweep.depth.module import MirrorPair, ZoomPair
from roadsweep.steering.module import MirrorDrive
from roadsweep.training import budget
from roadsweep.training.augment import Relight


@pytest.fixture
def frames():
    torch.manual_seed(0)
    return torch.rand(200, 2, 3, 4, 6)


def changed(before, after):
    return (before != after).flatten(1).any(1)


def test_a_mirrored_window_steers_the_other_way(frames):
    angles = torch.rand(200) + 1
    new_frames, new_angles = MirrorDrive()(frames, angles)
    mirrored = changed(frames, new_frames)
    assert 70 < mirrored.sum() < 130
    assert torch.equal(new_frames[mirrored], frames[mirrored].flip(-1))
    assert torch.equal(new_angles, torch.where(mirrored, -angles, angles))


def test_a_mirrored_pair_swaps_its_views_and_hints(frames):
    hints = torch.rand(200, 2, 4, 6)
    new_frames, new_hints = MirrorPair()(frames, hints)
    mirrored = changed(frames, new_frames)
    assert torch.equal(mirrored, changed(hints, new_hints))
    assert torch.equal(new_frames[mirrored, 0], frames[mirrored, 1].flip(-1))
    assert torch.equal(new_hints[mirrored, 0], hints[mirrored, 1].flip(-1))


def test_light_changes_alike_in_both_views_of_half_the_pairs(frames):
    frames[:, 1] = frames[:, 0]
    relit, _ = Relight()(frames, None)
    torch.testing.assert_close(relit[:, 0], relit[:, 1])
    assert 70 < changed(frames, relit).sum() < 130
    assert (relit.min() >= 0, relit.max()) == (True, 1)


def test_light_is_gamma_then_gain_then_one_clamp(frames):
    frames[0], frames[1] = 0, 1
    relit, _ = Relight(probability=1, gamma=(2, 2), brightness=(3, 3), colour=(0.5, 0.5))(frames, None)
    torch.testing.assert_close(relit, (1.5 * frames**2).clamp(max=1))


def test_zooming_enlarges_both_views_alike_and_their_hints_by_as_much():
    torch.manual_seed(0)
    ramp = torch.linspace(0, 1, 64).expand(20, 2, 3, 16, 64)
    views, hints = ZoomPair(most=2)(ramp, torch.full((20, 2, 16, 64), 0.05))
    magnification = (ramp[..., 40] - ramp[..., 20]) / (views[..., 40] - views[..., 20])
    assert 1 <= magnification.min() < 1.2 < 1.7 < magnification.max() <= 2
    assert torch.equal(views[:, 0], views[:, 1])
    torch.testing.assert_close(hints[:, :, 0, 0], 0.05 * magnification[:, :, 0, 0])


def test_the_depth_schedule_halves_after_the_papers_steps():
    steps = [0, 217_500, 217_501, 290_000, 290_001]
    assert [budget.Halving([0.6, 0.8])(step / 362_500) for step in steps] == [1, 1, 0.5, 0.5, 0.25]


def test_the_cosine_schedule_peaks_after_its_warm_up():
    assert [budget.Cosine(0.2)(progress) for progress in (0, 0.2, 0.6, 1)] == pytest.approx([0.1, 1, 0.5, 0])
