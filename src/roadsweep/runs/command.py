"""The command that started a run or sweep, kept so that `roadsweep resume` can repeat it."""

import sys
from pathlib import Path

from roadsweep.errors import FolderError
from roadsweep.runs.files import read_record, write_record

_NAME = "command.json"


def remember(folder: Path) -> None:
    write_record(folder / _NAME, {"directory": str(Path.cwd()), "arguments": sys.argv[1:]})


def recall(folder: Path) -> tuple[Path, list[str]]:
    """The working directory and the arguments."""
    if not (folder / _NAME).is_file():
        raise FolderError(f"{folder} has no {_NAME}. Give the folder of a single run, or of a whole sweep.")
    record = read_record(folder / _NAME)
    return Path(record["directory"]), record["arguments"]
