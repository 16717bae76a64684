"""Any of timm's backbones as an encoder, at any input size, and safe to rebuild from a stranger's checkpoint."""

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.errors import ConfigError, ShapeError, require_extra
from roadsweep.networks.kernels.convolution import adopt_convolutions

# Beginnings of the arguments by which timm would read files, fetch weights or return something other than features.
_RESERVED = ("pretrained", "checkpoint", "cache_dir", "feature_c", "features_only", "in_chans", "device", "dtype")
# How vision transformers and Swins are told to take other sizes than the one that they were trained at.
_ANY_SIZE = {"dynamic_img_size": True, "strict_img_size": False}
_SIZE_COMPLAINT = re.compile("[Ss]izes? of tensor|invalid for input of size|Kernel size|size is too small|divisible")


class PretrainedEncoder(nn.Module):
    """Feature maps, finest first, of `channels` channels at about `strides`.

    `name` is timm's: `resnet18.a1_in1k`, `hf-hub:OWNER/MODEL`, or `local-dir:FOLDER` for a copy of a model's
    config.json and weights. `arguments` are plain values for timm's model, such as `{"drop_path_rate": 0.1}`.
    Without `pretrained`, no weights are read and no connection is made, whatever the name and the arguments.

    A transformer gets the images resized: to whole patches where it can take any size, else to its `img_size`.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool = True, arguments: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        require_extra("pretrained", "timm")
        arguments = {} if arguments is None else arguments
        if not isinstance(arguments, Mapping):
            raise ConfigError("model.encoder_args takes names and values: +model.encoder_args.drop_path_rate=0.1.")
        _check_argument("model.encoder_args", arguments)
        source = name if pretrained else _offline_name(name)

        random_state = torch.get_rng_state()
        body = _create(source, pretrained, arguments)
        self.fixed_size: tuple[int, int] | None = None
        self.size_multiple = 1
        if body.pretrained_cfg.get("fixed_input_size"):
            if any_size := _any_size_argument(source, arguments):
                torch.set_rng_state(random_state)  # the same seed gives the same weights as one build would
                body = _create(source, pretrained, {**arguments, **any_size})
                self.size_multiple = body.feature_info.reduction()[-1]
            elif "img_size" in arguments or not _takes_other_sizes(body):
                size = arguments.get("img_size") or body.pretrained_cfg["input_size"][1:]
                self.fixed_size = (size, size) if isinstance(size, int) else (size[0], size[1])

        adopt_convolutions(body)
        self.name, self.arguments, self.body = name, dict(arguments), body
        self.channels_last = getattr(body, "output_fmt", None) == "NHWC"
        self.channels: list[int] = body.feature_info.channels()
        self.strides: list[int] = body.feature_info.reduction()
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(body.pretrained_cfg[statistic]).view(3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        """Images (N, 3, H, W) in [0, 1] → maps (N, C, h, w)."""
        multiple = self.size_multiple
        height, width = (max((side + multiple // 2) // multiple, 1) * multiple for side in images.shape[2:])
        images = resized(images, self.fixed_size or (height, width))
        try:
            features = self.body((images - self.mean) / self.std)
        except (RuntimeError, AssertionError) as error:
            if not _SIZE_COMPLAINT.search(str(error)):
                raise
            raise ShapeError(
                f"The encoder {self.name} cannot take {height}×{width} images: {error}\n"
                "Set data.height and data.width to larger multiples of 32."
            ) from error
        return [maps.permute(0, 3, 1, 2) if self.channels_last else maps for maps in features]


def resized(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """(N, C, H, W), interpolated to the height and width `size` unless it has them."""
    return maps if maps.shape[2:] == size else F.interpolate(maps, size, mode="bilinear")


def _create(name: str, pretrained: bool, arguments: Mapping[str, Any]) -> Any:
    import timm

    try:
        return timm.create_model(name, pretrained=pretrained, features_only=True, **arguments)
    except OSError as error:
        raise ConfigError(
            f"Cannot fetch the encoder {name}: {error}\n"
            "Without a connection, copy its config.json and weights to a folder and name it as local-dir:FOLDER."
        ) from error
    except (RuntimeError, ValueError, TypeError, LookupError, AssertionError) as error:
        remedy = "Name one of timm.list_models(pretrained=True), such as resnet18.a1_in1k"
        if arguments:
            remedy += ", and give model.encoder_args only what that model takes"
        raise ConfigError(f"Cannot build the encoder {name}: {error}\n{remedy}.") from error


def _takes_other_sizes(body: nn.Module) -> bool:
    """timm calls some models' size fixed that is not, such as XCiT's. Those get the images as they are."""
    try:
        with torch.no_grad():
            body.eval()(torch.zeros(1, 3, 96, 160))
    except (RuntimeError, AssertionError, ValueError, IndexError):
        return False
    finally:
        body.train()
    return True


def _any_size_argument(name: str, arguments: Mapping[str, Any]) -> dict[str, bool]:
    """The one of `_ANY_SIZE` that the model's class names, unless the user has chosen a size or refused it."""
    import timm

    if "img_size" in arguments:
        return {}
    with torch.random.fork_rng(devices=[]):
        model = timm.create_model(name, **arguments)  # the feature extractor does not keep the model's class
    classes = type(model).__mro__[:-1]  # `object` has no signature
    accepted = {key for model_class in classes for key in inspect.signature(model_class).parameters}
    for key, value in _ANY_SIZE.items():
        if key in accepted and arguments.get(key, value) == value:
            return {key: value}
    return {}


def _check_argument(key: str, value: Any) -> None:
    """Refused in training too, so that every checkpoint that training writes can be opened."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            if str(name).startswith(_RESERVED):
                raise ConfigError(
                    f"{key}.{name} cannot be set. For weights of your own, use model.encoder=local-dir:FOLDER."
                )
            _check_argument(f"{key}.{name}", item)
    elif isinstance(value, list | tuple):
        for item in value:
            _check_argument(key, item)
    elif not isinstance(value, bool | int | float | str | None):
        raise ConfigError(f"{key} must be a number, a word or a list, not a {type(value).__name__}.")


def _offline_name(name: str) -> str:
    """A name for the same architecture that needs no connection: timm would fetch a hub model's config.json."""
    if ":" not in name or name.startswith("local-dir:"):
        return name
    if hub := re.fullmatch(r"hf[-_]hub:([\w.-]+)/([\w.-]+)(?:@([\w/.-]+))?", name):
        from huggingface_hub import try_to_load_from_cache

        owner, model, revision = hub.groups()
        with suppress(ValueError):  # not a valid name on the hub
            config = try_to_load_from_cache(f"{owner}/{model}", "config.json", revision=revision)
            if isinstance(config, str):
                return f"local-dir:{Path(config).parent}"
        if owner == "timm":  # whose repositories are named as its own models
            return model
    raise ConfigError(
        f"The encoder {name} is not on this machine, and nothing is fetched for a checkpoint or with "
        "model.pretrained=false. If you trust it, first run `hf download OWNER/MODEL config.json` with its name."
    )
