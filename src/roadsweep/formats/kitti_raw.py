"""Pairs from KITTI raw: ROOT/DAY/DRIVE/image_02/data/FRAME.png on the left, image_03 on the right."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE
from roadsweep.formats.images import list_images
from roadsweep.formats.kitti_drives import EVALUATION_DRIVES, TRAINING_DRIVES
from roadsweep.formats.stereo import StereoPair

MAX_LIST_BYTES = 64 << 20
_DRIVE_FOLDERS = "*/*_drive_*_sync"

_DRIVE = r"(\d{4}_\d\d_\d\d_drive_\d{4}_sync)"
_FOLDERS = r"(?:(?!_sync).)*?"  # whatever leads up to a drive, on this machine or another
_TWO_PATHS = re.compile(rf"{_FOLDERS}{_DRIVE}/image_02/data/(\d{{10}})\.{_FOLDERS}\1/image_03/data/\2\.\w+\W*")
_FOLDER_AND_FRAME = re.compile(rf"{_FOLDERS}{_DRIVE}\s+(\d{{1,10}})\s+[lr]")
_SCANS = "velodyne_points/data"


def read_kitti(
    root: str | Path, protocol: str | None = "kitti2015", pair_list: str | Path | None = None
) -> list[StereoPair]:
    """Training pairs that hold none of the protocol's evaluation scenes: those listed, or all that it allows."""
    check_protocol(protocol)
    root = Path(root)
    if not (drives := find_drives(root)):
        raise DataError(
            f"{root} holds no KITTI raw drive, such as 2011_09_26/2011_09_26_drive_0001_sync. Set data.root to the "
            "folder above the days. For a left and a right folder, use data=stereo_folder."
        )
    if pair_list is not None:
        pairs = read_pair_list(root, Path(pair_list).expanduser())
        if protocol and (leaked := sorted({pair.clip for pair in pairs} & EVALUATION_DRIVES[protocol])):
            raise DataError(
                f"{pair_list} overlaps the evaluation scenes of data.protocol={protocol}, which come from "
                f"{', '.join(leaked)}. Remove those drives from the list, or leave the list out to train on every "
                "drive that the protocol allows."
            )
        return pairs
    allowed = [drive for drive in drives if protocol is None or drive in TRAINING_DRIVES[protocol]]
    if not allowed:
        raise DataError(
            f"data.protocol={protocol} trains on none of the {len(drives)} drives in {root}. Add a drive that it "
            f"allows, such as {min(TRAINING_DRIVES[str(protocol)])}, or set data.protocol=null to train without a test."
        )
    return [pair for drive in allowed for pair in _pairs(root, drive)]


def find_drives(root: Path) -> list[str]:
    return sorted(folder.name for folder in root.glob(_DRIVE_FOLDERS) if folder.is_dir())


def read_pair_list(root: Path, pair_list: Path) -> list[StereoPair]:
    """The listed pairs, once each and in time order, as PNG or JPEG according to what is on disk.

    Lines are in the form of monodepth (two paths) or of monodepth2 (a drive, a frame and a side).
    """
    if not pair_list.is_file() or pair_list.stat().st_size > MAX_LIST_BYTES:
        raise DataError(f"{pair_list} is not a list of pairs: it is missing, or over {MAX_LIST_BYTES >> 20} MB.")
    frames = defaultdict(set)
    for number, line in enumerate(pair_list.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        line = line.strip().replace("\\", "/")
        if not line or line.startswith("#"):
            continue
        if not (match := _TWO_PATHS.fullmatch(line) or _FOLDER_AND_FRAME.fullmatch(line)):
            raise DataError(
                f"{pair_list}, line {number}: {line[:200]!r} is not a pair. In UTF-8 text, write the path of a frame "
                "in DAY/DRIVE/image_02/data and then that of the same frame in image_03, or 'DAY/DRIVE FRAME l'."
            )
        frames[match[1]].add(match[2].zfill(10))
    if not frames:
        raise DataError(f"{pair_list} lists no pairs.")
    return [pair for drive in sorted(frames) for pair in _pairs(root, drive, frames[drive])]


def check_protocol(protocol: str | None) -> None:
    if protocol is not None and protocol not in TRAINING_DRIVES:
        raise ConfigError(f"data.protocol={protocol} is unknown. Choose {', '.join(TRAINING_DRIVES)} or null.")


def scan_path(pair: StereoPair) -> Path:
    """Where a KITTI raw pair's laser scan belongs, whether or not it was downloaded."""
    return pair.left.parents[2] / _SCANS / f"{pair.left.stem}.bin"


def _pairs(root: Path, drive: str, frames: Iterable[str] | None = None) -> list[StereoPair]:
    """The given frames of a drive, or all. Each folder is listed once, which spares a shared disk many look-ups."""
    folder = root / drive[: len("2011_09_26")] / drive
    sides = folder / "image_02/data", folder / "image_03/data"
    if frames is None and not all(side.is_dir() for side in sides):
        raise DataError(f"{folder} needs both image_02/data and image_03/data. Unpack the drive again, or remove it.")
    # KITTI ships PNG, and the published lists name the JPEG copies that many people keep instead. PNG sorts last.
    lefts, rights = ({path.stem: path for path in list_images(side)} if side.is_dir() else {} for side in sides)
    calibration = folder.with_name(CAMERA_FILE) if folder.with_name(CAMERA_FILE).is_file() else None
    scans = {path.stem: path for path in (folder / _SCANS).glob("*.bin")} if calibration else {}
    return [
        StereoPair(
            left=lefts.get(frame) or sides[0] / f"{frame}.png",
            right=rights.get(frame) or sides[1] / f"{frame}.png",
            clip=drive,
            calibration=calibration,
            scan=scans.get(frame),
        )
        for frame in sorted(lefts.keys() | rights.keys() if frames is None else frames)
    ]
