"""`roadsweep inspect`: what a data set holds, and whether training would take it."""

from pathlib import Path

from roadsweep.errors import DataError
from roadsweep.formats.faults import damage_error, list_faults
from roadsweep.formats.recognition import STEREO_FORMATS, find_recordings, no_recording_error
from roadsweep.reports.inspection import write_inspection
from roadsweep.runs.settings import escaped
from roadsweep.runs.targets import build_task
from roadsweep.training.command import quoted
from roadsweep.training.composition import composed

PAGE = "inspection.html"
SKIPPED_SHOWN = 10


def inspect_data(path: Path, overrides: list[str], out: Path, config_dir: Path | None = None) -> None:
    """Print a summary and write a page into the folder `out`, then raise what training would raise."""
    chosen = [override.removeprefix("data=") for override in overrides if override.startswith("data=")]
    name = chosen[-1] if chosen else recognise(path)
    model = "vgg_aspp" if name in STEREO_FORMATS else "pilotnet"  # a model brings its task
    root = quoted(escaped(str(path)))
    config = composed([f"model={model}", f"data={name}", f"data.root={root}", *overrides], config_dir)
    settings = config["data"]
    inspection = build_task(config["task"]).inspect(settings)
    refusals = list(inspection.refusals)
    notes = [str(refusal) for refusal in refusals]
    if inspection.faults and not settings["skip_damaged"]:
        refusals.append(damage_error(inspection.faults))
        notes.append("Mend the faults listed below, or leave their frames out with data.skip_damaged=true")

    write_inspection(out / PAGE, settings["root"], inspection, notes)
    print(*inspection.summary, *(f"Warning: {text}" for text in inspection.warnings), sep="\n")
    if inspection.faults and settings["skip_damaged"]:
        print(f"Skipped:\n{list_faults(inspection.faults, SKIPPED_SHOWN)}")
    print(f"Page: {out / PAGE}")
    if refusals:
        raise DataError("\n".join(map(str, refusals)))


def recognise(path: Path) -> str:
    """The `data=` name for the recordings at `path`."""
    formats = [recording.format for recording in find_recordings(path)]
    if not formats:
        raise no_recording_error(path)
    # Any list of images passes for steering_csv, KITTI's pair lists too, and a drive may have left and right folders.
    found = min(formats, key=lambda format: (format == "steering_csv", format in STEREO_FORMATS))
    return "donkey" if found == "donkey_v1" else found  # whose reader explains how to convert it
