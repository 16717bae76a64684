import numpy as np
import pytest

from roadsweep.cli.inspect import recognise
from roadsweep.errors import DataError
from roadsweep.formats.images import image_size, read_image
from roadsweep.formats.stereo_video import read_stereo_video
from tests.formats.rigs import write_video


def frames(first, count):
    """Each is filled with its number."""
    return [np.full((16, 24, 3), number, np.uint8) for number in range(first, first + count)]


def side_by_side(count):
    return [np.hstack(views) for views in zip(frames(0, count), frames(100, count), strict=True)]


def shown(pairs):
    return [tuple(np.unique(read_image(view)).item() for view in (pair.left, pair.right)) for pair in pairs]


@pytest.mark.parametrize("suffix", [".avi", ".mkv"])
def test_a_wide_video_is_cut_in_two_and_thinned(tmp_path, suffix):
    video = write_video(tmp_path / f"zed{suffix}", side_by_side(7), rate=30)
    pairs = read_stereo_video(video)
    assert shown(pairs) == [(0, 100), (3, 103), (6, 106)]
    assert (pairs[1].name, image_size(pairs[1].right)) == (f"zed{suffix}/000003", (16, 24))
    assert shown(read_stereo_video(tmp_path, max_rate=None, swap=True)) == [(100 + n, n) for n in range(7)]
    assert recognise(video) == recognise(tmp_path) == "stereo_video"
    (tmp_path / "zed.csv").write_text("frame,angle\n0,0.1\n1,0.2\n")
    assert recognise(video) == recognise(tmp_path) == "video_log"


@pytest.mark.parametrize("names", [("left.avi", "right.avi"), ("left/a_left.mkv", "right/a_right.mkv")])
def test_two_videos_are_partners_by_name(tmp_path, names):
    for name, first in zip(names, (0, 100), strict=True):
        write_video(tmp_path / name, frames(first, 3))
    assert shown(read_stereo_video(tmp_path)) == [(0, 100), (1, 101), (2, 102)]
    assert recognise(tmp_path) == "stereo_video"


def test_videos_of_other_lengths_need_their_delay(tmp_path):
    write_video(tmp_path / "camL.mkv", frames(0, 10))
    right = write_video(tmp_path / "camR.mkv", frames(100, 3))
    with pytest.raises(DataError, match=r"0.90 s and camR.mkv 0.20 s.*right_delay_s"):
        read_stereo_video(right)
    assert shown(read_stereo_video(right, right_delay_s=0.4)) == [(4, 100), (5, 101), (6, 102)]
    with pytest.raises(DataError, match="same time"):
        read_stereo_video(right, right_delay_s=5)


def test_one_cameras_video_is_not_cut_in_two_unasked(tmp_path):
    video = write_video(tmp_path / "dashcam.avi", frames(0, 2))
    with pytest.raises(DataError, match=r"dashcam\.avi.*side_by_side=true"):
        read_stereo_video(tmp_path)
    assert image_size(read_stereo_video(video, side_by_side=True)[0].left) == (16, 12)
    video.write_bytes(b"something else")
    with pytest.raises(DataError, match="not a readable video"):
        read_stereo_video(video)
    with pytest.raises(DataError, match="is no video"):
        read_stereo_video(tmp_path / "absent.mp4")
