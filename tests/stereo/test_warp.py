import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.stereo.loss import warp
from tests.stereo import plain


def test_matches_the_reference(golden):
    case = np.load(golden / "sampler.npz")
    warped = warp(torch.tensor(case["image"]), torch.tensor(case["offset"]))
    np.testing.assert_allclose(warped, case["out"], atol=1e-5, rtol=0)


@given(st.integers(2, 5), st.integers(2, 20), st.floats(0.1, 2))
def test_equals_two_dimensional_sampling(height, width, reach):
    torch.manual_seed(0)
    source = torch.rand(2, 3, height, width, requires_grad=True)
    offset = (reach * torch.randn(2, 1, height, width)).requires_grad_()
    plain.assert_same(warp(source, offset), plain.warp(source, offset), [source, offset])


def test_a_diverged_offset_gives_nan_and_no_index_error():
    offset = torch.tensor([torch.nan, torch.inf, -torch.inf]).view(1, 1, 1, 3)
    assert warp(torch.ones(1, 3, 1, 3), offset).isnan().all()
