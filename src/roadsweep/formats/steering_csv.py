"""Any table of images and angles. Its columns, unit and sign come from the config and are never guessed."""

import os
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.columns import AngleUnit, Column, Columns, check_choice, parse_frame_number
from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.faults import Fault
from roadsweep.formats.images import AmbiguousOrderError, with_padded_fractions
from roadsweep.formats.label_text import IMAGE_NAME
from roadsweep.formats.table import Table

EXAMPLE = (
    "data=steering_csv data.source.image_column=NAME data.source.angle_column=NAME "
    "data.source.unit=radians|degrees|normalized data.source.positive=right|left"
)
_NUMBERED_NAME = re.compile(r"(.*\D|)(\d+)\D*")
_SHUFFLED = 1 / 3  # time runs backwards in half the steps of a shuffled table, and in few when a clock restarts
_ROUGHER = 1.5  # angles that jump so many times as far from frame to frame are in the wrong order
_FEWEST_TO_JUDGE = 20  # rows, for their angles to say anything of their order
_BETWEEN_IMAGES = re.compile(rf"({IMAGE_NAME.pattern})[\s;|,]+(?=.*{IMAGE_NAME.pattern})", re.IGNORECASE)


def read(
    labels: Path,
    *,
    image_column: Column,
    angle_column: Column,
    unit: str,
    positive: str,
    full_lock_degrees: float | None = None,
    time_column: Column | None = None,
    time_unit: str | None = None,
    speed_column: Column | None = None,
    speed_unit: str | None = None,
    throttle_column: Column | None = None,
    image_folder: str | None = None,
    order: str | None = None,
) -> Drive:
    """One table as a drive. conf/data/steering_csv.yaml explains the options."""
    if order is not None:
        check_choice("order", order, ["table", "names"])
    angle_unit, table = AngleUnit(unit, positive, full_lock_degrees), Table(labels, may_number_frames=True)
    wanted = {"image": image_column, "angle": angle_column, "time": time_column}
    wanted |= {"speed": speed_column, "throttle": throttle_column}
    columns = Columns(table, wanted, angle_unit, time_unit, speed_unit)

    def images_in(cell: str) -> list[str]:
        """A cell may list several cameras' images, as in `front_1.png;rear_1.png`."""
        if table.names_images:
            return _BETWEEN_IMAGES.sub("\\1\n", cell).split("\n")
        return [str(parse_frame_number(cell))]

    found_folder = ""
    if image_folder is None:
        first_names = []
        for row in table.sample:
            with suppress(ValueError, IndexError):  # damage is listed below
                first_names.append(images_in(row[columns.places["image"]])[0])
        found_folder = _folder_holding(first_names, labels)
    finder = FrameFinder(labels.parent / Path(str(image_folder or found_folder)).expanduser())
    further_images = 0

    def parse(text: str) -> Label:
        nonlocal further_images
        cells = columns.cells(text)
        image, *others = images_in(cells["image"])
        further_images += len(others)
        for other in others:
            finder.set_aside(other)
        return columns.label(image, cells)

    builder = DriveBuilder(labels, finder)
    builder.read(labels, table.lines, parse)
    notes = angle_unit.notes
    if found_folder:
        builder.warnings.append(f"its images were found in {found_folder}/. To choose, set data.source.image_folder.")
    if further_images:
        notes["further_images"] = further_images
        builder.warnings.append(
            f"only the first image of each cell is read; the rest are left out ({further_images:,})."
        )

    rows, builder.numbers, against_numbers = _recording_order(builder, labels, order)
    if against_numbers:
        notes["numbers_out_of_order"] = True
    drive = builder.build("steering_csv", rows, **notes)
    if builder.written_names and not len(drive):
        hint = Fault(labels, None, "none of its images was found; if they lie elsewhere, set data.source.image_folder")
        return replace(drive, faults=[hint, *drive.faults])
    return drive


def _folder_holding(images: list[str], labels: Path) -> str:
    """The one folder beside the table that has these images, or an empty name if their own paths lead to them."""
    if not images or any(map(FrameFinder(labels.parent).has, images)):
        return ""
    with os.scandir(labels.parent) as entries:
        folders = sorted(entry.name for entry in entries if entry.is_dir() and not entry.name.startswith("."))
    holders = [folder for folder in folders if any(map(FrameFinder(labels.parent / folder).has, images))]
    if len(holders) > 1:
        raise DataError(
            f"The images of {labels} may be those in any of {', '.join(holders)}. "
            f"Choose one, as in data.source.image_folder={holders[0]}"
        )
    return holders[0] if holders else ""


def _recording_order(builder: DriveBuilder, labels: Path, chosen: str | None) -> tuple[np.ndarray, array, bool]:
    """The rows in order, a counter that skips at each gap, and whether the names' plain numbers give another order."""
    parts = [name.replace("\\", "/").rpartition("/") for name in builder.written_names]
    indices: dict[str, int] = {}
    folders = np.array([indices.setdefault(folder, len(indices)) for folder, _, _ in parts], np.int64)
    names = [name[:255] for _, _, name in parts]
    times, angles = np.asarray(builder.times), np.asarray(builder.angles)

    plain_numbers = _name_numbers(names)
    numbers = None if plain_numbers is None or chosen == "table" else _clock_numbers(names)
    if numbers is None and chosen == "names":
        raise DataError(f"The names in {labels} hold no one number to sort by. Use +data.source.order=table.")
    by_table = np.argsort(folders, kind="stable")
    order = by_table if numbers is None else np.lexsort((numbers, folders))
    counts_frames = numbers is not None and len(order) > 1 and np.median(np.diff(numbers[order])) == 1
    if not (chosen or counts_frames):  # the numbers may be no clock
        if len(times) < 2:
            _check_smoothness(angles[order], angles[by_table], labels)
        elif _backward_share(times[by_table]) < _backward_share(times[order]):
            order = by_table

    gaps = np.diff(folders[order]) != 0
    against_numbers = plain_numbers is not None and not np.array_equal(order, np.lexsort((plain_numbers, folders)))
    if len(times) > 1 and not chosen and _backward_share(times[order]) > _SHUFFLED:
        order = np.lexsort((times, folders))
    elif numbers is not None and counts_frames:
        gaps |= np.diff(numbers[order]) != 1  # a missing number is a missing frame
    counter = np.zeros(len(order), np.int64)
    counter[order[1:]] = np.cumsum(np.where(gaps, 2, 1))
    return order, array("q", counter.tobytes()), against_numbers


def _clock_numbers(names: Sequence[str]) -> np.ndarray | None:
    try:
        return _name_numbers(with_padded_fractions(names))
    except AmbiguousOrderError:  # the table's order is then all there is to go by
        return None


def _backward_share(times: np.ndarray) -> float:
    return float(np.mean(np.diff(times) < 0))


def _check_smoothness(by_name: np.ndarray, by_table: np.ndarray, labels: Path) -> None:
    """A wheel turns smoothly, so angles that jump in the names' order show that their numbers may be no clock."""
    steps = np.diff(by_table)
    sorted_by_angle = (steps >= 0).all() or (steps <= 0).all()
    if len(by_table) < _FEWEST_TO_JUDGE or sorted_by_angle:
        return
    if np.abs(np.diff(by_name)).sum() > _ROUGHER * np.abs(steps).sum():
        raise DataError(
            f"The order of the frames in {labels} is ambiguous: the numbers in their names give another order than "
            "the rows, and one in which the angles jump. Add +data.source.order=table or +data.source.order=names."
        )


def _name_numbers(names: Sequence[str]) -> np.ndarray | None:
    """The number in each image's name, if the names differ by nothing else."""
    prefixes, numbers = set(), array("Q")
    for name in names:
        match = _NUMBERED_NAME.fullmatch(name)
        if not match or int(match[2]) >= 2**63:
            return None
        prefixes.add(match[1].lower())
        numbers.append(int(match[2]))
    return np.asarray(numbers, np.int64) if len(prefixes) == 1 else None
