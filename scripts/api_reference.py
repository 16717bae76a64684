"""Print docs/api.md, from the docstrings. `make api` writes the page, and `make lint` fails when it is stale.

The source is parsed and not imported, so the page is the same with every release of Python, NumPy and torch.
"""

import ast
import textwrap
from collections.abc import Iterator
from pathlib import Path

import roadsweep

PACKAGE = Path(roadsweep.__file__).parent
INTRODUCTION = """\
<!-- Written by `make api`. Edit the docstrings, not this page. -->

# API reference

For examples, start with [From Python](python.md). `overrides` are [the command line's settings](runs.md), as a list of
strings. A `Place` is a `str`, a `Path`, or a `Run` or `Sweep` itself."""

# Under each heading, the names to show from each module.
SECTIONS = {
    "Functions in `roadsweep`": {"api": [name for name in roadsweep.__all__ if name.islower()]},
    "What they return": {
        "api": ["Run", "Sweep", "Best"],
        "inference.model": ["Model"],
        "runs.evaluation": ["Evaluation"],
        "reports.build": ["Report"],
    },
    "Recordings, in `roadsweep.formats`": {"formats.steering": ["read_drives"], "formats.drive": ["Drive"]},
    "Errors, in `roadsweep.errors`": {
        "errors": ["UserError", "ConfigError", "DataError", "ShapeError", "FolderError", "Interrupted"]
    },
}


def entry(node: ast.FunctionDef | ast.ClassDef, source: list[str], owner: str = "") -> Iterator[str]:
    """Markdown paragraphs: a heading, the signature or fields as written, the docstring, and any public methods."""
    lines = source[node.lineno - 1 : node.body[0].lineno - 1]
    members = node.body if isinstance(node, ast.ClassDef) else []
    for field in members:
        if isinstance(field, ast.AnnAssign):
            lines += source[field.lineno - 1 : field.end_lineno]
    if any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list):
        lines.insert(0, "    @property")
    if not (docstring := ast.get_docstring(node)):
        raise SystemExit(f"{owner}{node.name} has no docstring.")

    code = textwrap.dedent("\n".join(lines)).removesuffix(":")
    yield f"{'####' if owner else '###'} `{owner}{node.name}`"
    yield f"```python\n{code}\n```"
    yield docstring
    for member in members:
        if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
            yield from entry(member, source, f"{node.name}.")


def page() -> Iterator[str]:
    """Markdown paragraphs. Each module's names come in the order of its source."""
    yield INTRODUCTION
    for heading, modules in SECTIONS.items():
        yield f"## {heading}"
        for module, names in modules.items():
            text = (PACKAGE / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
            nodes = [node for node in ast.parse(text).body if getattr(node, "name", None) in names]
            if missing := set(names) - {node.name for node in nodes}:
                raise SystemExit(f"roadsweep.{module} defines no {', '.join(sorted(missing))}.")
            for node in nodes:
                yield from entry(node, text.splitlines())


if __name__ == "__main__":
    print(*page(), sep="\n\n")
