"""The entry points. Imports are late, so that help and mistakes answer at once."""

import argparse
import errno
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import hydra
from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from roadsweep.commands.arguments import parser
from roadsweep.commands.resume import resumed_arguments
from roadsweep.errors import ConfigError, UserError
from roadsweep.training import console
from roadsweep.training.composition import config_dir, explained, refuse_shadowed, with_literal_path

EXIT_FAILED, EXIT_MISTAKE, EXIT_INTERRUPTED = 1, 2, 130


def main() -> None:
    """`roadsweep COMMAND ...`. Settings with no command train, which is how DDP starts its other processes."""
    arguments = sys.argv[1:]
    if arguments[:1] == ["train"]:
        del sys.argv[1]
    elif not any("=" in argument for argument in arguments) or arguments[0].isalpha():
        return _guarded(_run_command)
    return train()


def train() -> None:
    """`python train.py ...`."""
    _guarded(_run_hydra)


def _run_command() -> None:
    options = parser().parse_args()
    if options.command == "resume":
        directory, sys.argv[1:] = resumed_arguments(options.folder, options.overrides)
        os.chdir(directory)
        _run_hydra()
    else:
        options.run(options)


def _run_hydra() -> None:
    flags = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    flags.add_argument("--config-dir", "-cd", type=Path)
    if user_dir := flags.parse_known_args()[0].config_dir:
        refuse_shadowed(user_dir)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors instead of printing them
    hydra.main(str(config_dir()), "config", version_base="1.3")(job)()


def job(cfg: DictConfig) -> None:
    """What Hydra calls for a single run, and for each run of a sweep."""
    console.configure()
    settings = HydraConfig.get()
    if settings.mode == RunMode.MULTIRUN:
        from roadsweep.sweeps.job import run_job

        run_job(cfg)
    else:
        _guarded(partial(_run_alone, cfg, settings))  # here, or Hydra would add a line of its own to each error


def _run_alone(cfg: DictConfig, settings: HydraConf) -> None:
    from roadsweep.runs.run import RunFolder
    from roadsweep.training import run
    from roadsweep.training.config import resolve
    from roadsweep.training.processes import is_follower
    from roadsweep.training.summary import closing_summary

    path = Path(settings.runtime.output_dir)
    try:
        if settings.sweeper.get("params"):
            raise ConfigError("This is a sweep: add -m.")
        for override in settings.overrides.hydra:
            if re.match(r"\+*hydra[./](sweep|launcher)", override):
                raise ConfigError(f"{override} is for sweeps: add -m. A single run's folder is hydra.run.dir.")
        result = run.train(resolve(cfg), RunFolder(path))
    except UserError:
        with suppress(OSError):
            path.rmdir()  # Hydra has just made it
        raise
    if not is_follower():
        print(closing_summary(result, path))
        if result.status != "complete":
            sys.exit(EXIT_INTERRUPTED if result.status == "interrupted" else EXIT_FAILED)


def _guarded(action: Callable[[], None]) -> None:
    console.configure()
    sys.path.append("")  # users' own networks and readers, in the working directory
    # Read when torch is imported. By default its threads spin for milliseconds while they wait for each other, which
    # makes a step many times slower whenever another program holds a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    sys.argv[1:] = map(with_literal_path, sys.argv[1:])
    try:
        action()
    except KeyboardInterrupt:
        _fail("interrupted.", EXIT_INTERRUPTED)
    except HydraException as error:
        _fail(str(error.__cause__) if isinstance(error.__cause__, UserError) else explained(error), EXIT_MISTAKE)
    except (UserError, OmegaConfBaseException) as error:
        _fail(str(error), EXIT_MISTAKE)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        _fail(f"{error}." + " Free some space and run the same command: no finished work is lost." * full, EXIT_FAILED)


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
