import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from roadsweep.data.copies import find_copied_stretch
from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from roadsweep.runs.targets import build
from roadsweep.steering.data import synthetic_road
from roadsweep.steering.windows import assign_splits
from roadsweep.training.composition import composed
from tests.formats import recordings
from tests.formats.recordings import some_angles


def opened(root, *overrides, name="sullychen"):
    return build(composed([f"data={name}", f"data.root={root}", "data.height=4", "data.width=4", *overrides]), "data")


@pytest.fixture
def drives(tmp_path):
    recordings.write_sullychen_2018(tmp_path / "a", some_angles(50), gaps=[10])
    recordings.write_sullychen_2018(tmp_path / "b", some_angles(25))
    return tmp_path


def test_no_frame_is_in_two_splits_and_no_window_crosses_a_gap_or_a_drive(drives):
    data = opened(drives, "model.frames=3", "data.frame_step=2")
    train, val, test = (data.samples(split).rows for split in ("train", "val", "test"))
    assert set(train.flat) == {*range(32), *range(50, 66)}
    assert set(val.flat) == {*range(32, 40), *range(66, 70)}
    assert set(test.flat) == {*range(40, 50), *range(70, 75)}
    assert train[[9, 11, 33]].tolist() == [[5, 7, 9], [10, 10, 11], [50, 50, 51]]


def test_any_history_is_scored_on_the_same_frames(drives):
    short, long = (opened(drives, f"model.frames={frames}").samples("test") for frames in (1, 40))
    assert short.rows[:, -1].tolist() == long.rows[:, -1].tolist()
    assert short.columns["angle_rad"].tolist() == long.columns["angle_rad"].tolist()


def test_each_window_ends_on_its_own_frame_and_angle(drives):
    samples = opened(drives, "model.frames=2").samples("val")
    assert samples.frames[samples.rows[0]][:, 0, 0, 0].tolist() == [4 * 32, 4 * 32]
    assert samples.columns["angle_rad"][0] == pytest.approx(some_angles(50)[32])


def test_max_rows_is_applied_before_the_split(drives):
    assert opened(drives, "data.max_rows=25").counts() == {"train": 16, "val": 4, "test": 5}


def test_all_damage_is_listed_at_once_and_can_be_skipped(drives):
    (drives / "a/data/5.jpg").write_bytes(b"not a picture")
    with (drives / "b/data.txt").open("a") as labels:
        labels.write("25.jp\0\0\0\n")
    with pytest.raises(DataError, match=r"(?s)data\.txt, line 26.*5\.jpg.*data\.skip_damaged=true"):
        opened(drives).counts()

    data = opened(drives, "data.skip_damaged=true", "model.frames=2")
    assert data.describe()["skipped"] == 2
    assert data.samples("train").rows[4:7].tolist() == [[3, 4], [6, 6], [6, 7]]


def test_glitches_are_repaired_in_training_labels_only(tmp_path):
    angles = np.ones(25)
    angles[[3, 22]] = 0
    recordings.write_sullychen_2017(tmp_path, angles)
    data, paper = opened(tmp_path), opened(tmp_path, "experiment=steering_paper")
    assert data.samples("train").columns["angle_rad"][3] == pytest.approx(1)
    assert data.samples("test").columns["angle_rad"][2] == paper.samples("train").columns["angle_rad"][3] == 0
    assert (data.describe()["repaired_training_labels"], paper.describe()["repaired_training_labels"]) == (1, 0)


def test_side_cameras_steer_back_to_the_centre_in_training_only(tmp_path):
    recordings.write_udacity_sim(tmp_path, np.zeros(25))
    data = opened(tmp_path, "data.source.side_cameras=true", "data.side_angle_offset=0.25", name="udacity_sim")
    train = data.samples("train")
    cameras = [data.paths[row].name.split("_")[0] for row in train.rows[:, -1]]
    assert set(zip(cameras, train.columns["angle_rad"].tolist(), strict=True)) == {
        ("center", 0),
        ("left", 0.25),
        ("right", -0.25),
    }
    assert data.counts() == {"train": 48, "val": 4, "test": 5}


@pytest.mark.parametrize(
    ("angles", "message"),
    [(np.zeros(9), "is the same"), (some_angles() * 57, "degrees read as"), (some_angles() / 57, "radians read as")],
)
def test_suspicious_labels_are_flagged(tmp_path, angles, message):
    recordings.write_udacity(tmp_path, angles)
    assert message in opened(tmp_path, name="udacity").warnings()[0]


def test_the_fingerprint_follows_the_labels(drives):
    before = opened(drives).fingerprint
    recordings.write_sullychen_2018(drives / "b", -some_angles(25))
    assert opened(drives).fingerprint != before


def test_the_papers_split_gives_the_known_constant_errors(samples):
    (drive,) = read_drives(samples / "sullychen_labels/data_2018.txt", "sullychen", require_frames=False)
    settings = composed(["experiment=steering_paper", "data.root=."])["data"]
    angles = drive.angles[: settings["max_rows"]]
    splits = assign_splits([drive.name], [len(angles)], settings["split"], {})
    assert np.mean((angles[splits == 1] - angles[splits == 0].mean()) ** 2) == pytest.approx(0.5518, abs=5e-5)
    assert np.mean((angles[splits == 2] - angles[splits < 2].mean()) ** 2) == pytest.approx(0.2812, abs=5e-5)


def test_content_follows_the_images_bytes_and_survives_a_move(drives, tmp_path_factory):
    before = opened(drives).identity()
    assert opened(shutil.copytree(drives, tmp_path_factory.mktemp("moved") / "here")).identity() == before
    image = drives / "a/data/5.jpg"
    image.write_bytes(image.read_bytes().replace(b"JFIF", b"jfif"))
    after = opened(drives).identity()
    assert after["fingerprint"] == before["fingerprint"] and after["content"] != before["content"]


def test_side_cameras_are_no_part_of_the_identity(tmp_path):
    recordings.write_udacity_sim(tmp_path, some_angles())
    with_sides = opened(tmp_path, "data.source.side_cameras=true", name="udacity_sim")
    assert with_sides.identity() == opened(tmp_path, name="udacity_sim").identity()


def test_images_that_are_now_turned_upright_are_other_data_than_in_format_1(drives):
    data, exif = opened(drives), Image.Exif()
    exif[ExifTags.Base.Orientation] = 1
    Image.new("RGB", (32, 24)).save(data.paths[0], exif=exif)
    as_stored = opened(drives).identity()
    exif[ExifTags.Base.Orientation] = 3
    Image.new("RGB", (32, 24)).save(data.paths[0], exif=exif)
    turned = opened(drives).identity()
    assert turned["fingerprint"] != as_stored["fingerprint"] and "read_differently" not in as_stored
    assert "EXIF" in turned["read_differently"]


def test_what_is_left_out_is_added_up_over_the_drives(tmp_path):
    for name in "ab":
        catalog = recordings.write_donkey(tmp_path / name, some_angles(10), deleted=[0])
        catalog.write_text(catalog.read_text().replace('"user"', '"local"', 3))
    data = opened(tmp_path, "data.max_rows=10", name="donkey")
    counted = [
        data.describe()[key] for key in ("autopilot_records", "deleted_records", "beyond_max_rows", "frame_rate")
    ]
    assert counted == [4, 2, 4, 20]
    assert ["autopilot" in warning for warning in data.warnings()] == [True, True]


@pytest.fixture(scope="module")
def road():
    return synthetic_road(100, seed=3)[0]


@pytest.mark.parametrize(("split", "size"), [("val", None), ("test", (80, 60))])
def test_a_held_out_drive_that_copies_training_frames_is_refused(road, tmp_path, split, size):
    recordings.copy_frames(road, tmp_path / "a", range(100))
    recordings.copy_frames(road, tmp_path / "b", range(20, 50), size)
    with pytest.raises(DataError, match=rf"{split} split holds a copy of 30 frames.*b/0\.jpg .*a/20\.jpg"):
        opened(tmp_path, f"data.whole_drives.{split}=[b]").counts()
    assert opened(tmp_path, "data.whole_drives.train=[b]").counts()["train"] == 94


def test_a_stretch_that_comes_again_is_refused_but_a_standstill_is_not(road, tmp_path):
    with pytest.raises(DataError, match="test split holds a copy"):
        opened(recordings.copy_frames(road, tmp_path / "again", [*range(80), *range(20)])).counts()
    standing = recordings.copy_frames(road, tmp_path / "standing", [*range(50), *[50] * 40, *range(51, 61)])
    assert opened(standing).counts() == {"train": 64, "val": 16, "test": 20}


@pytest.mark.parametrize(
    ("rows", "noise", "is_copy"),
    [
        (range(20, 32), 5, True),
        (range(0, 60, 5), 5, True),
        ([7, 50, 3, 91, 22, 64, 15, 80, 41, 30, 72, 58], 0, True),
        ([7, 50, 3, 91, 22, 64, 15, 80, 41, 30, 72, 58], 5, False),
    ],
    ids=["changed", "thinned out", "shuffled", "lookalikes"],
)
def test_frames_that_only_resemble_scattered_others_are_no_copy(rows, noise, is_copy):
    rng = np.random.default_rng(0)
    references, others = rng.integers(20, 236, (2, 100, 24, 32), np.uint8)
    alike = references[list(rows)] + rng.integers(-noise, noise + 1, (12, 24, 32))
    queries = np.concatenate([others, alike.astype(np.uint8)])
    assert len(find_copied_stretch(queries, references)) == (12 if is_copy else 0)


def test_training_drives_of_different_rates_are_flagged_for_windows(road, tmp_path):
    recordings.copy_frames(road, tmp_path / "a", range(10))
    recordings.copy_frames(road, tmp_path / "b", range(10, 20), seconds=0.1)
    assert opened(tmp_path).warnings() == []
    assert "from 10 to 20 frames a second" in opened(tmp_path, "model.frames=2").warnings()[0]
