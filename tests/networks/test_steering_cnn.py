from functools import partial

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.nn import functional

from roadsweep.errors import ShapeError
from roadsweep.networks import JNet, PilotNet
from roadsweep.networks.kernels.winograd import convolve_narrow
from tests.networks import plain_steering as plain


@pytest.mark.parametrize(("build", "count"), [(PilotNet, 252_219), (JNet, 116_277)])
def test_parameter_count(build, count):
    assert sum(parameter.numel() for parameter in build().parameters()) == count


@pytest.mark.parametrize(("build", "pool"), [(PilotNet, 1), (JNet, 2)])
@given(height=st.integers(8, 70), width=st.integers(8, 70), frames=st.integers(1, 3), training=st.booleans())
@example(height=66, width=200, frames=1, training=True)
def test_equals_the_plain_formula_at_any_size(build, pool, height, width, frames, training):
    """In float64: among this many values, float32 rounding would tip some ReLU or pool the other way."""
    torch.manual_seed(0)
    network = plain.scrambled(build(height, width, frames)).train(training).double()
    plain.assert_same_step(network, partial(plain.cnn, pool=pool), torch.rand(2, frames, 3, height, width).double())


@pytest.mark.parametrize(("build", "pool"), [(PilotNet, 1), (JNet, 2)])
def test_equals_the_plain_formula_in_float32(build, pool):
    torch.manual_seed(0)
    plain.assert_same_step(plain.scrambled(build(16, 29)), partial(plain.cnn, pool=pool), torch.rand(2, 1, 3, 16, 29))


def test_slicing_the_batch_keeps_its_order():
    torch.manual_seed(0)
    network, frames = JNet(), torch.rand(7, 1, 3, 66, 200)
    torch.testing.assert_close(network(frames), plain.cnn(network, frames, pool=2))


@pytest.mark.parametrize(("build", "fits", "padding"), [(PilotNet, 61, 2), (JNet, 26, 1)])
def test_only_an_axis_that_is_too_short_is_padded(build, fits, padding):
    assert build(fits - 1, fits).convolutions[0].padding == (padding, 0)


def test_a_tiny_image_names_the_smallest_size():
    with pytest.raises(ShapeError, match="8×8 pixels, not 1 of 7×48"):
        JNet(7, 48)


@given(
    size=st.tuples(st.integers(5, 14), st.integers(5, 14)),
    kernel=st.sampled_from([3, 5]),
    padding=st.tuples(st.integers(0, 2), st.integers(0, 2)),
)
def test_winograd_is_exact_in_float64(size, kernel, padding):
    torch.manual_seed(0)
    maps, weight = torch.randn(2, 3, *size).double(), torch.randn(4, 3, kernel, kernel).double()
    torch.testing.assert_close(convolve_narrow(maps, weight, padding), functional.conv2d(maps, weight, padding=padding))
