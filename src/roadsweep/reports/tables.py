"""A table, written three ways: for the page, for a spreadsheet and for LaTeX."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from roadsweep.runs.files import write_table, write_text

PAGE_ROWS = 60  # the files hold every row

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after \\ these would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "α": r"$\alpha$", "²": "$^2$"}
)


def as_text(value: Any) -> str:
    """A value as people read it: four significant digits, and nothing where it is missing."""
    if isinstance(value, float) and pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else re.sub(r"e-0", "e-", f"{value:.4g}")
    return "" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    frame: pd.DataFrame
    caption: str = ""
    bold: Collection[tuple[int, str]] = ()  # (row position, column)
    page_rows: int = PAGE_ROWS

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    def cells(self, rows: int | None = None) -> list[list[tuple[str, bool]]]:
        """The text of each cell, and whether it is bold."""
        return [
            [(as_text(value), (position, column) in self.bold) for column, value in record.items()]
            for position, record in enumerate(self.frame[:rows].to_dict("records"))
        ]

    def latex(self) -> str:
        def line(cells: list[tuple[str, bool]]) -> str:
            escaped = [(text.translate(_LATEX), bold) for text, bold in cells]
            return " & ".join(rf"\textbf{{{text}}}" if bold else text for text, bold in escaped) + r" \\"

        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        head = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        head += [line([(column, False) for column in self.frame]), r"\midrule"]
        return "\n".join([*head, *map(line, self.cells()), r"\bottomrule", r"\end{tabular}", ""])

    def write(self, folder: Path) -> None:
        write_table(folder / f"{self.name}.csv", self.frame.convert_dtypes())  # counts with gaps stay whole
        write_text(folder / f"{self.name}.tex", self.latex())
