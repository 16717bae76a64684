"""From a rig's calibration to views in which partners share rows, and every pixel was seen by its camera."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RectBivariateSpline
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array

from roadsweep.errors import DataError
from roadsweep.formats.opencv_calibration import CalibrationFile

Size = tuple[int, int]  # height and width

MESH_NODES = 33  # along each side of a view
_MAP_NAMES = ("map1x", "map1y", "map2x", "map2y")
_CANVAS = 1.5  # times the frame's size: room for what removing a barrel distortion spreads out
_CANVAS_WIDTH = 1280  # pixels at most, which is plenty for finding the view's edges
_OFF_CENTRE = 0.12  # of the frame: a principal point further from its middle belongs to another size
_LEAST_KEPT = 0.1  # of the frame's area


@dataclass(frozen=True, eq=False)
class Rectification:
    """Where each pixel of the rectified views lies in the raw frames.

    Parameters and saved maps both become a coarse mesh with a spline through it, which is small enough for a
    checkpoint, and serves frames of any resolution.
    """

    frame_size: Size  # of the raw frames
    view_size: Size
    meshes: np.ndarray  # (cameras, nodes, nodes, 2): x and y in the raw frame, from -1 to 1 between its outer edges
    focal: float | None  # as a fraction of the view's width
    centre: tuple[float, float]  # the principal point's x and y, as fractions of the view's width and height

    def card(self) -> dict[str, Any]:
        """The left camera's part, in plain values."""
        sizes = {"frame_size": list(self.frame_size), "view_size": list(self.view_size)}
        return sizes | {"mesh": self.meshes[0].tolist(), "focal": self.focal, "centre": list(self.centre)}

    @classmethod
    def from_card(cls, card: dict[str, Any]) -> "Rectification":
        """The inverse of `card`."""
        frame_size, view_size, centre = (tuple(card[key]) for key in ("frame_size", "view_size", "centre"))
        return cls(frame_size, view_size, np.array([card["mesh"]]), card["focal"], centre)

    @cached_property
    def grids(self) -> NDArray[np.float32]:
        """(cameras, h, w, 2): the meshes at every pixel of the view."""
        nodes = np.linspace(0, 1, self.meshes.shape[1])
        rows, columns = (np.linspace(0, 1, length) for length in self.view_size)
        planes = np.moveaxis(self.meshes, -1, 1).reshape(-1, len(nodes), len(nodes))
        dense = np.array([RectBivariateSpline(nodes, nodes, plane)(rows, columns) for plane in planes], np.float32)
        return np.ascontiguousarray(np.moveaxis(np.reshape(dense, (-1, 2, *self.view_size)), 1, -1))

    def apply(self, frame: NDArray[np.uint8], side: int = 0) -> NDArray[np.uint8]:
        """A raw frame (H, W, 3) of the left (0) or the right (1) camera, as its view (h, w, 3)."""
        weights = _bilinear_weights(self, side, *frame.shape[:2])
        view = weights @ frame.reshape(-1, 3).astype(np.float32)
        return view.round().astype(np.uint8).reshape(*self.view_size, 3)


@lru_cache(maxsize=2)
def _bilinear_weights(rectification: Rectification, side: int, height: int, width: int) -> csr_array:
    """(view's pixels, frame's pixels). OpenCV 4's `remap` would round to 1/32 pixel, unlike an exported graph."""
    positions = ((rectification.grids[side].reshape(-1, 2) + 1) * np.array([width, height], np.float32) - 1) / 2
    x, y = positions[:, 0].clip(0, width - 1), positions[:, 1].clip(0, height - 1)
    column, row = np.floor(x).clip(max=width - 2), np.floor(y).clip(max=height - 2)
    right, lower = x - column, y - row
    weights = np.column_stack([(1 - lower) * (1 - right), (1 - lower) * right, lower * (1 - right), lower * right])
    first = row.astype(np.int32) * width + column.astype(np.int32)
    pixels = first[:, None] + np.array([0, 1, width, width + 1], np.int32)
    starts = np.arange(0, weights.size + 1, 4, dtype=np.int32)
    return csr_array((weights.ravel(), pixels.ravel().clip(0, height * width - 1), starts), (len(x), height * width))


class StereoCalibration(NamedTuple):
    """What a calibration file says of a rig, for frames of one size."""

    rectification: Rectification
    baseline: float | None  # in the file's own unit, which it does not name
    kept_width: float  # the view's width, as a share of the width that saved maps give
    digest: str  # of the numbers, however they were saved
    remarks: list[str]  # on how the file was understood


class _Canvas(NamedTuple):
    """Both cameras' rectified images, before their empty borders are cut off."""

    maps: np.ndarray  # (2, H, W, 2): x and y in pixels of the calibrated frames
    frame_size: Size  # of those
    pixel: float  # the side of one of its pixels, in theirs
    focal_px: float | None  # in its own pixels, as is the centre
    centre: tuple[float, float]
    baseline: float | None  # negative if the first camera is on the right


def same_shape(one: Size, other: Size) -> bool:
    """Whether one size is the other one scaled, to within a pixel."""
    (height, width), (large_height, large_width) = sorted([one, other])
    return abs(height - large_height * width / large_width) <= 1


def read_calibration(path: Path, frame_size: Size) -> StereoCalibration:
    """The calibration at `path`, for frames of this height and width."""
    file, remarks = CalibrationFile(path), list[str]()
    if file.has("M1", "D1", "M2", "D2") and (file.has("R", "T") or file.has("R1", "R2", "P2")):
        canvas = _from_parameters(file, frame_size, remarks)
    elif file.has("map1x", "map2x"):
        canvas = _from_maps(file)
    else:
        raise file.incomplete_error()
    if not same_shape(canvas.frame_size, frame_size):
        raise DataError(
            f"{path} is for frames of {_in_words(canvas.frame_size)}, but the images are {_in_words(frame_size)}, "
            "which is another shape. Calibrate the cameras in the mode that they record in."
        )
    if canvas.baseline and canvas.baseline < 0:
        canvas = canvas._replace(maps=canvas.maps[::-1])
        remarks.append(
            f"By {path.name}, its first camera is on the right, so its second one is used for the left images. "
            "If the images are named in the same order as the calibration, exchange the two sides."
        )
    rows, columns = _largest_view(path, canvas)
    digest = hashlib.sha256()
    for name in sorted(file.arrays):
        digest.update(name.encode() + file.arrays[name].astype(np.float32).tobytes())
    return StereoCalibration(
        _rectification(canvas, rows, columns, frame_size),
        abs(canvas.baseline) if canvas.baseline else None,
        len(columns) / canvas.maps.shape[2],
        digest.hexdigest()[:16],
        remarks,
    )


def _from_parameters(file: CalibrationFile, frame_size: Size, remarks: list[str]) -> _Canvas:
    matrices = [_camera_matrix(file, name) for name in ("M1", "M2")]
    distortions = [file.numbers(name, 4, 5, 8, 12, 14) for name in ("D1", "D2")]
    (fx, _, cx), (_, fy, cy), _ = np.mean(matrices, axis=0)
    height, width = _calibrated_size(file, (cy, cx), frame_size)
    rotation, translation = _pose(file)
    # Only its rotations are used. Its framing differs between OpenCV's releases, and can leave empty corners.
    rotations = cv2.stereoRectify(
        matrices[0], np.zeros(5), matrices[1], np.zeros(5), (width, height), rotation, translation[:, None]
    )[:2]

    pixel = max(1, _CANVAS * width / _CANVAS_WIDTH)
    focal_px, columns, rows = fx / pixel, round(_CANVAS * width / pixel), round(_CANVAS * height * fx / fy / pixel)
    centre = columns / 2 + (cx - width / 2) / pixel, rows / 2 + (cy - height / 2) * fx / fy / pixel
    projection = np.array([[focal_px, 0, centre[0]], [0, focal_px, centre[1]], [0, 0, 1]])
    is_fisheye = all(len(each) == 4 for each in distortions)  # OpenCV's usual model returns five or more
    if is_fisheye:
        remarks.append(
            f"{file.path.name} has four distortion coefficients, so it is read as cv2.fisheye's. "
            "If they are k1, k2, p1 and p2 instead, add a fifth that is 0."
        )
    make_maps = cv2.fisheye.initUndistortRectifyMap if is_fisheye else cv2.initUndistortRectifyMap
    maps = [
        np.dstack(make_maps(matrix, distortion, turn, projection, (columns, rows), cv2.CV_32FC1))
        for matrix, distortion, turn in zip(matrices, distortions, rotations, strict=True)
    ]
    baseline = math.copysign(np.linalg.norm(translation), -translation[0])
    return _Canvas(np.stack(maps), (height, width), pixel, focal_px, centre, baseline)


def _camera_matrix(file: CalibrationFile, name: str) -> np.ndarray:
    matrix = file.numbers(name, 9).reshape(3, 3)
    fx, fy = matrix[0, 0], matrix[1, 1]
    if not (np.allclose(matrix[2], (0, 0, 1)) and fy > 0 and 1 / 4 < fx / fy < 4):
        raise DataError(f"{file.path}: {name} must be [fx 0 cx; 0 fy cy; 0 0 1]. Transpose one from MATLAB.")
    return matrix


def _pose(file: CalibrationFile) -> tuple[np.ndarray, np.ndarray]:
    """The rotation (3, 3) and translation (3,) from the first camera's coordinates to the second's."""
    if file.has("R", "T"):
        rotation, translation = _rotation(file, "R"), file.numbers("T", 3)
    else:
        second, projection = _rotation(file, "R2"), file.numbers("P2", 12).reshape(3, 4)
        rotation, translation = second.T @ _rotation(file, "R1"), second.T @ projection[:, 3] / (projection[0, 0] or 1)
    if abs(translation[0]) <= np.abs(translation[1:]).max():
        raise DataError(
            f"{file.path}: by its translation, {translation.round(3).tolist()}, the cameras are not side by side. "
            "Calibrate again, with the images turned so that they are."
        )
    return rotation, translation


def _rotation(file: CalibrationFile, name: str) -> np.ndarray:
    numbers = file.numbers(name, 9, 3)
    rotation = cv2.Rodrigues(numbers)[0] if len(numbers) == 3 else numbers.reshape(3, 3)
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
        raise DataError(f"{file.path}: {name} is not a rotation. Save it as OpenCV returned it.")
    return rotation


def _stated_size(file: CalibrationFile) -> Size | None:
    if file.has("width", "height"):
        width, height = file.numbers("width", 1)[0], file.numbers("height", 1)[0]
    elif file.has("size"):
        width, height = file.numbers("size", 2, 3)[:2]
    else:
        return None
    if min(width, height) < MESH_NODES:
        raise DataError(f"{file.path}: {width:g}×{height:g} cannot be the frames' size. Give it in pixels.")
    return int(height), int(width)


def _calibrated_size(file: CalibrationFile, principal: tuple[float, float], frame_size: Size) -> Size:
    """The size that the camera matrices are for. The principal point, y and x, lies near its middle."""

    def off_centre(size: Size) -> float:
        return float(np.abs(np.divide(principal, size) - 0.5).max())

    if stated := _stated_size(file):  # people save OpenCV's (width, height) and NumPy's (height, width) alike
        return stated if file.has("width", "height") else min(stated, stated[::-1], key=off_centre)
    if off_centre(frame_size) > _OFF_CENTRE:
        raise DataError(
            f"{file.path} does not say which size of frame it is for, and its principal point, ({principal[1]:.0f}, "
            f"{principal[0]:.0f}), is far from the middle of these images, which are {_in_words(frame_size)}. "
            "Add the calibration images' size to it, as image_width and image_height."
        )
    return frame_size


def _from_maps(file: CalibrationFile) -> _Canvas:
    left, right = (_float_map(file, *names) for names in (_MAP_NAMES[:2], _MAP_NAMES[2:]))
    if left.shape != right.shape:
        raise DataError(f"{file.path}: the two cameras' maps differ in size. Make both with one image size.")
    height, width = left.shape[:2]
    frame_size = _stated_size(file) or (height, width)
    frame_size = (height, width) if frame_size == (width, height) else frame_size
    if not file.has("Q"):
        return _Canvas(np.stack([left, right]), frame_size, 1, None, ((width - 1) / 2, (height - 1) / 2), None)

    q = file.numbers("Q", 16).reshape(4, 4)
    if not (np.allclose(q[:3, :3], np.diag([1, 1, 0])) and q[2, 3] > 0 and q[3, 2]):
        raise DataError(f"{file.path}: Q is not what OpenCV's stereoRectify returns. Save that one, or none.")
    # Without CALIB_ZERO_DISPARITY the principal points differ, and the horizon would have a disparity.
    if shift := q[3, 3] / q[3, 2]:
        right = _sampled(right, np.arange(height), np.arange(width) + shift)
    return _Canvas(np.stack([left, right]), frame_size, 1, q[2, 3], (-q[0, 3], -q[1, 3]), 1 / q[3, 2])


def _float_map(file: CalibrationFile, first_name: str, second_name: str) -> np.ndarray:
    """(H, W, 2), from any of the three forms that initUndistortRectifyMap makes."""
    first, second = file.arrays[first_name], file.arrays.get(second_name)
    partnered = second is not None and second.shape == first.shape[:2] and min(second.shape) > 1
    if first.shape[2:] == (2,) and first.dtype.kind == "f":
        return first.astype(np.float32)
    if second is not None and partnered and first.shape[2:] == (2,):
        return np.dstack(cv2.convertMaps(first.astype(np.int16), second.astype(np.uint16), cv2.CV_32FC1))
    if second is not None and partnered and first.ndim == 2:
        return np.dstack([first, second]).astype(np.float32)
    raise DataError(
        f"{file.path}: {first_name} and {second_name} must be the two maps that initUndistortRectifyMap returns."
    )


def _sampled(positions: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A map (H, W, 2) between its pixels, and NaN beyond them."""
    places = np.meshgrid(rows, columns, indexing="ij")
    return np.dstack([map_coordinates(positions[..., axis], places, order=1, cval=np.nan) for axis in (0, 1)])


def _largest_view(path: Path, canvas: _Canvas) -> tuple[range, range]:
    """The rows and columns of the largest rectangle around the middle that both cameras see all of."""
    maps = np.nan_to_num(canvas.maps, nan=-1, posinf=-1, neginf=-1).clip(-1, max(canvas.frame_size))
    inside = ((maps >= 0) & (maps <= np.subtract(canvas.frame_size[::-1], 1))).all(axis=-1)
    down, across = np.gradient(maps, axis=(1, 2))
    # Far from the middle, a lens's polynomial turns back and shows the frame a second time.
    unfolded = across[..., 0] * down[..., 1] > across[..., 1] * down[..., 0]
    seen = (inside & unfolded).all(axis=0)
    distances = np.abs(maps[0] - np.divide(canvas.frame_size[::-1], 2)).sum(axis=-1)
    row, column = np.unravel_index(np.where(seen, distances, np.inf).argmin(), seen.shape)

    # How far each row is seen on either side of that column, and the least of it on the way up and down.
    reach = np.stack([np.cumprod(side, axis=1).sum(axis=1) for side in (seen[:, column::-1], seen[:, column:])])
    above, below = (np.minimum.accumulate(part, axis=1) for part in (reach[:, row::-1], reach[:, row:]))
    left, right = np.minimum(above[:, :, None], below[:, None, :])
    areas = (left + right - 1) * (np.indices(left.shape).sum(axis=0) + 1)
    up, under = np.unravel_index(areas.argmax(), areas.shape)
    if areas.max() < _LEAST_KEPT * seen.size / _CANVAS**2:
        raise DataError(
            f"By {path}, the two cameras share almost no view. Calibrate again, with the board near the edges too."
        )
    return range(row - up, row + under + 1), range(column - left[up, under] + 1, column + right[up, under])


def _rectification(canvas: _Canvas, rows: range, columns: range, frame_size: Size) -> Rectification:
    """That part of the canvas, at the frames' own resolution."""
    scale = canvas.pixel * frame_size[1] / canvas.frame_size[1]
    view_size = max(round(len(rows) * scale), 2), max(round(len(columns) * scale), 2)
    nodes = []
    for kept, length in zip((rows, columns), view_size, strict=True):
        inset = max((len(kept) / length - 1) / 2, 0)  # to the centre of the view's first pixel
        nodes.append(np.linspace(kept[0] + inset, kept[-1] - inset, MESH_NODES))
    positions = np.stack([_sampled(each, *nodes) for each in canvas.maps]).astype(np.float64)
    meshes = (2 * positions + 1) / canvas.frame_size[::-1] - 1

    spans = [(each[-1] - each[0]) * length / (length - 1) for each, length in zip(nodes, view_size, strict=True)]
    y, x = (0.5 + (at - each.mean()) / span for at, each, span in zip(canvas.centre[::-1], nodes, spans, strict=True))
    focal = float(canvas.focal_px / spans[1]) if canvas.focal_px else None
    return Rectification(frame_size, view_size, meshes.round(6), focal, (float(x), float(y)))


def _in_words(size: Size) -> str:
    return f"{size[1]}×{size[0]}"
