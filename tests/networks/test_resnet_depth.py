import pytest
import torch

from roadsweep.errors import ConfigError
from roadsweep.networks import ResnetDepth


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
        ({"encoder": "convnext_atto"}, r"strides \[4, 8, 16, 32\]"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ConfigError, match=message):
        ResnetDepth(pretrained=False, **options)
