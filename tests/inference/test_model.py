import torch

from roadsweep.inference.model import load_model
from roadsweep.training.checkpoint import CARD_KEY, read_checkpoint
from tests.inference.models import write_untrained


def test_a_checkpoint_that_leaves_out_pretrained_downloads_nothing(tmp_path):
    network = {"_target_": "roadsweep.networks.ResnetSteering", "encoder": "resnet10t.no_such_weights"}
    write_untrained(tmp_path / "a.ckpt", network | {"encoder": "resnet10t", "pretrained": False}, 32, 64, 1)
    checkpoint = read_checkpoint(tmp_path / "a.ckpt")
    checkpoint[CARD_KEY]["network"] = network
    torch.save(checkpoint, tmp_path / "a.ckpt")
    assert load_model(tmp_path / "a.ckpt").epoch == 1
