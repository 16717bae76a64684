"""`roadsweep inspect`: what a data set holds, and whether training would take it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from roadsweep.data.steering import SteeringData
from roadsweep.data.stereo import StereoData
from roadsweep.errors import DataError
from roadsweep.formats.drive import damage_error, list_faults
from roadsweep.formats.recognition import STEREO_FORMATS, find_recordings
from roadsweep.reports.inspection import write_inspection
from roadsweep.reports.inspection_steering import inspect_steering
from roadsweep.reports.inspection_stereo import inspect_stereo
from roadsweep.training.config import open_data

PAGE = "inspection.html"
SKIPPED_SHOWN = 10


def recognise(path: str | Path) -> str:
    """The `data=` name for the recordings at `path`."""
    formats = [recording.format for recording in find_recordings(Path(path))]
    if not formats:
        raise DataError(f"{path} holds no recordings in a known layout. Name the format with data=NAME.")
    # Any list of images passes for steering_csv, KITTI's pair lists too, and a drive may have left and right folders.
    found = min(formats, key=lambda format: (format == "steering_csv", format in STEREO_FORMATS))
    return "donkey" if found == "donkey_v1" else found  # whose reader explains how to convert it


def inspect_data(config: dict[str, Any], out: Path) -> None:
    """Print a summary and write a page into the folder `out`, then raise what training would raise."""
    settings = config["data"]
    data, refusals = _open_leniently(config)
    inspection = inspect_stereo(data) if isinstance(data, StereoData) else inspect_steering(data)
    if isinstance(data, StereoData) and settings["check_geometry"] and (error := data.geometry_error()):
        refusals.append(error)
        inspection = replace(inspection, warnings=[text for text in inspection.warnings if text not in str(error)])
    notes = [str(refusal) for refusal in refusals]
    if inspection.faults and not settings["skip_damaged"]:
        refusals.append(damage_error(inspection.faults))
        notes.append("Mend the faults listed below, or leave their frames out with data.skip_damaged=true")

    write_inspection(out / PAGE, settings["root"] or "Synthetic data", inspection, notes)
    print(*inspection.summary, *(f"Warning: {text}" for text in inspection.warnings), sep="\n")
    if inspection.faults and settings["skip_damaged"]:
        print(f"Skipped:\n{list_faults(inspection.faults, SKIPPED_SHOWN)}")
    print(f"Page: {out / PAGE}")
    if refusals:
        raise DataError("\n".join(map(str, refusals)))


def _open_leniently(config: dict[str, Any]) -> tuple[SteeringData | StereoData, list[DataError]]:
    """The data in spite of what would stop training, and what is wrong with its test scenes if they had to go."""

    def opened(**overrides: Any) -> SteeringData | StereoData:
        lenient = {"skip_damaged": True, "check_geometry": False, **overrides}
        return open_data(config | {"data": {key: lenient.get(key, value) for key, value in config["data"].items()}})

    try:
        return opened(), []
    except DataError as error:
        if not config["data"].get("eval_root"):
            raise
        return opened(eval_root=None, eval_list=None), [error]
