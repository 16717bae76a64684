"""What `roadsweep inspect` found in a data set, and the page that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roadsweep.errors import DataError
from roadsweep.formats.faults import Fault
from roadsweep.reports.inspection_damage import DamageScan
from roadsweep.reports.page import Note, Section, write_page
from roadsweep.reports.tables import Table, counted


@dataclass(frozen=True)
class Inspection:
    facts: list[str]
    warnings: list[str]
    listed_faults: Sequence[Fault]  # those that opening the data found
    scan: DamageScan
    sections: list[Section]
    refusals: Sequence[DataError] = ()  # what training would raise, apart from the faults

    @property
    def faults(self) -> list[Fault]:
        return list(dict.fromkeys([*self.listed_faults, *self.scan.faults]))

    @property
    def summary(self) -> list[str]:
        damage = f"Damage: {counted(len(self.faults), 'fault') if self.faults else 'none found'}. {self.scan.extent}"
        return [*self.facts, damage]


def write_inspection(path: Path, subtitle: str, inspection: Inspection, refusals: Sequence[str]) -> None:
    """`refusals` are the reasons why training would stop."""
    verdict = "Training would refuse this data." if refusals else "Nothing was found that stops training."
    notes = [Note(text) for text in [*refusals, *inspection.warnings]]
    rows = [(str(fault.path), str(fault.line or ""), fault.problem) for fault in inspection.faults]
    damage = Table("damage", "Faults", pd.DataFrame(rows, columns=["file", "line", "problem"]))
    sections = [
        Section("Summary", [verdict, *notes, *inspection.summary]),
        Section("Damage", [damage] if rows else []),
        *inspection.sections,
    ]
    write_page(path, "Data inspection", subtitle, sections)


def image_grid(figure: Figure, rows: int, columns: int) -> list[list[Axes]]:
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    return grid.tolist()
