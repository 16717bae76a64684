import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from roadsweep.errors import DataError
from roadsweep.formats.images import fit_image, list_images, read_image, resize_area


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
