import pytest
import timm
import torch
from timm.models import save_for_hf

from roadsweep.errors import ConfigError
from roadsweep.networks.pretrained import PretrainedEncoder

SMALL = "mobilenetv3_small_050"


@torch.no_grad()
def test_a_local_folder_gives_its_weights_and_normalisation(tmp_path):
    torch.manual_seed(0)
    original, images = timm.create_model(SMALL).eval(), torch.rand(1, 3, 32, 32)
    save_for_hf(original, tmp_path, safe_serialization=True)
    encoder = PretrainedEncoder(f"local-dir:{tmp_path}").eval()
    features = encoder(images)
    assert [f.shape[1:3] for f in features] == [
        (n, 32 // s) for n, s in zip(encoder.channels, encoder.strides, strict=True)
    ]
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    torch.testing.assert_close(features[-1], original.forward_features((images - mean) / std), rtol=1e-4, atol=0)


@pytest.mark.parametrize("name", ["resnet19", "resnet18.no_such_tag"])
def test_an_unknown_name_is_a_config_error(name):
    with pytest.raises(ConfigError, match=f"encoder {name}"):
        PretrainedEncoder(name, pretrained=False)


def test_a_missing_folder_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match="absent"):
        PretrainedEncoder(f"local-dir:{tmp_path / 'absent'}")


def test_weights_that_cannot_be_fetched_say_how_to_work_offline(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ConfigError, match="local-dir:FOLDER"):
        PretrainedEncoder(SMALL)
