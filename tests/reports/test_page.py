import shutil
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.reports.build import build_report
from roadsweep.reports.figures import Picture, add_legend, widen_to_log
from roadsweep.reports.page import Command, Note, Section, write_page
from roadsweep.reports.tables import Table, as_text
from roadsweep.runs.files import read_table
from tests.reports.synthetic import grid

NAMES = ["<b>=1+1", "$x_1$", "=SUM(A1)", r"_$\nonsense$"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    sweep = grid(folder / "<i>sweep", "model", dict.fromkeys(NAMES, 0.2), seeds=[0], warnings=["<script>x</script>"])
    return build_report([sweep], folder)


def test_names_stay_text_in_the_page_and_its_files(report):
    html, files = report.path.read_text(encoding="utf-8"), report.path.with_suffix("")
    assert "model=&lt;b&gt;=1+1" in html
    assert not any(tag in html for tag in ("<b>", "<i>", "<script>"))
    latex = (files / "tables/errors.tex").read_text()
    assert r"model=\textless{}b\textgreater{}=1+1" in latex
    assert r"model=\$x\_1\$" in latex
    assert set(read_table(files / "tables/errors.csv")["Model"]) == {"Constant", *(f"model={name}" for name in NAMES)}


def test_figures_are_pdfs_with_real_fonts(report):
    pdf = (report.path.parent / "report/figures/curves.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_opens_alone_with_no_errors_and_no_requests(report, tmp_path):
    from playwright.sync_api import sync_playwright

    url = shutil.copy(report.path, tmp_path / "alone.html").as_uri()
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    messages, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", messages.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        assert page.locator("h2").first.inner_text() == "Verdict"
        assert "model=<b>=1+1" in page.locator("#errors").inner_text()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1400] * len(report.pictures)
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert messages == []
    assert [request for request in requests if not request.startswith("data:")] == [url]


def test_figures_draw_names_and_log_ticks_as_they_are(tmp_path):
    drawn = []

    def draw(figure):
        axes = figure.subplots()
        add_legend(figure, {name: axes.plot([0.01, 1])[0] for name in NAMES})
        widen_to_log(axes)
        drawn.append(figure)

    Picture("names", "Names", draw).write(tmp_path)
    assert [(text.get_text(), text.get_parse_math()) for text in drawn[0].legends[0].texts] == [
        (name, False) for name in NAMES
    ]
    assert {"0.01", "0.1", "1"} <= {label.get_text() for label in drawn[0].axes[0].get_yticklabels()}


def test_files_hold_every_row_and_never_share_a_name(tmp_path):
    table = Table("rows", "Rows", pd.DataFrame({"name": ["=1+1", "[b]", "third"], "x": [0.5, None, 2]}), page_rows=2)
    sections = [Section("First", ["Words", Note("Note"), Command("ls"), table, table]), Section("Empty", [])]
    page = write_page(tmp_path / "page.html", "Title", "Subtitle", sections)
    assert [table.name for table in page.tables] == ["rows", "rows_2"]
    assert not any(word in page.path.read_text() for word in ("third", "Empty"))
    assert (tmp_path / "page/tables/rows_2.csv").read_text() == "name,x\n'=1+1,0.5\n[b],\nthird,2.0\n"
    assert "=1+1 & 0.5 \\\\\n{[}b{]} &  \\\\\nthird & 2 \\\\\n" in (tmp_path / "page/tables/rows.tex").read_text()


@given(st.floats(1e-9, 1e9))
def test_numbers_keep_four_digits(value):
    assert float(as_text(value)) == pytest.approx(value, rel=5e-4)


def test_reports_import_neither_torch_nor_pyplot():
    code = "import sys, roadsweep.reports.publish; print({'torch', 'wandb', 'matplotlib.pyplot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
