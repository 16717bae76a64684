"""`roadsweep predict`: a model's outputs for any footage, a few frames at a time, as files."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from roadsweep.errors import FolderError
from roadsweep.formats.images import resize_area
from roadsweep.inference.model import load_model
from roadsweep.runs.files import atomic, read_record, write_record
from roadsweep.training.hardware import device_type, reusing_freed_memory

_RATES = (1, 240)  # frames a second that players cope with


@dataclass(frozen=True)
class Prediction:
    """The folder that was written to, and what to tell the user about it."""

    path: Path
    lines: list[str]


@reusing_freed_memory()
def predict(
    path: Path,
    source: Path,
    out: Path | None = None,
    *,
    skip_damaged: bool = False,
    accept_code: bool = False,
    **options: Any,
) -> Prediction:
    """Run the model at `path` on the footage at `source`. `options` are its predictor's."""
    model = load_model(path, accept_code)
    predictor = model.predictor(**options)
    footage = predictor.footage(source, skip_damaged)
    out = out or Path("outputs/predict", footage.place.resolve().name)
    _keep_apart(footage.place, (out / name for name in predictor.files))
    folder = PredictionFolder(out, model.card.task, model.checkpoint)

    predictor.to(device_type("auto"))
    with tqdm(footage.frames, total=footage.count, unit="frame", leave=False, disable=None) as counted:
        lines = predictor.write(replace(footage, frames=iter(counted)), folder)
    if removed := folder.finish():
        lines.append(f"Removed the files that another model had left there ({removed:,} in all)")
    return Prediction(out, lines)


def _keep_apart(source: Path, outputs: Iterable[Path]) -> None:
    source = source.resolve()
    for output in map(Path.resolve, outputs):
        if output.is_relative_to(source) or source.is_relative_to(output):
            raise FolderError(f"Writing {output} would change the input, {source}. Choose another folder with --out.")


class PredictionFolder:
    """Where predictions go, without mixing two models' results or touching other files.

    A hidden record for each task lists the files that were written, and the checkpoint that they came from.
    """

    def __init__(self, path: Path, task: str, checkpoint: Path) -> None:
        self.path, self._model = path, _identity(checkpoint)
        self._record = path / f".roadsweep-{task}.json"
        earlier = read_record(self._record) if self._record.exists() else {}
        self._earlier_model, self._earlier_files = earlier.get("model"), earlier.get("files", {})
        self._written: set[str] = set()

    def claim(self, name: str | Path) -> Path:
        """The place of a file that is about to be written."""
        self._written.add(str(name))
        return self.path / name

    def finish(self) -> int:
        """Remove the files that another model wrote, unless they have changed since, and return how many."""
        left_over = [
            name
            for name, identity in self._earlier_files.items()
            if name not in self._written and identity == _identity(self.path / name)
        ]
        kept, stale = (left_over, []) if self._earlier_model == self._model else ([], left_over)
        for name in stale:
            (self.path / name).unlink()
        files = {name: _identity(self.path / name) for name in sorted([*kept, *self._written])}
        write_record(self._record, {"model": self._model, "files": files})
        return len(stale)


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[NDArray[np.uint8]], None]]:
    """Yield a function that adds an RGB picture to an MP4 of `rate` frames a second. The first sets the size.

    It is H.264, which every browser plays and OpenCV's wheels cannot write.
    """
    frames_a_second = Fraction(float(np.clip(rate, *_RATES))).limit_denominator(100)
    with atomic(path) as scratch, scratch.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", frames_a_second, options={"preset": "veryfast"})
        codec = stream.codec_context

        def add(picture: NDArray[np.uint8]) -> None:
            if not codec.is_open:
                codec.height, codec.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(resize_area(picture, codec.height, codec.width), format="rgb24")
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())


def _identity(file: Path) -> str:
    """It changes with the file's place, size or modification time."""
    if not file.exists():
        return ""
    status = file.stat()
    return hashlib.sha256(os.fsencode(f"{file.resolve()} {status.st_size} {status.st_mtime_ns}\n")).hexdigest()
