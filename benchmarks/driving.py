"""Does replay rank models as true driving does? It trains varied models on the synthetic track, and scores each twice.

python -m benchmarks.driving [FOLDER]

Runs are kept in FOLDER, so a second call only scores them. It takes about 15 minutes on one core.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from scipy.stats import spearmanr

import roadsweep
from roadsweep.formats.synthetic_track import FRAME_SECONDS, recorded_track
from roadsweep.steering.driving.closed_loop import Driver, drive_tracks, driving_metrics
from roadsweep.steering.driving.command import drive
from roadsweep.training.command import quoted

SHARED = "data=synthetic_track logger=csv test=false data.height=32 data.width=96 data.driving.score=false"
SHARED += " monitor=val/mse"
SHARED += " patience=null checkpoint.keep=final trainer.max_epochs=null trainer.check_val_every_n_epoch=1000"
RECIPE = "experiment=steering_drive data.recovery.side_cameras=false"
MOTION = "model=motion_net data.crop_top=0 data.crop_bottom=0.3 optimizer.lr=0.003 schedule=cosine"
SIDES = "data.source.side_cameras=true"
# Name: training steps and settings. A naive one learns from redrawn frames whose smeared edges it can see.
MODELS = {
    "PilotNet": (500, "model=pilotnet"),
    "PilotNet, barely trained": (30, "model=pilotnet"),
    "PilotNet, mirrored": (500, "model=pilotnet augment=mirror_light"),
    "PilotNet, 3 frames": (400, "model=pilotnet model.frames=3"),
    "PilotNet, side cameras": (500, f"model=pilotnet {SIDES}"),
    "PilotNet, weak side cameras": (500, f"model=pilotnet {SIDES} data.side_angle_offset=0.01"),
    "PilotNet, sky only": (300, "model=pilotnet data.crop_top=0 data.crop_bottom=0.6"),
    "J-Net": (300, "model=jnet"),
    "J-Net, far road only": (300, "model=jnet data.crop_bottom=0.45"),
    "ST-LSTM": (200, "model=st_lstm model.layers=2 data.height=16 data.width=48"),
    "MotionNet": (400, MOTION),
    "MotionNet, 2 frames of the road": (400, f"{MOTION} model.frames=2 data.crop_top=0.375 data.crop_bottom=0"),
    "LaneNet, no recovery": (500, "model=lane_net"),
    "LaneNet, side cameras": (500, f"model=lane_net {SIDES} data.side_angle_offset=0.04"),
    "Naive PilotNet": (500, "model=pilotnet augment=recovery"),
    "Naive PilotNet, near road only": (700, "model=pilotnet augment=recovery data.crop_top=0.85"),
    "Naive J-Net": (300, "model=jnet augment=recovery"),
    "Naive LaneNet": (600, f"{RECIPE} model.margins=[0,0] augment.recovery.margins=[0.15,0.35]"),
    "Naive LaneNet, near road only": (
        900,
        f"{RECIPE} model.margins=[0,0] augment.recovery.margins=[0.3,0.45] data.crop_top=0.85",
    ),
    "Naive LaneNet, sky only": (
        600,
        f"{RECIPE} model.margins=[0,0] augment.recovery.margins=[0.15,0.35] data.crop_top=0.1 data.crop_bottom=0.58",
    ),
    "steering_drive": (600, RECIPE),
    "steering_drive, barely trained": (12, RECIPE),
    "steering_drive, gentle": (500, f"{RECIPE} data.recovery.seconds=2.5"),
    "steering_drive, harsh": (500, f"{RECIPE} data.recovery.seconds=0.2"),
}
# Recordings of other tracks, 1.6 km in all. The fit is made on them, as on a user's own.
SEED, TRACKS, FRAMES = 1, 4, 600
REPLAYED = (
    f"data=synthetic_track data.source.seed={SEED} data.source.tracks={TRACKS} data.source.frames={FRAMES}".split()
)
TRUE_KM = 3
WELL = 1  # interventions per km, at most


def on_the_replayed_tracks(folder: Path) -> float:
    """Interventions per km with true views, over about the stretches that were recorded."""
    model = roadsweep.load(folder)
    inputs = model.card.preprocessing
    tracks = [recorded_track((SEED, number), FRAMES) for number in range(1, TRACKS + 1)]
    for track in tracks:
        track.length = FRAMES * FRAME_SECONDS * track.speed.mean()
    driver = Driver(lambda frames, _: model.network(frames), inputs["frames"], 1, torch.device("cpu"))
    size, crop = (inputs["height"], inputs["width"]), (inputs["crop_top"], inputs["crop_bottom"])
    with torch.inference_mode():
        return driving_metrics(drive_tracks(tracks, driver, size, crop))["interventions_per_km"]


def measure(folder: Path, steps: int, settings: str) -> dict[str, float | None]:
    overrides = [*SHARED.split(), *settings.split(), f"trainer.max_steps={steps}", f"hydra.run.dir={quoted(folder)}"]
    roadsweep.train(overrides)
    true = drive(folder, km=TRUE_KM, video_seconds=0).metrics
    replay = roadsweep.evaluate(folder, REPLAYED, split="all")
    checked = unchecked = replay.metrics.get("test/interventions_per_km")
    if checked is None:  # without side cameras nothing is withheld, and the score is what the trace shows
        trace = pd.read_csv(drive(folder, REPLAYED, split="all", video_seconds=0).path / "trace.csv")
        unchecked = driving_metrics(trace)["interventions_per_km"]
    return {
        "true, other tracks": true["test/interventions_per_km"],
        "true, same tracks": on_the_replayed_tracks(folder),
        "replay, with side cameras": checked,
        "replay, without": unchecked,
        "mse": replay.metrics["test/mse"],
        "true share of response": replay.metrics["test/side_response"] / replay.metrics["test/redrawn_response"],
    }


def main(folder: Path) -> None:
    rows = {}
    for number, (name, model) in enumerate(MODELS.items()):
        rows[name] = measure(folder / f"model_{number:02d}", *model)
        print(name, rows[name], file=sys.stderr, flush=True)
    show(pd.DataFrame(rows).T.astype(float))


def show(table: pd.DataFrame) -> None:
    print(table.sort_values("true, other tracks").to_string(float_format="{:.3g}".format, na_rep="withheld"))
    for truth in ("true, same tracks", "true, other tracks"):
        for column in ("replay, with side cameras", "replay, without", "mse"):
            scored = table.dropna(subset=column)
            print(f"Spearman of {column} and {truth}: {spearmanr(scored[column], scored[truth]).statistic:.2f}")
            if column != "mse":
                flattered = scored[(scored[column] <= WELL) & (scored[truth] > WELL)]
                print(f"  of {len(scored)} models, wrongly said to drive well: {'; '.join(flattered.index) or 'none'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).absolute())
