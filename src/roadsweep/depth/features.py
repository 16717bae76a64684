"""A frozen encoder's features of stereo pairs, computed once for all epochs, seeds, folds and trials."""

import hashlib

import numpy as np
import torch
from numpy.typing import NDArray

from roadsweep.data.cache import cached_array, take
from roadsweep.networks.frozen_depth import FrozenDepth
from roadsweep.networks.inputs import unit_range
from roadsweep.networks.pretrained import PretrainedEncoder

_VERSION = 1  # raise it when the same weights would give other features


def cached_features(network: FrozenDepth, frames: NDArray[np.uint8]) -> NDArray[np.float16]:
    """(2 × pairs, h, w, C) for frames (2 × pairs, H, W, 3): of each left view, then of its right view in a mirror."""

    def encode(view: int) -> NDArray[np.float32]:
        image = unit_range(torch.from_numpy(take(frames, np.array([view]))))
        with torch.inference_mode():
            return network.encode(image.flip(-1) if view % 2 else image)[0].numpy()

    pixels = hashlib.sha256()
    for view in np.arange(len(frames))[:, None]:
        pixels.update(take(frames, view).tobytes())
    key = f"features{_VERSION} {_encoder_hash(network.encoder)} {frames.shape} {pixels.hexdigest()}"
    shape, label = (len(frames), *encode(0).shape), f"features of {len(frames):,} frames"
    return cached_array(key, shape, np.float16, encode, label, threads=1)[0]  # torch has threads of its own


def _encoder_hash(encoder: PretrainedEncoder) -> str:
    """Of its weights, and of what it makes of them: two choices of layers may keep the same ones."""
    digest = hashlib.sha256(f"{encoder.name} {encoder.arguments}".encode())
    for weights in encoder.state_dict().values():
        digest.update(weights.numpy().tobytes())
    return digest.hexdigest()
