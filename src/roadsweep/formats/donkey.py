"""A DonkeyCar v2 tub: manifest.json, catalogs of JSON lines, and images/."""

import json
from pathlib import Path
from typing import Any

from roadsweep.errors import DataError
from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.faults import Fault, excerpt
from roadsweep.formats.label_text import from_normalized, full_lock_radians, label_lines, number_or_nan, parse_angle

_KEYS = ("cam/image_array", "user/angle", "_timestamp_ms", "_index")
_AUTOPILOT_MODES = ("local", "local_angle")  # in these, `user/angle` is the idle stick and not what steered


def read(manifest: Path, *, full_lock_degrees: float = 25.0) -> Drive:
    """The records that a person steered. A label of 1 is `full_lock_degrees` to the right."""
    full_lock = full_lock_radians(full_lock_degrees)
    catalogs, deleted = _read_manifest(manifest)
    finder = FrameFinder(manifest.parent, ["images/"])
    builder = DriveBuilder(manifest, finder)
    by_autopilot = 0

    def parse(text: str) -> Label | None:
        nonlocal by_autopilot
        record = _record(text)
        is_deleted = "__empty__" in record or record.get("_index") in deleted
        if is_deleted or record.get("user/mode") in _AUTOPILOT_MODES:
            by_autopilot += not is_deleted
            finder.set_aside(str(record.get("cam/image_array")))
            return None
        return _label(record, text, full_lock)

    for catalog in catalogs:
        if catalog.is_file():
            builder.read(catalog, label_lines(catalog), parse)
        else:
            builder.faults.append(Fault(catalog, None, "the manifest lists this catalog, but it is missing"))
    notes = {"full_lock_degrees": full_lock_degrees, "deleted_records": len(deleted)}
    if by_autopilot:
        notes["autopilot_records"] = by_autopilot
        builder.warnings.append(
            f"records that the autopilot steered are left out ({by_autopilot:,}), since their user/angle did not steer."
        )
    if unlisted := sorted(path.name for path in set(manifest.parent.glob("[!.]*.catalog")) - set(catalogs)):
        builder.warnings.append(f"catalogs that it does not list are left out ({', '.join(unlisted)}).")
    # Records stay in their own order: a car with no clock battery may start each session at an earlier time.
    return builder.build("donkey", None, **notes)


def version_1_error(folder: Path) -> DataError:
    """The refusal of a v1 tub, with the way to convert it."""
    return DataError(
        f"{folder} is a DonkeyCar v1 tub (record_N.json files, no manifest.json). Convert it in a DonkeyCar checkout "
        "with `python scripts/convert_to_tub_v2.py --tub=OLD --output=NEW`, then use data=donkey data.root=NEW."
    )


def _read_manifest(manifest: Path) -> tuple[list[Path], set[int]]:
    texts = [text for _, text in label_lines(manifest)]
    try:
        contents = json.loads(texts[-1])
        return [manifest.parent / name for name in contents["paths"]], set(contents["deleted_indexes"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise DataError(
            f"{manifest} is damaged, or is not a tub's manifest. Its last line must list the catalogs and the deleted "
            'records, as in {"paths": ["catalog_0.catalog"], "deleted_indexes": []}.'
        ) from error


def _record(text: str) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(text)
        hash(record.get("_index"))  # raises unless it is an object whose index can be looked up
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"not one whole record: {excerpt(text)}") from error
    return record


def _label(record: dict[str, Any], text: str, full_lock: float) -> Label:
    if absent := [key for key in _KEYS if record.get(key) is None]:
        raise ValueError(f"the record has no {absent[0]!r}")
    image, angle, milliseconds, index = (record[key] for key in _KEYS)
    try:
        time, number = int(milliseconds) * 10**6, int(index)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"not one whole record: {excerpt(text)}") from error
    speed, throttle = (number_or_nan(str(record.get(key))) for key in ("enc/speed", "user/throttle"))
    radians = from_normalized(parse_angle(str(angle)), full_lock)
    return Label(str(image), radians, time, number, speed=speed, throttle=throttle)
