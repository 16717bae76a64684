"""The element-wise arithmetic of one ConvLSTM time step, and its derivatives.

Maps are (N, C, H, W), and per-channel values (C, 1, 1). `logits` is the convolution's output: the input, forget,
candidate and output gates, stacked as channels. `peepholes` holds a value per channel for the input, forget and
output gates. The first step has no `previous` cell state, and so no forget gate.

The arithmetic and the cell state are float32, whatever type the convolutions use.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from roadsweep.fusion import fusable_at_any_size

# (gradient of the output, the output) → gradient of the input, in one pass
through_sigmoid = torch.ops.aten.sigmoid_backward.default
through_tanh = torch.ops.aten.tanh_backward.default


class Gates(NamedTuple):
    """A step's activations, from which the backward pass rebuilds everything else."""

    input: Tensor
    candidate: Tensor
    output: Tensor
    forget: Tensor | None = None


def tanh(x: Tensor) -> Tensor:
    """By way of the sigmoid, which PyTorch computes up to three times as fast on a CPU."""
    return x.mul(2).sigmoid_().mul_(2).sub_(1)


def channel_sums(maps: Tensor) -> Tensor:
    return maps.sum((0, 2, 3), dtype=torch.float32)[:, None, None]


def rescale(maps: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return (maps * scale).add_(shift).to(maps.dtype)


@fusable_at_any_size
def rescale_backward(maps: Tensor, scale: Tensor, d_rescaled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `rescale`'s three arguments."""
    d_rescaled = d_rescaled.float()
    return (d_rescaled * scale).to(maps.dtype), channel_sums(d_rescaled * maps), channel_sums(d_rescaled)


@fusable_at_any_size
def join(frame: Tensor, scale: Tensor, shift: Tensor, hidden: Tensor | None) -> Tensor:
    """The convolution's input."""
    rescaled = rescale(frame, scale, shift)
    return rescaled if hidden is None else torch.cat([rescaled, hidden], 1)


@fusable_at_any_size
def next_cell(i: Tensor, g: Tensor, f: Tensor | None, previous: Tensor | None) -> Tensor:
    cell = i.float() * g
    return cell if f is None or previous is None else cell.addcmul_(f, previous)


@fusable_at_any_size
def step(
    logits: Tensor, bias: Tensor | None, previous: Tensor | None, peepholes: Tensor
) -> tuple[Tensor, Tensor, Gates, Tensor]:
    """Return the hidden state, the cell state, the gates, and the channel sums of the hidden state and its square."""
    parts = (
        (logits.float() if bias is None else logits + bias[:, None, None])
        .unflatten(1, (3 if previous is None else 4, peepholes.shape[1]))
        .unbind(1)
    )
    if previous is None:
        i, g, o = parts
        i, f = i.sigmoid(), None
    else:
        i, f, g, o = parts
        i, f = i.addcmul(previous, peepholes[0]).sigmoid_(), f.addcmul(previous, peepholes[1]).sigmoid_()
    g = tanh(g)
    cell = next_cell(i, g, f, previous)
    o = o.addcmul(cell, peepholes[2]).sigmoid_()
    hidden = tanh(cell).mul_(o)
    gates = Gates(*[gate.to(logits.dtype) for gate in (i, g, o, f) if gate is not None])
    return hidden.to(logits.dtype), cell, gates, torch.stack([channel_sums(hidden), channel_sums(hidden * hidden)])


@fusable_at_any_size
def step_backward(
    gates: Gates,
    previous: Tensor | None,
    cell: Tensor,
    peepholes: Tensor,
    d_hidden: Tensor,
    d_cell: Tensor,
    d_sums: Tensor,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """The gradients of `step`'s four arguments."""
    i, g, o = gates.input.float(), gates.candidate.float(), gates.output.float()
    squashed = tanh(cell)
    d_hidden = (d_hidden + d_sums[0]).addcmul_(o * squashed, 2 * d_sums[1])
    d_o = through_sigmoid(d_hidden * squashed, o)
    d_cell = through_tanh(d_hidden.mul_(o), squashed).addcmul_(d_o, peepholes[2]).add_(d_cell)
    d_i, d_g = through_sigmoid(d_cell * g, i), through_tanh(d_cell * i, g)
    d_peepholes = torch.zeros_like(peepholes)
    d_peepholes[2] = channel_sums(d_o * cell)
    if gates.forget is None or previous is None:
        return *_stacked([d_i, d_g, d_o], gates.input.dtype), None, d_peepholes
    f = gates.forget.float()
    d_f = through_sigmoid(d_cell * previous, f)
    d_peepholes[0], d_peepholes[1] = channel_sums(d_i * previous), channel_sums(d_f * previous)
    d_previous = d_cell.mul_(f).addcmul_(d_i, peepholes[0]).addcmul_(d_f, peepholes[1])
    return *_stacked([d_i, d_f, d_g, d_o], gates.input.dtype), d_previous, d_peepholes


def _stacked(d_gates: list[Tensor], dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The gradients of the logits and of their bias."""
    d_bias = torch.cat([channel_sums(d_gate) for d_gate in d_gates]).flatten()
    return torch.cat([d_gate.to(dtype) for d_gate in d_gates], 1), d_bias
