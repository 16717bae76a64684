import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.reports.latex import as_latex
from roadsweep.reports.tables import Table


def test_a_table_has_words_for_headings_and_means_with_their_spread():
    frame = pd.DataFrame(
        {
            "Model": ["model=jnet, loss.alpha_lr=0.5", "Published: J-Net"],
            "val/mse": [0.0123456, 0.58],
            "SD": [0.00213, None],
            "val/flip/side_gap": [-12.3456, 3e-9],
            "optimizer.lr": [0.01, 0.00383],
        }
    )
    shown = {"units": {"val/mse": "rad²"}, "labels": {"mse": "MSE"}, "spreads": {(0, "val/mse"): 0.00213}}
    lines = as_latex(Table("t", "100%", frame, "Two\nlines.", csv_only=["SD"], **shown)).splitlines()
    assert lines[1] == r"% \caption{100\%. Two lines.}"
    assert lines[5:11] == [
        r" & \multicolumn{2}{c}{Validation} & \multicolumn{1}{c}{Optimizer} \\",
        r"\cmidrule(lr){2-3}\cmidrule(lr){4-4}",
        r"Model & MSE (rad$^2$) & Side gap, flip & Learning rate \\",
        r"\midrule",
        r"jnet, $\alpha_\mathrm{lr}$ = 0.5 & 0.0123 $\pm$ 0.0021 & $-$12.35 & 0.01\phantom{383} \\",
        r"Published: J-Net & 0.58\phantom{23 $\pm$ 0.0021} & 3.0$\times10^{-9}$ & 0.00383 \\",
    ]


def test_settings_that_end_alike_keep_their_whole_keys():
    frame = pd.DataFrame({"Candidate": ["model.height=8, data.height=16, optimizer.weight_decay=0"]})
    assert "model.height = 8, data.height = 16, weight decay = 0" in as_latex(Table("t", "T", frame))


@given(st.lists(st.tuples(st.floats(1e-5, 1e6), st.none() | st.floats(0, 1e3)), min_size=1, max_size=5))
def test_decimal_points_line_up_and_no_number_is_lost(scores):
    spreads = {(row, "x"): spread for row, (_, spread) in enumerate(scores)}
    cells = [cell for (cell,) in Table("t", "T", pd.DataFrame({"x": [x for x, _ in scores]}), spreads=spreads).cells()]
    tails = [cell.text.lstrip(",0123456789") + (cell.spread and f" ± {cell.spread}") + cell.padding for cell in cells]
    assert len(set(map(len, tails))) == 1
    assert [float(cell.text.replace(",", "")) for cell in cells] == pytest.approx([x for x, _ in scores], rel=0.051)
