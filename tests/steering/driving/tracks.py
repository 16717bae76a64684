"""Opening the `recording` fixture, and changed copies of it."""

import shutil

import numpy as np
from PIL import Image

from roadsweep.runs.targets import build
from roadsweep.training.command import quoted
from roadsweep.training.composition import composed
from tests.training.runs import ON_CPU


def overrides(root):
    settings = "height=32 width=96 crop_bottom=0 split.test=0 whole_drives.val=[held] driving.camera_height_m=1.5"
    return [*ON_CPU, "data=udacity_sim", f"data.root={quoted(root)}", *(f"data.{each}" for each in settings.split())]


def opened(root, *others):
    return build(composed([*overrides(root), *others]), "data")


def changed_copy(root, folder, image=None, row=None, sides=True):
    """`image` changes each frame (H, W, 3) in place, and `row` each list of a log's fields."""
    shutil.copytree(root, folder, ignore=None if sides else shutil.ignore_patterns("left*", "right*"))
    for path in folder.rglob("*.jpg") if image else ():
        pixels = np.array(Image.open(path))
        image(pixels)
        Image.fromarray(pixels).save(path, quality=95)
    for log in folder.rglob("*.csv") if row else ():
        rows = [line.split(",") for line in log.read_text().splitlines()]
        for fields in rows:
            row(fields)
        log.write_text("".join(",".join(fields) + "\n" for fields in rows))
    return folder
