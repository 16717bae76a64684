"""DonkeyCar tubs. v2 has a manifest, catalogs of JSON lines and images/; v1 has a record_N.json for each image."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from roadsweep.errors import DataError
from roadsweep.formats.columns import parse_time
from roadsweep.formats.drive import Drive
from roadsweep.formats.drive_builder import DriveBuilder, FrameFinder, Label
from roadsweep.formats.faults import Fault, excerpt
from roadsweep.formats.label_text import from_normalized, full_lock_radians, label_lines, number_or_nan, parse_angle

VERSION_1_LABELS = "meta.json"  # it stands for a v1 tub's records, though nothing in it is needed
VERSION_1_RECORD = re.compile(r"record_(\d+)\.json")
_VERSION_1_CLOCKS = {"milliseconds": "ms", "timestamp": "iso"}  # with their units. The oldest tubs have neither
_AUTOPILOT_MODES = ("local", "local_angle")  # in these, `user/angle` is the idle stick and not what steered


def read(labels: Path, *, full_lock_degrees: float = 25.0) -> Drive:
    """The records that a person steered. A label of 1 is `full_lock_degrees` to the right."""
    tub = _Tub(labels, full_lock_radians(full_lock_degrees))
    if labels.name == VERSION_1_LABELS:
        tub.read_records(labels.parent)
    else:
        tub.read_catalogs(labels)
    notes = {"full_lock_degrees": full_lock_degrees, "deleted_records": len(tub.deleted)}
    if tub.by_autopilot:
        notes["autopilot_records"] = tub.by_autopilot
        tub.builder.warnings.append(
            f"records that the autopilot steered are left out ({tub.by_autopilot:,}), "
            "since their user/angle did not steer."
        )
    # Records stay in their own order: a car with no clock battery may start each session at an earlier time.
    return tub.builder.build("donkey", None, **notes)


class _Tub:
    """A tub of either version, while it is read."""

    def __init__(self, labels: Path, full_lock: float) -> None:
        self._full_lock = full_lock
        self._finder = FrameFinder(labels.parent, ["images/"])
        self.builder = DriveBuilder(labels, self._finder)
        self.deleted: Collection[int] = ()
        self.by_autopilot = 0
        self._clock: tuple[str, str] | None = "_timestamp_ms", "ms"  # its key in a record, and its unit

    def read_catalogs(self, manifest: Path) -> None:
        catalogs, self.deleted = _read_manifest(manifest)
        for catalog in catalogs:
            if catalog.is_file():
                self.builder.read(catalog, label_lines(catalog), self._parse)
            else:
                self.builder.faults.append(Fault(catalog, None, "the manifest lists this catalog, but it is missing"))
        if unlisted := sorted(path.name for path in set(manifest.parent.glob("[!.]*.catalog")) - set(catalogs)):
            self.builder.warnings.append(f"catalogs that it does not list are left out ({', '.join(unlisted)}).")

    def read_records(self, folder: Path) -> None:
        named = (VERSION_1_RECORD.fullmatch(path.name) for path in folder.iterdir())
        records = sorted((int(name[1]), name[0]) for name in named if name)
        self.deleted = _read_excluded(folder / "exclude.json")
        self._clock = None
        for _, name in records:
            with suppress(ValueError):  # damage is listed below
                first = _record(_whole_text(folder / name))
                clocks = (clock for clock in _VERSION_1_CLOCKS.items() if first.get(clock[0]) is not None)
                self._clock = next(clocks, None)
                break
        for index, name in records:
            self.builder.read(folder / name, [(None, _whole_text(folder / name))], partial(self._parse, index=index))

    def _parse(self, text: str, index: int | None = None) -> Label | None:
        record = _record(text) | ({} if index is None else {"_index": index})
        is_deleted = "__empty__" in record or record.get("_index") in self.deleted
        if is_deleted or record.get("user/mode") in _AUTOPILOT_MODES:
            self.by_autopilot += not is_deleted
            self._finder.set_aside(str(record.get("cam/image_array")))
            return None
        needed = ["cam/image_array", "user/angle", *(self._clock or ())[:1], "_index"]
        if absent := [key for key in needed if record.get(key) is None]:
            raise ValueError(f"the record has no {absent[0]!r}")
        try:
            number = int(record["_index"])
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"not one whole record: {excerpt(text)}") from error
        time = parse_time(str(record[self._clock[0]]), self._clock[1]) if self._clock else None
        angle = from_normalized(parse_angle(str(record["user/angle"])), self._full_lock)
        speed, throttle = (number_or_nan(str(record.get(key))) for key in ("enc/speed", "user/throttle"))
        return Label(str(record["cam/image_array"]), angle, time, number, speed=speed, throttle=throttle)


def _whole_text(path: Path) -> str:
    return " ".join(text for _, text in label_lines(path))


def _read_excluded(path: Path) -> set[int]:
    """The records that were deleted in DonkeyCar's tub editor."""
    try:
        return set(map(int, json.loads(_whole_text(path)))) if path.exists() else set()
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise DataError(f"{path} is damaged. It must list the deleted records, as in [12, 13].") from error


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
