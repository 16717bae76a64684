"""From an image's name as a label file has it, perhaps written on another machine, to the file here."""

import os
from collections.abc import Sequence
from pathlib import Path

from roadsweep.formats.label_text import excerpt


class FrameFinder:
    """Each folder that the labels name is matched to one folder here, which is listed once."""

    def __init__(self, root: Path, usual_folders: Sequence[str] = ()) -> None:
        """`usual_folders` are where the format keeps its images: `IMG/`, say, or an empty name for the root."""
        self.root, self._usual_folders = root, usual_folders
        self._matches: dict[str, str] = {}
        self._listings: dict[str, dict[str, str]] = {}

    def find(self, written: str) -> str:
        """The image's path from the root. Raises ValueError if it is missing or empty."""
        written_folder, slash, name = written.replace("\\", "/").rpartition("/")
        written_folder += slash
        match = self._matches.get(written_folder)
        for folder in self._candidates(written_folder) if match is None else [match]:
            listing = self._listing(folder)
            if found := listing.get(name) or listing.get(name.lower()):
                self._matches[written_folder] = folder
                self._check_size(folder + found)
                return folder + found
        raise ValueError(f"the image {excerpt((match or '') + name)} is missing")

    def _candidates(self, written_folder: str) -> list[str]:
        """The format's own folders, the folder as written, then ever shorter ends of it, down to the root."""
        parts = written_folder.split("/")
        if written_folder.startswith("//"):  # looking up a network share could hang
            parts = parts[2:]
        ends = ["/".join(parts[start:]) for start in range(len(parts))]
        is_relative = written_folder and not written_folder.startswith("/")
        if is_relative and self._listing(written_folder):
            ends = ends[:1]  # the folder is here, so a namesake elsewhere is another image
        return [*self._usual_folders, *ends]

    def _listing(self, folder: str) -> dict[str, str]:
        """File names, also under their lower-case spelling: Windows and macOS ignore the case."""
        if folder not in self._listings:
            try:
                names = os.listdir(self.root / folder)  # noqa: PTH208 (a Path for each of many files is slow)
            except (OSError, ValueError):
                names = []
            listing = {name.lower(): name for name in names if not name.islower()}
            listing.update(zip(names, names, strict=True))
            self._listings[folder] = listing
        return self._listings[folder]

    def _check_size(self, name: str) -> None:
        try:
            size = os.stat(name if name.startswith("/") else f"{self.root}/{name}").st_size  # noqa: PTH116 (as above)
        except OSError as error:
            raise ValueError(f"the image {excerpt(name)} cannot be read: {error.strerror}") from error
        if size == 0:
            raise ValueError(f"the image {excerpt(name)} is empty")
