"""Damage in recordings, and the one way in which it is listed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from roadsweep.errors import DataError

FAULTS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Fault:
    """A line that cannot be read, or an image that cannot be used."""

    path: Path
    line: int | None  # from 1, in a label file
    problem: str

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.problem}"


def excerpt(text: str) -> str:
    """A user's text, short and safe to print."""
    return repr(text[:60]) + ("..." if len(text) > 60 else "")


def image_faults(paths: Sequence[Path], problems: Mapping[int, str]) -> list[Fault]:
    """From problems by index into `paths`, as the cache gives them."""
    return [Fault(paths[index], None, problem) for index, problem in sorted(problems.items())]


def list_faults(faults: Sequence[Fault], limit: int = FAULTS_SHOWN) -> str:
    """An indented line for each of the first `limit` faults, and a count of the rest."""
    lines = [f"  {fault}" for fault in faults[:limit]]
    if len(faults) > limit:
        lines.append(f"  ... and {len(faults) - limit:,} more")
    return "\n".join(lines)


def damage_error(faults: Sequence[Fault]) -> DataError:
    """The refusal that lists these faults, with the setting that skips them."""
    count = "1 fault" if len(faults) == 1 else f"{len(faults):,} faults"
    return DataError(
        f"Found {count} in the recordings:\n{list_faults(faults)}\n"
        "Mend the files, or leave these frames out with data.skip_damaged=true"
    )
