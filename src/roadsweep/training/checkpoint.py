"""Checkpoints that say what their network is and takes, and open without running pickled code."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_object
from torch import nn

from roadsweep.errors import FolderError
from roadsweep.runs.files import FORMAT, atomic
from roadsweep.runs.run import RunFolder

CARD_KEY = "roadsweep"
UNITS = {"steering": "radians, right positive", "depth": "disparity as a fraction of the image width"}


@dataclass(frozen=True)
class Card:
    """All that using the weights takes, in plain values."""

    task: str
    network: dict[str, Any]  # its `_target_` and arguments
    preprocessing: dict[str, Any]
    units: str
    baseline: Any  # the mean training angle, or a disparity for each image row
    data: dict[str, Any]  # the training data's description, with its camera when that is known
    format: int = FORMAT


@dataclass(frozen=True)
class TrainedModel:
    network: nn.Module  # on the CPU, in eval mode
    card: Card
    epoch: int  # counted from 1


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    # Through memory, because torch.save reports a full disk as a RuntimeError like any other.
    torch.save(checkpoint, buffer := io.BytesIO())
    with atomic(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise FolderError(f"{path} does not exist. Give a run that has finished at least one epoch.") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
        raise FolderError(f"{path} is damaged, or is not a checkpoint. Restore it from a copy.") from error
    if not isinstance(checkpoint, dict) or checkpoint.get(CARD_KEY, {}).get("format") != FORMAT:
        raise FolderError(f"{path} is not a roadsweep checkpoint of format {FORMAT}. If it is newer, upgrade.")
    return checkpoint


def load_model(path: Path) -> TrainedModel:
    """From a checkpoint file, or from a run's folder."""
    checkpoint = read_checkpoint(RunFolder(path).best_checkpoint if path.is_dir() else path)
    card = Card(**checkpoint[CARD_KEY])
    network = _rebuilt(card.network, path)
    weights = {name: value for name, value in checkpoint["state_dict"].items() if name.startswith("network.")}
    nn.ModuleDict({"network": network}).load_state_dict(weights)
    return TrainedModel(network.eval(), card, checkpoint["epoch"] + 1)


def _rebuilt(setting: Any, path: Path) -> Any:
    """Like Hydra's `instantiate`, but a stranger's checkpoint can only name modules, not any function."""
    if isinstance(setting, list):
        return [_rebuilt(item, path) for item in setting]
    if not isinstance(setting, dict):
        return setting
    arguments = {key: _rebuilt(value, path) for key, value in setting.items() if not key.startswith("_")}
    if "_target_" not in setting:
        return arguments
    try:
        target = get_object(setting["_target_"])
    except (ImportError, ValueError):
        raise FolderError(f"{path} needs {setting['_target_']}. Run from the folder that holds its module.") from None
    if not (isinstance(target, type) and issubclass(target, nn.Module)):
        raise FolderError(f"{path} names {setting['_target_']}, which is not a torch.nn.Module class.")
    if "pretrained" in arguments:
        arguments["pretrained"] = False  # the checkpoint has the weights
    return target(**arguments)
