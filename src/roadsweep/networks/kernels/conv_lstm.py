"""A ConvLSTM layer with its backward pass written out, which keeps five maps a step where autograd keeps about twelve.

Maps are (N, C, H, W), and per-channel values (C, 1, 1). `logits` is the convolution's output: the input, forget,
candidate and output gates, stacked as channels. `peepholes` holds a value per channel for the input, forget and
output gates. The first step has no `previous` cell state, and so no forget gate.

The arithmetic and the cell state are float32, whatever type the convolutions use.
"""

import contextvars
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight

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


def unroll(
    slices: Sequence[Sequence[Tensor]],
    scale: Tensor,
    shift: Tensor,
    input_kernel: Tensor,
    hidden_kernel: Tensor,
    bias: Tensor,
    peepholes: Tensor,
) -> tuple[list[list[Tensor]], Tensor]:
    """Run a layer over the frames `slices[s][t] * scale + shift`, each (samples, C, H, W), from a state of zero.

    Returns the hidden states, arranged likewise, and (2, maps, 1, 1): each channel's sum of them and of their squares.
    """
    first = _without_forget_gate(input_kernel), _without_forget_gate(bias)
    later = torch.cat([input_kernel, hidden_kernel], 1), bias
    sums, hidden = [], []
    for frames in slices:
        slice_sums, *states = _Unrolled.apply(scale, shift, peepholes, *first, *later, *frames)
        sums.append(slice_sums)
        hidden.append(states)
    return hidden, torch.stack(sums).sum(0)


def _without_forget_gate(weight: Tensor) -> Tensor:
    maps = len(weight) // 4
    return torch.cat([weight[:maps], weight[2 * maps :]])


class _Unrolled(torch.autograd.Function):
    """One slice through every time step: its frames → batch norm's sums, and its hidden states."""

    @staticmethod
    def forward(
        ctx: Any,
        scale: Tensor,
        shift: Tensor,
        peepholes: Tensor,
        first_kernel: Tensor,
        first_bias: Tensor,
        later_kernel: Tensor,
        later_bias: Tensor,
        *frames: Tensor,
    ) -> tuple[Tensor, ...]:
        # Detached, so that compiled steps do not tell apart tensors that differ only in needing a gradient.
        scale, shift, peepholes = scale.detach(), shift.detach(), peepholes.detach()
        kernels = first_kernel.to(frames[0].dtype), later_kernel.to(frames[0].dtype)
        learning = ctx.needs_input_grad[3]  # for `first_kernel`
        pack = learning and frames[0].is_cpu and not torch.compiler.is_compiling()
        hidden = cell = None
        sums, states, kept = [], [], []
        for frame in frames:
            kernel, bias = (kernels[0], first_bias) if hidden is None else (kernels[1], later_bias)
            joined = join(frame.detach(), scale, shift, hidden)
            # A CPU's convolution adds its bias for nothing; a GPU's makes another pass over the result.
            early_bias, late_bias = (bias, None) if frame.is_cpu else (None, bias.detach())
            logits = functional.conv2d(joined, kernel, early_bias, padding=kernel.shape[-1] // 2)
            hidden, cell, gates, step_sums = step(logits, late_bias, cell, peepholes)
            if pack:
                hidden = _packed(hidden)
                gates = Gates(*[_packed(gate) for gate in gates if gate is not None])
            sums.append(step_sums)
            states.append(hidden)
            kept += [frame, hidden, *gates]
        ctx.save_for_backward(scale, shift, peepholes, *kernels, *kept)
        ctx.variables = contextvars.copy_context()  # backward runs after the caller's `compiling` block has ended
        return torch.stack(sums).sum(0), *states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_sums: Tensor, *d_states: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.variables.run(_backward_through_time, ctx.saved_tensors, d_sums, d_states, ctx.needs_input_grad[-1])


def _packed(maps: Tensor) -> Tensor:
    """A copy in NumPy's memory, for maps that last until the backward pass.

    PyTorch asks for aligned memory, which glibc cannot place in a gap of the very same size. So the gaps that
    temporaries leave between lasting maps would stay empty, and nearly double the heap. NumPy's requests fill them.
    """
    memory = torch.from_numpy(np.empty(maps.nbytes, np.uint8)).view(maps.dtype)
    return memory.as_strided(maps.shape, maps.stride()).copy_(maps)


class _Step(NamedTuple):
    frame: Tensor
    previous_hidden: Tensor | None
    previous_cell: Tensor | None
    gates: Gates
    cell: Tensor


def _replay(kept: Sequence[Tensor]) -> Iterator[_Step]:
    """Regroup what the forward pass kept, and recompute the cell states."""
    previous_hidden = previous_cell = None
    for start in range(0, len(kept), 6):
        frame, hidden, i, g, o, f = kept[start : start + 6]
        cell = next_cell(i, g, f, previous_cell)
        yield _Step(frame.detach(), previous_hidden, previous_cell, Gates(i, g, o, f), cell)
        previous_hidden, previous_cell = hidden.detach(), cell


def _backward_through_time(
    saved: Sequence[Tensor], d_sums: Tensor, d_states: Sequence[Tensor], frames_need_gradient: bool
) -> tuple[Tensor | None, ...]:
    """The gradients of `_Unrolled`'s arguments. A network's first layer needs none for its frames."""
    scale, shift, peepholes, first_kernel, later_kernel, *kept = saved
    steps = list(_replay(kept))
    inputs, maps, padding = len(scale), peepholes.shape[1], first_kernel.shape[-1] // 2
    d_scale, d_shift = torch.zeros_like(scale), torch.zeros_like(shift)
    d_peepholes = torch.zeros_like(peepholes)
    d_first = scale.new_zeros(first_kernel.shape), scale.new_zeros(len(first_kernel))  # kernel and bias
    d_later = scale.new_zeros(later_kernel.shape), scale.new_zeros(len(later_kernel))
    d_frames: list[Tensor | None] = [None] * len(steps)
    d_hidden, d_cell = d_states[-1], torch.zeros_like(steps[-1].cell)
    for t in reversed(range(len(steps))):
        frame, previous_hidden, previous_cell, gates, cell = steps.pop()
        d_logits, d_offsets, d_previous, d_peeps = step_backward(
            gates, previous_cell, cell, peepholes, d_hidden, d_cell, d_sums
        )
        d_peepholes += d_peeps

        kernel, (d_kernel, d_bias) = (later_kernel, d_later) if t else (first_kernel, d_first)
        d_kernel += conv2d_weight(join(frame, scale, shift, previous_hidden), kernel.shape, d_logits, padding=padding)
        d_bias += d_offsets

        if frames_need_gradient:
            d_joined = functional.conv_transpose2d(d_logits, kernel, padding=padding)
            d_frames[t], d_frame_scale, d_frame_shift = rescale_backward(frame, scale, d_joined[:, :inputs])
            d_scale += d_frame_scale
            d_shift += d_frame_shift
        elif t:
            d_joined = functional.conv_transpose2d(d_logits, kernel[:, inputs:], padding=padding)
        if d_previous is not None:
            d_hidden, d_cell = d_states[t - 1] + d_joined[:, -maps:], d_previous
    return d_scale, d_shift, d_peepholes, *d_first, *d_later, *d_frames


def tanh(x: Tensor) -> Tensor:
    """By way of the sigmoid, which PyTorch computes up to three times as fast on a CPU."""
    return x.mul(2).sigmoid_().mul_(2).sub_(1)


def channel_sums(maps: Tensor) -> Tensor:
    """(N, C, H, W) → float32 (C, 1, 1)."""
    return maps.sum((0, 2, 3), dtype=torch.float32)[:, None, None]


def rescale(maps: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """`maps * scale + shift`, in the maps' own type."""
    return (maps * scale).add_(shift).to(maps.dtype)


@fusable_at_any_size
def side_by_side(frames: list[Tensor], scale: Tensor, shift: Tensor) -> Tensor:
    """Rescaled frames, each (N, C, H, W), as the channels of one map (N, frames × C, H, W)."""
    return torch.cat([rescale(frame, scale, shift) for frame in frames], 1)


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
    """The cell state, from the input, candidate and forget gates."""
    cell = i.float() * g
    return cell if f is None or previous is None else cell.addcmul_(f, previous)


@fusable_at_any_size
def step(
    logits: Tensor, bias: Tensor | None, previous: Tensor | None, peepholes: Tensor
) -> tuple[Tensor, Tensor, Gates, Tensor]:
    """Return the hidden state, the cell state, the gates, and the channel sums of the hidden state and its square."""
    biased = logits.float() if bias is None else logits + bias[:, None, None]
    parts = biased.unflatten(1, (3 if previous is None else 4, peepholes.shape[1])).unbind(1)
    if previous is None:
        i, g, o = parts
        i, f = i.sigmoid(), None
    else:
        i, f, g, o = parts
        i = i.addcmul(previous, peepholes[0]).sigmoid_()
        f = f.addcmul(previous, peepholes[1]).sigmoid_()
    g = tanh(g)
    cell = next_cell(i, g, f, previous)
    o = o.addcmul(cell, peepholes[2]).sigmoid_()
    hidden = tanh(cell).mul_(o)
    gates = Gates(*[gate.to(logits.dtype) for gate in (i, g, o, f) if gate is not None])
    stored = hidden.to(logits.dtype)
    return stored, cell, gates, torch.stack([channel_sums(hidden), channel_sums(hidden * hidden)])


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
