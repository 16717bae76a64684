import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from roadsweep.errors import DataError
from roadsweep.formats.images import fit_image, image_size, list_images, read_image, resize_area


def test_area_resize_matches_the_reference(golden):
    vectors = np.load(golden / "resize_area.npz")
    image, expected = (np.moveaxis(vectors[name].squeeze(), 0, -1) for name in ("image", "out"))
    np.testing.assert_allclose(resize_area(image / 255, 26, 51), expected, atol=1e-5)


@given(*[st.integers(1, 40)] * 4)
@example(3, 20, 2, 52)  # OpenCV alone misplaces a column here
def test_area_resize_is_exact_whichever_way_each_axis_goes(rows, columns, height, width):
    image = np.random.default_rng(0).random((rows, columns))
    fine = image.repeat(height, 0).repeat(width, 1)
    expected = fine.reshape(height, rows, width, columns).mean((1, 3))
    np.testing.assert_allclose(resize_area(image, height, width), expected, atol=1e-5)


def test_the_default_crop_keeps_the_bottom_150_of_256_rows():
    rows = np.arange(256, dtype=np.uint8).repeat(3).reshape(256, 1, 3)
    assert fit_image(rows, 150, 1, (0.414, 0))[:, 0, 0].tolist() == list(range(106, 256))


@pytest.mark.parametrize(("mode", "colour"), [("L", 7), ("RGBA", (7, 7, 7, 255)), ("I;16", 7 << 8)])
def test_any_colour_mode_reads_as_rgb(tmp_path, mode, colour):
    Image.new(mode, (2, 1), colour).save(tmp_path / "a.PNG")
    assert read_image(tmp_path / "a.PNG").tolist() == [[[7, 7, 7]] * 2]


def test_images_are_listed_in_natural_order(tmp_path):
    for name in ("10.jpg", "9.JPG", "._9.jpg", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["9.JPG", "10.jpg"]


def test_a_cut_off_jpeg_is_named(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DataError, match=r"cut\.jpg: not a readable image"):
        read_image(path)


def test_an_image_past_the_limit_is_refused(tmp_path):
    Image.new("1", (7000, 7000)).save(tmp_path / "huge.png")
    with pytest.raises(DataError, match="40 megapixels"):
        read_image(tmp_path / "huge.png")


def listed(folder, names):
    for name in names:
        (folder / name).touch()
    return [path.name for path in list_images(folder)]


@pytest.mark.parametrize(
    "names",
    [
        ["t1700000000198729", "t170000000021107", "t1700000000223411", "t17000000003", "t17000000010"],
        ["1700000000.05", "1700000000.1", "1700000000.25", "1700000000.3", "1700000001.0"],
        ["17_09_45_05", "17_09_45_1", "17_09_45_15", "17_09_45_2"],
        ["17_09_45_5", "17_09_45_11", "17_09_45_60", "17_09_45_112"],
        ["1.2", "1.9", "1.10", "2.1"],
        ["0998", "0999", "9999", "10001"],
        ["9950000001", "9999999999", "10000000123"],
        ["1", "3", "11", "13", "101"],
    ],
    ids=["run on", "point", "fraction", "milliseconds", "clips", "overflow", "uptime", "odd"],
)
def test_counters_and_clock_readings_are_listed_in_time_order(tmp_path, names):
    names = [f"{name}.jpg" for name in names]
    assert listed(tmp_path, names) == names


@given(st.sets(st.integers(0, 10**9), min_size=2, max_size=20), st.sampled_from(["", "."]))
def test_any_clock_without_trailing_zeros_keeps_its_order(tmp_path_factory, microseconds, point):
    moments = [divmod(1_700_000_000 * 10**6 + tick, 10**6) for tick in sorted(microseconds)]
    names = [f"{seconds}{point}{f'{fraction:06}'.rstrip('0') or '0'}.png" for seconds, fraction in moments]
    assert listed(tmp_path_factory.mktemp("clock"), names) == names


def test_a_clock_that_may_have_lost_leading_zeros_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"order of the images in .* is ambiguous.*one length"):
        listed(tmp_path, ["170000000095120.jpg", "1700000000145121.jpg"])


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_upright(tmp_path, orientation, suffix):
    path, exif = tmp_path / f"turned{suffix}", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)).save(path, exif=exif)
    with Image.open(path) as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(read_image(path), upright)
    assert image_size(path) == upright.shape[:2] == ((6, 4) if orientation > 4 else (4, 6))


def test_damaged_exif_does_not_cost_the_image(tmp_path):
    Image.new("RGB", (6, 4)).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert read_image(tmp_path / "a.png").shape == (4, 6, 3)
