"""A table as a `tabular` for a paper, with words for its headings. It needs no package but booktabs."""

import re
from collections import Counter
from itertools import groupby

from roadsweep.reports.tables import Cell, Table
from roadsweep.task import MetricName

_SPLITS = {"train": "Training", "val": "Validation", "test": "Test"}
_HEADINGS = {"model/parameters": "Parameters", "model/latency_ms": "Latency (ms)", "optimizer.lr": "Learning rate"}
_LABEL_COLUMNS = ("Candidate", "Model", "Other model", "Against")  # they name candidates by their settings
_SETTING = re.compile(r"(?:^|(?<=[ (]))([A-Za-z_][\w.]*)=")

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After the \\ that ends a row, LaTeX would read [ and * as its arguments.
    | {character: "{" + character + "}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"²": "$^2$", "³": "$^3$", "±": r"$\pm$", "−": "$-$", "×": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$"}
    | {"α": r"$\alpha$", "δ": r"$\delta$"}
)

# Where graphicx is loaded, a table that is too wide shrinks to the line.
_FIT = r"{\providecommand{\resizebox}[3]{#3}\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def as_latex(table: Table) -> str:
    """The text of NAME.tex. The caption is in a comment, ready for the `table` environment that goes around it."""
    rows = table.cells()
    columns = [
        _column(table, name, [row[place] for row in rows], numeric)
        for place, (name, numeric) in enumerate(zip(table.columns, table.numeric, strict=True))
    ]
    caption = _escaped(f"{table.title}. {table.caption}".strip())
    lines = [
        r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a wide table shrinks to fit.",
        rf"% \caption{{{caption}}}",
        _FIT,
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        r"\toprule",
        *_head(table),
        r"\midrule",
        *(_row(list(row)) for row in zip(*columns, strict=True)),
        r"\bottomrule",
        r"\end{tabular}}}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"\$\\alpha\$\\_([a-z]+)", r"$\\alpha_\\mathrm{\1}$", text.translate(_ESCAPES))


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _head(table: Table) -> list[str]:
    """The headings, under a row that spans those of one split or one part of the config."""
    spans, headings = zip(*(_heading(table, name) for name in table.columns), strict=True)
    above, rules, first = [], "", 1
    for span, same in groupby(spans):
        width = len(list(same))
        if span:
            above.append(rf"\multicolumn{{{width}}}{{c}}{{{_escaped(span)}}}")
            rules += rf"\cmidrule(lr){{{first}-{first + width - 1}}}"
        else:
            above += [""] * width
        first += width
    return [*([_row(above), rules] if rules else []), _row(list(map(_escaped, headings)))]


def _heading(table: Table, column: str) -> tuple[str, str]:
    """What a column stands under, and its own words: `val/mse` gives ("Validation", "MSE (rad²)")."""
    metric = MetricName.parse(column)
    span, name = _SPLITS.get(metric.split, ""), metric.metric
    if not span and re.fullmatch(r"\w+(\.\w+)+", column):
        span, _, name = column.partition(".")
    words = _HEADINGS.get(column) or table.labels.get(name) or _capitalized(_in_words(name))
    words += f", {_in_words(metric.variant)}" if metric.variant else ""
    return _capitalized(span), words + (f" ({table.units[column]})" if table.units.get(column) else "")


def _in_words(key: str) -> str:
    """`alpha_lr` becomes α with an index, and `weight_decay` two words."""
    return key.replace("alpha_", "α_") if key.startswith("alpha_") else key.replace("_", " ").strip()


def _capitalized(words: str) -> str:
    return words if words.startswith(("α", "p-")) else words[:1].upper() + words[1:]


def _column(table: Table, name: str, cells: list[Cell], numeric: bool) -> list[str]:
    if numeric:
        return [_number(cell) for cell in cells]
    texts = [cell.text for cell in cells]
    if name in _LABEL_COLUMNS:
        texts = _short_labels(texts)
    elif name == "Metric":
        texts = [_metric_in_words(table, text) for text in texts]
    return [_bold(_escaped(text), cell) for text, cell in zip(texts, cells, strict=True)]


def _metric_in_words(table: Table, text: str) -> str:
    name, comma, remark = text.partition(",")
    return " ".join(filter(None, _heading(table, name))) + comma + remark


def _short_labels(labels: list[str]) -> list[str]:
    """`model=jnet, optimizer.lr=0.01` becomes `jnet, lr = 0.01`. Keys that end alike stay whole."""
    keys = {key for label in labels for key in _SETTING.findall(label)}
    endings = Counter(key.rpartition(".")[2] for key in keys)

    def shortened(setting: re.Match[str]) -> str:
        key = setting[1]
        ending = key.rpartition(".")[2]
        return "" if key == "model" else f"{_in_words(ending) if endings[ending] == 1 else key} = "

    return [_SETTING.sub(shortened, label) for label in labels]


def _number(cell: Cell) -> str:
    def typeset(text: str) -> str:
        return re.sub(r"e(-\d+)", r"$\\times10^{\1}$", re.sub(r"^-", "$-$", text))

    spread = rf" $\pm$ {typeset(cell.spread)}" if cell.spread else ""
    padding = rf"\phantom{{{_escaped(cell.padding)}}}" if cell.padding else ""
    return _bold(typeset(cell.text), cell) + spread + padding


def _bold(latex: str, cell: Cell) -> str:
    # The digits of \textbf are wider than the others, and would push the decimal point out of line.
    return rf"{{\fontseries{{b}}\selectfont {latex}}}" if cell.bold else latex
