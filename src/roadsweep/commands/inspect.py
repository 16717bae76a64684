"""`roadsweep inspect`: what a data set holds, and whether training would take it."""

from dataclasses import replace
from pathlib import Path

from roadsweep.commands.data_settings import Settings, build_data, composed_data
from roadsweep.data.stereo_geometry import geometry_error
from roadsweep.errors import DataError
from roadsweep.formats.faults import damage_error, list_faults
from roadsweep.formats.recognition import STEREO_FORMATS, find_recordings
from roadsweep.reports.inspection import Inspection, write_inspection
from roadsweep.reports.inspection_steering import inspect_steering
from roadsweep.reports.inspection_stereo import inspect_stereo
from roadsweep.training.composition import quoted

PAGE = "inspection.html"
SKIPPED_SHOWN = 10


def inspect_data(path: Path, overrides: list[str], out: Path) -> None:
    """Print a summary and write a page into the folder `out`, then raise what training would raise."""
    chosen = [override.removeprefix("data=") for override in overrides if override.startswith("data=")]
    name = chosen[-1] if chosen else recognise(path)
    task = "depth" if name in STEREO_FORMATS else "steering"
    settings = composed_data(task, [f"data={name}", f"data.root={quoted(path)}", *overrides])
    if task == "depth":
        inspection, refusals = _inspect_pairs(settings)
    else:
        inspection, refusals = inspect_steering(build_data(settings, skip_damaged=True)), []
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
        raise DataError(f"{path} holds no recordings in a known layout. Name the format with data=NAME.")
    # Any list of images passes for steering_csv, KITTI's pair lists too, and a drive may have left and right folders.
    found = min(formats, key=lambda format: (format == "steering_csv", format in STEREO_FORMATS))
    return "donkey" if found == "donkey_v1" else found  # whose reader explains how to convert it


def _inspect_pairs(settings: Settings) -> tuple[Inspection, list[DataError]]:
    """The inspection in spite of unusable test scenes or geometry, and the errors that those would give."""
    lenient = settings | {"skip_damaged": True, "check_geometry": False}
    refusals = []
    try:
        data = build_data(lenient)
    except DataError as error:
        if not settings["eval_root"]:
            raise
        data = build_data(lenient, eval_root=None, eval_list=None)
        refusals.append(error)
    inspection = inspect_stereo(data)
    if settings["check_geometry"] and (defects := geometry_error(data.geometries)):
        refusals.append(defects)
        inspection = replace(inspection, warnings=[text for text in inspection.warnings if text not in str(defects)])
    return inspection, refusals
