"""A hash of the user's own code that a config names, so that results of old and new code are never mixed."""

import ast
import hashlib
import site
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from roadsweep.errors import FolderError
from roadsweep.runs.targets import targets_in


def code_hashes(setting: Any) -> dict[str, str]:
    """By module name: the user's modules that these settings name, and those that they import. Nothing is imported.

    Comments and layout do not count. Installed libraries and roadsweep itself are known by their versions instead.
    """
    return module_hashes(targets_in(setting))


def module_hashes(names: Iterable[str]) -> dict[str, str]:
    """`code_hashes` for dotted names of modules, or of things in them."""
    hashes: dict[str, str] = {}
    pending, seen = list(names), set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        for module, file in _own_modules(name):
            if module in hashes:
                continue
            source = file.read_bytes()
            try:
                tree = ast.parse(source)
                source = ast.unparse(tree).encode()
                pending += _imported_names(tree, module if file.stem == "__init__" else module.rpartition(".")[0])
            except (SyntaxError, ImportError):  # importing it will say what is wrong
                pass
            hashes[module] = hashlib.sha256(source).hexdigest()[:16]
    return dict(sorted(hashes.items()))


def edited_modules(stored: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """The modules whose hash was stored and is another now."""
    return [module for module, digest in stored.items() if current.get(module, digest) != digest]


def edited_code_error(folder: Path, modules: Iterable[str], acceptance: str) -> FolderError:
    """The refusal to go on with edited code. `acceptance` is what the user adds to go on anyway."""
    return FolderError(
        f"The code of {', '.join(modules)} has changed since the work in {folder} began, so results could differ. "
        f"Undo the edit, or train again in a new folder. If the edit changes no result, add {acceptance}."
    )


def _own_modules(name: str) -> Iterator[tuple[str, Path]]:
    """The source files along a dotted name, unless it is a library's."""
    package, *parts = name.split(".")
    if package in ("roadsweep", "__main__") or not package.isidentifier():
        return
    spec: ModuleSpec | None = find_spec(package)
    module = package
    while spec is not None:
        if spec.origin and spec.origin.endswith(".py"):
            if _is_installed(Path(spec.origin)):
                return
            yield module, Path(spec.origin)
        if not (parts and spec.submodule_search_locations):
            return
        part = parts.pop(0)
        module, spec = f"{module}.{part}", PathFinder.find_spec(part, list(spec.submodule_search_locations))


def _is_installed(file: Path) -> bool:
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages())
    return "site-packages" in file.parts or any(file.is_relative_to(folder) for folder in libraries)


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
