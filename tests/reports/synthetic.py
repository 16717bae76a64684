"""Runs and sweeps with made-up scores, stored just as training stores them."""

from itertools import product
from zlib import crc32

import numpy as np
import pandas as pd
from PIL import Image
from scipy.signal import lfilter

from roadsweep.runs.files import write_table
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import Study, Sweep, SweepFolder, Trial
from roadsweep.runs.targets import build_task
from roadsweep.task import Metric, Task

SPACE = {
    **{f"model.maps{layer}": "choice(4,8,10,16)" for layer in (1, 2, 3, 4)},
    "model.conv3d_maps": "choice(1,2,3)",
    "model.dense": "choice(5,10,25,50)",
    "model.dropout": "interval(0,0.5)",
    "optimizer.lr": "tag(log,interval(1e-5,1e-2))",
}

DAMAGES = {
    "deleted": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "zeroed": lambda file: file.write_bytes(bytes(200)),
    "cut in a line": lambda file: file.write_bytes(file.read_bytes()[:-30]),
    "cut after a line": lambda file: file.write_bytes(b"".join(file.read_bytes().splitlines(True)[:5])),
}


class BendTask(Task):
    """A third task, with only what is required. Nothing here trains it."""

    name = "bends"
    metrics = (Metric("accuracy", higher_is_better=True), Metric("log_likelihood", "nats", higher_is_better=True))
    monitor = "val/accuracy"
    baseline = "always straight"
    module_class = fit_baseline = scorer = None


BEND_TASK = {"_target_": "tests.reports.synthetic.BendTask"}


def drifting(rng, shape, correlation):
    """Noise of unit variance in which each value resembles the one before."""
    *rows, length = np.atleast_1d(shape)
    series = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=(*rows, length + 300)))
    return series[..., 300:]


def config_of(params, seed, data):
    model = params.get("model", "st_lstm")
    config = {"seed": seed, "model_name": model, "experiment_name": None, "retrain": False, "trainer": {}, "loss": {}}
    config |= {"model": {"frames": 3 if model == "st_lstm" else 1}, "data": {"name": data}, "optimizer": {"lr": 0.001}}
    for key, value in params.items():
        group, _, name = key.rpartition(".")
        if key != "model":
            (config[group] if group else config)[name] = value
    return config


def write_frames(folder, count=200):
    folder.mkdir()
    for number in range(count):
        Image.new("RGB", (64, 36), (number % 256, 120, 160)).save(folder / f"{number}.jpg")


def steering_run(path, error, params=None, seed=0, *, frames=200, recording="/moved", tested=True, **fields):
    """A run whose predictions miss by about `error` radians. The constant misses by about 0.3."""
    folder, config = RunFolder(path), config_of(params or {}, seed, "synthetic_road")
    rng = np.random.default_rng([seed, crc32(str(config).encode())])
    error *= 1 + 0.02 * rng.normal()
    metrics = {"model/parameters": 1000.0 * config["model"].get("dense", 25)}
    for number, split in enumerate(["train", "val", "test"]):
        if (split == "val" and config["retrain"]) or (split == "test" and not tested):
            continue
        angle = 0.3 * drifting(np.random.default_rng(number), frames, 0.7)
        misses = {"": error * drifting(rng, frames, 0.5), "constant_": -angle}
        for prefix, miss in misses.items():
            scores = {"mse": np.mean(miss**2), "mae": np.abs(miss).mean(), "std_ae": np.abs(miss).std(ddof=1)}
            scores |= {"bias2": miss.mean() ** 2, "variance": miss.var()}
            metrics |= {f"{split}/{prefix}{name}": float(score) for name, score in scores.items()}
        if split != "train":
            rows = {"drive": "drive", "frame": [f"{recording}/{number}.jpg" for number in range(frames)]}
            rows |= {"angle_rad": angle, "predicted_rad": angle + misses[""], "constant_rad": 0.0}
            write_table(folder.predictions_file(split), pd.DataFrame(rows))
    samples = {"train": 3 * frames, "val": 0 if config["retrain"] else frames, "test": frames}
    return _store(folder, "steering", "val/mse", config, metrics, {"samples": samples} | fields)


def depth_run(path, error, params, seed=0, *, tested=True, **fields):
    """A run whose abs_rel is about `error`. The constant's is about 0.4."""
    folder, config = RunFolder(path), config_of({"model": "vgg_aspp", **params}, seed, "synthetic_stereo")
    rng = np.random.default_rng([seed, crc32(str(config).encode())])
    metrics = {}
    for split in ("val", "test")[: 1 + tested]:
        levels = {"none": error, "constant": 0.4}
        levels |= {"flip": 0.95 * error, "edge_guided": 0.9 * error} if split == "test" else {}
        tables = []
        for kind, level in levels.items():
            abs_rel = level * np.linspace(0.7, 1.3, 40) + rng.normal(0, 0.005, 40)
            scores = pd.DataFrame({"abs_rel": abs_rel, "rms": 40 * abs_rel, "a1": 1 - abs_rel})
            prefix = {"none": "", "constant": "constant_"}.get(kind, f"{kind}/")
            metrics |= {f"{split}/{prefix}{name}": score for name, score in scores.mean().items()}
            tables.append(scores.assign(clip=np.arange(40) // 5, scene=np.arange(40), post_processing=kind))
        write_table(folder.predictions_file(split), pd.concat(tables))
        ramp = np.linspace(0, 0.1, 24)[:, None] + rng.normal(0, 0.01, (2, 24, 64))
        maps = {kind: ramp.astype(np.float16) for kind in levels if kind != "constant"}
        images = rng.integers(256, size=(2, 24, 64, 3), dtype=np.uint8)
        np.savez(folder.examples_file(split), names=["a", "b"], images=images, **maps)
    data = {"fingerprint": "stereo", "synthetic": True, "validation_reference": "laser scans", "protocol": "kitti2015"}
    fields = {"samples": {"train": 100, "val": 40, "test": 40 * tested}, "data": data} | fields
    return _store(folder, "depth", "val/abs_rel", config, metrics, fields)


def bend_run(path, accuracy, params, seed=0, *, monitor="val/accuracy", **fields):
    """A run that gets about `accuracy` of 400 bends right, and logs two metrics. The constant gets 0.3 right."""
    folder, config = RunFolder(path), config_of(params, seed, "bends") | {"task": BEND_TASK}
    rng = np.random.default_rng([seed, crc32(str(params).encode())])
    metrics = {"model/parameters": 1000 * accuracy, "val_acc": accuracy + rng.normal(0, 0.01), "val/wobble": accuracy}
    for split in ("val", "test"):
        rows = pd.DataFrame({"accuracy": rng.random(400) < accuracy, "constant_accuracy": np.arange(400) % 10 < 3})
        rows["log_likelihood"] = np.log(accuracy) + rng.normal(0, 0.05, 400)
        rows["constant_log_likelihood"] = np.log(0.3)
        metrics |= {f"{split}/{name}": float(mean) for name, mean in rows.mean().items()}
        write_table(folder.predictions_file(split), rows.reset_index(names="sample"))
    maximized = [name for name in metrics if BendTask().metric(name)] + ["val_acc"]
    usual = {"samples": {"train": 800, "val": 400, "test": 400}, "maximized": maximized}
    return _store(folder, "bends", monitor, config, metrics, usual | fields)


def bend_sweep(path, accuracies, objectives=("val/accuracy",), seeds=(0, 1, 2), limits=None, studies=()):
    """A grid over `model.skill`, whose first value is the default; or a search, whose `studies` take turns."""
    sweep = Sweep(path.name, "gp" if studies else "grid", [], list(seeds), list(objectives), limits or {})
    sweep.maximized = [name for name in (*objectives, *sweep.limits) if name != "model/parameters"]
    sweep.space = {"model.skill": "interval(0,1)"}
    sweep.studies = [Study(name, "ei", number, 2) for number, name in enumerate(studies)]
    for index, accuracy in enumerate(accuracies):
        params, runs = {"model.skill": accuracy}, [f"{index}-{seed}" for seed in seeds]
        number, turn = divmod(index, len(studies) or 1)
        sweep.trials.append(Trial(number, params, runs, studies[turn] if studies else None, is_default=index == 0))
        for seed, run in zip(seeds, runs, strict=True):
            bend_run(path / run, accuracy, params, seed)
    SweepFolder(path).write(sweep)
    return path


def _store(folder, task, monitor, config, metrics, fields):
    if monitor in metrics:
        epochs = np.arange(1, 16)
        settling = (1 + 2 / epochs**2) ** (-1 if monitor in fields.get("maximized", ()) else 1)
        curves = {name: value * settling for name, value in metrics.items() if name.startswith("val")}
        write_table(folder.curves_file, pd.DataFrame({"epoch": epochs, **curves}))
    usual = {"name": folder.path.name, "status": "complete", "metrics": metrics, "epochs": 15}
    usual["data"] = {"fingerprint": "road", "synthetic": True}
    config.setdefault("task", {"_target_": f"roadsweep.{task}.{task.capitalize()}Task"})
    monitor = config.setdefault("monitor", monitor)
    config["path_settings"] = ["data.eval_root"] * (task == "depth")
    usual["comparability"] = build_task(config["task"]).comparability_key(config["data"], (usual | fields)["data"])
    folder.write(RunResult(task=task, monitor=monitor, seed=config["seed"], config=config, **usual | fields))
    return folder


def grid(path, key, errors, seeds=(0, 1, 2), shared=None, **options):
    """A steering grid over one key, whose first value is the default."""
    shared = shared or {}
    overrides = [f"{name}={value}" for name, value in shared.items()]
    sweep = Sweep(path.name, "grid", overrides, list(seeds), ["val/mse"], space={key: ",".join(map(str, errors))})
    for number, (value, error) in enumerate(errors.items()):
        sweep.trials.append(Trial(number, {key: value}, [f"{number}-{seed}" for seed in seeds], is_default=number == 0))
        for seed in seeds:
            steering_run(path / f"{number}-{seed}", error, {key: value, **shared}, seed, **options)
    SweepFolder(path).write(sweep)
    return path


def depth_grid(path, weights=(0.5, 1.0), seeds=(0, 1), shared=None, **options):
    """The error grows with both weights, and the default has α_lr 1 and α_ds 0.5."""
    space = dict.fromkeys(("loss.alpha_lr", "loss.alpha_ds"), ",".join(map(str, weights)))
    sweep = Sweep(path.name, "grid", [], list(seeds), ["val/abs_rel"], space=space)
    for number, cell in enumerate(product(weights, weights)):
        params = dict(zip(space, cell, strict=True))
        sweep.trials.append(Trial(number, params, [f"{number}-{seed}" for seed in seeds], is_default=cell == (1, 0.5)))
        for seed in seeds:
            error = 0.1 + 0.1 * cell[0] + 0.02 * cell[1]
            depth_run(path / f"{number}-{seed}", error, params | (shared or {}), seed, **options)
    SweepFolder(path).write(sweep)
    return path


def search(path, acquisitions=("lcb",), study_seeds=(0,), n_trials=16, n_initial=5, limits=None, **options):
    """Studies in which dropout alone matters, and each seed's starting trials are shared. The winner is retrained."""
    sweep = Sweep(path.name, "gp", ["experiment=st_lstm_bo"], [0], ["val/mse"], limits or {}, SPACE)
    scores = {}
    for acquisition, seed in product(acquisitions, study_seeds):
        study = Study(f"{acquisition}-{seed}", acquisition, seed, n_initial)
        sweep.studies.append(study)
        for number in range(n_trials):
            run = f"start-{seed}/{number}" if number < n_initial else f"{study.name}/{number}"
            rng = np.random.default_rng(crc32(run.encode()))
            params = {f"model.maps{layer}": int(rng.choice([4, 8, 10, 16])) for layer in (1, 2, 3, 4)}
            params |= {"model.conv3d_maps": int(rng.integers(1, 4)), "model.dense": int(rng.choice([5, 10, 25, 50]))}
            params |= {"model.dropout": rng.uniform(0, 0.5), "optimizer.lr": 10 ** rng.uniform(-5, -2)}
            sweep.trials.append(Trial(number, params, [run], study.name))
            if not RunFolder(path / run).exists():
                folder = steering_run(path / run, 0.1 + params["model.dropout"], params, tested=False, **options)
                scores[folder.read().metrics["val/mse"]] = params
    best = scores[min(scores)]
    steering_run(path / "retrained", 0.1, best | {"retrain": True}, **options)
    sweep.trials.append(Trial(0, best, ["retrained"], role="retrained"))
    SweepFolder(path).write(sweep)
    return path
