import itertools

import numpy as np
import pytest
import torch
from torch import nn

from roadsweep.errors import ShapeError
from roadsweep.networks import Vgg, VggAspp
from roadsweep.networks.kernels import convolution
from roadsweep.networks.vgg import VggDepth, stage
from tests.stereo.plain import assert_same


def convolutions(network):
    return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]


@pytest.mark.parametrize(("build", "name"), [(VggAspp, "vggaspp"), (Vgg, "vgg")])
@torch.no_grad()
def test_matches_the_reference(golden, build, name):
    case, network = np.load(golden / f"network_{name}.npz"), build()
    assert sum(parameter.numel() for parameter in network.parameters()) == case["n_params"]
    for number, (layer, shape) in enumerate(zip(convolutions(network), case["weight_shapes"], strict=True)):
        random = np.random.RandomState(case["seed"] * 1000 + number)
        bound = np.sqrt(6 / (shape[2] * shape[3] * (shape[0] + shape[1])))
        layer.weight.copy_(torch.tensor(random.uniform(-bound, bound, shape)))
        layer.bias.copy_(torch.tensor(random.uniform(-0.1, 0.1, shape[0])))
    images = torch.tensor(np.random.RandomState(case["seed"]).uniform(size=case["input_shape"])).float()
    for scale, disparity in enumerate(network(images)):
        step = 8 >> scale
        np.testing.assert_allclose(disparity[..., ::step, ::step], case[f"disp{scale}"], atol=1e-5, rtol=0)


def test_starts_from_glorot_weights_and_zero_biases():
    torch.manual_seed(0)
    for layer in convolutions(VggAspp()):
        outputs, inputs, height, width = layer.weight.shape
        bound = (6 / (height * width * (inputs + outputs))) ** 0.5
        assert layer.weight.abs().max().item() == pytest.approx(bound, rel=0.05)
        assert not layer.bias.any()


def test_a_bad_size_says_what_to_set():
    with pytest.raises(ShapeError, match=r"VggAspp cannot take 64×100 .* data\.height and data\.width .* of 32"):
        VggAspp()(torch.zeros(1, 3, 64, 100))


@torch.no_grad()
def test_exports_with_a_dynamic_batch_and_direct_convolutions():
    torch.manual_seed(0)
    network, images = VggAspp().eval(), torch.rand(3, 3, 64, 64)
    program = torch.export.export(network, (images[:2],), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    assert "embedding_bag" not in str(program.graph)
    torch.testing.assert_close(program.module()(images), network(images))


@pytest.mark.parametrize("channels", [(8, 16, 8, 8), (6, 5, 7, 3)], ids=["aligned", "unaligned"])
def test_the_zero_channels_that_a_gpu_adds_change_nothing(monkeypatch, channels):
    torch.manual_seed(0)
    stages = [stage(*pair, kernel=3) for pair in itertools.pairwise((3, *channels))]
    network, images = VggDepth(stages, channels, widths=channels), torch.rand(2, 3, 16, 32)
    for layer in convolutions(network):
        nn.init.normal_(layer.bias, std=0.1)

    def outputs():
        return torch.cat([disparity.flatten() for disparity in network(images)])

    plain = outputs()
    monkeypatch.setattr(convolution, "_spare_channels", lambda _, channels, multiple: -channels % multiple)
    assert_same(outputs(), plain, list(network.parameters()))
