"""`roadsweep predict`: angles or depth maps for any footage, a few frames at a time."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from roadsweep.commands.choice import chosen_model, chosen_path, refuse_options
from roadsweep.commands.footage import open_footage
from roadsweep.commands.predict_depth import COLOURED, METRIC, write_depth
from roadsweep.commands.predict_steering import TABLE, VIDEO, write_angles
from roadsweep.commands.prediction_folder import PredictionFolder
from roadsweep.errors import FolderError
from roadsweep.runs.run import RunFolder
from roadsweep.training.hardware import device_type, reusing_freed_memory


@reusing_freed_memory()
def predict(
    run: Path,
    source: Path,
    out: Path | None = None,
    *,
    skip_damaged: bool = False,
    crop: list[float] | None = None,
    video: bool = False,
    post_processing: str | None = None,
    focal_px: float | None = None,
    baseline_m: float | None = None,
) -> Path:
    """Return the folder that was written to."""
    path = chosen_path(run)
    checkpoint = RunFolder(path).best_checkpoint if path.is_dir() else path
    model = chosen_model(checkpoint, crop, post_processing)
    refuse_options(model, "steering", video=video or None)
    refuse_options(model, "depth", focal_px=focal_px, baseline_m=baseline_m)
    footage = open_footage(source, skip_damaged, model.card.data.get("full_lock_degrees"))
    out = out or Path("outputs/predict", footage.place.resolve().name)
    _keep_apart(footage.place, (out / name for name in (TABLE, VIDEO, COLOURED, METRIC)))
    folder = PredictionFolder(out, model.card.task, checkpoint)

    model.network.to(device_type("auto"))
    with tqdm(footage.frames, total=footage.count, unit="frame", leave=False, disable=None) as counted:
        footage = replace(footage, frames=iter(counted))
        if model.card.task == "steering":
            lines = write_angles(model, footage, folder, video)
        else:
            lines = write_depth(model, footage, folder, post_processing or "none", focal_px, baseline_m)
    if removed := folder.finish():
        lines.append(f"Removed the files that another model had left there ({removed:,} in all)")
    print(*lines, sep="\n")
    return out


def _keep_apart(source: Path, outputs: Iterable[Path]) -> None:
    source = source.resolve()
    for output in map(Path.resolve, outputs):
        if output.is_relative_to(source) or source.is_relative_to(output):
            raise FolderError(f"Writing {output} would change the input, {source}. Choose another folder with --out.")
