"""Which run, and which weights, the user means by RUN."""

import logging
from dataclasses import replace
from pathlib import Path

from roadsweep.errors import ConfigError, FolderError
from roadsweep.formats.images import is_crop
from roadsweep.runs.run import RunFolder
from roadsweep.runs.standings import standing_of, winner_of
from roadsweep.runs.sweep import SweepFolder
from roadsweep.training.checkpoint import TrainedModel, load_model

log = logging.getLogger(__name__)


def chosen_path(path: Path) -> Path:
    """A run's folder or a checkpoint as it stands. For a sweep: its winner's first seed, retrained if it was."""
    folder = SweepFolder(path)
    if not folder.exists():
        return path
    sweep = folder.read()
    standings = [standing_of(folder, trial) for trial in sweep.trials]
    if not (winner := winner_of(sweep, standings)):
        raise FolderError(
            f"{path} has no winner yet, or its scores do not compare. "
            "Let it go on, or give the folder of one of its runs."
        )
    twins = [each for each in standings if each.trial.role == "retrained" and each.trial.params == winner.trial.params]
    retrained = [twin for twin in twins if twin.status == "complete"]
    run: RunFolder = (retrained or [winner])[0].runs[0][0]
    log.info("The sweep's %s is %s", "retrained winner" if retrained else "winner", run.path)
    return run.path


def chosen_model(path: Path, crop: list[float] | None, post_processing: str | None) -> TrainedModel:
    """The model at `path`, with `crop` in place of the crop that it was trained with."""
    model = load_model(path)
    refuse_options(model, "steering", crop=crop)
    refuse_options(model, "depth", post_processing=post_processing)
    if crop is None:
        return model
    if not is_crop(*crop):
        raise ConfigError("--crop takes two fractions of the height, together below 1.")
    preprocessing = model.card.preprocessing | {"crop_top": crop[0], "crop_bottom": crop[1]}
    return replace(model, card=replace(model.card, preprocessing=preprocessing))


def refuse_options(model: TrainedModel, task: str, **options: object) -> None:
    """`options` are for models of `task` alone, and are None unless the user gave them."""
    for name, value in options.items():
        if value is not None and model.card.task != task:
            raise ConfigError(
                f"--{name.replace('_', '-')} is for {task} models, and this one is for {model.card.task}."
            )
