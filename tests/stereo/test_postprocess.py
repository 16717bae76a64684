import numpy as np
import pytest
import torch

from roadsweep.stereo import edge_guided, flip_average
from roadsweep.stereo.postprocess import edge_confidence


@pytest.mark.parametrize("case", range(4))
def test_flip_average_matches_the_reference(golden, case):
    arrays = np.load(golden / "pp_standard.npz")
    d, d_mirror = torch.tensor(arrays[f"c{case}_disp"])[:, None, None]
    np.testing.assert_allclose(flip_average(d, d_mirror)[0], arrays[f"c{case}_out"], atol=1e-6, rtol=0)


@pytest.mark.parametrize("case", range(4))
def test_edge_guided_matches_the_reference(golden, case):
    arrays = np.load(golden / "pp_edge_guided.npz")
    maps = torch.tensor(arrays[f"c{case}_disp"])
    np.testing.assert_allclose(edge_confidence(maps[None])[0], arrays[f"c{case}_edge"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(edge_guided(maps[:1], maps[1:])[0], arrays[f"c{case}_out"], atol=1e-6, rtol=0)
    left_only = edge_guided(maps[:1, :1], maps[1:, :1])[0]
    np.testing.assert_allclose(left_only, arrays[f"c{case}_out_left_only"], atol=1e-6, rtol=0)


@pytest.mark.parametrize("merge", [flip_average, edge_guided])
class TestEitherMethod:
    @pytest.mark.parametrize("level", [0, 0.1])
    def test_flat_maps_stay_flat(self, merge, level):
        flat = torch.full((1, 2, 4, 64), float(level))
        torch.testing.assert_close(merge(flat, flat), flat[:, 0])

    def test_an_image_does_not_depend_on_its_batch(self, merge):
        d, d_mirror = torch.rand(2, 2, 2, 4, 64, generator=torch.Generator().manual_seed(0))
        d[1] *= 10
        torch.testing.assert_close(merge(d, d_mirror)[:1], merge(d[:1], d_mirror[:1]))

    def test_works_in_float32_under_autocast(self, merge):
        d, d_mirror = torch.rand(2, 1, 2, 4, 64, generator=torch.Generator().manual_seed(0)).bfloat16()
        with torch.autocast("cpu", torch.bfloat16):
            merged = merge(d, d_mirror)
        torch.testing.assert_close(merged, merge(d.float(), d_mirror.float()))
