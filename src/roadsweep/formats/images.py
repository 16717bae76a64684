"""Listing image files in order, and decoding and resizing them."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from roadsweep.errors import DataError
from roadsweep.formats.video import Video, frame_half, half_of, open_video, video_frame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm")
MAX_PIXELS = 40_000_000  # an 8K frame has 33 million
MAX_IMAGE_BYTES = 200 * 2**20

_DIGITS = re.compile(r"(\d+)")
_CLOCK_DIGITS = 10  # of Unix time in whole seconds

# By EXIF orientation. From 5 on, height and width change places.
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageError(DataError):
    """One image cannot be used."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}"


class AmbiguousOrderError(DataError):
    """Some names do not say in which order their images were taken."""


def natural_key(name: str) -> list[str | int]:
    """Sorts `10.jpg` after `9.jpg`."""
    return [int(part) if position % 2 else part for position, part in enumerate(_DIGITS.split(name.lower()))]


def list_images(folder: Path) -> list[Path]:
    """The images directly in `folder`, in the order of the counters or the clock readings in their names.

    Raises AmbiguousOrderError for clock readings that can be read in two ways.
    """
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if is_image_name(entry.name)]
    try:
        keys = map(natural_key, with_padded_fractions(names))
    except AmbiguousOrderError as error:
        raise AmbiguousOrderError(f"The order of the images in {folder} is ambiguous: {error}") from None
    return [folder / name for _, name in sorted(zip(keys, names, strict=True))]


def is_image_name(name: str) -> bool:
    """Whether a file of this name is an image. Hidden ones, such as macOS's `._1.jpg`, are not."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def with_padded_fractions(names: Sequence[str]) -> list[str]:
    """The names with the trailing zeros that a clock's fraction of a second has lost: `7.5` beside `7.25` is `7.50`.

    Their numbers can then be compared as whole numbers.
    """
    rows_by_pattern = defaultdict(list)  # names that differ in nothing but their digits
    for row, name in enumerate(names):
        rows_by_pattern[tuple(_DIGITS.split(name.lower())[::2])].append(row)
    padded = list(names)
    for pattern, rows in rows_by_pattern.items():
        for place, text_before in enumerate(pattern[:-1]):
            numbers = [_DIGITS.findall(names[row])[place] for row in rows]
            if _lost_trailing_zeros(numbers, separator=text_before if place else None):
                width = max(map(len, numbers))
                for row, number in zip(rows, numbers, strict=True):
                    parts = _DIGITS.split(padded[row])
                    parts[2 * place + 1] = number.ljust(width, "0")
                    padded[row] = "".join(parts)
    return padded


def _lost_trailing_zeros(numbers: list[str], separator: str | None) -> bool:
    """Of one place in some names. `separator` is the text between it and the number before, if there is one."""
    shortest, longest = min(numbers, key=len), max(numbers, key=len)
    if len(shortest) == len(longest):
        return False
    # Numbers of different lengths that all begin alike are no count: they are seconds with a fraction run on.
    if len(shortest) >= _CLOCK_DIGITS and int(max(numbers)[:4]) < 1.05 * int(min(numbers)[:4]):
        if any(number.endswith("0") and number[_CLOCK_DIGITS:].strip("0") for number in numbers):
            raise AmbiguousOrderError(
                f"{shortest} and {longest} look like clock readings, but the shorter may have lost zeros in its middle "
                "or at its end. Rename the images so that their numbers have one length."
            )
        return True
    if separator is None or any(number.endswith("0") and number != "0" for number in numbers):
        return False
    # A padded counter's leading zeros are in its shortest numbers only.
    return separator == "." or any(number.startswith("0") and len(number) > len(shortest) for number in numbers)


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong in opening it, or in decoding it within the block, is an ImageError."""
    too_large = f"larger than {MAX_PIXELS // 10**6} megapixels or {MAX_IMAGE_BYTES // 2**20} MiB; shrink it"
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS or path.stat().st_size > MAX_IMAGE_BYTES:
                raise ImageError(path, too_large)
            yield image
    except Image.DecompressionBombError:
        raise ImageError(path, too_large) from None
    except FileNotFoundError:
        raise ImageError(path, "the image is missing") from None
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's decoders raise all three
        raise ImageError(path, "not a readable image; restore or remove it") from error


def orientation(image: Image.Image) -> int:
    """The EXIF orientation in an open image's header, from 1 to 8. It is 1 for an image that is stored upright."""
    try:
        stated = Image.Image.getexif(image).get(ExifTags.Base.Orientation)  # a PNG's own method decodes all of it
    except (SyntaxError, ValueError, struct.error):  # the pixels may be sound all the same
        return 1
    return stated if stated in _TO_UPRIGHT else 1


def image_size(path: Path) -> tuple[int, int]:
    """The height and width that `read_image` gives, from the header alone."""
    if frame := video_frame(path):
        height, width = _opened_video(path, frame[0]).size
        return height, width // 2 if frame_half(path) else width
    with opened_image(path) as image:
        return (image.width, image.height) if orientation(image) >= 5 else (image.height, image.width)


def read_image(path: Path) -> NDArray[np.uint8]:
    """(H, W, 3) RGB, turned upright as its EXIF orientation says. `path` may name a video's frame."""
    if frame := video_frame(path):
        return _read_video_frame(path, *frame)
    with opened_image(path) as image:  # Pillow, because OpenCV fills in a cut-off JPEG instead of refusing it
        if (stored := orientation(image)) != 1:
            image = image.transpose(_TO_UPRIGHT[stored])
        if image.mode == "I;16":  # converting would clip 16-bit grey to white
            return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _read_video_frame(path: Path, video: Path, number: int) -> NDArray[np.uint8]:
    image = _opened_video(path, video).frame(number)
    if image is None:
        raise ImageError(path, "this frame of the video cannot be decoded")
    return half_of(image, frame_half(path))


def _opened_video(path: Path, video: Path) -> Video:
    try:
        return open_video(video)
    except OSError as error:
        raise ImageError(path, f"the video cannot be read ({error.strerror})") from error


def resize_area(image: NDArray, height: int, width: int) -> NDArray:
    """(H, W, ...) → (height, width, ...). Each output pixel is the mean of the source area that it covers."""
    if height <= image.shape[0] and width <= image.shape[1]:  # only then is OpenCV's area mode exact
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    resized = image.astype(np.float32) if image.dtype == np.uint8 else image
    resized = resize_area(resized, min(height, image.shape[0]), min(width, image.shape[1]))
    resized = _more_rows(_more_rows(resized.swapaxes(0, 1), width).swapaxes(0, 1), height)
    return np.ascontiguousarray(resized.round() if image.dtype == np.uint8 else resized, image.dtype)


def _more_rows(image: NDArray, rows: int) -> NDArray:
    """A thinner row lies within one source row, or across two."""
    if rows == len(image):
        return image
    upper, offset = np.divmod(np.arange(rows) * len(image), rows)
    lower_share = np.maximum(offset + len(image) - rows, 0) / len(image)
    above, below = image[upper], image[upper + (lower_share > 0)]
    return above + lower_share.astype(image.dtype).reshape(-1, *[1] * (image.ndim - 1)) * (below - above)


def is_crop(top: float, bottom: float) -> bool:
    """Whether these fractions of the height can be cut off."""
    return top >= 0 and bottom >= 0 and top + bottom < 1


def kept_rows(rows: int, crop: tuple[float, float]) -> slice:
    """The rows left after cutting the fractions `crop` off the top and the bottom."""
    top = min(int(rows * crop[0] + 0.5), rows - 1)
    return slice(top, max(rows - int(rows * crop[1] + 0.5), top + 1))


def fit_image(
    image: NDArray[np.uint8], height: int, width: int, crop: tuple[float, float] = (0, 0)
) -> NDArray[np.uint8]:
    """Crop and resize a frame (H, W, 3) to a network's input (height, width, 3)."""
    return resize_area(image[kept_rows(len(image), crop)], height, width)
