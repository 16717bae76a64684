import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep import fusion
from roadsweep.errors import ConfigError, ShapeError
from roadsweep.networks import StLstm, st_lstm
from roadsweep.networks.conv_lstm import Clips, ConvLstm
from tests.networks import plain_steering as plain


def test_conv_lstm_matches_keras(golden):
    vectors = {name: torch.from_numpy(array) for name, array in np.load(golden / "convlstm.npz").items()}
    channels = vectors["frames"].shape[2]
    layer = ConvLstm(channels, 5, peepholes=False)
    layer.load_state_dict({name: vectors[name] for name in ("input_kernel", "hidden_kernel", "bias")}, strict=False)
    clips = Clips([vectors["frames"].unbind(1)], torch.ones(channels, 1, 1), torch.zeros(channels, 1, 1))
    torch.testing.assert_close(torch.stack(layer(clips).slices[0], 1), vectors["out"], atol=1e-5, rtol=0)


def test_parameter_count():
    lstms = sum(32 * (inputs + 8) * 9 + 32 + 3 * 8 + 2 * 8 for inputs in (3, 8, 8, 8))
    expected = lstms + (2 * 8 * 27 + 2) + (6600 * 25 + 25) + (25 + 1)
    assert sum(parameter.numel() for parameter in StLstm().parameters()) == expected == 182_765


@given(
    samples=st.integers(1, 7),
    size=st.tuples(st.integers(6, 11), st.integers(6, 13), st.integers(1, 6)),
    maps=st.lists(st.sampled_from([1, 4, 8, 10, 16]), min_size=1, max_size=4),
    options=st.fixed_dictionaries(
        {
            "kernel_size": st.sampled_from([3, 5, 1]),
            "downsample": st.integers(1, 2),
            "conv3d_maps": st.integers(1, 3),
            "peepholes": st.booleans(),
        }
    ),
    training=st.booleans(),
)
def test_equals_the_plain_formula(samples, size, maps, options, training):
    torch.manual_seed(0)
    height, width, frames = size
    network = plain.scrambled(StLstm(*size, len(maps), *maps, dropout=0, **options)).train(training)
    network.gate_size = st_lstm.VALUES_PER_THREAD  # as if large, so that the batch is sliced
    plain.assert_same_step(network, plain.st_lstm, torch.rand(samples, frames, 3, height, width))


@torch.no_grad()
def test_evaluation_agrees_with_training_after_one_batch():
    torch.manual_seed(0)
    network, frames = StLstm(16, 48, dropout=0), torch.rand(8, 3, 3, 16, 48)
    torch.testing.assert_close(network(frames), network.eval()(frames), atol=1e-5, rtol=0)


def test_the_layout_used_on_a_gpu_gives_the_same_results(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(StLstm, "_arrange", lambda _, frame: frame.contiguous(memory_format=torch.channels_last))
    plain.assert_same_step(plain.scrambled(StLstm(8, 12, dropout=0)), plain.st_lstm, torch.rand(4, 3, 3, 8, 12))


def test_bfloat16_gradients_point_the_same_way():
    torch.manual_seed(0)
    network, frames = StLstm(16, 24, dropout=0), torch.rand(4, 3, 3, 16, 24)
    gradients = []
    for mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = (network(frames) - 1).square().mean()
        gradients.append(torch.cat([part.flatten() for part in torch.autograd.grad(loss, network.lstms.parameters())]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98


def test_one_compilation_is_right_and_serves_every_width():
    def check(samples, height, width, **options):
        torch.manual_seed(0)
        network = plain.scrambled(StLstm(height, width, dropout=0, **options))
        with fusion.compiling(required=True):
            plain.assert_same_step(network, plain.st_lstm, torch.rand(samples, 3, 3, height, width))

    check(4, 8, 12)
    with torch.compiler.set_stance("fail_on_recompile"):
        check(3, 10, 16, maps1=4, maps2=16, maps3=10, maps4=4, peepholes=False)


@pytest.mark.parametrize("setting", [{"layers": 5}, {"kernel_size": 4}, {"maps2": 0}, {"dense": 0}, {"dropout": 1}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ConfigError, match=f"model.{next(iter(setting))} must"):
        StLstm(**setting)


def test_too_much_downsampling_names_the_smallest_size():
    with pytest.raises(ShapeError, match="16×16 pixels, not 3 of 15×48"):
        StLstm(15, 48, downsample=8)
