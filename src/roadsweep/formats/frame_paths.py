"""Long sequences of paths, in little memory."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, overload

import numpy as np


class FramePaths(Sequence[Path]):
    """Paths made on demand: a packed name takes a tenth of the memory of a Path."""

    def __init__(self, folder: Path, names: np.ndarray) -> None:
        self._folder, self._names = folder, names

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> "FramePaths": ...
    def __getitem__(self, index: int | slice) -> "Path | FramePaths":
        if isinstance(index, slice):
            return FramePaths(self._folder, self._names[index])
        return self._folder / self._names[index]

    def __iter__(self) -> Iterator[Path]:
        return (self._folder / name for name in self._names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} frames under {self._folder}>"


class JoinedPaths(Sequence[Path]):
    """The first `length` paths of several sequences, end to end, without copying any."""

    def __init__(self, parts: list[tuple[Sequence[Path], int]]) -> None:
        self._parts = parts
        self._offsets = np.cumsum([0, *(length for _, length in parts)])

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def __getitem__(self, index: Any) -> Any:
        part = int(np.searchsorted(self._offsets, index, side="right")) - 1
        paths, _ = self._parts[part]
        return paths[int(index - self._offsets[part])]

    def __iter__(self) -> Iterator[Path]:
        return chain.from_iterable(islice(paths, length) for paths, length in self._parts)
