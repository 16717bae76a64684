"""Untrained checkpoints, runs that were changed after training, and the commands that use them."""

import shutil
import subprocess
import sys
from dataclasses import asdict

import torch
from hydra.utils import instantiate

from roadsweep.runs.run import RunFolder
from roadsweep.runs.targets import build_task
from roadsweep.training.checkpoint import CARD_KEY, Card, write_checkpoint


def write_untrained(path, network, height, width, frames=None, data=None, **preprocessing):
    """A steering model if `frames` is given, else a depth model with no camera."""
    torch.manual_seed(0)
    task, shape = "steering" if frames else "depth", {"height": height, "width": width}
    if frames:
        shape |= {"crop_top": 0.3, "crop_bottom": 0.1, "frames": frames, "frame_step": 1} | preprocessing
    weights = {f"network.{name}": value for name, value in instantiate(network).state_dict().items()}
    settings = {"_target_": f"roadsweep.{task}.{task.capitalize()}Task"}
    card = Card(task, settings, network, shape, build_task(settings).output_units, 0.0, data or {})
    write_checkpoint({CARD_KEY: asdict(card), "state_dict": weights, "epoch": 0}, path)
    return path


def copy_run(run, folder, root=None):
    """With `root`, the copy believes that its data is there."""
    copy, result = RunFolder(folder), RunFolder(run).read()
    copy.best_checkpoint.parent.mkdir(parents=True)
    shutil.copy(RunFolder(run).best_checkpoint, copy.best_checkpoint)
    if root:
        data = result.config["data"]
        data["source"] = {key: str(root) if value == data["root"] else value for key, value in data["source"].items()}
        data["root"] = str(root)
    copy.write(result)
    return folder


def run_command(*arguments):
    """`roadsweep ...` in a process of its own, which fails if it imports Lightning."""
    program = "import sys; sys.modules['pytorch_lightning'] = None; from roadsweep.cli import main; main()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
