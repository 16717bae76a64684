"""The command line: a thin shell over `roadsweep.api` that prints results and chooses the exit status.

Imports are late, so that help and mistakes answer at once.
"""

import errno
import os
import shlex
import sys
import warnings
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import hydra

from roadsweep import api
from roadsweep.cli.commands import parser
from roadsweep.cli.summary import closing_summary
from roadsweep.errors import Interrupted, UserError
from roadsweep.training import console
from roadsweep.training.command import Command, parse_flags
from roadsweep.training.composition import STOCK_NAME_WARNING, snapshot_of
from roadsweep.training.hardware import is_rank_zero

EXIT_FAILED, EXIT_MISTAKE, EXIT_INTERRUPTED = 1, 2, 130


def main() -> None:
    """`roadsweep COMMAND ...`. Settings with no command train."""
    arguments = sys.argv[1:]
    if arguments[:1] == ["train"]:
        del sys.argv[1]
        train()
        return
    has_settings = any("=" in argument for argument in arguments)
    if has_settings and not arguments[0].isalpha():
        train()
    else:
        _guarded(_run_command)


def train() -> None:
    """`python train.py ...`."""
    _guarded(_train)


def _train() -> None:
    _, hydras_own = parse_flags(sys.argv[1:])
    if hydras_own:
        _ask_hydra()
    else:
        _finish(api.execute(Command.parse(sys.argv[1:])))


def _run_command() -> None:
    options = parser().parse_args()
    if options.command != "resume":
        options.run(options)
        return
    command, directory = Command.recall(options.folder, options.overrides)
    # DDP starts its other processes with these arguments, in the directory of the work.
    sys.argv[1:] = ["resume", str(options.folder.resolve()), *command.overrides]
    with chdir(directory):
        _finish(api.execute(command))


def _ask_hydra() -> None:
    """For Hydra's flags that train nothing, such as --help and --cfg."""
    from hydra._internal.utils import get_args_parser

    flags = get_args_parser().parse_intermixed_args()
    if flags.experimental_rerun:
        raise UserError("To repeat a run, give its folder to --config-path, or use `roadsweep resume`.")
    modes = [flags.run, flags.multirun, flags.cfg, flags.info, flags.shell_completion]
    if sum(map(bool, modes)) > 1 and not (flags.help or flags.hydra_help):
        raise UserError("--cfg and --info show one run. Give one of them, without -m, and one value for each setting.")
    command = replace(Command.parse(flags.overrides), config_dir=flags.config_dir and Path(flags.config_dir))
    command = replace(command, config_path=flags.config_path and Path(flags.config_path))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors instead of printing them
    warnings.filterwarnings("ignore", STOCK_NAME_WARNING)
    with snapshot_of(command) as snapshot:
        others = [argument for argument in sys.argv[1:] if argument not in flags.overrides]
        sys.argv[1:] = [*command.overrides, *others, f"--config-path={snapshot.folder}"]
        hydra.main(None, "config", version_base="1.3")(_never_called)()


def _never_called(_: object) -> None:
    raise UserError("These flags train nothing. Give them without --run or -m, and see --help.")


def _finish(work: api.Run | api.Sweep) -> None:
    """A sweep has printed its ending already."""
    if isinstance(work, api.Run) and is_rank_zero():
        print(closing_summary(work.result, work.path))
        if work.status != "complete":
            sys.exit(EXIT_INTERRUPTED if work.status == "interrupted" else EXIT_FAILED)


def _guarded(action: Callable[[], None]) -> None:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # as for training; see `api`
    try:
        with console.printing(), api.own_modules():
            action()
    except Interrupted as stop:
        if not stop.folder:
            _fail("interrupted.", 128 + stop.number)
        resume = shlex.join(["roadsweep", "resume", str(stop.folder)])
        print(f"Interrupted. Finished trials are kept. To carry on: {resume}")
        sys.exit(128 + stop.number)
    except KeyboardInterrupt:
        _fail("interrupted.", EXIT_INTERRUPTED)
    except UserError as error:
        _fail(str(error), EXIT_MISTAKE)
    except OSError as error:
        message = f"{error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message += " Free some space and run the same command: no finished work is lost."
        _fail(message, EXIT_FAILED)


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
