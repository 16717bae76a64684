import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from roadsweep.cli.inspect import inspect_data, recognise
from roadsweep.errors import DataError
from roadsweep.reports import inspection
from tests.formats import recordings
from tests.formats import stereo_files as files


def inspect(root, out, *overrides):
    inspect_data(root, list(overrides), out)


def test_layouts_are_recognised(tmp_path):
    files.write_list(files.write_kitti_raw(tmp_path / "raw", frames=1) / "list.txt", files.BOTH_PROTOCOLS, [0])
    files.write_stereo_folder(tmp_path / "pairs", [("a", 1)])
    recordings.write_donkey(tmp_path / "tub", recordings.some_angles())
    assert [recognise(tmp_path / name) for name in ("raw", "pairs", "tub")] == ["kitti", "stereo_folder", "donkey"]
    with pytest.raises(DataError, match="data=NAME"):
        inspect(tmp_path / "pairs/left", tmp_path / "out")


def write_unknown(kind, folder, angles):
    """Recordings that do not describe themselves, right positive."""
    degrees = np.degrees(angles)
    if kind in ("frames", "times"):
        rows = [f"{1464650070285914 + 50_000 * i},{i},{each:.3f}" for i, each in enumerate(degrees)]
        log = (
            ["ts_micro,frame_index,wheel", *rows]
            if kind == "frames"
            else [row.replace(f",{i},", ";") for i, row in enumerate(rows)]
        )
        recordings.write_video(folder / "epoch 01_front.mkv", len(angles))
        (folder / "epoch 01_steering.csv").write_text("\n".join(log))
    for i, each in enumerate(degrees):
        name = {
            "servo": f"video0{i // 10}_{i:03}_{90 + each:03.0f}.png",
            "numbers": f"frames/{i:05}.png",
            "table": f"{i}.jpg",
        }
        if kind in name:
            recordings.write_frame(folder / name[kind], i)
    if kind in ("numbers", "table"):
        rows = [f"{i}{'.jpg' * (kind == 'table')},0.4,{each:.3f}" for i, each in enumerate(degrees)]
        (folder / "log.csv").write_text("\n".join(["Frame,Throttle,Steering Angle", *rows]))


@pytest.mark.parametrize("kind", ["frames", "times", "servo", "numbers", "table"])
def test_unknown_files_get_a_command_that_reads_them(tmp_path, monkeypatch, capsys, kind):
    monkeypatch.setattr("roadsweep.cli.inspect.write_inspection", lambda *_: None)  # drawing takes a second
    write_unknown(kind, tmp_path / "my drive", np.radians(np.arange(-10, 30, 2)[np.r_[0:20:2, 19:0:-2]]))
    place = tmp_path / "my drive" / ("epoch 01_front.mkv" if kind == "frames" else "")
    with pytest.raises(DataError, match="These are guesses") as refusal:
        inspect(place, tmp_path / "out")
    assert kind != "frames" or "3  'wheel': from -10 to 28" in str(refusal.value)
    _, _, path, *overrides = shlex.split(str(refusal.value).splitlines()[-1])
    assert path == str(place)
    inspect(place, tmp_path / "out", *overrides)
    printed = capsys.readouterr().out
    assert "20 frames in 1 drive" in printed and "from -0.175 to 0.489 rad" in printed and "none found" in printed


def test_a_drive_is_summed_up_with_the_constants_error(tmp_path, capsys):
    recordings.write_udacity(tmp_path / "drive", np.r_[np.full(16, 0.1), 0.3, 0.3, -0.2, -0.2])
    inspect(tmp_path / "drive", tmp_path / "out", "data.split.val=0.1", "data.split.test=0.1")
    assert "20 frames in 1 drive" in capsys.readouterr().out
    splits = pd.read_csv(tmp_path / "out/inspection/tables/splits.csv")
    assert splits["constant's MSE"].tolist() == pytest.approx([0, 0.04, 0.09])
    assert "Nothing was found that stops training" in (tmp_path / "out/inspection.html").read_text()


def test_the_command_flags_constant_labels_and_lists_damage_without_torch(tmp_path):
    recordings.write_udacity(tmp_path / "drive", np.full(20, 0.25))
    first, second, *_ = sorted((tmp_path / "drive").rglob("*.jpg"))
    first.write_bytes(b"")
    files.cut_short(second)
    script = "import sys; sys.modules['torch'] = None; from roadsweep.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "inspect", "drive"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr
    assert "Warning: Every angle" in done.stdout
    for text in done.stderr, (tmp_path / "outputs/inspect/inspection.html").read_text():
        assert first.name in text and second.name in text and "data.skip_damaged=true" in text


def test_every_reason_to_refuse_pairs_is_given_after_the_page_is_written(tmp_path):
    root = files.write_stereo_folder(tmp_path / "pairs", [("<b>$x$", 4)])
    files.cut_short(root / "left/<b>$x$/0.png")
    overrides = "data.source.left=right", "data.source.right=left", f"data.eval_root={files.write_kitti2015(tmp_path)}"
    with pytest.raises(DataError, match=r"(?s)camera of .* is unknown.*swapped.*1 fault"):
        inspect(root, tmp_path / "out", *overrides)
    page = (tmp_path / "out/inspection.html").read_text()
    assert "Training would refuse" in page and "In &lt;b&gt;$x$, left and right are swapped" in page
    assert "<b>" not in page


def test_damage_that_training_would_skip_is_only_listed(tmp_path, capsys):
    root = files.write_kitti_raw(tmp_path / "raw")
    next(root.rglob("image_03/data/0000000001.png")).unlink()
    inspect(root, tmp_path / "out", "data.skip_damaged=true")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("2 pairs in 1 clip", "laser scans", "0.800 m", "0000000001.png"))


def test_a_cut_off_image_is_found_though_few_are_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "DECODED_BYTES", 1)
    paths = [files.save(tmp_path / f"{n}{'.png' if n % 2 else '.jpg'}", files.wall(n)[0]) for n in range(6)]
    files.cut_short(paths[4])
    scan = inspection.scan_damage(paths)
    assert ([fault.path for fault in scan.faults], scan.decoded, scan.images) == ([paths[4]], 2, 6)
