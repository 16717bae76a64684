"""Tiny recordings in each real layout.

Every writer takes a folder and angles (radians, right positive), and returns the label file. Frames are 50 ms apart,
with a pause of 5 s before each index in `gaps`. `frame_index` tells which frame an image is.
"""

import json
import math
import shutil
from datetime import datetime, timedelta

import cv2
import numpy as np
from PIL import Image

FULL_LOCK = math.radians(25)
CSV_OPTIONS = {
    "image_column": "image",
    "angle_column": "angle",
    "unit": "degrees",
    "positive": "left",
    "time_column": "time",
    "time_unit": "s",
}
_START = datetime(2018, 7, 1, 17, 9, 44, 912_000)


def some_angles(count=12):
    return 0.4 * np.sin(0.7 * np.arange(count) + 0.3)


def write_frame(path, index):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 24), (4 * index % 256,) * 3).save(path, quality=95)


def frame_index(path):
    """Modulo 64."""
    with Image.open(path) as image:
        return round(image.convert("L").getpixel((0, 0)) / 4)


def write_sullychen_2017(folder, angles, gaps=()):
    """It has no clock, so a pause is a jump in the numbers."""
    lines = []
    for index, angle, milliseconds in _frames(angles, gaps):
        write_frame(folder / f"{milliseconds // 50}.jpg", index)
        lines.append(f"{milliseconds // 50}.jpg {math.degrees(angle):.6f}")
    return _write_lines(folder / "data.txt", lines)


def write_sullychen_2018(folder, angles, gaps=()):
    lines = []
    for index, angle, milliseconds in _frames(angles, gaps):
        write_frame(folder / "data" / f"{index}.jpg", index)
        time = _START + timedelta(milliseconds=milliseconds)
        lines.append(f"{index}.jpg {math.degrees(angle):.6f},{time:%Y-%m-%d %H:%M:%S}:{time.microsecond // 1000}")
    return _write_lines(folder / "data.txt", lines)


def write_udacity(folder, angles, gaps=()):
    """The side cameras have rows but no frames."""
    lines = ["index,timestamp,width,height,frame_id,filename,angle,torque,speed,lat,long,alt"]
    for index, angle, milliseconds in _frames(angles, gaps):
        for delay, camera in enumerate(("left", "right", "center")):
            time = 1479424215873184606 + milliseconds * 10**6 + delay * 1001
            date = str(np.datetime64(time, "ns")).replace("T", " ")
            name = f"{camera}/{time}.jpg"
            lines.append(f"{date},{time},640,480,{camera}_camera,{name},{-angle:.9f},0.375,23.0,37.5,-122.3,8.1")
        write_frame(folder / name, index)
    return _write_lines(folder / "interpolated.csv", lines)


def write_udacity_sim(folder, angles, gaps=()):
    lines = []
    for index, angle, milliseconds in _frames(angles, gaps):
        time = _START + timedelta(milliseconds=milliseconds)
        stamp = f"{time:%Y_%m_%d_%H_%M_%S}_{time.microsecond // 1000:03}"
        names = [f"{camera}_{stamp}.jpg" for camera in ("center", "left", "right")]
        for name in names:
            write_frame(folder / "IMG" / name, index)
        paths = [f"C:\\Users\\Zoë\\My Data\\IMG\\{name}" for name in names]
        lines.append(", ".join([*paths, f"{angle / FULL_LOCK:.7G}", "1", "0", "30.19"]))
    return _write_lines(folder / "driving_log.csv", lines)


def write_donkey(folder, angles, gaps=(), deleted=()):
    """Returns the catalog."""
    lines = []
    for index, angle, milliseconds in _frames(angles, gaps):
        name = f"{index}_cam_image_array_.jpg"
        write_frame(folder / "images" / name, index)
        record = {"_index": index, "_timestamp_ms": 1602421393803 + milliseconds, "cam/image_array": name}
        lines.append(json.dumps(record | {"user/angle": angle / FULL_LOCK, "user/mode": "user", "user/throttle": 0.5}))
    manifest = [
        ["cam/image_array", "user/angle", "user/throttle", "user/mode"],
        ["image_array", "float", "float", "str"],
        {},
        {"created_at": 1602421393.77},
        {"paths": ["catalog_0.catalog"], "current_index": len(lines), "max_len": 1000, "deleted_indexes": [*deleted]},
    ]
    _write_lines(folder / "manifest.json", map(json.dumps, manifest))
    return _write_lines(folder / "catalog_0.catalog", lines)


def write_steering_csv(folder, angles, gaps=()):
    """To be read with CSV_OPTIONS."""
    lines = ["time,image,angle"]
    for index, angle, milliseconds in _frames(angles, gaps):
        write_frame(folder / "frames" / f"{index}.jpg", index)
        lines.append(f"{milliseconds / 1000},frames/{index}.jpg,{-math.degrees(angle):.6f}")
    return _write_lines(folder / "labels.csv", lines)


def write_video(path, frames, rate=20):
    """`video_frame_index` tells which frame a picture is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, (80, 32))
    for index in range(frames):
        bits = (255 * (index >> np.arange(10) & 1)).astype(np.uint8)
        writer.write(np.tile(bits.repeat(8)[None, :, None], (32, 1, 3)))
    writer.release()
    return path


def video_frame_index(image):
    bits = image.reshape(len(image), 10, -1).mean(axis=(0, 2)) > 127
    return int(bits @ 2 ** np.arange(10))


def copy_frames(drive, folder, rows, size=None, seconds=0.05):
    """Some of a drive's frames as a SullyChen recording, `seconds` apart. With a `size`, they are compressed again."""
    lines = []
    folder.mkdir(parents=True)
    for number, row in enumerate(rows):
        if size:
            with Image.open(drive.frames[row]) as image:
                image.resize(size).save(folder / f"{number}.jpg", quality=90)
        else:
            shutil.copy(drive.frames[row], folder / f"{number}.jpg")
        time = _START + timedelta(seconds=number * seconds)
        lines.append(f"{number}.jpg {math.degrees(drive.angles[row]):.6f},{time:%F %T}:{time.microsecond // 1000}")
    return _write_lines(folder / "data.txt", lines).parent


def _frames(angles, gaps):
    for index, angle in enumerate(angles):
        yield index, float(angle), 50 * index + 5000 * sum(index >= gap for gap in gaps)


def _write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
