import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from roadsweep.networks.kernels import winograd
from roadsweep.networks.kernels.convolution import Conv, UpConv, adopt_convolutions
from tests.stereo.plain import assert_same


def plain(x, weight, bias, stride):
    x = F.interpolate(x, scale_factor=2.0) if stride == 0.5 else x
    return F.conv2d(x, weight, bias, max(stride, 1), padding=weight.shape[-1] // 2)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 0.5), (3, 1), (5, 1), (7, 1), (3, 2), (5, 2), (7, 2)])
@given(batch=st.integers(1, 3), height=st.integers(1, 20), width=st.integers(1, 20))
@example(batch=2, height=131, width=9)  # tall maps take larger tiles
def test_winograd_equals_the_plain_convolution_at_any_size(kernel, stride, batch, height, width):
    torch.manual_seed(0)
    shapes = [(batch, 3, height, width), (4, 3, kernel, kernel), (4,)]
    tensors = [torch.randn(shape, requires_grad=True) for shape in shapes]
    assert_same(winograd.convolve(*tensors, stride), plain(*tensors, stride), tensors)


def test_winograd_takes_a_large_batch_in_uneven_parts():
    torch.manual_seed(0)
    x, weight = torch.randn(3, 32, 128, 128, requires_grad=True), torch.randn(8, 32, 3, 3, requires_grad=True)
    assert x[0].numel() < winograd.PART < x.numel()
    assert_same(winograd.convolve(x, weight, None, 2), plain(x, weight, None, 2), [x, weight])


@pytest.mark.parametrize("size", [3, 80], ids=["direct", "winograd"])
@pytest.mark.parametrize(("build", "stride"), [(Conv, 1), (lambda *sizes: Conv(*sizes, 5, 2), 2), (UpConv, 0.5)])
def test_layers_equal_the_plain_convolution(build, stride, size):
    torch.manual_seed(0)
    layer, x = build(34, 32), torch.randn(1, 34, size, size + 1, requires_grad=True)
    tensors = [x, layer.weight, layer.bias]
    assert_same(F.elu(layer(x), inplace=True), F.elu(plain(*tensors, stride)), tensors)


def test_a_layer_trains_after_running_in_inference_mode():
    layer, x = Conv(32, 32), torch.rand(1, 32, 37, 41)
    with torch.inference_mode():
        layer(x)
    layer(x).sum().backward()
    assert (layer.bias.grad == 37 * 41).all()


def test_adoption_keeps_parameters_and_results_and_leaves_other_shapes_alone():
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Sequential(nn.Conv2d(32, 32, 3, padding=1, bias=False)),
        nn.Conv2d(32, 32, 3, padding=1, groups=32),
        nn.Conv2d(32, 32, 3, padding=1, padding_mode="reflect"),
        nn.Conv2d(32, 32, 3),
        nn.Conv2d(32, 32, 1),
    )
    x, parameters = torch.rand(1, 32, 32, 32), dict(network.named_parameters())
    before = network(x)
    adopt_convolutions(network)
    assert [name for name, layer in network.named_modules() if isinstance(layer, Conv)] == ["0.0"]
    assert all(parameter is parameters[name] for name, parameter in network.named_parameters())
    assert_same(network(x), before, list(parameters.values()))
