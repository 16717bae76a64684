"""A table, written three ways: for the page, for a spreadsheet and for LaTeX."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roadsweep.runs.files import write_table, write_text

PAGE_ROWS = 60  # the files hold every row

# What pandas' own escaping leaves. After the \\ that ends a row, LaTeX would read [ and * as its arguments.
_LATEX = str.maketrans(
    {character: "{" + character + "}" for character in "[]*"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"α": r"$\alpha$", "²": "$^2$"}
)


def as_text(value: Any) -> str:
    """A value as people read it: four significant digits, and nothing where it is missing."""
    if isinstance(value, float) and pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else re.sub(r"e-0", "e-", f"{value:.4g}")
    return "" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Table:
    """A titled DataFrame. Its index is not shown."""

    name: str  # of its files
    title: str
    frame: pd.DataFrame
    caption: str = ""
    bold: Collection[tuple[int, str]] = ()  # (row position, column)
    page_rows: int = PAGE_ROWS
    units: Mapping[str, str] = field(default_factory=dict)  # by column; the CSV keeps the bare names

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    @property
    def headings(self) -> list[str]:
        """Each column's name, with its unit."""
        return [f"{name} ({self.units[name]})" if self.units.get(name) else str(name) for name in self.frame.columns]

    def cells(self, rows: int | None = None) -> list[list[tuple[str, bool]]]:
        """The text of each cell in the first `rows`, and whether it is bold."""
        return [
            [(as_text(value), (position, column) in self.bold) for column, value in record.items()]
            for position, record in enumerate(self.frame[:rows].to_dict("records"))
        ]

    def latex(self) -> str:
        """A `tabular` with the rules of booktabs."""
        cells = self.cells()
        texts = pd.DataFrame([[text for text, _ in row] for row in cells], columns=self.headings)
        styler = texts.style.hide(axis="index")
        styler.format(_for_latex, escape="latex").format_index(_for_latex, axis="columns", escape="latex")
        if self.bold:
            styles = np.array([["textbf:--rwrap" if bold else "" for _, bold in row] for row in cells])
            styler.apply(lambda _: styles, axis=None)
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        return "% Needs \\usepackage{booktabs}\n" + styler.to_latex(column_format=alignment, hrules=True)

    def write(self, folder: Path) -> None:
        """Store NAME.csv and NAME.tex."""
        write_table(folder / f"{self.name}.csv", self.frame.convert_dtypes())  # counts with gaps stay whole
        write_text(folder / f"{self.name}.tex", self.latex())


def _for_latex(escaped: object) -> str:
    return str(escaped).translate(_LATEX)
