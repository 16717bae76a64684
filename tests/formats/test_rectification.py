import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.distorted_pairs import write_storage
from roadsweep.errors import DataError
from roadsweep.formats.rectification import Rectification, read_calibration
from roadsweep.stereo.matching import match_views
from tests.formats import rigs
from tests.formats.rigs import RIG, opencv_rectification, raw_wall, write_calibration

SIZE = RIG.raw_size
NAMES = ("M1", "D1", "M2", "D2", "R", "T")


def wall_distance(calibration, frames=None):
    """In the calibration's unit, by matching, which leans towards whole pixels by up to 2%."""
    rectification = calibration.rectification
    [disparity, _] = match_views(*map(rectification.apply, frames or raw_wall(0), (0, 1)))
    assert np.mean(disparity > 0) > 0.85
    return rectification.focal * calibration.baseline / np.median(disparity[disparity > 0])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return read_calibration(write_calibration(tmp_path_factory.mktemp("plain") / "stereo.yml"), SIZE)


def test_the_views_are_the_ideal_cameras(plain):
    rectification = plain.rectification
    assert wall_distance(plain) == pytest.approx(rigs.WALL_M, rel=0.03)
    assert (rectification.focal, plain.baseline) == pytest.approx((rigs.FOCAL, RIG.baseline_m), rel=0.02)
    height, width = rectification.view_size
    pixels = np.indices((height, width))[::-1].reshape(2, -1).T
    rays = (pixels + 0.5 - np.multiply(rectification.centre, (width, height))) / (rectification.focal * width)
    for side, grid in enumerate(rectification.grids):
        expected = RIG.raw_positions(rays * RIG.ideal[0, 0] + RIG.ideal[:2, 2], side)
        np.testing.assert_allclose(((grid.reshape(-1, 2) + 1) * SIZE[::-1] - 1) / 2, expected, atol=0.05)


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("a.xml", "K1 D1 K2 D2 R T"),
        ("a.json", "cameraMatrix1 distCoeffs1 cameraMatrix2 distCoeffs2 R T"),
        ("a.YAML", "left_camera_matrix left_distortion right_camera_matrix right_distortion rotation translation"),
        ("a.npz", "mtxL distL mtxR distR rot trans"),
        ("folder", "cam_mats_left dist_coefs_left cam_mats_right dist_coefs_right rot_mat trans_vec"),
    ],
)
def test_spellings_and_forms_give_the_same_rig(plain, tmp_path, file, names):
    entries = dict(zip([*names.split(), "image_size"], RIG.calibration().values(), strict=True))
    if file == "folder":
        for name, value in entries.items():
            np.save(tmp_path / name, value)
    elif file.endswith("npz"):
        np.savez(tmp_path / file, **entries, corners=np.array([None, 1]))
    else:
        text = write_storage(tmp_path / file, entries).read_text()
        (tmp_path / file).write_text(text, encoding="utf-8-sig", newline="\r\n")
    read = read_calibration(tmp_path if file == "folder" else tmp_path / file, SIZE)
    assert read.digest == plain.digest
    np.testing.assert_array_equal(read.rectification.meshes, plain.rectification.meshes)


@pytest.mark.parametrize("named", ["intrinsics.yml", "extrinsics.yml"])
@pytest.mark.parametrize("pose", [("R", "T"), ()])
def test_the_samples_two_files_are_read_by_either_name(plain, tmp_path, named, pose):
    write_calibration(tmp_path / "intrinsics.yml", without=("R", "T", "imageSize"))
    write_storage(
        tmp_path / "extrinsics.yml", {name: RIG.calibration()[name] for name in pose} | opencv_rectification()[1]
    )
    read = read_calibration(tmp_path / named, SIZE)
    assert read.baseline == pytest.approx(plain.baseline)
    np.testing.assert_allclose(read.rectification.meshes, plain.rectification.meshes, atol=1e-5)


@pytest.mark.parametrize(
    ("names", "kind", "flags"),
    [
        ("stereoMapL_x stereoMapL_y stereoMapR_x stereoMapR_y", cv2.CV_16SC2, cv2.CALIB_ZERO_DISPARITY),
        ("Left_Stereo_Map_x Left_Stereo_Map_y Right_Stereo_Map_x Right_Stereo_Map_y", cv2.CV_32FC1, 0),
        ("map11 map12 map21 map22", cv2.CV_16SC2, 0),
    ],
)
def test_saved_maps_lose_their_empty_borders_and_need_q_for_a_camera(tmp_path, names, kind, flags):
    maps, matrices = opencv_rectification(kind, flags)
    entries = dict(zip(names.split(), maps, strict=True))
    assert not cv2.remap(np.ones(SIZE, np.uint8), *maps[:2], cv2.INTER_NEAREST).all()
    bare = read_calibration(write_storage(tmp_path / "stereoMap.xml", entries), SIZE)
    assert (bare.rectification.focal, bare.baseline) == (None, None)
    assert np.abs(bare.rectification.grids).max() < 1 and 0.8 < bare.kept_width < 1
    whole = read_calibration(write_storage(tmp_path / "withQ.xml", entries | {"Q": matrices["Q"]}), SIZE)
    assert wall_distance(whole) == pytest.approx(rigs.WALL_M, rel=0.03)


@settings(max_examples=15)
@given(st.floats(-0.5, 0.3), st.floats(-0.3, 0.3), st.lists(st.floats(-0.08, 0.08), min_size=3, max_size=3))
def test_no_view_reaches_beyond_its_frame_or_folds_back(tmp_path_factory, k1, k2, turn):
    lens = np.array([[k1, k2, 0, 0, 0]])
    path = write_calibration(tmp_path_factory.mktemp("lens") / "a.yml", D1=lens, D2=lens, R=np.array([turn]))
    grids = read_calibration(path, SIZE).rectification.grids
    assert np.abs(grids).max() < 1 and (np.diff(grids[..., 0], axis=2) > -1e-3).all()


def test_four_coefficients_are_a_fisheyes_and_that_is_said(tmp_path):
    lens, matrix = np.array([[0.05], [-0.02], [0.01], [0]]), RIG.matrices[0]
    path = write_calibration(tmp_path / "a.yml", D1=lens, D2=lens, M2=matrix, R=np.eye(3), T=np.array([[-0.1, 0, 0]]))
    read = read_calibration(path, SIZE)
    (height, width), (x, y) = read.rectification.view_size, read.rectification.centre
    corner = np.array([[[0.5 - x * width, 0.5 - y * height]]]) / (read.rectification.focal * width)
    found = ((read.rectification.grids[0, 0, 0] + 1) * SIZE[::-1] - 1) / 2
    np.testing.assert_allclose(found, cv2.fisheye.distortPoints(corner, matrix, lens)[0, 0], atol=0.05)
    assert "fisheye" in read.remarks[0]


def test_a_calibration_that_begins_with_the_right_camera_is_turned_round(plain, tmp_path):
    m1, d1, m2, d2, rotation, translation, _ = RIG.calibration().values()
    swapped = dict(zip(NAMES, (m2, d2, m1, d1, rotation.T.copy(), -rotation.T @ translation), strict=True))
    read = read_calibration(write_calibration(tmp_path / "a.yml", **swapped), SIZE)
    assert wall_distance(read) == pytest.approx(rigs.WALL_M, rel=0.03) and "on the right" in read.remarks[0]


@pytest.mark.parametrize("order", [1, -1])
def test_another_resolution_is_scaled_and_another_shape_refused(plain, tmp_path, order):
    path = write_calibration(tmp_path / "a.yml", imageSize=np.array([SIZE[::order]], np.int32))
    read = read_calibration(path, (2 * SIZE[0], 2 * SIZE[1]))
    assert read.rectification.view_size == tuple(2 * side for side in plain.rectification.view_size)
    large = [cv2.resize(frame, None, fx=2, fy=2) for frame in raw_wall(0)]
    assert wall_distance(read, large) == pytest.approx(rigs.WALL_M, rel=0.03)
    with pytest.raises(DataError, match="another shape"):
        read_calibration(path, (SIZE[0] + 5, SIZE[1]))
    with pytest.raises(DataError, match="image_width and image_height"):
        read_calibration(write_calibration(path, without=["imageSize"]), (2 * SIZE[0], 2 * SIZE[1]))


def test_a_card_gives_the_same_left_view(plain):
    frame = raw_wall(0)[0]
    stored = Rectification.from_card(plain.rectification.card())
    np.testing.assert_array_equal(stored.apply(frame), plain.rectification.apply(frame))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"without": ["M2", "T"]}, "lacks M2, T.*entries: M1, D1"),
        ({"M1": RIG.matrices[0].T.copy()}, "M1 must be.*Transpose"),
        ({"D2": np.zeros((1, 6))}, "D2 must be 4 or 5"),
        ({"T": np.array([[np.nan, 0, 0]])}, "T must be 3 finite"),
        ({"T": np.array([[0, 0.1, 0]])}, "not side by side"),
        ({"R": 2 * np.eye(3)}, "not a rotation"),
        ({"R": np.array([[0, 2.0, 0]])}, "share almost no view"),
        ({"K1": np.eye(3)}, "M1 in .* and K1 in .* differ"),
    ],
)
def test_wrong_numbers_are_explained(tmp_path, changes, message):
    with pytest.raises(DataError, match=message):
        read_calibration(write_calibration(tmp_path / "a.yml", **changes), SIZE)


def test_other_files_are_refused_and_no_pickle_is_opened(tmp_path):
    class Pickled:
        def __reduce__(self):
            return type(tmp_path).touch, (tmp_path / "ran",)

    whole = write_calibration(tmp_path / "cut.xml").read_bytes()
    contents = {"cut.xml": whole[:400], "empty.yml": b"", "text.yml": b"hello", "empty.npz": b""}
    contents |= dict.fromkeys(["a.pkl", "a.npz", "a.npy"], pickle.dumps(Pickled()))
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    np.savez(tmp_path / "objects.npz", M1=np.array([Pickled()]))
    for name in (*contents, "objects.npz", "absent.yml"):
        with pytest.raises(DataError, match=name):
            read_calibration(tmp_path / name, SIZE)
    assert not (tmp_path / "ran").exists()
