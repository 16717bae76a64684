import numpy as np
import pytest
import torch

from roadsweep.data.cache import entries
from roadsweep.depth.features import cached_features
from roadsweep.networks import FrozenDepth
from tests.training.runs import TINY_DEPTH, curves, run

TINY_ENCODER = ["model=frozen_depth", "model.encoder=test_vit", "model.layers=[0,1]", "model.pretrained=false"]
FRAMES = np.random.default_rng(0).integers(0, 256, (4, 32, 64, 3), np.uint8)


def network(seed=0, layers=(0, 1)):
    torch.manual_seed(seed)
    return FrozenDepth("test_vit", pretrained=False, layers=layers)


def kept():
    return sum(entry.label.startswith("features") for entry in entries())


@pytest.mark.parametrize("loss", ["loss=hinted", "loss=stereo"])
def test_cached_features_train_as_the_encoder_itself_does(tmp_path, monkeypatch, loss):
    monkeypatch.setenv("ROADSWEEP_CACHE", str(tmp_path / "cache"))
    settings = [*TINY_DEPTH, *TINY_ENCODER, loss, "data.source.pairs=8", "data.protocol=null", "optimizer.lr=0.01"]
    settings += ["augment=stereo_mirror", "trainer.max_epochs=2"]
    # A second change that changes nothing keeps the features from being cached.
    run(tmp_path / "plain", *settings, "+augment.idle._target_=roadsweep.training.augment.Chain")
    assert kept() == 0
    run(tmp_path / "cached", *settings)
    assert kept() == 1
    np.testing.assert_allclose(curves(tmp_path / "cached"), curves(tmp_path / "plain"), rtol=0.01)  # kept in float16


def test_features_are_shared_unless_the_frames_or_the_encoder_differ():
    before, first = kept(), cached_features(network(), FRAMES)
    trained = network()
    torch.nn.init.ones_(trained.head.weight)
    np.testing.assert_array_equal(cached_features(trained, FRAMES.copy()), first)
    assert kept() == before + 1
    for other, frames in (network(seed=1), FRAMES), (network(), FRAMES[::-1]):
        assert not np.array_equal(cached_features(other, frames), first)
    assert not np.array_equal(*(cached_features(network(layers=(layer, 2)), FRAMES) for layer in (0, 1)))
