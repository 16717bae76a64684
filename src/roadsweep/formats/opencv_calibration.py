"""The numbers in OpenCV's stereo calibration files, under the many names that people give them."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import permutations, product
from pathlib import Path

import cv2
import numpy as np

from roadsweep.errors import DataError
from roadsweep.formats.stereo import some_of

SUFFIXES = (".yml", ".yaml", ".xml", ".json", ".npz", ".npy")
MAX_BYTES = 500 * 2**20  # the maps of a 4K rig take 300 MB as XML

# Each usual name, with its other spellings in lower case and without punctuation.
_OF_THE_RIG = {
    "R": "r rot rotation rotationmatrix rotmat",
    "T": "t trans translation translationvector transvec",
    "Q": "q qmatrix disparitytodepthmap disptodepthmat",
    "size": "size imagesize imgsize framesize imageshape imgshape resolution",
    "width": "width imagewidth imgwidth framewidth",
    "height": "height imageheight imgheight frameheight",
}
_OF_A_CAMERA = {
    "M": "m k cm mtx cameramatrix cammats intrinsic intrinsics",
    "D": "d dc dist distcoeff distcoeffs distcoefs distortion distortioncoefficients",
    "R": "r rect rectification recttrans",
    "P": "p proj projection projmatrix projectionmatrix projmats",
}
_MAPS = "map stereomap rectmap rectifymap"
_SIDES = {"1": "1 l left", "2": "2 r right"}
_AXES = {"x": "x 1", "y": "y 2"}
_HALVES = re.compile("(in|ex)(?=trinsic)", re.IGNORECASE)


class CalibrationFile:
    """A file, the two halves `intrinsics.yml` and `extrinsics.yml` by either's name, or a folder of such files.

    `arrays` has what they hold under the usual names: M1, D1, M2, D2, R, T, R1, R2, P1, P2, Q, map1x, map1y, map2x,
    map2y, size, width and height. `names` are all that were seen, as they are spelled.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.names = path, list[str]()
        self.arrays: dict[str, np.ndarray] = {}
        origins: dict[str, str] = {}
        for file in _files(path):
            for name, array in _entries(file):
                self.names.append(name)
                if array is None or not array.size or not (usual := _usual_name(name)):
                    continue
                origin = origins.setdefault(usual, f"{name} in {file}")
                if not np.array_equal(self.arrays.setdefault(usual, array), array, equal_nan=True):
                    raise DataError(f"{origin} and {name} in {file} both stand for {usual}, and differ. Remove one.")

    def has(self, *names: str) -> bool:
        """Whether all of these are present."""
        return self.arrays.keys() >= set(names)

    def numbers(self, name: str, *counts: int) -> np.ndarray:
        """The entry as a flat float64 array, which must have one of these lengths."""
        numbers = self.arrays[name].astype(np.float64).ravel()
        if len(numbers) not in counts or not np.isfinite(numbers).all():
            expected = " or ".join(map(str, counts))
            raise DataError(f"{self.path}: {name} must be {expected} finite numbers. Save it as OpenCV returned it.")
        return numbers

    def incomplete_error(self) -> DataError:
        """The refusal of a file that has neither the rig's parameters nor its maps."""
        missing = [name for name in ("M1", "D1", "M2", "D2", "R", "T") if not self.has(name)]
        return DataError(
            f"{self.path} is no whole stereo calibration: it lacks {', '.join(missing)}. Its entries: "
            f"{some_of(self.names) or 'none'}. Save the results of OpenCV's stereoCalibrate as M1, D1, M2, D2, R and "
            "T, or the rectification maps as map1x, map1y, map2x and map2y."
        )


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in SUFFIXES)
    if not path.is_file():
        raise DataError(f"{path} does not exist. Set data.calibration to the rig's OpenCV calibration file.")
    if path.suffix.lower() not in SUFFIXES:
        raise DataError(
            f"{path} is not a calibration of a kind that is read ({' '.join(SUFFIXES)}). Save it with "
            "cv2.FileStorage or numpy.savez. Pickles are never opened, since they can run code."
        )
    stem = _HALVES.sub("", path.name)
    return sorted(file for file in path.parent.iterdir() if _HALVES.sub("", file.name) == stem)


def _entries(file: Path) -> list[tuple[str, np.ndarray | None]]:
    """Each name with its numbers, or with None if it holds something else."""
    is_numpy = file.suffix.lower() in (".npz", ".npy")
    try:
        if file.stat().st_size > MAX_BYTES:
            raise DataError(f"{file} is over {MAX_BYTES >> 20} MB, so it is not a calibration file.")
        if is_numpy:
            return list(_numpy_entries(file))
        text = file.read_text(encoding="utf-8-sig", errors="replace").lstrip()
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return list(_node_entries(storage.root(), ""))
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error
    except (cv2.error, SystemError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        form = "NumPy arrays of numbers, with nothing pickled" if is_numpy else "UTF-8 text from cv2.FileStorage"
        line = re.search(r"\((\d+)\): \w", str(error.__cause__ or error))
        place = f"{file}, line {line[1]}" if line else file
        raise DataError(f"{place}: this cannot be read as {form}. Restore the file, or save it again.") from error


def _numpy_entries(file: Path) -> Iterator[tuple[str, np.ndarray | None]]:
    with file.open("rb") as opened:
        loaded = np.load(opened, allow_pickle=False)
        arrays = {file.stem: loaded} if isinstance(loaded, np.ndarray) else loaded
        for name in arrays:
            array = arrays[name] if _usual_name(name) else None  # others, such as lists of corners, may be pickled
            yield name, array if array is not None and array.dtype.kind in "iuf" else None


def _node_entries(node: cv2.FileNode, name: str) -> Iterator[tuple[str, np.ndarray | None]]:
    if not node.isMap():
        numbers = _node_numbers(node) if _usual_name(name) else []
        yield name, np.array(numbers) if numbers else None
    elif "dt" in (keys := node.keys()):
        yield name, node.mat() if _usual_name(name) else None
    else:
        for key in keys:
            yield from _node_entries(node.getNode(key), f"{name}.{key}".lstrip("."))


def _node_numbers(node: cv2.FileNode) -> list[float]:
    """Of a number, or of lists of them, which is how a cv::Size is written."""
    if node.isSeq():
        return [number for index in range(node.size()) for number in _node_numbers(node.at(index))]
    return [node.real()] if node.isReal() or node.isInt() else []


def _usual_name(name: str) -> str | None:
    return _spellings().get(re.sub("[^a-z0-9]", "", name.lower()))


@cache
def _spellings() -> dict[str, str]:
    """The usual name for each spelling. Its words may come in any order, as in `leftMapX` and `mapx_left`."""
    words = {name: [spellings] for name, spellings in _OF_THE_RIG.items()}
    for side, marks in _SIDES.items():
        words |= {name + side: [spellings, marks] for name, spellings in _OF_A_CAMERA.items()}
        words |= {f"map{side}{axis}": [_MAPS, marks, spellings] for axis, spellings in _AXES.items()}
    spelled = [(name, parts) for name, choices in words.items() for parts in product(*map(str.split, choices))]
    in_any_order = {"".join(order): name for name, parts in spelled for order in permutations(parts)}
    return in_any_order | {"".join(parts): name for name, parts in spelled}  # so map12 is the first camera's
