"""The stereo formulas as the papers write them, which the fast ones must equal."""

import torch
import torch.nn.functional as F


def assert_same(fast, plain, inputs, tolerance=1e-4):
    """Values, and gradients under a random weighting, agree to a fraction of their largest magnitude."""
    weights = torch.randn(plain.shape, generator=torch.Generator().manual_seed(0))
    results = [(output, *torch.autograd.grad(output, inputs, weights)) for output in (fast, plain)]
    for actual, expected in zip(*results, strict=True):
        torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * expected.abs().max().item())


def warp(image, offset):
    n, _, height, width = image.shape
    x = 2 * (torch.arange(width) + width * offset[:, 0]) / (width - 1) - 1
    y = torch.linspace(-1, 1, height).view(1, height, 1).expand(n, height, width)
    return F.grid_sample(image, torch.stack([x, y], 3), align_corners=True)


def dissimilarity(a, b):
    mean_a, mean_b, aa, bb, ab = (F.avg_pool2d(x, 3, 1) for x in (a, b, a * a, b * b, a * b))
    luminance = (2 * mean_a * mean_b + 1e-4) / (mean_a**2 + mean_b**2 + 1e-4)
    structure = (2 * (ab - mean_a * mean_b) + 9e-4) / (aa - mean_a**2 + bb - mean_b**2 + 9e-4)
    return ((1 - luminance * structure) / 2).clamp(0, 1)


def appearance(rebuilt, image):
    return 0.85 * dissimilarity(rebuilt, image).mean() + 0.15 * (rebuilt - image).abs().mean()


def smoothness(disparity, image):
    edges = {axis: image.diff(dim=axis).abs().mean(1, keepdim=True) for axis in (2, 3)}
    return sum((disparity.diff(dim=axis).abs() * (-edge).exp()).mean() for axis, edge in edges.items())


def stereo_loss(disparities, left, right, alpha_ap, alpha_ds, alpha_lr):
    total = 0
    for scale, disparity in enumerate(disparities):
        images, maps = [F.avg_pool2d(view, 2**scale) for view in (left, right)], disparity.split(1, 1)
        for own, other, sign in [(0, 1, -1), (1, 0, 1)]:
            total += alpha_ap * appearance(warp(images[other], sign * maps[own]), images[own])
            total += alpha_ds * smoothness(maps[own], images[own]) / 2**scale
            total += alpha_lr * (warp(maps[other], sign * maps[own]) - maps[own]).abs().mean()
    return total
