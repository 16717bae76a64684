"""A convolutional LSTM with peepholes (Shi et al., 2015), followed by batch norm.

On a CPU the batch travels in slices, which keeps the temporaries small. Batch norm needs the whole batch, so a layer
only works out its scale and shift, and the next layer applies them as it reads each frame. The backward pass is
written by hand: it keeps five maps a step, where autograd keeps about twelve.
"""

import contextvars
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from roadsweep.networks.lstm_step import Gates, join, next_cell, rescale_backward, step, step_backward


class Clips(NamedTuple):
    """A batch in which frame t of slice s has the value `slices[s][t] * scale + shift`."""

    slices: Sequence[Sequence[Tensor]]  # each (samples, C, H, W)
    scale: Tensor  # (C, 1, 1)
    shift: Tensor


class ConvLstm(nn.Module):
    """Eq. 6 of Riboni et al. with Keras's initial weights. Gates are ordered input, forget, candidate, output."""

    def __init__(self, inputs: int, maps: int, kernel_size: int = 3, peepholes: bool = True) -> None:
        super().__init__()
        self.input_kernel = nn.Parameter(torch.empty(4 * maps, inputs, kernel_size, kernel_size))
        self.hidden_kernel = nn.Parameter(torch.empty(4 * maps, maps, kernel_size, kernel_size))
        nn.init.xavier_uniform_(self.input_kernel)
        nn.init.orthogonal_(self.hidden_kernel)
        self.bias = nn.Parameter(torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(maps))
        weights = torch.zeros(3, maps, 1, 1)
        self.peepholes = nn.Parameter(weights) if peepholes else nn.Buffer(weights, persistent=False)
        self.norm = DeferredBatchNorm(maps)

    def forward(self, clips: Clips) -> Clips:
        first = _without_forget_gate(self.input_kernel), _without_forget_gate(self.bias)
        later = torch.cat([self.input_kernel, self.hidden_kernel], 1), self.bias
        sums, slices = [], []
        for frames in clips.slices:
            slice_sums, *states = _Unrolled.apply(clips.scale, clips.shift, self.peepholes, *first, *later, *frames)
            sums.append(slice_sums)
            slices.append(states)
        count = sum(state.numel() // state.shape[1] for states in slices for state in states)
        return Clips(slices, *self.norm(torch.stack(sums).sum(0), count))


class DeferredBatchNorm(nn.Module):
    """`nn.BatchNorm3d`, returning the scale and shift that it would apply.

    The running statistics start as a plain average. Hidden states vary so little that what remained of an initial
    variance of 1 would spoil validation for the first hundred steps.
    """

    EPSILON = 1e-5
    MOMENTUM = 0.1

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(maps, 1, 1))
        self.bias = nn.Parameter(torch.zeros(maps, 1, 1))
        self.running_mean = nn.Buffer(torch.zeros(maps, 1, 1))
        self.running_var = nn.Buffer(torch.ones(maps, 1, 1))
        self.batches_seen = nn.Buffer(torch.tensor(0))

    def forward(self, sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """`sums` holds each channel's sum of `count` values, and of their squares."""
        if self.training:
            mean, mean_square = sums / count
            variance = (mean_square - mean.square()).clamp(min=0)
            momentum = self.batches_seen.add_(1).reciprocal().clamp(min=self.MOMENTUM)
            self.running_mean.lerp_(mean.detach(), momentum)
            self.running_var.lerp_(variance.detach() * (count / (count - 1)), momentum)
        else:
            mean, variance = self.running_mean, self.running_var
        scale = self.weight * (variance + self.EPSILON).rsqrt()
        return scale, self.bias - mean * scale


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
                hidden, gates = _packed(hidden), Gates(*[_packed(gate) for gate in gates if gate is not None])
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
    d_scale, d_shift, d_peepholes = torch.zeros_like(scale), torch.zeros_like(shift), torch.zeros_like(peepholes)
    d_first, d_later = ([scale.new_zeros(k.shape), scale.new_zeros(len(k))] for k in (first_kernel, later_kernel))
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
