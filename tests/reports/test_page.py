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
    assert not any(tag in html for tag in ("<b>", "<i>", "<script>x"))
    latex = (files / "tables/errors.tex").read_text()
    assert r"\textless{}b\textgreater{}=1+1" in latex
    assert r"\$x\_1\$" in latex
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
        assert page.locator("h2").all_inner_texts()[:2] == ["What was run", "Verdict"]
        assert "model=<b>=1+1" in page.locator("#errors").inner_text()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1400] * len(report.pictures)
        check_sorting_and_filtering(page.locator("#leaderboard"), report.tables[0].frame)
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert messages == []
    assert [request for request in requests if not request.startswith("data:")] == [url]


def check_sorting_and_filtering(figure, frame):
    def names():
        return figure.locator("tbody tr:visible td:nth-child(2)").all_inner_texts()

    for column in ("test/mse", "Rank"):  # the constant has no rank, and stays last
        for ascending in (True, False):
            figure.locator(f"th[data-name='{column}'] button").click()
            assert names() == list(frame.sort_values(column, ascending=ascending)["Candidate"])
    figure.locator("th[data-name='Rank'] button").click()
    assert names() == list(frame["Candidate"])

    filters = {"sum(": ["model==SUM(A1)"], "val/mse > 0.06": ["Constant"], "<img src=x>": []}
    filters["model rank<=2"] = list(frame["Candidate"][1:3])
    for typed, kept in filters.items():
        figure.locator("input").fill(typed)
        assert names() == kept
        assert figure.locator("output").inner_text() == f"{len(kept)} of 5 rows"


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
    assert "{[}b{]} &  \\\\\nthird & 2" in (tmp_path / "page/tables/rows.tex").read_text()


def test_one_row_is_no_table_and_keeps_its_files(tmp_path):
    table = Table("one", "One", pd.DataFrame({"name": ["only"], "x": [0.5]}), sortable=True)
    html = write_page(tmp_path / "page.html", "Title", "", [Section("First", [table])]).path.read_text()
    assert "<dt>name:</dt> <dd>only</dd>" in html
    assert not any(tag in html for tag in ("<table", "<input"))
    assert (tmp_path / "page/tables/one.csv").read_text() == "name,x\nonly,0.5\n"


def test_captions_speak_only_of_what_is_there(report):
    captions = " ".join(each.caption for each in [*report.tables, *report.pictures.values()])
    assert not any(words in captions for words in ("±", "limit", "interval", "Faint", "Confirmed", "published"))
    assert "Table 3 of Riboni et al." in captions


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_tables_compile_with_their_captions(report, tmp_path, packages):
    texts = [file.read_text() for file in (report.path.parent / "report/tables").glob("*.tex")]
    body = "".join(rf"\begin{{table}}{text}\end{{table}}".replace(r"% \caption", r"\caption") for text in texts)
    document = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, text=True)
    assert "Output written" in log
    assert "graphicx" not in packages or "Overfull" not in log


@given(st.floats(1e-9, 1e9))
def test_numbers_keep_four_digits(value):
    assert float(as_text(value)) == pytest.approx(value, rel=5e-4)


def test_reports_import_neither_torch_nor_pyplot():
    code = "import sys, roadsweep.reports.publish; print({'torch', 'wandb', 'matplotlib.pyplot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
