import timm
import torch

from roadsweep.inference.model import load_model
from roadsweep.training.checkpoint import CARD_KEY, read_checkpoint
from tests.inference.models import write_untrained


def test_a_checkpoint_that_leaves_out_pretrained_downloads_nothing(tmp_path, monkeypatch):
    network = {"_target_": "roadsweep.networks.ResnetSteering", "encoder": "resnet10t", "pretrained": False}
    checkpoint = read_checkpoint(write_untrained(tmp_path / "a.ckpt", network, 32, 64, 1))
    del checkpoint[CARD_KEY]["network"]["pretrained"]
    torch.save(checkpoint, tmp_path / "a.ckpt")
    asked, create = [], timm.create_model

    def create_offline(name, pretrained, **arguments):
        asked.append(pretrained)
        return create(name, pretrained=False, **arguments)

    monkeypatch.setattr(timm, "create_model", create_offline)
    load_model(tmp_path / "a.ckpt")
    assert asked == [False]
