import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from roadsweep.data.cache import sketch
from roadsweep.data.copies import find_copied_images, find_copied_stretch, find_signature, signature
from roadsweep.formats.images import list_images, read_image
from roadsweep.formats.synthetic_road import write_synthetic_road


def sketches(images):
    return np.stack([sketch(image) for image in images])


def compressed(image, scale=1):
    file, (height, width, _) = io.BytesIO(), image.shape
    Image.fromarray(image).resize((int(width * scale), int(height * scale))).save(file, "JPEG", quality=75)
    return np.asarray(Image.open(file))


def is_copy(queries, references):
    by_signature = find_signature(queries, signature(references).tobytes())
    return bool(find_copied_stretch(queries, references)), bool(by_signature)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    write_synthetic_road(folder, 400, seed=1)
    return [read_image(path) for path in list_images(folder)]


@pytest.fixture(scope="module")
def road(images):
    return sketches(images)


@pytest.mark.parametrize("scale", [1, 0.5, 1.5])
def test_a_compressed_or_resized_stretch_is_found_among_other_frames(images, road, scale):
    copied = sketches(compressed(image, scale) for image in images[50:80])
    queries = np.concatenate([road[300:340], copied, road[340:]])
    assert find_copied_stretch(queries, road[:300]) == [(40 + row, 50 + row) for row in range(30)]
    assert is_copy(queries, road[:300]) == (True, True)


@pytest.mark.parametrize(
    "rows", [np.arange(0, 400, 10), np.arange(40).repeat(3), np.random.default_rng(0).permutation(400)[:30], [5, 6, 7]]
)
def test_thinned_repeated_shuffled_and_short_copies_are_found_either_way(road, rows):
    assert find_copied_stretch(road[rows], road)
    assert find_copied_stretch(road, road[rows])


@given(st.integers(0, 400))
def test_the_parts_of_one_drive_are_no_copies(road, boundary):
    assert is_copy(road[boundary:], road[:boundary]) == (False, False)


def test_neighbouring_frames_are_no_copies(road):
    assert is_copy(road[::2], road[1::2]) == (False, False)


@pytest.mark.parametrize("noise", [0, 1, 8])
def test_a_standstill_across_the_boundary_is_no_copy(images, road, noise):
    grain = np.random.default_rng(0).normal(0, noise, (60, *images[0].shape))
    still = sketches((images[100] + grain).clip(0, 255).astype(np.uint8))
    before, after = np.concatenate([road[:100], still[:30]]), np.concatenate([still[30:], road[101:200]])
    assert is_copy(after, before) == (False, False)


def test_blank_frames_match_nothing():
    fade = np.arange(40, dtype=np.uint8)[:, None, None] * np.ones((24, 32), np.uint8)
    assert is_copy(fade, fade) == (False, False)
    assert find_copied_images(fade, fade) == []


@pytest.mark.parametrize("size", [2, 4, 16])
def test_tiny_noise_images_match_only_themselves(size):
    noise = sketches(np.random.default_rng(0).integers(0, 256, (400, size, size, 3), np.uint8))
    assert is_copy(noise[300:], noise[:300]) == (False, False)
    assert is_copy(noise[:100], noise[:300]) == (True, True)


def test_single_images_are_found(images, road):
    queries = np.stack([road[350], sketch(compressed(images[7])), road[20]])
    assert find_copied_images(queries, road[:300]) == [(1, 7), (2, 20)]


def test_a_signature_stays_small(road):
    assert signature(np.tile(road, (10, 1, 1))).nbytes == 38_400


@pytest.mark.parametrize(
    ("folder", "prefix"), [("donkey_tub/images", ""), ("udacity_sim/IMG", "center"), ("sullychen_2017", "")]
)
def test_real_laps_are_no_copies_but_halved_frames_are(samples, folder, prefix):
    paths = [path for path in list_images(samples / folder) if path.name.startswith(prefix)]
    drive, half = sketches(map(read_image, paths)), len(paths) // 2
    assert is_copy(drive[half:], drive[:half]) == (False, False)
    halved = sketches(compressed(read_image(path), 0.5) for path in paths[:200])
    assert is_copy(halved, drive[:half]) == (True, True)
