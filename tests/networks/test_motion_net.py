import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import ShapeError
from roadsweep.networks.motion_net import MotionNet, block_means, cell_flow


@pytest.mark.parametrize(("right", "down"), [(0.3, 0), (-0.5, 0.2), (0, 0)])
def test_the_flow_of_a_moving_pattern_is_its_speed(right, down):
    rows, columns = torch.meshgrid(torch.arange(32.0), torch.arange(32.0), indexing="ij")
    grey = torch.stack([(0.4 * (columns - right * t)).sin() + (0.5 * (rows - down * t)).sin() for t in range(2)]) / 4
    inner = cell_flow(grey[None], cell=8)[0, :2, 1:-1, 1:-1]
    torch.testing.assert_close(
        inner, torch.tensor([right, down]).float()[:, None, None].expand(2, 2, 2), atol=0.02, rtol=0
    )


@given(height=st.integers(8, 20), width=st.integers(8, 20), size=st.sampled_from([1, 2, 4, 8]))
def test_block_means_are_average_pooling(height, width, size):
    maps = torch.rand(2, 3, height, width, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(block_means(maps, size), torch.nn.functional.avg_pool2d(maps, size))


def test_a_blank_picture_is_still():
    assert not cell_flow(torch.ones(1, 2, 8, 8), cell=8).any()


def test_one_frame_shows_no_motion():
    with pytest.raises(ShapeError, match=r"model\.frames"):
        MotionNet(frames=1)
