"""A trained model, opened without running any code that its files choose."""

from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import nn

from roadsweep.errors import ConfigError, DataError
from roadsweep.runs.code import edited_code_error, edited_modules, module_hashes, require_current_imports
from roadsweep.runs.targets import build_task, require_trusted, targets_in
from roadsweep.task import Task
from roadsweep.training.checkpoint import CARD_KEY, Card, chosen_checkpoint, read_checkpoint, rebuilt_network, run_of

if TYPE_CHECKING:
    from roadsweep.inference.predictor import Predictor


@dataclass(frozen=True, repr=False)
class Model:
    """A network with its weights, and the card that says what it takes and gives."""

    network: nn.Module  # in eval mode, and on the CPU until it is moved
    card: Card
    task: Task
    epoch: int  # of the weights, counted from 1
    checkpoint: Path

    def __repr__(self) -> str:
        return f"Model({self.card.network['_target_']}, {self.card.task}, epoch {self.epoch}, {self.checkpoint})"

    def predict(self, frames: ArrayLike, **options: Any) -> dict[str, NDArray]:
        """The outputs for uint8 RGB frames (N, H, W, 3) in time order, of any size: an array of N rows under each name.

        `options` are those of `roadsweep predict` for this task, such as `crop=(0.3, 0.1)`.
        """
        images = np.asarray(frames)
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[-1] != 3 or not images.size:
            raise DataError(
                f"Frames must be uint8 RGB of shape (N, H, W, 3), not {images.dtype} of shape {images.shape}. "
                "For one image, give image[None]."
            )
        return self.predictor(**options).predict(images)

    def predictor(self, **options: Any) -> "Predictor":
        """The task's predictor for this model. Options that are None count as not given."""
        make = self.task.predictor_class()
        given = {name: value for name, value in options.items() if value is not None}
        for name in given:
            if name not in signature(make).parameters:
                raise ConfigError(f"--{name.replace('_', '-')} is not an option for {self.card.task} models.")
        return make(self, **given).eval()


def load_model(path: Path, accept_code: bool = False) -> Model:
    """From a checkpoint, a run's folder, or a sweep's for its winner.

    `accept_code` runs the code that it names as it is now, though it is unknown here or was edited after training.
    """
    file = chosen_checkpoint(path)
    checkpoint = read_checkpoint(file)
    card = Card(**checkpoint[CARD_KEY])
    require_unchanged_code([card.task_settings, card.network], file, accept_code)
    return Model(rebuilt_network(checkpoint, file), card, build_task(card.task_settings), checkpoint["epoch"] + 1, file)


def require_unchanged_code(settings: Any, checkpoint: Path, accept_code: bool) -> None:
    """Refuse stored settings that name code which the user has not chosen, or has edited since the run began."""
    require_trusted(settings, checkpoint, accept_code)
    if accept_code:
        return
    run = run_of(checkpoint)
    if run and (edited := edited_modules(run.read().code, module_hashes(targets_in(settings)))):
        raise edited_code_error(run.path, edited, "--accept-code (in Python, accept_code=True)")
    require_current_imports(settings)
