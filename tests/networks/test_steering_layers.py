from functools import partial

import pytest
import torch

from roadsweep.networks import JNet, PilotNet, StLstm

NARROWEST_ST_LSTM = partial(StLstm, layers=1, maps1=4, conv3d_maps=1, dense=5)


@pytest.mark.parametrize("build", [PilotNet, JNet, NARROWEST_ST_LSTM])
@pytest.mark.parametrize("seed", [0, 1])
def test_initial_weights_learn_where_a_stripe_is(build, seed):
    torch.manual_seed(seed)
    angles = torch.linspace(-0.5, 0.5, 8)
    stripes = (torch.linspace(-0.6, 0.6, 48) - angles[:, None]).abs() < 0.1
    frames = 0.2 * torch.rand(8, 2, 3, 16, 48) + 0.6 * stripes[:, None, None, None]
    network = build(height=16, width=48, frames=2)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(80):
        optimizer.zero_grad()
        (network(frames) - angles).square().mean().backward()
        optimizer.step()
    assert (network.eval()(frames) - angles).square().mean() < 0.2 * angles.square().mean()
