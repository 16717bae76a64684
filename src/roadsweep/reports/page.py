"""One HTML file that opens offline, with its tables and figures as files in a folder beside it."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files as package_files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from roadsweep.reports.figures import Picture
from roadsweep.reports.latex import as_latex
from roadsweep.reports.tables import Table
from roadsweep.runs.files import write_table, write_text


@dataclass(frozen=True)
class Command:
    """A line to paste into a shell, already quoted."""

    text: str


@dataclass(frozen=True)
class Note:
    """A caveat, set apart from the paragraphs."""

    text: str


@dataclass(frozen=True)
class Heading:
    """A title within a section."""

    text: str


Block = str | Command | Note | Heading | Table | Picture  # a str is a paragraph


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. One without blocks is not shown."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Facts:
    """What was run in one sweep, by name. Of several, each is folded under its title."""

    title: str
    entries: Mapping[str, str | Command]


@dataclass(frozen=True)
class Page:
    """A written page, with what it shows."""

    path: Path
    tables: list[Table]
    pictures: dict[Path, Picture]  # by PNG file


def write_page(
    path: Path, title: str, subtitle: str, sections: Sequence[Section], overview: Sequence[Facts] = ()
) -> Page:
    """Write NAME.html, NAME/tables and NAME/figures. The first section is the answer, and stands out."""
    files = path.with_suffix("")
    sections = _with_distinct_names(sections)
    blocks = [block for section in sections for block in section.blocks]
    tables = [block for block in blocks if isinstance(block, Table)]
    pictures = {files / "figures" / f"{block.name}.png": block for block in blocks if isinstance(block, Picture)}
    for table in tables:
        write_table(files / "tables" / f"{table.name}.csv", table.frame.convert_dtypes())  # counts with gaps stay whole
        write_text(files / "tables" / f"{table.name}.tex", as_latex(table))
    for picture in pictures.values():
        picture.write(files / "figures")

    script = package_files(__package__).joinpath("page.js").read_text("utf-8")
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    html = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        overview=overview,
        sections=sections,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),  # the browser runs no other
        files=files.name,
        pngs={file.stem: b64encode(file.read_bytes()).decode() for file in pictures},
        version=version("roadsweep"),
    )
    write_text(path, html)
    return Page(path, tables, pictures)


def _with_distinct_names(sections: Sequence[Section]) -> list[Section]:
    """Drop empty sections, and number the tables and pictures whose name is taken."""
    uses: Counter[str] = Counter()

    def renamed(block: Block) -> Block:
        if not isinstance(block, Table | Picture):
            return block
        uses[block.name] += 1
        return replace(block, name=f"{block.name}_{uses[block.name]}") if uses[block.name] > 1 else block

    return [Section(section.title, list(map(renamed, section.blocks))) for section in sections if section.blocks]
