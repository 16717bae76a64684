"""Checkpoints that say what their network is and takes, and open without running pickled code."""

import io
import logging
import pickle
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from roadsweep.errors import ConfigError, FolderError
from roadsweep.migration import FORMAT, READABLE_FORMATS, migrated_card
from roadsweep.runs.files import atomic
from roadsweep.runs.ranking import trial_result, winner_of
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder
from roadsweep.runs.targets import build, locate

log = logging.getLogger(__name__)

CARD_KEY = "roadsweep"


class DamagedCheckpointError(FolderError):
    """A checkpoint is cut short or garbled."""


@dataclass(frozen=True)
class Card:
    """All that using the weights takes, in plain values."""

    task: str  # its name
    task_settings: dict[str, Any]  # its `_target_` and arguments
    network: dict[str, Any]  # likewise
    preprocessing: dict[str, Any]
    units: str  # of the network's output
    baseline: Any  # the trivial baseline's answer
    data: dict[str, Any]  # the training data's description
    format: int = FORMAT


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    """Store Lightning's checkpoint, atomically, unless it holds something that `read_checkpoint` would refuse."""
    # Through memory, because torch.save reports a full disk as a RuntimeError like any other.
    torch.save(checkpoint, buffer := io.BytesIO())
    buffer.seek(0)
    try:
        torch.load(buffer, map_location="meta", weights_only=True)  # which reads no tensor's values
    except pickle.UnpicklingError as error:
        raise ConfigError(
            f"The state of your module, callback or scheduler holds {_refused(error)}, which a checkpoint could not be "
            "read back with safely. Keep to tensors and Python's own numbers, text, lists and dicts: float(x), for one."
        ) from error
    with atomic(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint of any released format, with its card in today's."""
    try:
        content = io.BytesIO(path.read_bytes())  # apart, so that a fault of the disk is not taken for damage
    except FileNotFoundError:
        raise FolderError(f"{path} does not exist. Give a run that has finished at least one epoch.") from None
    try:
        checkpoint = torch.load(content, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
        if isinstance(error, pickle.UnpicklingError) and _is_intact(content):
            raise FolderError(
                f"{path} is intact, but holds {_refused(error)}. Only checkpoints of tensors and plain values are "
                "opened, since others can run code."
            ) from error
        raise DamagedCheckpointError(f"{path} is damaged, or is not a checkpoint. Restore it from a copy.") from error
    if not isinstance(checkpoint, dict) or checkpoint.get(CARD_KEY, {}).get("format") not in READABLE_FORMATS:
        raise FolderError(f"{path} is not a roadsweep checkpoint of a format up to {FORMAT}. If it is newer, upgrade.")
    return checkpoint | {CARD_KEY: migrated_card(checkpoint[CARD_KEY])}


def _refused(error: pickle.UnpicklingError) -> str:
    named = re.search(r"GLOBAL (\S+)", str(error))
    return f"a {named[1]}" if named else "an object"


def _is_intact(content: io.BytesIO) -> bool:
    """By the checksums of the zip archive that a checkpoint is."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(content) as archive:
        return archive.testzip() is None
    return False


def chosen_checkpoint(path: Path) -> Path:
    """The weights that the user means by a checkpoint, a run's folder or a sweep's.

    For a sweep, they are those of its winner's first seed, retrained if it was.
    """
    folder = SweepFolder(path)
    if not folder.exists():
        return RunFolder(path).best_checkpoint if path.is_dir() else path
    sweep = folder.read()
    results = [trial_result(folder, trial) for trial in sweep.trials]
    if not (winner := winner_of(sweep, results)):
        raise FolderError(
            f"{path} has no winner yet, or its scores do not compare. "
            "Let it go on, or give the folder of one of its runs."
        )
    twins = [each for each in results if each.trial.role == "retrained" and each.trial.params == winner.trial.params]
    retrained = [twin for twin in twins if twin.status == "complete"]
    run, _ = (retrained or [winner])[0].runs[0]
    log.info("The sweep's %s is %s", "retrained winner" if retrained else "winner", run.path)
    return run.best_checkpoint


def run_of(checkpoint: Path) -> RunFolder | None:
    """The run in whose folder a checkpoint lies."""
    run = RunFolder(checkpoint.absolute().parent.parent)
    return run if checkpoint.absolute().parent == run.best_checkpoint.parent and run.exists() else None


def load_weights(network: nn.Module, checkpoint: dict[str, Any], path: Path) -> None:
    """Give a network the weights in the checkpoint that was read from `path`."""
    stored: dict[str, Tensor] = checkpoint["state_dict"]
    weights = {name: value for name, value in stored.items() if name.startswith("network.")}
    try:
        nn.ModuleDict({"network": network}).load_state_dict(weights)
    except RuntimeError as error:
        settings = ", ".join(f"{key}={value}" for key, value in checkpoint[CARD_KEY]["network"].items())
        mismatch = str(error).splitlines()[1].strip()[:200]
        raise ConfigError(
            f"The weights in {path} do not fit this network. Give the model that they are of: {settings}.\n{mismatch}"
        ) from error


def rebuilt_network(checkpoint: dict[str, Any], path: Path) -> nn.Module:
    """The checkpoint's network with its weights, on the CPU and in eval mode. The caller must trust its card."""
    settings = _without_downloads(checkpoint[CARD_KEY]["network"])
    target = locate(settings["_target_"])
    if not (isinstance(target, type) and issubclass(target, nn.Module)):
        raise FolderError(f"{path} names {settings['_target_']}, which is not a torch.nn.Module class.")
    network: nn.Module = build({"model": settings}, "model")
    load_weights(network, checkpoint, path)
    return network.eval()


def _without_downloads(setting: Any) -> Any:
    if isinstance(setting, list):
        return [_without_downloads(item) for item in setting]
    if not isinstance(setting, dict):
        return setting
    settings = {key: _without_downloads(value) for key, value in setting.items()}
    target = str(settings.get("_target_", ""))
    is_shipped = target.startswith("roadsweep.")  # these download by default, if a stored file leaves the key out
    if target and ("pretrained" in settings or (is_shipped and "pretrained" in signature(locate(target)).parameters)):
        settings["pretrained"] = False  # the checkpoint has the weights
    return settings
