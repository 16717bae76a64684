import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.formats.images import read_image
from roadsweep.formats.kitti2015 import read_kitti2015, read_map
from roadsweep.stereo.matching import match_views, matching_size, resize_sparse
from tests.formats.stereo_files import WIDTH, wall


@given(st.integers(2, 40))
def test_both_views_find_the_shift_wherever_the_other_camera_sees(shift):
    left, right = match_views(*wall(shift, shift)) * WIDTH
    assert np.mean(np.abs(left[:, shift + 3 :] - shift) < 0.5) > 0.97  # the left margin included
    assert np.mean(np.abs(right[:, : -shift - 3] - shift) < 0.5) > 0.97
    assert np.mean(left[:, : shift - 1] > 0) < 0.1


def test_plain_images_match_nowhere():
    assert not match_views(*np.full((2, 32, 64, 3), 128, np.uint8)).any()


def test_large_images_are_shrunk_and_small_ones_are_not():
    assert (matching_size(375, 1242), matching_size(64, 160)) == ((155, 512), (64, 160))


def test_resizing_invents_no_values():
    assert set(resize_sparse(np.array([[0, 0.25], [0.25, 0]]), 5, 7).flat) == {0, 0.25}


def test_matching_agrees_with_real_ground_truth(samples):
    scene = read_kitti2015(samples / "kitti2015")[0]
    matched = match_views(read_image(scene.left), read_image(scene.left.parents[1] / "image_3" / scene.left.name))[0]
    pixels = read_map(scene.truth)
    true = resize_sparse(pixels / pixels.shape[1], *matched.shape)
    both = (true > 0) & (matched > 0)
    assert both.sum() > 0.8 * (true > 0).sum()
    assert np.median(matched[both] / true[both]) == pytest.approx(1, abs=0.03)
