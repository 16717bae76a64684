import pytest
import torch

from roadsweep.errors import ConfigError
from roadsweep.networks import ResnetDepth, ResnetSteering


@torch.no_grad()
def test_predictions_start_near_the_initial_disparity():
    torch.manual_seed(0)
    for disparity in ResnetDepth(pretrained=False, initial_disparity=0.05)(torch.rand(2, 3, 32, 64)):
        torch.testing.assert_close(disparity, torch.full_like(disparity, 0.05), rtol=0.05, atol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widths": [16, 32]}, "model.widths"),
        ({"initial_disparity": 0.3}, "model.initial_disparity"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ConfigError, match=message):
        ResnetDepth(pretrained=False, **options)


@pytest.mark.parametrize(
    ("encoder", "arguments"),
    [
        ("test_vit", {"drop_path_rate": 0.1}),
        ("test_vit", {"img_size": [32, 48]}),
        ("deit_tiny_distilled_patch16_224", {"depth": 3}),
        ("vit_small_patch14_dinov2", {"depth": 3, "embed_dim": 24}),
        ("swin_tiny_patch4_window7_224", {"depths": [2, 2, 2, 2], "embed_dim": 12}),
        ("vit_relpos_small_patch16_224", {"depth": 3, "embed_dim": 24}),
        ("test_convnext", {}),
        ("test_efficientnet", {}),
    ],
)
def test_other_backbones_learn_both_tasks_at_wide_sizes(encoder, arguments):
    torch.manual_seed(0)
    steering = ResnetSteering(encoder, pretrained=False, encoder_args=arguments)
    depth = ResnetDepth(encoder, pretrained=False, encoder_args=arguments)
    angles, disparities = steering(torch.rand(2, 1, 3, 33, 100)), depth(torch.rand(2, 3, 32, 96))
    assert angles.shape == (2,)
    assert [disparity.shape for disparity in disparities] == [(2, 2, 32 >> n, 96 >> n) for n in range(4)]
    (angles.sum() + disparities[0].sum()).backward()
    for network in (steering, depth):
        assert [name for name, weight in network.named_parameters() if weight.grad is None] == []
