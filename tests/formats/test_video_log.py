import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadsweep.data.cache import cached_frames, content_hash, stamp
from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from roadsweep.formats.images import read_image
from roadsweep.formats.video import Video
from tests.formats.recordings import video_frame_index, write_video

ANGLE = {"angle_column": "wheel", "unit": "radians", "positive": "right"}
BY_FRAME = ANGLE | {"frame_column": "frame"}
BY_TIME = ANGLE | {"time_column": "time", "time_unit": "s"}


def write_log(path, column, keys):
    """Each row's angle is a hundredth of its frame or time."""
    path.write_text("\n".join([f"{column},wheel", *(f"{key:.6g},{key / 100:.6f}" for key in keys)]))


def shown(drive):
    return [video_frame_index(read_image(path)) for path in drive.frames]


@pytest.mark.parametrize("first", [0, 1])
def test_each_video_is_joined_to_its_own_log_by_frame(tmp_path, first):
    for epoch, count in (("1", 5), ("10", 3)):
        write_video(tmp_path / f"epoch{epoch}_front.mkv", count)
        write_log(tmp_path / f"epoch{epoch}_steering.csv", "frame", reversed(range(first, first + count)))
    one, ten = read_drives(tmp_path, "video_log", **BY_FRAME)
    assert (one.name, shown(one), shown(ten)) == ("epoch1_front.mkv", [0, 1, 2, 3, 4], [0, 1, 2])
    assert one.angles == pytest.approx((np.arange(5) + first) / 100)
    assert (one.rate, one.starts.sum()) == (pytest.approx(20), 1)
    assert len(read_drives(tmp_path / "epoch10_steering.csv", "video_log", **BY_FRAME)[0]) == 3


def test_different_lengths_are_reported(tmp_path):
    write_video(tmp_path / "lap.mp4", 6)
    write_log(tmp_path / "log.csv", "frame", [2, 3, 5, 6, 7])
    with pytest.raises(DataError, match=r"6 frames.* from 2 to 7.*first_frame"):
        read_drives(tmp_path, "video_log", **BY_FRAME)
    (drive,) = read_drives(tmp_path, "video_log", **BY_FRAME, first_frame=0)
    assert (shown(drive), drive.starts.tolist()) == ([2, 3, 5], [True, False, True])
    assert (drive.notes["unlabelled_frames"], drive.notes["rows_beyond_video"]) == (3, 2)
    assert "it has 6 frames and its log has 5 rows" in drive.warnings[0]


def test_a_log_is_interpolated_by_time_but_not_across_a_pause(tmp_path):
    write_video(tmp_path / "lap.mp4", 60)
    write_log(tmp_path / "lap.csv", "time", [time for time in 7 + 0.03 * np.arange(100) if not 8 < time < 8.99])
    (drive,) = read_drives(tmp_path, "video_log", **BY_TIME)
    kept = np.r_[0:20, 41:60]
    assert (shown(drive), np.flatnonzero(drive.starts).tolist()) == (kept.tolist(), [0, 20])
    assert drive.angles == pytest.approx((7 + kept / 20) / 100)


def test_a_log_of_another_duration_needs_the_videos_start(tmp_path):
    write_video(tmp_path / "lap.mp4", 20)
    write_log(tmp_path / "lap.csv", "time", 7 + 0.1 * np.arange(40))
    with pytest.raises(DataError, match=r"lasts 0\.95 s and its log 3\.90 s.*video_start"):
        read_drives(tmp_path, "video_log", **BY_TIME)
    (drive,) = read_drives(tmp_path, "video_log", **BY_TIME, video_start=9.02)
    assert drive.angles == pytest.approx((9.02 + np.arange(20) / 20) / 100)


@pytest.mark.parametrize(
    ("video", "message"), [("a_rear.mp4", "may be the log of any"), ("b_front.mp4", "which log is that of b_front")]
)
def test_a_log_is_never_lent_to_another_video(tmp_path, video, message):
    for name in ("a_front.mp4", video):
        write_video(tmp_path / name, 2)
    write_log(tmp_path / "a_log.csv", "frame", [0, 1])
    with pytest.raises(DataError, match=message):
        read_drives(tmp_path, "video_log", **BY_FRAME)
    assert len(read_drives(tmp_path / "a_front.mp4", "video_log", **BY_FRAME)[0]) == 2


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "lap.mp4").write_text("not a video")
    write_log(tmp_path / "lap.csv", "frame", [0, 1])
    with pytest.raises(DataError, match=r"lap\.mp4 is not a readable video"):
        read_drives(tmp_path, "video_log", **BY_FRAME)


@pytest.fixture(scope="module", params=["mp4", "mkv", "avi"])
def long_video(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / f"lap.{request.param}", 600, rate=29.97)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 599), max_size=5))
def test_frames_can_be_read_in_any_order(long_video, numbers):
    paths = [long_video.with_name(f"{long_video.name}#{number}") for number in numbers]
    assert [video_frame_index(read_image(path)) for path in paths] == numbers


def test_the_last_frame_can_be_read_after_one_that_a_cut_file_lacks(long_video):
    video = Video(long_video)
    video.times = np.append(video.times, 21)
    assert video.frame(600) is None and video_frame_index(video.frame(599)) == 599


def test_frames_go_straight_into_the_cache_and_follow_the_file(tmp_path):
    write_log(tmp_path / "lap.csv", "frame", range(30))
    hashes = set()
    for length in (30, 20):
        write_video(tmp_path / "lap.mkv", length)
        paths = read_drives(tmp_path, "video_log", **BY_FRAME)[0].frames
        frames, problems = cached_frames(paths, stamp(paths), 16, 40)
        assert (list(map(video_frame_index, frames)), problems) == (list(range(length)), {})
        hashes.add(content_hash(paths[:20], stamp(paths[:20])))
    assert len(hashes) == 2 and len(list(tmp_path.iterdir())) == 2
