"""Building the objects that `_target_` names, and deciding which of them a stored run may name.

A config that the user gives to `train` may name anything. A stored run or checkpoint may be a stranger's, so it can
name only what roadsweep ships, and what this user has trained with or accepted before.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hydra.utils import get_object

from roadsweep.errors import ConfigError, FolderError, UserError
from roadsweep.task import Task

_HYDRA_KEYS = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")
_TORCH_LAYER = re.compile(r"torch\.nn\.[A-Z]\w*")


def shipped_configs() -> Path:
    """Inside the package when it is installed from a wheel, else at the top of the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def build(settings: dict[str, Any], key: str, **arguments: Any) -> Any:
    """The object that `settings[key]` describes. `arguments` add to its settings, or take their place."""
    kept = {name: value for name, value in settings[key].items() if name not in arguments}
    return factory({key: kept}, key)(**arguments)


def factory(settings: dict[str, Any], key: str) -> Callable[..., Any]:
    """The `_target_` under `key`, with its settings filled in. A setting that it refuses is a ConfigError."""
    if "_target_" not in settings[key]:
        raise ConfigError(f"The {key} settings have no _target_.")
    with _blamed_on(key):
        target = _instantiated(settings[key] | {"_partial_": True})
    return _blamed_on(key)(target)


def _instantiated(setting: Any) -> Any:
    """Hydra's `instantiate` for resolved values. Its own would interpolate them again, however they are escaped."""
    if isinstance(setting, list):
        return [_instantiated(item) for item in setting]
    if not isinstance(setting, dict):
        return setting
    if "_target_" not in setting:
        return {name: _instantiated(value) for name, value in setting.items()}
    arguments = {name: value for name, value in setting.items() if name not in _HYDRA_KEYS}
    if setting.get("_recursive_", True):
        arguments = _instantiated(arguments)
    target = partial(locate(setting["_target_"]), *_instantiated(setting.get("_args_", [])), **arguments)
    return target if setting.get("_partial_") else target()


def locate(target: str) -> Any:
    """Import a class or function by its dotted name."""
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        if target.startswith("__main__."):
            raise ConfigError(
                f"{target} is not defined here. Move it to a module, which any process can import."
            ) from None
        if target.startswith("lightning.pytorch."):
            renamed = target.replace("lightning.pytorch.", "pytorch_lightning.", 1)
            raise ConfigError(f"roadsweep uses the package pytorch_lightning. For {target}, give {renamed}.") from None
        reason = str(error.__cause__ or error).splitlines()[0]
        raise ConfigError(f"Cannot import {target}: {reason}. Work in the folder that holds its module.") from None


@contextmanager
def _blamed_on(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"Cannot use the {key} settings: {reason}") from error


def targets_in(setting: Any) -> list[str]:
    """Every `_target_` in a section of a config, however deep."""
    if isinstance(setting, list):
        return [target for item in setting for target in targets_in(item)]
    if not isinstance(setting, dict):
        return []
    own = [str(setting["_target_"])] if "_target_" in setting else []
    return own + targets_in(list(setting.values()))


def trust(setting: Any) -> None:
    """Remember that this user chose these targets, as they are found from here."""
    for target in targets_in(setting):
        if not is_trusted(target):
            with suppress(OSError):  # with a read-only home, --accept-code is needed each time
                _mark_of(target).parent.mkdir(parents=True, exist_ok=True)
                _mark_of(target).write_text(f"{target}\n", encoding="utf-8")


def is_trusted(target: str) -> bool:
    """Whether a stored run may name `target`. Nothing is imported to find out."""
    return target in _shipped_targets() or bool(_TORCH_LAYER.fullmatch(target)) or _mark_of(target).exists()


def require_trusted(setting: Any, source: Path, accept_code: bool = False) -> None:
    """Refuse stored settings from `source` that name other code, unless the user accepts it now."""
    if accept_code:
        trust(setting)
    elif unknown := [target for target in targets_in(setting) if not is_trusted(target)]:
        raise FolderError(
            f"{source} names {', '.join(dict.fromkeys(unknown))}, which roadsweep does not ship. Work in the folder "
            "that holds its module. For a run from roadsweep 0.1 or from another machine, also add --accept-code "
            "(in Python, accept_code=True), which is needed once. If the code is not your own, read it first."
        )


def build_task(settings: dict[str, Any]) -> Task:
    """The task that a config's `task` section names."""
    target = locate(str(settings.get("_target_")))
    if not (isinstance(target, type) and issubclass(target, Task)):
        raise ConfigError(f"task._target_ must name a subclass of roadsweep.task.Task, not {settings['_target_']}.")
    task: Task = build({"task": settings}, "task")
    return task


def stored_task(settings: dict[str, Any]) -> Task | None:
    """The task that a stored config's `task` section names, if it is trusted and can be imported from here."""
    if all(map(is_trusted, targets_in(settings))):
        with suppress(UserError):
            return build_task(settings)
    return None


@cache
def _shipped_targets() -> frozenset[str]:
    """Those of the groups that a stored run is rebuilt from."""
    files = (file for group in ("task", "model", "data") for file in (shipped_configs() / group).glob("*.yaml"))
    return frozenset(name for file in files for name in re.findall(r"_target_: (\S+)", file.read_text("utf-8")))


def _mark_of(target: str) -> Path:
    """It depends on where the module lies, so that one of the same name in a download is not trusted too."""
    package = target.partition(".")[0]
    try:
        spec = find_spec(package) if package.isidentifier() else None
    except ValueError:  # a notebook's __main__ has none
        spec = None
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    found = [os.path.realpath(place) if os.sep in place else place for place in places]
    name = hashlib.sha256(os.fsencode(repr([target, *dict.fromkeys(found)]))).hexdigest()[:32]
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "roadsweep" / "trusted" / name
