"""`roadsweep inspect`: what a data set holds, and whether training would take it."""

import re
import shlex
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.faults import damage_error, list_faults
from roadsweep.formats.guesses import GUESSED_FORMATS, guess
from roadsweep.formats.recognition import STEREO_FORMATS, find_recordings, find_unmarked, no_recording_error
from roadsweep.formats.stereo_folder import holds_mixed_pairs
from roadsweep.formats.stereo_video import holds_stereo_video
from roadsweep.formats.table import TABLE_SUFFIXES, is_table_of_numbers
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
    try:
        config = composed([f"model={model}", f"data={name}", f"data.root={root}", *overrides], config_dir)
    except ConfigError:
        if name not in GUESSED_FORMATS or any("data.source." in override for override in overrides):
            raise
        raise _how_to_read(path, name, overrides) from None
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
    if not formats and holds_mixed_pairs(path):
        return "stereo_folder"
    lacks_images = set(formats) == {"stereo_folder"} and not find_unmarked(path, "labelled_names")
    if (formats in ([], ["video_log"]) or lacks_images) and not _has_logs(path) and holds_stereo_video(path):
        return "stereo_video"
    if not formats:
        if unmarked := next((format for format in GUESSED_FORMATS if find_unmarked(path, format)), None):
            return unmarked
        raise no_recording_error(path)
    # Any list of images passes for steering_csv, KITTI's pair lists too, and a drive may have left and right folders.
    if formats == ["steering_csv"] and path.is_file() and is_table_of_numbers(path):
        videos = find_unmarked(path.parent, "video_log")
        return "video_log" if any(video.path.parent == path.parent for video in videos) else "steering_csv"
    return min(formats, key=lambda format: (format == "steering_csv", format in STEREO_FORMATS))


def _has_logs(path: Path) -> bool:
    """Whether a table of numbers lies beside the video `path`, or beside one in that folder."""
    videos = [path] if path.is_file() else [video.path for video in find_unmarked(path, "video_log")]
    beside = (file for folder in {video.parent for video in videos} for file in folder.glob("[!.]*"))
    return any(file.suffix.lower() in TABLE_SUFFIXES and is_table_of_numbers(file) for file in beside)


def _how_to_read(path: Path, format: str, overrides: list[str]) -> DataError:
    """The refusal of files that do not describe themselves, with a command to start from."""
    guessed = guess(path, format)
    settings = [f"data.source.{key}={_as_override(value)}" for key, value in guessed.settings.items()]
    others = [override for override in overrides if not override.startswith("data=")]
    command = shlex.join(["roadsweep", "inspect", str(path), f"data={format}", *settings, *others])
    return DataError(
        "\n".join(guessed.findings) + "\nThese are guesses. Check them, above all the unit and the sign, which the "
        f"page's frames will show. Training takes the same settings, with data.root.\n  {command}"
    )


def _as_override(value: object) -> str:
    return str(value) if re.fullmatch(r"[-\w.*]+", str(value), re.ASCII) else quoted(escaped(str(value)))
