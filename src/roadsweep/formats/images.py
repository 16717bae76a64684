"""Finding, decoding and resizing image files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roadsweep.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm")
MAX_PIXELS = 40_000_000  # an 8K frame has 33 million
MAX_IMAGE_BYTES = 200 * 2**20


class ImageError(DataError):
    """One image cannot be used."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}"


def natural_key(name: str) -> list[str | int]:
    """Sorts `10.jpg` after `9.jpg`."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"(\d+)", name.lower()))]


def list_images(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name.lower().endswith(IMAGE_SUFFIXES)]
    return [folder / name for name in sorted(names, key=natural_key) if not name.startswith(".")]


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


def image_size(path: Path) -> tuple[int, int]:
    """Height and width, from the header alone."""
    with opened_image(path) as image:
        return image.height, image.width


def read_image(path: Path) -> NDArray[np.uint8]:
    """(H, W, 3) RGB. Pillow, because OpenCV fills in a cut-off JPEG instead of refusing it."""
    with opened_image(path) as image:
        if image.mode == "I;16":  # converting would clip 16-bit grey to white
            return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize_area(image: NDArray, height: int, width: int) -> NDArray:
    """Each output pixel is the mean of the source area that it covers."""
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
    """Crop and resize a frame to a network's input."""
    return resize_area(image[kept_rows(len(image), crop)], height, width)
