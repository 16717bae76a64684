"""A figure in the house style, written as PNG for the page and as PDF for a paper."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roadsweep.runs.files import atomic

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
INK, GREY, PALE = "#22272e", "#8b949e", "#d5dae0"

_WIDTH_INCHES = 7.0  # the text of a two-column paper
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}


@dataclass(frozen=True)
class Picture:
    """A titled figure, which is drawn when it is written."""

    name: str  # of its files
    title: str
    draw: Callable[[Figure], object]  # is handed an empty figure, with the style in force
    caption: str = ""
    height: float = 2.8  # inches

    def write(self, folder: Path) -> None:
        """Store NAME.png and NAME.pdf."""
        with matplotlib.rc_context(_STYLE):
            figure = Figure((_WIDTH_INCHES, self.height), layout="constrained")
            self.draw(figure)
            for suffix in ("png", "pdf"):
                with atomic(folder / f"{self.name}.{suffix}") as scratch:
                    figure.savefig(scratch)
                figure.set_layout_engine(None)  # laying out costs as much as drawing, and once is enough


def wrapped(label: str, width: int = 34) -> str:
    """A label in at most three lines of `width` characters."""
    return fill(label, width, max_lines=3, placeholder="…")


def add_legend(figure: Figure, entries: dict[str, Artist]) -> None:
    """A legend beside the plot, where it hides no data."""
    figure.legend(list(entries.values()), [wrapped(label) for label in entries], loc="outside right upper")


def widen_to_log(axes: Axes) -> None:
    """Use a logarithmic y axis if the values span so much that the low ones would be flattened."""
    low, high = axes.dataLim.intervaly
    if 0 < 20 * low < high:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the stock labels are mathtext, which is off
        axes.yaxis.set_minor_formatter("")
