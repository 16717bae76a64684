"""Where `roadsweep predict` writes, without mixing two models' results or touching other files."""

from pathlib import Path

from roadsweep.data.cache import stamp
from roadsweep.runs.files import read_record, write_record


class PredictionFolder:
    """A hidden record for each task lists the files that were written, and the checkpoint that they came from."""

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


def _identity(file: Path) -> str:
    """It changes with the file's place, size or modification time."""
    return stamp([file.resolve()]).key
