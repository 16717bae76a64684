"""A DonkeyCar v2 tub: manifest.json, catalogs of JSON lines, and images/."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from roadsweep.errors import DataError
from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, Label
from roadsweep.formats.faults import Fault
from roadsweep.formats.frame_finder import FrameFinder
from roadsweep.formats.label_text import excerpt, full_lock_radians, label_lines, parse_angle

_KEYS = ("cam/image_array", "user/angle", "_timestamp_ms", "_index")


def read(manifest: Path, *, full_lock_degrees: float = 25.0) -> Drive:
    full_lock = full_lock_radians(full_lock_degrees)
    catalogs, deleted = _read_manifest(manifest)
    builder = DriveBuilder(manifest, FrameFinder(manifest.parent, ["images/"]))
    for catalog in catalogs:
        if catalog.is_file():
            builder.read(catalog, label_lines(catalog), partial(_parse, deleted=deleted, full_lock=full_lock))
        else:
            builder.faults.append(Fault(catalog, None, "the manifest lists this catalog, but it is missing"))
    # Records stay in their own order: a car with no clock battery may start each session at an earlier time.
    return builder.build("donkey", full_lock_degrees=full_lock_degrees, deleted_records=len(deleted))


def version_1_error(folder: Path) -> DataError:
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


def _parse(text: str, deleted: set[int], full_lock: float) -> Label | None:
    try:
        record: dict[str, Any] = json.loads(text)
        if "__empty__" in record or record.get("_index") in deleted:
            return None
        if absent := [key for key in _KEYS if record.get(key) is None]:
            raise KeyError(absent[0])
        image, angle, milliseconds, index = (record[key] for key in _KEYS)
        time, number = int(milliseconds) * 10**6, int(index)
    except KeyError as error:
        raise ValueError(f"the record has no {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"not one whole record: {excerpt(text)}") from error
    return Label(str(image), parse_angle(str(angle)) * full_lock, time, number)
