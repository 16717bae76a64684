"""The `roadsweep` subcommands: their arguments, and what they print. Each imports what it needs only when it runs."""

import argparse
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roadsweep import api
from roadsweep.cli.summary import metrics_table
from roadsweep.depth import MAP_VALUES, POST_PROCESSINGS


class _CommandParser(argparse.ArgumentParser):
    """Also takes KEY=VALUE after an option, where argparse would have stopped collecting them."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        options, rest = super().parse_known_args(args, namespace)
        if "overrides" not in options or any(argument.startswith("-") for argument in rest):
            return options, rest
        options.overrides = [*options.overrides, *rest]
        return options, []


def parser() -> argparse.ArgumentParser:
    """Its result has the function that does the command as `run`, except for `train` and `resume`."""
    top = argparse.ArgumentParser("roadsweep", description="Tune and compare camera-based driving models.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=_CommandParser)
    commands.add_parser("train", help="train one run, or a sweep with -m; see `roadsweep train --help`")

    resume = commands.add_parser("resume", help="continue a run or a sweep")
    resume.add_argument("folder", type=Path, metavar="DIR")
    resume.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as hydra.sweeper.n_trials=50")

    confirm = commands.add_parser("confirm", help="train a sweep's leaders and default on fresh seeds, for a verdict")
    confirm.add_argument("folder", type=Path, metavar="DIR")
    confirm.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as hydra/launcher=joblib")
    confirm.add_argument("--seeds", type=int, metavar="N", help="for each config (default: 3, or as many as before)")
    confirm.add_argument(
        "--leaders", type=int, metavar="N", help="besides the default config (default: 2, or as before)"
    )
    confirm.set_defaults(run=_confirm)

    report = commands.add_parser("report", help="build one page that compares runs and sweeps")
    report.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    report.add_argument("--out", type=Path, help="the folder to write to (default: DIR, or outputs/report for several)")
    report.add_argument("--baseline", metavar="NAME", help="also compare every candidate with this one, or `default`")
    report.set_defaults(run=_report)

    inspect = commands.add_parser("inspect", help="check recordings before training, with a page of pictures")
    inspect.add_argument("data", type=Path, metavar="DATA")
    inspect.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for training, such as data.crop_top=0.3")
    inspect.add_argument("--out", type=Path, default=Path("outputs/inspect"), help="default: %(default)s")
    inspect.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs, for data=NAME")
    inspect.set_defaults(run=_inspect)

    _add_model_commands(commands.add_parser)

    sync = commands.add_parser("sync", help="upload the W&B runs under a folder")
    sync.add_argument("folder", type=Path, metavar="DIR")
    sync.set_defaults(run=_sync)

    cache = commands.add_parser("cache", help="show the cache of decoded images, or clear it")
    cache.add_argument("--clear", action="store_true", help="remove every entry that is not in use")
    cache.set_defaults(run=_cache)
    return top


def _add_model_commands(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    evaluate = add_command("evaluate", help="score a run on its test split or other data, or another method's maps")
    drive = add_command("drive", help="put a steering model at the wheel: closed-loop scores and a video")
    evaluate.add_argument("model", nargs="?", metavar="RUN", help="a run's folder, or a sweep's for its winner")
    drive.add_argument("model", type=Path, metavar="RUN", help="a run's folder, or a sweep's for its winner")
    for command, examples in ((evaluate, ", or data.eval_root=DIR"), (drive, ", or data.driving.horizon=0.4")):
        command.add_argument(
            "overrides", nargs="*", metavar="KEY=VALUE", help=f"such as data=udacity data.root=DIR{examples}"
        )
        command.add_argument(
            "--split", choices=("test", "val", "all"), help="default: test; all for other steering data"
        )
        command.add_argument("--out", type=Path, help="the folder to write to (default: one under RUN)")
        command.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs, for data=NAME")
    drive.add_argument("--km", type=float, help="of unseen synthetic track (default: 10); --split replays instead")
    drive.add_argument("--video-seconds", type=float, default=60, help="the video's length (default: 60; 0 for none)")
    drive.set_defaults(run=_drive)
    evaluate.add_argument("--predictions", type=Path, metavar="DIR", help="depth: another method's maps, not a RUN")
    evaluate.add_argument("--values", choices=MAP_VALUES, help="what their numbers stand for (default: if it is plain)")
    evaluate.add_argument("--name", help="what reports call that method (default: DIR's name)")
    evaluate.add_argument("--median-scaling", action="store_true", help="depth: the ground truth sets each map's scale")
    evaluate.set_defaults(run=_evaluate)

    predict = add_command("predict", help="steering angles or depth maps for images, a recording or a video")
    export = add_command("export", help="write one ONNX file that takes camera frames, and a DonkeyCar part")
    serve = add_command("serve", help="steer the Udacity simulator")
    for command in (evaluate, drive, predict, export, serve):
        command.add_argument(
            "--accept-code",
            action="store_true",
            help="run the code that the model names, though it is unknown here or was edited after training",
        )
    for command in (predict, export, serve):
        command.add_argument("model", type=Path, metavar="RUN", help="a run's or a sweep's folder, or a .ckpt file")
        command.add_argument(
            "--crop",
            type=float,
            nargs=2,
            metavar=("TOP", "BOTTOM"),
            help="the shares of the height to cut off (default: as in training)",
        )
    for command in (predict, export):
        command.add_argument("--post-processing", choices=POST_PROCESSINGS, help="depth (default: none)")
        command.add_argument(
            "--rectified", action="store_true", default=None, help="depth: do not apply the run's calibration"
        )

    predict.add_argument("input", type=Path, metavar="INPUT", help="an image, a folder of them, a recording or a video")
    predict.add_argument(
        "--video", action="store_true", default=None, help="also an MP4: of the wheels and saliency, or of the depth"
    )
    predict.add_argument("--points", action="store_true", default=None, help="depth: also coloured point clouds (PLY)")
    predict.add_argument("--rate", type=float, help="steering: the input's frames a second, if it does not say")
    predict.add_argument("--speed", type=float, help="steering: metres a second, for a model that takes the speed")
    predict.add_argument("--focal-px", type=float, help="depth: the focal length, in pixels of the input")
    predict.add_argument("--baseline-m", type=float, help="depth: the distance between the cameras used in training")
    predict.add_argument("--skip-damaged", action="store_true", help="leave out damaged frames instead of stopping")
    predict.add_argument("--out", type=Path, help="the folder to write to (default: one under outputs/predict)")
    predict.set_defaults(run=_predict)

    export.add_argument("--out", type=Path, metavar="FILE", help="default: RUN/model.onnx, or beside the .ckpt")
    export.set_defaults(run=_export)

    serve.add_argument("--host", help="the address to listen on (default: 127.0.0.1, so only this machine)")
    serve.add_argument("--port", type=int, help="default: 4567, where the simulator looks")
    serve.add_argument("--speed-mph", type=float, help="the speed to hold (default: the model's throttle, or else 9)")
    serve.add_argument("--full-lock", type=float, metavar="DEGREES", help="at steering 1 (default: as in training)")
    serve.add_argument("--rate", type=float, help="frames a second of simulated time (default: timed as they arrive)")
    serve.set_defaults(run=_serve)


def _confirm(options: argparse.Namespace) -> None:
    api.confirm(options.folder, options.overrides, **_chosen(options, "seeds", "leaders"))


def _report(options: argparse.Namespace) -> None:
    report = api.report(*options.folders, out=options.out, baseline=options.baseline)
    print(*report.brief, "", f"Report: {report.path}", *report.commands, sep="\n")


def _inspect(options: argparse.Namespace) -> None:
    from roadsweep.cli.inspect import inspect_data

    inspect_data(options.data, options.overrides, options.out, options.config_dir)


def _evaluate(options: argparse.Namespace) -> None:
    named = _chosen(options, "split", "out", "config_dir", "accept_code")
    named |= _chosen(options, "predictions", "values", "name", "median_scaling")
    if options.predictions and "=" in (options.model or ""):  # with no RUN, argparse took a setting for one
        options.model, options.overrides = None, [options.model, *options.overrides]
    evaluation = api.evaluate(options.model, options.overrides, **named)
    print(f"{evaluation.title}: {evaluation.samples:,} samples", *metrics_table(evaluation.metrics), sep="\n")
    if evaluation.skipped:
        print(f"Left out as damaged: {evaluation.skipped:,}.")
    print(*(f"Warning: {warning}" for warning in evaluation.warnings), f"Results: {evaluation.path}", sep="\n")
    if evaluation.page:
        print(f"Pictures: {evaluation.page}")


def _drive(options: argparse.Namespace) -> None:
    from roadsweep.steering.driving.command import VIDEO, drive

    named = _chosen(options, "split", "km", "out", "video_seconds", "config_dir", "accept_code")
    driving = drive(options.model, options.overrides, **named)
    print(driving.title, *metrics_table(driving.metrics), sep="\n")
    print(*(f"Warning: {warning}" for warning in driving.warnings), f"Results: {driving.path}", sep="\n")
    if (driving.path / VIDEO).exists():
        print(f"Video: {driving.path / VIDEO}")


def _predict(options: argparse.Namespace) -> None:
    from roadsweep.inference.predict import predict

    names = ["skip_damaged", "accept_code", "crop", "video", "rate", "speed"]
    names += ["post_processing", "focal_px", "baseline_m", "rectified", "points"]
    print(*predict(options.model, options.input, options.out, **_chosen(options, *names)).lines, sep="\n")


def _export(options: argparse.Namespace) -> None:
    from roadsweep.inference.export import TIMED_HEIGHT, TIMED_WIDTH, export

    named = _chosen(options, "accept_code", "crop", "post_processing", "rectified")
    written = export(options.model, options.out, **named)
    print(f"Wrote {written.path} ({written.path.stat().st_size / 1e6:.1f} MB)", *written.ports, sep="\n  ")
    print(f"Largest difference from PyTorch: {written.difference:.1e}")
    size = f"{TIMED_WIDTH}×{TIMED_HEIGHT}"
    latency = f"Latency in ONNX Runtime: {written.latency_ms:.1f} ms for one {size} input on one CPU core"
    print(latency, *written.lines, sep="\n")


def _serve(options: argparse.Namespace) -> None:
    model = api.load(options.model, accept_code=options.accept_code)
    chosen = _chosen(options, "host", "port", "speed_mph", "full_lock", "rate", "crop")
    server = model.task.server(model, **{name: value for name, value in chosen.items() if value is not None})
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    print(*server.lines, "Ctrl-C stops it.", sep="\n", flush=True)
    with suppress(KeyboardInterrupt):
        server.serve_forever()


def _sync(options: argparse.Namespace) -> None:
    from roadsweep.runs.wandb_files import sync

    print(sync(options.folder))


def _cache(options: argparse.Namespace) -> None:
    from roadsweep.data.cache_folder import cache_root, clear, entries

    if options.clear:
        print(f"Freed {clear() / 1e6:,.1f} MB.")
    present = entries()
    for entry in present:
        in_use = " (in use)" if entry.in_use else ""
        print(f"{entry.bytes / 1e6:10,.1f} MB  {entry.last_used:%Y-%m-%d %H:%M}  {entry.label}{in_use}")
    total = sum(entry.bytes for entry in present)
    print(f"{total / 1e6:,.1f} MB in {len(present):,} {'entry' if len(present) == 1 else 'entries'}, in {cache_root()}")


def _chosen(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}
