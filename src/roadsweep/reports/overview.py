"""What was run: the facts that a report opens with, for each sweep or set of loose runs."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from roadsweep.errors import FolderError
from roadsweep.reports.candidates import distinct
from roadsweep.reports.page import Command, Facts
from roadsweep.reports.sources import Source
from roadsweep.reports.tables import counted, listed
from roadsweep.reports.verdict import limits_of, progress
from roadsweep.runs.files import COMMAND_FILE, read_record
from roadsweep.runs.run import RunResult, duration
from roadsweep.runs.sweep import Sweep

_MOST_NAMED = 4
_MOST_SEEDS = 10
_SPLITS = {"train": "training", "val": "validation", "test": "test"}
_SAMPLERS = {"tpe": "TPE", "random": "random sampling"}  # any other name is an acquisition function's
_BATCH_LIMITS = ("limit_train_batches", "limit_val_batches")
# A report is passed around, and these settings are where credentials go.
_PRIVATE = re.compile(
    r"^\W*(logger=\{|logger\.|hydra\.job\.env_set|hydra\.launcher\.setup)|token|secret|passw|api_?key|webhook"
)


def overview(source: Source) -> Facts:
    """Model, data, splits, search space, objective, budget, seeds, time and command, as far as they are known."""
    sweep = source.sweep
    runs = {run: result for each in source.candidates for run, result in each.trial_result.runs}
    results = list(runs.values())
    validated = [result for result in results if not result.config.get("retrain")] or results
    sweep_folders = dict.fromkeys(each.folder for each in source.candidates if each.folder)
    commands = list(dict.fromkeys(filter(None, map(_command, sweep_folders or [run.path for run in runs]))))
    seconds = sum(result.seconds for result in results)
    objectives = [f"{'highest' if name in sweep.maximized else 'lowest'} {name}" for name in sweep.objectives]

    facts: dict[str, str | Command] = {
        "Model": _various(map(_model, results)),
        "Data": _various(map(_data, results)),
        "Splits": _various(map(_splits, validated)),
        "Search space" if sweep.kind == "gp" else "Grid": _space(sweep),
        "Objective": " and ".join(objectives) + limits_of(sweep),
        "Budget": _budget(source) if sweep_folders else counted(len(runs), "run"),
        "Each run": _various(map(_training, validated)),
        "Seeds": _seeds(source),
        "Time": f"{duration(seconds)} of training, summed over {counted(len(runs), 'run')}" if seconds else "",
    }
    if commands:
        more = [f"# and {len(commands) - _MOST_NAMED:,} more"] if len(commands) > _MOST_NAMED else []
        facts["Command"] = Command("\n".join(commands[:_MOST_NAMED] + more))
    models = _various((result.config["model_name"] for result in results), ", ")
    data = _various((result.config["data"]["name"] for result in results), ", ")
    title = f"{source.name}: {models} on {data}" if results else source.name
    return Facts(title, {name: fact for name, fact in facts.items() if fact})


def _various(facts: Iterable[str], separator: str = "; ") -> str:
    return listed(list(dict.fromkeys(filter(None, facts))), _MOST_NAMED, separator)


def _model(result: RunResult) -> str:
    config = result.config
    start = f", starting from the weights of {config['init_from']}" if config.get("init_from") else ""
    return f"{config['model_name']}{start}"


def _data(result: RunResult) -> str:
    data = result.config["data"]
    words = data["name"] + (" (synthetic)" if result.data.get("synthetic") or data.get("synthetic") else "")
    words += f" in {data['root']}" if data.get("root") else ""
    return words + (f", at {data['height']}×{data['width']} pixels" if data.get("height") and data.get("width") else "")


def _splits(result: RunResult) -> str:
    counts = [f"{result.samples[split]:,} {word}" for split, word in _SPLITS.items() if result.samples.get(split)]
    fold = "" if result.fold is None else f"fold {result.fold} of {result.config['data']['folds']}: "
    return f"{fold}{', '.join(counts)} samples" if counts else ""


def _space(sweep: Sweep) -> str:
    """A line for each swept setting."""
    conditions = {key: f", if {condition}" for key, condition in sweep.conditions.items()}
    return "\n".join(f"{key}: {_values(values)}{conditions.get(key, '')}" for key, values in sweep.space.items())


def _values(expression: str) -> str:
    """The commonest sweep expressions in words, and any other as it was typed."""
    if interval := re.fullmatch(r"(tag\(log,)?interval\(([^,()]+),([^,()]+)\)\)?", expression.replace(" ", "")):
        return f"{interval[2]} to {interval[3]}" + (", on a log scale" if interval[1] else "")
    choice = re.fullmatch(r"choice\(([^()]*)\)|([^()]*)", expression)
    return re.sub(r", ?", ", ", choice[1] or choice[2] or "") if choice else expression


def _budget(source: Source) -> str:
    sweep = source.sweep
    trials = distinct(each for each in source.candidates if each.trial.role == "trial")
    words = f"{counted(len(trials), 'trial')} ({progress(trials)})"
    if not sweep.studies:
        return words
    names = dict.fromkeys(study.acquisition for study in sweep.studies)
    acquisitions = ", ".join(name.upper() for name in names if name not in _SAMPLERS)
    if acquisitions and len(sweep.objectives) > 1:
        acquisitions = "expected hypervolume improvement"
    methods = [f"Bayesian optimisation (Gaussian process, {acquisitions})"] if acquisitions else []
    methods += [_SAMPLERS[name] for name in names if name in _SAMPLERS]
    words += f" in {len(sweep.studies)} studies" if len(sweep.studies) > 1 else ""
    words += f", chosen by {' and '.join(methods)} after {counted(sweep.studies[0].n_initial, 'starting trial')}"
    return words + (f". Weak trials are stopped early (pruner={sweep.pruner})" if sweep.pruner else "")


def _training(result: RunResult) -> str:
    trainer, patience = result.config["trainer"], result.config.get("patience")
    ends = [
        counted(trainer[f"max_{unit}s"], unit) for unit in ("epoch", "step") if (trainer.get(f"max_{unit}s") or 0) > 0
    ]
    ends += [f"a time of {trainer['max_time']}"] if trainer.get("max_time") else []
    words = [f"at most {' or '.join(ends)}"] if ends else []
    words += [f"{key}={trainer[key]}" for key in _BATCH_LIMITS if trainer.get(key) is not None]
    return ", ".join(words + ([f"early stopping with a patience of {patience}"] if patience else []))


def _seeds(source: Source) -> str:
    def of(confirmation: bool) -> str:
        candidates = [each for each in source.candidates if each.is_confirmation == confirmation]
        seeds = sorted({result.seed for each in candidates for result in each.results})
        return listed(list(map(str, seeds)), _MOST_SEEDS)

    return of(False) + (f"; then {of(True)} to confirm the best" if of(True) else "")


def _command(folder: Path) -> str | None:
    """What was typed, for a shell, unless its record is missing or damaged."""
    try:
        arguments = read_record(folder / COMMAND_FILE)["arguments"]
    except (OSError, FolderError):
        return None
    words = ["roadsweep", "train"]
    for argument in arguments:
        key = argument.partition("=")[0]
        if _PRIVATE.search(argument.lower() if "{" in argument else key.lower()):  # a dict has keys of its own
            words.append(f"{key}=HIDDEN")
        elif argument != "--config-name=config":
            words.append(re.sub(r"='(/[\w./-]+)'$", r"=\1", argument, flags=re.ASCII))  # a plain path needs no quotes
    return shlex.join(words)
