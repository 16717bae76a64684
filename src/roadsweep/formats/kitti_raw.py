"""Pairs from KITTI raw: ROOT/DAY/DRIVE/image_02/data/FRAME.png on the left, image_03 on the right."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import CAMERA_FILE, LASER_FILE
from roadsweep.formats.images import list_images
from roadsweep.formats.stereo import StereoPair, StereoPairs, find_sides, some_of

MAX_LIST_BYTES = 64 << 20
_DRIVE_FOLDER = "*_drive_*_sync"

DRIVE = r"(\d{4}_\d\d_\d\d_drive_\d{4}_sync)"
_FOLDERS = r"(?:(?!_sync).)*?"  # whatever leads up to a drive, on this machine or another
_TWO_PATHS = re.compile(rf"{_FOLDERS}{DRIVE}/image_02/data/(\d{{10}})\.{_FOLDERS}\1/image_03/data/\2\.\w+\W*")
_FOLDER_AND_FRAME = re.compile(rf"{_FOLDERS}{DRIVE}\s+(\d{{1,10}})\s+[lr]")
_CAMERAS = [("image_02", "image_03")]
_SCANS = "velodyne_points/data"


def _drives(numbers_by_day: dict[str, str]) -> frozenset[str]:
    names = []
    for day, numbers in numbers_by_day.items():
        names += [f"{day}_drive_{number:0>4}_sync" for number in numbers.split()]
    return frozenset(names)


# By protocol, after the split lists of Godard et al. 2017 and Eigen et al. 2014.
TRAINING_DRIVES = {
    "kitti2015": _drives(
        {
            "2011_09_26": "1 2 20 23 35 39 48 52 60 61 64 79 86 87 91 93 95 106 113 117",
            "2011_09_28": "1",
            "2011_09_29": "26",
            "2011_09_30": "16 18 20 27 28 33 34",
            "2011_10_03": "27 34 42",
        }
    ),
    "eigen": _drives(
        {
            "2011_09_26": "1 5 11 14 15 17 18 19 22 28 32 35 39 51 57 60 61 70 79 87 91 95 104 113",
            "2011_09_28": "1",
            "2011_09_29": "4 26",
            "2011_09_30": "20 28 33 34",
            "2011_10_03": "34 42",
        }
    ),
}
_EIGEN_TEST_DRIVES = _drives(
    {
        "2011_09_26": "2 9 13 20 23 27 29 36 46 48 52 56 59 64 84 86 93 96 101 106 117",
        "2011_09_28": "2",
        "2011_09_29": "71",
        "2011_09_30": "16 18 27",
        "2011_10_03": "27 47",
    }
)
# Both protocols divide the same 61 drives. KITTI 2015's scenes are renamed frames of those it does not train on.
EVALUATION_DRIVES = {
    "kitti2015": (TRAINING_DRIVES["eigen"] | _EIGEN_TEST_DRIVES) - TRAINING_DRIVES["kitti2015"],
    "eigen": _EIGEN_TEST_DRIVES,
}
# Eigen's frames, with better ground truth.
TRAINING_DRIVES["annotated"], EVALUATION_DRIVES["annotated"] = TRAINING_DRIVES["eigen"], _EIGEN_TEST_DRIVES


def read_kitti(
    root: str | Path, protocol: str | None = "kitti2015", pair_list: str | Path | None = None
) -> StereoPairs:
    """Training pairs that hold none of the protocol's evaluation scenes: those listed, or all that it allows."""
    check_protocol(protocol)
    root = Path(root)
    if not (drives := find_drives(root)):
        raise DataError(
            f"{root} holds no KITTI raw drive, such as 2011_09_26/2011_09_26_drive_0001_sync. Set data.root to the "
            "folder above the days. For other folders of left and right images, use data=stereo_folder."
        )
    if pair_list is None:
        used = _allowed(root, list(drives), protocol)
        pairs = [pair for drive in used for pair in _pairs(drives[drive])]
        reason = f"data.protocol={protocol} does not train on them"
        remedy = "set data.protocol=null, which has no test scenes"
    else:
        pairs = read_pair_list(root, Path(pair_list).expanduser())
        _refuse_evaluation_drives(pairs, protocol, pair_list)
        used = sorted({pair.clip for pair in pairs})
        reason, remedy = f"{pair_list} does not name them", "add their pairs to the list"

    left_out = []
    if unused := [drive for drive in drives if drive not in used]:
        left_out.append(
            f"Of the {len(drives)} drives, these are left out, since {reason}: {some_of(unused)}. "
            f"To keep them, {remedy}."
        )
    return StereoPairs(pairs, left_out + _unread(root, drives, used))


def find_drives(root: Path) -> dict[str, Path]:
    """Each drive's folder by its name, in time order. `root` may also be a day, a drive, or further above them."""
    folders = [folder for folder in root.glob(f"*/{_DRIVE_FOLDER}") if folder.is_dir()]
    folders = [folder for folder in folders if folder.name.startswith(f"{folder.parent.name}_drive")]
    if not folders:
        found = [sides.folder.absolute() for sides in find_sides(root, _CAMERAS)]
        folders = [folder for folder in found if folder.match(_DRIVE_FOLDER)]
    return {folder.name: folder for folder in sorted(folders, key=lambda folder: (folder.name, folder))}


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
    drives, pairs = find_drives(root), []
    for drive in sorted(frames):
        day = drive.partition("_drive")[0]
        pairs += _pairs(drives.get(drive, root / day / drive), frames[drive])
    return pairs


def check_protocol(protocol: str | None) -> None:
    """Raise ConfigError unless it is kitti2015, eigen, annotated or None."""
    if protocol is not None and protocol not in TRAINING_DRIVES:
        raise ConfigError(f"data.protocol={protocol} is unknown. Choose {', '.join(TRAINING_DRIVES)} or null.")


def scan_path(pair: StereoPair) -> Path:
    """Where a KITTI raw pair's laser scan belongs, whether or not it was downloaded."""
    return pair.left.parents[2] / _SCANS / f"{pair.left.stem}.bin"


def _allowed(root: Path, drives: list[str], protocol: str | None) -> list[str]:
    if protocol is None:
        return drives
    if allowed := [drive for drive in drives if drive in TRAINING_DRIVES[protocol]]:
        return allowed
    raise DataError(
        f"data.protocol={protocol} trains on none of the {len(drives)} drives in {root}. Add a drive that it "
        f"allows, such as {min(TRAINING_DRIVES[protocol])}, or set data.protocol=null to train without a test."
    )


def _refuse_evaluation_drives(pairs: list[StereoPair], protocol: str | None, pair_list: str | Path) -> None:
    if protocol and (leaked := sorted({pair.clip for pair in pairs} & EVALUATION_DRIVES[protocol])):
        raise DataError(
            f"{pair_list} overlaps the evaluation scenes of data.protocol={protocol}, which come from "
            f"{', '.join(leaked)}. Remove those drives from the list, or leave the list out to train on every "
            "drive that the protocol allows."
        )


def _unread(root: Path, drives: dict[str, Path], used: list[str]) -> list[str]:
    """Sentences about folders that look like drives but are not read, and about scans that cannot be used."""
    left_out = []
    known = {folder.resolve() for folder in drives.values()}
    if strays := [sides.folder for sides in find_sides(root, _CAMERAS) if sides.folder.resolve() not in known]:
        left_out.append(
            f"These folders are left out: {some_of(strays)}. To keep one, name and place it like the other drives, "
            "as DAY/DAY_drive_NNNN_sync. KITTI's _extract drives are not rectified, and cannot be used."
        )
    folders = [drives[drive] for drive in drives if drive in used]
    if uncalibrated := [each.name for each in folders if (each / _SCANS).is_dir() and not _calibration(each)]:
        left_out.append(
            f"The laser scans of {some_of(uncalibrated)} are not used. "
            f"To validate against them, put the day's {CAMERA_FILE} and {LASER_FILE} beside the drives."
        )
    return left_out


def _calibration(drive: Path) -> Path | None:
    path = drive.with_name(CAMERA_FILE)
    return path if path.is_file() else None


def _pairs(drive: Path, frames: Iterable[str] | None = None) -> list[StereoPair]:
    """The given frames of a drive, or all. Each folder is listed once, which spares a shared disk many look-ups."""
    left_folder, right_folder = drive / "image_02/data", drive / "image_03/data"
    lefts, rights = _images(left_folder), _images(right_folder)
    if frames is None:
        if not (left_folder.is_dir() and right_folder.is_dir()):
            raise DataError(
                f"{drive} needs both image_02/data and image_03/data. Unpack the drive again, or remove it."
            )
        frames = lefts.keys() | rights.keys()
    calibration = _calibration(drive)
    scans = {path.stem: path for path in (drive / _SCANS).glob("*.bin")} if calibration else {}
    return [
        StereoPair(
            left=lefts.get(frame) or left_folder / f"{frame}.png",
            right=rights.get(frame) or right_folder / f"{frame}.png",
            clip=drive.name,
            calibration=calibration,
            scan=scans.get(frame),
        )
        for frame in sorted(frames)
    ]


def _images(folder: Path) -> dict[str, Path]:
    # KITTI ships PNG, and the published lists name the JPEG copies that many people keep instead. PNG sorts last.
    return {path.stem: path for path in list_images(folder)} if folder.is_dir() else {}
