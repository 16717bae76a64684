import pytest
import timm
import torch
from timm.models import save_for_hf

from roadsweep.errors import ConfigError, ShapeError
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


def test_arguments_reach_the_model():
    assert PretrainedEncoder("test_vit", False, {"embed_dim": 16}).channels == [16] * 3
    with pytest.raises(ConfigError, match=r"no_such_argument.*\n.*model\.encoder_args"):
        PretrainedEncoder("test_resnet", False, {"no_such_argument": 1})


@torch.no_grad()
@pytest.mark.parametrize(("name", "size"), [("test_vit", (160, 160)), ("xcit_nano_12_p16_224", (33, 100))])
def test_a_size_that_timms_model_takes_gives_its_numbers_for_the_same_seed(name, size):
    images = torch.rand(1, 3, *size)
    torch.manual_seed(0)
    original = timm.create_model(name, features_only=True).eval()
    torch.manual_seed(0)
    encoder = PretrainedEncoder(name, pretrained=False).eval()
    assert torch.equal(encoder(images)[-1], original((images - encoder.mean) / encoder.std)[-1])


def test_a_size_that_the_backbone_cannot_take_is_named():
    with pytest.raises(ShapeError, match="dla46_c cannot take 66×200"):
        PretrainedEncoder("dla46_c", pretrained=False)(torch.rand(2, 3, 66, 200))


@pytest.mark.parametrize(
    "arguments",
    [
        {"checkpoint_path": "weights.pth"},
        {"pretrained": True},
        {"pretrained_cfg_overlay": {"file": "weights.pth"}},
        {"block_args": [{"pretrained_cfg": "x"}]},
        {"act_layer": torch.nn.ReLU},
        "checkpoint_path",
    ],
)
def test_arguments_that_load_or_run_something_are_refused(arguments):
    with pytest.raises(ConfigError, match=r"^model\.encoder_args"):
        PretrainedEncoder("test_resnet", False, arguments)


def test_a_hub_name_is_rebuilt_from_this_machine_alone(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *_, **__: pytest.fail("it tried to download"))
    for name in ("hf-hub:owner/model", "HF_HUB:owner/model", "hf-hub:timm/hf-hub:owner/model", "hf-hub:../.."):
        with pytest.raises(ConfigError, match="not on this machine"):
            PretrainedEncoder(name, pretrained=False)

    repository = tmp_path / "models--owner--model"
    save_for_hf(timm.create_model("test_resnet"), repository / "snapshots" / "abc", safe_serialization=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    names = "hf-hub:owner/model", "hf-hub:timm/test_resnet.r160_in1k", "test_resnet"
    assert len({tuple(PretrainedEncoder(name, pretrained=False).state_dict()) for name in names}) == 1
