"""The papers' networks and stereo loss in their most direct form, for the baseline."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def head(*sizes: int) -> list[nn.Module]:
    hidden = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return [nn.Flatten(), *hidden, nn.Linear(sizes[-1], 1)]


class ConvLstm(nn.Module):
    def __init__(self, inputs: int, maps: int) -> None:
        super().__init__()
        self.gates, self.norm = nn.Conv2d(inputs + maps, 4 * maps, 3, padding=1), nn.BatchNorm3d(maps)
        self.peepholes = nn.Parameter(torch.zeros(3, maps, 1, 1))

    def forward(self, clip: Tensor) -> Tensor:
        """(N, C, T, H, W) → (N, maps, T, H, W)."""
        hidden = cell = clip.new_zeros(len(clip), self.peepholes.shape[1], *clip.shape[3:])
        outputs = []
        for frame in clip.unbind(2):
            enter, forget, candidate, show = self.gates(torch.cat([frame, hidden], 1)).chunk(4, 1)
            kept = torch.sigmoid(forget + self.peepholes[1] * cell) * cell
            cell = kept + torch.sigmoid(enter + self.peepholes[0] * cell) * candidate.tanh()
            hidden = torch.sigmoid(show + self.peepholes[2] * cell) * cell.tanh()
            outputs.append(hidden)
        return self.norm(torch.stack(outputs, 2))


class StLstm(nn.Sequential):
    def forward(self, frames: Tensor) -> Tensor:
        return super().forward(frames.transpose(1, 2))


def elu_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ELU())


class Depth(nn.Module):
    def __init__(self, aspp: bool) -> None:
        super().__init__()
        widths, kernels = [3, 32, 64, 128, 256, *[512] * 3 * (not aspp)], [7, 5, 3, 3, 3, 3, 3]
        self.stages = nn.ModuleList(
            nn.Sequential(elu_conv(a, b, kernel), elu_conv(b, b, kernel, 2))
            for (a, b), kernel in zip(pairwise(widths), kernels, strict=False)
        )
        branches = [(1, 0, 1), (1, 0, 1), (3, 6, 6), (3, 12, 12), (3, 18, 18)] * aspp  # kernel, padding, dilation
        self.branches = nn.ModuleList(nn.Conv2d(256, 256, kernel, 1, pad, rate) for kernel, pad, rate in branches)
        decoder = [*([1280] if aspp else [512] * 3), 256, 128, 64, 32, 16]
        joined = [*[1024] * 2 * (not aspp), 512, 256, 130, 66, 18]
        self.grow = nn.ModuleList(elu_conv(*pair) for pair in pairwise(decoder))
        self.join = nn.ModuleList(elu_conv(*pair) for pair in zip(joined, decoder[1:], strict=True))
        self.heads = nn.ModuleDict({str(width): nn.Conv2d(width, 2, 3, padding=1) for width in decoder[-4:]})

    def forward(self, maps: Tensor) -> list[Tensor]:
        skips = [maps := stage(maps) for stage in self.stages]
        if self.branches:
            pooled = F.max_pool2d(F.pad(maps, (1, 1, 1, 1)), 3, 2)
            whole = self.branches[0](pooled.mean((2, 3), keepdim=True)).expand_as(pooled)
            maps = torch.cat([whole, *(branch(pooled) for branch in self.branches[1:])], 1)
        else:
            skips.pop()
        disparities: list[Tensor] = []
        for grow, join in zip(self.grow, self.join, strict=True):
            coarser = [F.interpolate(disparity, scale_factor=2.0) for disparity in disparities[:1]]
            maps = join(torch.cat([grow(F.interpolate(maps, scale_factor=2.0)), *skips[-1:], *coarser], 1))
            del skips[-1:]
            if (width := str(maps.shape[1])) in self.heads:
                disparities.insert(0, 0.3 * self.heads[width](maps).sigmoid())
        return disparities


def build(model: str, maps: Sequence[int]) -> nn.Module:
    if model == "pilotnet":
        shapes = [(3, 24, 5, 2), (24, 36, 5, 2), (36, 48, 5, 2), (48, 64, 3), (64, 64, 3)]
        body = [layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU())]
        return nn.Sequential(nn.Flatten(1, 2), *body, *head(1152, 100, 50, 10))
    if model == "jnet":
        shapes = [(3, 16, 3), (16, 32, 5), (32, 64, 3)]
        body = [layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU(), nn.MaxPool2d(2))]
        return nn.Sequential(nn.Flatten(1, 2), *body, *head(8448, 10))
    if model == "st_lstm":
        cells = [ConvLstm(*pair) for pair in pairwise([3, *maps])]
        return StLstm(*cells, nn.Conv3d(maps[-1], 2, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2), *head(6600, 25))
    return Depth(aspp=model == "vgg_aspp")


def shifted(image: Tensor, offset: Tensor) -> Tensor:
    height, width = image.shape[2:]
    columns = torch.linspace(-1, 1, width, device=image.device) + offset[:, 0] * (2 * width / (width - 1))
    rows = torch.linspace(-1, 1, height, device=image.device)[:, None].expand_as(columns)
    return F.grid_sample(image, torch.stack([columns, rows], -1), align_corners=True)


def dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    mean_a, mean_b, aa, bb, ab = (F.avg_pool2d(term, 3, 1) for term in (a, b, a * a, b * b, a * b))
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    ssim = (2 * product + 1e-4) * (2 * (ab - product) + 9e-4) / ((squares + 1e-4) * (aa + bb - squares + 9e-4))
    return ((1 - ssim) / 2).clamp(0, 1)


def stereo_loss(disparities: list[Tensor], left: Tensor, right: Tensor) -> Tensor:
    terms = []
    for scale, both in enumerate(disparities):
        views, maps = [F.avg_pool2d(view, 2**scale) if scale else view for view in (left, right)], both.chunk(2, 1)
        for side, sign in ((0, -1), (1, 1)):
            image, disparity = views[side], maps[side]
            rebuilt = shifted(views[1 - side], sign * disparity)
            edges = torch.exp(-image.diff(dim=3).abs().mean(1, keepdim=True))
            terms += [
                0.85 * dissimilarity(rebuilt, image).mean() + 0.15 * (rebuilt - image).abs().mean(),
                0.5 / 2**scale * (disparity.diff(dim=3).abs() * edges).mean(),
                (shifted(maps[1 - side], sign * disparity) - disparity).abs().mean(),
            ]
    return torch.stack(terms).sum()
