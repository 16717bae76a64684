"""A hash of the user's own code that a config names, so that results of old and new code are never mixed."""

import ast
import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from roadsweep.errors import ConfigError, FolderError
from roadsweep.runs.targets import locate, targets_in

_PLAIN = (bool, int, float, str, type(None))

# Each of the user's modules as this process imported it: its spec, which a reload replaces, and its hash.
_imported: dict[str, tuple[ModuleSpec, str]] = {}


def code_hashes(setting: Any) -> dict[str, str]:
    """By module name: the user's modules that these settings name, and those that they import. Nothing is imported.

    Comments and layout do not count. Installed libraries and roadsweep itself are known by their versions instead.
    A class or function in `__main__`, as in a notebook, has no file: it is hashed as it stands, under its own name.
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
        if name.startswith("__main__."):
            with suppress(ConfigError):  # building it will say that it is missing
                facts, used = _described(locate(name))
                hashes[name] = _digest(repr(facts).encode())
                pending += used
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
            hashes[module] = _digest(source)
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


def require_current_imports(setting: Any) -> None:
    """Import the user's code that these trusted settings name. Refuse it if this process holds an older version.

    Python imports a module once, so a notebook would otherwise run the old code under the hash of the new.
    """
    hashes = code_hashes(setting)
    for target in targets_in(setting):
        if any(target.startswith(f"{module}.") for module in hashes):
            with suppress(ConfigError):  # building it will say what is wrong
                locate(target)
    loaded = {name: digest for name, digest in hashes.items() if name in sys.modules}
    if stale := [name for name, digest in loaded.items() if not _is_current(sys.modules[name], digest)]:
        raise ConfigError(
            f"The code of {', '.join(stale)} has changed since this Python process imported it, so the old code would "
            "run. Restart Python, or importlib.reload it and then your modules that import from it."
        )


def _is_current(module: ModuleType, digest: str) -> bool:
    spec = module.__spec__
    if spec is None or type(spec.loader) is not SourceFileLoader:  # an import hook may rewrite the code
        return True
    known_spec, known_digest = _imported.get(spec.name, (None, ""))
    if known_spec is spec:
        return known_digest == digest
    # The user may have imported it long ago. Its functions are all that still tells what the file held then.
    file = str(spec.origin)
    try:
        on_disk = set(map(_instructions, _nested(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True))))
    except SyntaxError:
        return False
    # A reload leaves behind what the file no longer defines.
    names = {name for name, *_ in on_disk}
    codes = [function.__code__ for member in [*vars(module).values()] for function in _functions(member)]
    if any(
        _instructions(code) not in on_disk for code in codes if code.co_filename == file and code.co_qualname in names
    ):
        return False
    _imported[spec.name] = spec, digest
    return True


def _described(root: Any) -> tuple[list[Any], list[str]]:
    """What a thing in `__main__` computes, with all that it uses there, and the names of the modules that it uses."""
    facts: list[Any] = []
    modules, pending, seen = [], [root], set()
    while pending:
        if isinstance(thing := pending.pop(), _PLAIN):
            facts.append(thing)
            continue
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, tuple):  # a list may be a record that grows as it runs
            pending += thing
        elif isinstance(thing, ModuleType):
            modules.append(thing.__name__)
        elif isinstance(thing, type | FunctionType) and thing.__module__ != "__main__":
            facts.append(thing.__qualname__)
            modules.append(str(thing.__module__))
        elif isinstance(thing, type):
            settings = [value for name, value in vars(thing).items() if not name.startswith("_")]
            pending += [*thing.__bases__, *settings, *_functions(thing)]
        elif isinstance(thing, FunctionType):
            facts.append(_instructions(thing.__code__))
            steps = (step for code in _nested(thing.__code__) for step in dis.get_instructions(code))
            used = [thing.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
            pending += [*used, *(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
    return facts, modules


def _functions(thing: Any) -> list[FunctionType]:
    """A function, or a class's own methods, without their decorators."""
    members = vars(thing).values() if isinstance(thing, type) else [thing]
    getters = (member.fget if isinstance(member, property) else member for member in members)
    methods: list[Any] = [each for each in getters if isinstance(each, FunctionType | staticmethod | classmethod)]
    bare = map(inspect.unwrap, methods)
    return [function for function in bare if isinstance(function, FunctionType)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> tuple[Any, ...]:
    """Compiled code without its file and line numbers, the same in every process."""

    def plain(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _instructions(constant)
        return repr(sorted(constant, key=repr) if isinstance(constant, frozenset) else constant)

    return code.co_qualname, code.co_code, code.co_names, tuple(map(plain, code.co_consts))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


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
