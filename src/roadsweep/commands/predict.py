"""`roadsweep predict`: angles or depth maps for any footage, a few frames at a time."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from roadsweep.commands.choice import chosen_model, chosen_path, refuse_options
from roadsweep.commands.footage import open_footage
from roadsweep.commands.predict_depth import write_depth
from roadsweep.commands.predict_steering import write_angles
from roadsweep.errors import FolderError
from roadsweep.training.hardware import device_type

ANGLES, VIDEO, COLOURED, METRIC = "angles.csv", "steering.mp4", "coloured", "depth"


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
    model = chosen_model(chosen_path(run), crop, post_processing)
    refuse_options(model, "steering", video=video or None)
    refuse_options(model, "depth", focal_px=focal_px, baseline_m=baseline_m)
    footage = open_footage(source, skip_damaged, model.card.data.get("full_lock_degrees"))
    out = out or Path("outputs/predict", footage.place.resolve().name)
    _keep_apart(footage.place, (out / name for name in (ANGLES, VIDEO, COLOURED, METRIC)))

    model.network.to(device_type("auto"))
    with tqdm(footage.frames, total=footage.count, unit="frame", leave=False, disable=None) as counted:
        footage = replace(footage, frames=iter(counted))
        if model.card.task == "steering":
            lines = write_angles(model, footage, out / ANGLES, out / VIDEO if video else None)
        else:
            method = post_processing or "none"
            lines = write_depth(model, footage, out / COLOURED, out / METRIC, method, focal_px, baseline_m)
    print(*lines, sep="\n")
    return out


def _keep_apart(source: Path, outputs: Iterable[Path]) -> None:
    source = source.resolve()
    for output in map(Path.resolve, outputs):
        if output.is_relative_to(source) or source.is_relative_to(output):
            raise FolderError(f"Writing {output} would change the input, {source}. Choose another folder with --out.")
