"""What training relies on in every network. A new network adds a line to NETWORKS."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pytest
import torch

from roadsweep import networks
from roadsweep.errors import ShapeError


class Case(NamedTuple):
    build: Callable
    sample: tuple  # shape of one input
    outputs: list  # shape of each output, for one input
    refuse: Callable | None  # builds or runs the network at an impossible size, if it has one


def steering(network, height, width, frames, **options):
    build = partial(network, height=height, width=width, frames=frames, **options)
    case = Case(build, (frames, 3, height, width), [()], refuse=partial(build, height=0))
    return pytest.param(case, id=f"{network.__name__}-{frames}x{height}x{width}")


def depth(network, height, width, refused_width=80, **options):
    build = partial(network, **options)
    scales = [(2, height >> scale, width >> scale) for scale in range(4)]
    case = Case(build, (3, height, width), scales, refuse=lambda: build()(torch.zeros(1, 3, height, refused_width)))
    return pytest.param(case, id=f"{network.__name__}-{height}x{width}")


NETWORKS = [
    steering(networks.PilotNet, 66, 200, 1),
    steering(networks.PilotNet, 16, 48, 3),
    steering(networks.PilotNet, 33, 100, 2),
    steering(networks.JNet, 66, 200, 1),
    steering(networks.JNet, 16, 48, 3),
    steering(networks.JNet, 33, 101, 2),
    steering(networks.StLstm, 16, 48, 3),
    steering(networks.StLstm, 9, 15, 2, maps1=4, maps2=10, maps3=16, conv3d_maps=1, dense=5, peepholes=False),
    steering(networks.StLstm, 33, 100, 5, layers=2, kernel_size=5, downsample=4),
    steering(networks.LaneNet, 32, 96, 1),
    steering(networks.LaneNet, 17, 51, 2),
    steering(networks.MotionNet, 33, 100, 4),
    pytest.param(
        Case(
            partial(networks.ResnetSteering, "mobilenetv3_small_050", pretrained=False),
            (1, 3, 33, 100),
            [()],
            refuse=None,
        ),
        id="ResnetSteering",
    ),
    depth(networks.VggAspp, 32, 64),
    depth(networks.Vgg, 128, 128, refused_width=144),
    depth(networks.ResnetDepth, 32, 64, encoder="mobilenetv3_small_050", pretrained=False),
    depth(networks.FrozenDepth, 32, 64, refused_width=68, encoder="test_vit", layers=(0, 1), pretrained=False),
]

pytestmark = pytest.mark.parametrize("case", NETWORKS)


@pytest.fixture
def network(case):
    torch.manual_seed(0)
    return case.build()


@pytest.fixture
def batch(case):
    return torch.rand(3, *case.sample, generator=torch.Generator().manual_seed(1))


def outputs(network, batch):
    result = network(batch)
    return [result] if isinstance(result, torch.Tensor) else list(result)


def learned(network):
    frozen = ("encoder.",) if isinstance(network, networks.FrozenDepth) else ()
    return {name: weights for name, weights in network.named_parameters() if not name.startswith(frozen)}


def test_output_shapes(case, network, batch):
    assert [output.shape for output in outputs(network, batch)] == [(3, *shape) for shape in case.outputs]


def test_gradients_reach_every_parameter(network, batch):
    sum(output.square().mean() for output in outputs(network, batch)).backward()
    assert [name for name, p in learned(network).items() if p.grad is None or not p.grad.abs().sum() > 0] == []


@torch.no_grad()
def test_a_sample_scores_the_same_alone_and_in_a_batch(network, batch):
    network.eval()
    torch.testing.assert_close(outputs(network, batch[1:2]), [output[1:2] for output in outputs(network, batch)])


@torch.no_grad()
def test_state_dict_holds_everything(case, network, batch):
    network(batch)  # moves any running statistics
    copy = case.build()
    copy.load_state_dict(network.state_dict())
    torch.testing.assert_close(outputs(copy.eval(), batch), outputs(network.eval(), batch))


def test_bfloat16_autocast_gives_unrounded_float32(network, batch):
    exact = outputs(network.eval(), batch[:2])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = outputs(network, batch[:2])
    torch.testing.assert_close(mixed, exact, atol=0.02, rtol=0.05)
    assert all((output != output.bfloat16()).any() for output in mixed)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_computes_what_a_cpu_does(network, batch):
    results = []
    for device in ("cpu", "cuda"):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            output = torch.cat([part.flatten() for part in outputs(network.to(device).eval(), batch.to(device))])
            gradients = torch.autograd.grad((output - 1).square().mean(), list(learned(network).values()))
        results.append([output.cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()])
    for on_cpu, on_gpu in zip(*results, strict=True):
        rounding = 1e-7  # an untrained network's angle can be the difference of far larger numbers
        torch.testing.assert_close(on_gpu, on_cpu, rtol=0, atol=1e-3 * on_cpu.abs().max().item() + rounding)


def test_an_impossible_size_is_refused(case):
    if case.refuse is None:
        pytest.skip("it takes any size")
    with pytest.raises(ShapeError):
        case.refuse()
