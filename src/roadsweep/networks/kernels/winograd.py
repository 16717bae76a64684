"""Winograd's minimal filtering (Lavin and Gray, 2016): the same convolution in 2 to 6 times fewer multiplications.

Along one axis, a tile of outputs is resultᵀ · ((taps · kernel) ⊙ (data · inputs)). Between the transforms, each of the
tile's points is one matrix product over channels. Over a whole axis `data` and `result` are sparse matrices, which
take care of padding, strides and overlapping tiles, and whose transposes give the gradients.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

POINTS = (0, -1, 1, -0.5, 0.5, -2, 2)  # and ∞. With more, float32 errors pass 1e-5 of the largest output
PART = 2**20  # floats of a batch that are convolved at a time, so that the intermediates stay in cache


class Filter(NamedTuple):
    """A square convolution, padded by kernel // 2, that makes `tile` × `tile` outputs at a time.

    The stride is 1, 2, or 0.5 for a 3×3 kernel after nearest-neighbour ×2.
    """

    kernel: int
    stride: float
    tile: int


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: float) -> Tensor:
    """Convolve (N, C, H, W) as a `Filter` of this stride does, in channels-last memory."""
    kernel = weight.shape[-1]
    taps = math.ceil(kernel / max(stride, 1))
    tile = min(6 if x.shape[2] / stride >= 64 else 4, len(POINTS) + 2 - taps)  # large tiles overhang small maps
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return _Convolution.apply(x, weight, bias, Filter(kernel, stride, tile))


def convolve_narrow(maps: Tensor, weight: Tensor, padding: tuple[int, ...]) -> Tensor:
    """`F.conv2d(maps, weight, padding=padding)` of (N, C, H, W) by a 3×3 or 5×5 kernel, in channels-last memory.

    For layers as narrow as J-Net's, where dense transforms beat sparse ones. A tile of 4×4 outputs takes 64 products
    with a 5×5 kernel instead of 400, and 36 with a 3×3 kernel instead of 144.
    """
    samples, channels, height, width = maps.shape
    kernel, tile = weight.shape[-1], 4
    span = tile + kernel - 1
    data, g, result = toom_cook(kernel, tile, maps.dtype)
    b, a = data.contiguous(), result.T.contiguous()
    out_height = height + 2 * padding[0] - kernel + 1
    out_width = width + 2 * padding[1] - kernel + 1
    rows, columns = math.ceil(out_height / tile), math.ceil(out_width / tile)

    # A tile reads its own block of 4 and the start of the next. Each transform acts on the first axis.
    below = (rows + 1) * tile - height - padding[0]
    right = (columns + 1) * tile - width - padding[1]
    blocks = F.pad(maps.permute(0, 2, 3, 1), (0, 0, padding[1], right, padding[0], below))
    blocks = blocks.view(samples, rows + 1, tile, -1).movedim(2, 0)
    tiles = b @ torch.cat([blocks[:, :, :-1], blocks[: kernel - 1, :, 1:]]).flatten(1)
    blocks = tiles.view(-1, columns + 1, tile, channels).movedim(2, 0)
    tiles = b @ torch.cat([blocks[:, :, :-1], blocks[: kernel - 1, :, 1:]]).flatten(1)

    filters = torch.kron(g, g) @ weight.permute(3, 2, 1, 0).reshape(kernel * kernel, -1)
    products = tiles.view(span * span, -1, channels) @ filters.view(span * span, channels, -1)

    one_axis = (a @ products.view(span, -1)).view(tile, span, -1)
    output = (a @ one_axis).view(tile, tile, samples, rows, columns, -1)
    output = output.permute(2, 3, 1, 4, 0, 5).reshape(samples, rows * tile, columns * tile, -1)
    return output[:, :out_height, :out_width].permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    """Transforms the rows of a few samples into lines, then takes the lines of one row point at a time to the end.

    The backward pass transforms the input again, as keeping the result would take up to four times its memory.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, spec: Filter) -> Tensor:
        kernels = _both_axes(_matrices(spec).taps, weight.permute(2, 3, 0, 1))  # (points, points, O, C)
        size = [math.ceil(length / spec.stride) for length in x.shape[2:]]
        y = torch.empty(len(x), len(weight), *size, memory_format=torch.channels_last)
        for rows, columns, x_part, y_part in _parts(spec, x, y):
            x_lines = rows.data.to_points(x_part)  # (points, samples × rows of tiles, W, C)
            y_lines = [
                columns.result.to_pixels(columns.data.to_points(lines) @ kernel.mT)
                for lines, kernel in zip(x_lines, kernels, strict=True)
            ]
            torch.add(rows.result.to_pixels(torch.stack(y_lines)), bias, out=y_part)
        ctx.save_for_backward(x, kernels)
        ctx.spec = spec
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, kernels = ctx.saved_tensors
        dx, dkernels = torch.empty_like(x), torch.zeros_like(kernels)
        for rows, columns, x_part, dy_part, dx_part in _parts(ctx.spec, x, dy, dx):
            lines = rows.data.to_points(x_part)  # each point's lines give way to their gradient
            for point, dy_lines in enumerate(rows.result.to_points(dy_part)):
                dproducts = columns.result.to_points(dy_lines)
                dkernels[point].baddbmm_(dproducts.mT, columns.data.to_points(lines[point]))
                lines[point] = columns.data.to_pixels(dproducts @ kernels[point])
            dx_part.copy_(rows.data.to_pixels(lines))
        dweight = _both_axes(_matrices(ctx.spec).taps.T, dkernels).permute(2, 3, 0, 1)
        return dx, dweight, dy.sum((0, 2, 3)), None


def _parts(spec: Filter, *batches: Tensor) -> Iterator[tuple]:
    """The transforms of rows and of columns, and a few samples (n, H, W, C) of each batch, the input first."""
    height, width = batches[0].shape[2:]
    samples = math.ceil(PART / max(batch[0].numel() for batch in batches))
    for parts in zip(*(batch.permute(0, 2, 3, 1).split(samples) for batch in batches), strict=True):
        rows = _axis(spec, height, len(parts[0]))
        yield rows, _axis(spec, width, len(parts[0]) * rows.tiles), *parts


def _both_axes(matrix: Tensor, x: Tensor) -> Tensor:
    """Multiply each of the first two axes of (n, n, O, C) by (m, n)."""
    m, n = matrix.shape
    once = matrix @ x.contiguous().view(n, -1)
    return torch.bmm(matrix.expand(m, m, n), once.view(m, n, -1)).view(m, m, *x.shape[2:])


class _Matrices(NamedTuple):
    data: Tensor  # (points, inputs of a tile)
    taps: Tensor  # (points, kernel)
    result: Tensor  # (points, tile)


@functools.cache
def _matrices(spec: Filter) -> _Matrices:
    kernel, stride, tile = spec
    if stride == 2:  # even and odd inputs meet even and odd taps: two filters of stride 1, added
        even, odd = toom_cook(kernel // 2 + 1, tile), toom_cook(kernel // 2, tile)
        data, taps = _interleave(even.data, odd.data), _interleave(even.taps, odd.taps)
        return _Matrices(data, taps, torch.cat([even.result, odd.result]))
    data, taps, result = toom_cook(kernel, tile)
    if stride == 0.5:  # the two copies of each input share a column, and cancel at the point −1
        data = F.pad(data, (1, 1)).unflatten(1, (-1, 2)).sum(2)
        data, taps, result = (torch.cat([matrix[:1], matrix[2:]]) for matrix in (data, taps, result))
    return _Matrices(data, taps, result)


@functools.cache
@torch.inference_mode(False)  # validation may ask first, and training then differentiates through them
def toom_cook(kernel: int, tile: int, dtype: torch.dtype = torch.float32) -> _Matrices:
    """Correlation is the transpose of multiplying polynomials, done by evaluating at points and interpolating."""
    count = kernel + tile - 1
    finite = torch.tensor(POINTS[: count - 1], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        return torch.cat([finite[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])

    interpolation = evaluation(count).inverse().T
    return _Matrices(interpolation.to(dtype), evaluation(kernel).to(dtype), evaluation(tile).to(dtype))


def _interleave(even: Tensor, odd: Tensor) -> Tensor:
    merged = torch.zeros(len(even) + len(odd), even.shape[1] + odd.shape[1])
    merged[: len(even), ::2], merged[len(even) :, 1::2] = even, odd
    return merged


class _Transform:
    """A tile's matrix, repeated every `step` pixels along each of `lines` lines of `size` pixels."""

    def __init__(self, matrix: Tensor, step: int, padding: int, size: int, tiles: int, lines: int) -> None:
        point, offset = (matrix.abs() > 1e-6).nonzero().T
        line, tile = torch.arange(lines).view(-1, 1, 1), torch.arange(tiles).view(-1, 1)
        pixel = tile * step + offset - padding
        inside = ((pixel >= 0) & (pixel < size)).expand(lines, -1, -1)
        points, pixels = ((point * lines + line) * tiles + tile)[inside], (line * size + pixel)[inside]
        values = matrix[point, offset].expand_as(inside)[inside]
        self._to_points = _SparseMatrix(points, pixels, values, (len(matrix), lines * tiles))
        self._to_pixels = _SparseMatrix(pixels, points, values, (lines, size))

    def to_points(self, x: Tensor) -> Tensor:
        """(lines, size, ...) → (points, lines × tiles, ...)."""
        return self._to_points @ x

    def to_pixels(self, x: Tensor) -> Tensor:
        """The transpose."""
        return self._to_pixels @ x


class _Axis(NamedTuple):
    data: _Transform
    result: _Transform
    tiles: int


@functools.lru_cache(maxsize=256)
def _axis(spec: Filter, size: int, lines: int) -> _Axis:
    kernel, stride, tile = spec
    data, _, result = _matrices(spec)
    outputs = math.ceil(size / stride)
    tiles = math.ceil(outputs / tile)
    return _Axis(
        _Transform(data, int(tile * stride), kernel // 2, size, tiles, lines),
        _Transform(result, tile, 0, outputs, tiles, lines),
        tiles,
    )


class _SparseMatrix:
    """Multiplies through `embedding_bag`, which gathers, scales and adds rows in one vectorised pass."""

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, row_shape: tuple[int, int]) -> None:
        rows, order = rows.sort(stable=True)
        self.starts = torch.searchsorted(rows, torch.arange(math.prod(row_shape) + 1))
        self.columns, self.values, self.row_shape = columns[order], values[order], row_shape

    def __matmul__(self, x: Tensor) -> Tensor:
        table = x.detach().flatten(0, 1).flatten(1).contiguous()
        product = F.embedding_bag(
            self.columns, table, self.starts, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )
        return product.view(*self.row_shape, *x.shape[2:])
