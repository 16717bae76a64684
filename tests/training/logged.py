"""Made-up curves, and a run's logger to give them to."""

from hydra.utils import instantiate
from PIL import Image

from roadsweep.training.loggers import run_logger

WANDB = {"name": "wandb", "mode": "offline", "project": "roadsweep", "entity": None}  # as format 1 stores it
ROWS = [{"epoch": epoch, "step": 10 * epoch, "val/mse": 1 / 2**epoch} for epoch in (1, 2, 3, 4)]
CURVE = [(row["step"], row["val/mse"]) for row in ROWS]


def opened(settings, folder, run_id="abc"):
    identity = {"run_id": run_id, "name": "trial", "group": "sweep", "job_type": "train"}
    return run_logger(settings, folder, build=instantiate, config={"optimizer": {"lr": 0.1}}, **identity)


def picture(folder):
    Image.new("RGB", (8, 4), "red").save(folder / "preview.jpg")
    return folder / "preview.jpg"
