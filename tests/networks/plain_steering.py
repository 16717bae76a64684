"""The steering networks as their papers state them, using the weights of the fast ones."""

import copy

import torch
from torch.nn import functional


def head(network, maps):
    features = maps.flatten(1)
    for layer in network.head.hidden:
        features = layer(features).relu()
    return network.head.output(features)[:, 0]


def cnn(network, frames, pool):
    maps = 2 * frames.flatten(1, 2) - 1
    for layer in network.convolutions:
        maps = functional.conv2d(maps, layer.weight, layer.bias, layer.stride, layer.padding)
        maps = functional.max_pool2d(maps.relu(), pool)
    return head(network, maps)


def conv_lstm(layer, clip):
    """Eq. 6, on a clip (N, C, T, H, W)."""
    w_ci, w_cf, w_co = layer.peepholes
    hidden = cell = clip.new_zeros(len(clip), len(w_ci), *clip.shape[3:])
    states = []
    for frame in clip.unbind(2):
        from_input = functional.conv2d(frame, layer.input_kernel, layer.bias, padding="same")
        i, f, g, o = (from_input + functional.conv2d(hidden, layer.hidden_kernel, padding="same")).chunk(4, 1)
        cell = (f + w_cf * cell).sigmoid() * cell + (i + w_ci * cell).sigmoid() * g.tanh()
        hidden = (o + w_co * cell).sigmoid() * cell.tanh()
        states.append(hidden)
    return torch.stack(states, 2)


def st_lstm(network, frames):
    clip = functional.avg_pool3d(2 * frames.transpose(1, 2) - 1, (1, network.downsample, network.downsample))
    for layer in network.lstms:
        norm = layer.norm
        values = (value.view(-1) for value in (norm.running_mean, norm.running_var, norm.weight, norm.bias))
        clip = functional.batch_norm(conv_lstm(layer, clip), *values, training=network.training, momentum=0.1)
    convolution = network.pooled_conv3d.convolution
    clip = functional.conv3d(clip, convolution.weight, convolution.bias, padding=1).relu()
    return head(network, functional.max_pool3d(clip, (min(2, clip.shape[2]), 2, 2)).transpose(1, 2))


def assert_same_step(network, plain, frames):
    """Outputs, gradients and running statistics all agree with the `plain` formula's."""
    results = []
    for forward in (type(network).__call__, plain):
        twin = copy.deepcopy(network)
        angles = forward(twin, frames)
        (angles - torch.arange(len(frames))).square().mean().backward()
        gradients = {name: parameter.grad for name, parameter in twin.named_parameters()}
        statistics = {name: buffer for name, buffer in twin.named_buffers() if "running" in name}
        results.append({"angles": angles.detach(), **gradients, **statistics})
    for name, expected in results[1].items():
        assert (results[0][name] - expected).abs().max() <= 1e-4 * expected.abs().max() + 1e-5, name


def scrambled(network):
    """With no weight at 0 or 1, where a wrong formula could hide, and as if many steps old."""
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        for name, buffer in network.named_buffers():
            if name.endswith("batches_seen"):
                buffer.fill_(100)
    return network
