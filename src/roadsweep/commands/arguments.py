"""The `roadsweep` command's arguments. Each command imports what it needs only when it runs."""

import argparse
from pathlib import Path

COMMANDS = ("train", "resume", "report", "inspect", "evaluate", "predict", "export")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("roadsweep", description="Tune and compare camera-based driving models.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("train", help="train one run, or a sweep with -m; see `roadsweep train --help`")

    resume = commands.add_parser("resume", help="continue a run or a sweep")
    resume.add_argument("folder", type=Path, metavar="DIR")
    resume.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as hydra.sweeper.n_trials=50")

    report = commands.add_parser("report", help="build one page that compares runs and sweeps")
    report.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    report.add_argument("--out", type=Path, help="the folder to write to (default: DIR, or outputs/report for several)")
    report.set_defaults(run=_report)

    inspect = commands.add_parser("inspect", help="check recordings before training, with a page of pictures")
    inspect.add_argument("data", type=Path, metavar="DATA")
    inspect.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for training, such as data.crop_top=0.3")
    inspect.add_argument("--out", type=Path, default=Path("outputs/inspect"), help="default: %(default)s")
    inspect.set_defaults(run=_inspect)
    return top


def _report(options: argparse.Namespace) -> None:
    from roadsweep.reports.build import build_report

    default = options.folders[0] if len(options.folders) == 1 else Path("outputs/report")
    report = build_report(options.folders, options.out or default)
    print(*report.verdict, f"Report: {report.path}", sep="\n")


def _inspect(options: argparse.Namespace) -> None:
    from roadsweep.commands.inspect import inspect_data, recognise
    from roadsweep.training.composition import composed, quoted

    chosen = [override.removeprefix("data=") for override in options.overrides if override.startswith("data=")]
    name = chosen[-1] if chosen else recognise(options.data)
    model = "vgg_aspp" if name in ("kitti", "stereo_folder") else "pilotnet"
    overrides = [f"model={model}", f"data={name}", f"data.root={quoted(options.data)}", *options.overrides]
    inspect_data(composed(overrides), options.out)
