import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from roadsweep.data.cache import cache_root, cached_array, cached_frames, stamp
from roadsweep.errors import DataError


@pytest.fixture
def paths(tmp_path):
    for shade in range(3):
        Image.new("RGB", (8, 6), (shade, 10, 20)).save(tmp_path / f"{shade}.bmp")
    return sorted(tmp_path.iterdir())


def load(paths, *size):
    return cached_frames(paths, stamp(paths), *(size or (3, 4)))


def test_frames_are_memory_mapped_bytes(paths):
    frames, problems = load(paths)
    assert isinstance(frames, np.memmap)
    assert (frames.dtype, frames.shape, problems) == (np.uint8, (3, 3, 4, 3), {})
    assert frames[:, 0, 0].tolist() == [[0, 10, 20], [1, 10, 20], [2, 10, 20]]


def test_a_changed_file_of_the_same_size_is_decoded_again(paths):
    load(paths)
    Image.new("RGB", (8, 6), (99, 99, 99)).save(paths[1])
    os.utime(paths[1], ns=(1, 1))
    assert load(paths)[0][1, 0, 0].tolist() == [99, 99, 99]


def test_each_preprocessing_has_its_own_entry(paths):
    assert load(paths, 3, 4)[0].filename != load(paths, 3, 4, (0.5, 0))[0].filename


def test_the_fingerprint_survives_copying(paths, tmp_path_factory):
    copies = sorted(shutil.copytree(paths[0].parent, tmp_path_factory.mktemp("copy") / "data").iterdir())
    assert stamp(copies).fingerprint == stamp(paths).fingerprint
    assert stamp(copies).key != stamp(paths).key


def test_problems_are_remembered(paths):
    paths[2].write_bytes(b"")
    assert list(load(paths)[1]) == list(load(paths)[1]) == [2]


def test_simultaneous_users_build_an_entry_once():
    calls = []

    def use(_):
        return cached_array("shared", (50, 2), np.int32, lambda row: calls.append(row) or [row, row], "rows")[0].sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(4))) == [2450] * 4
    assert sorted(calls) == list(range(50))


def test_an_interrupted_build_leaves_no_entry():
    def dying(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_array("interrupted", (4,), np.int32, dying, "rows")
    assert cached_array("interrupted", (4,), np.int32, int, "rows")[0].tolist() == [0, 1, 2, 3]


def test_too_little_disk_is_refused_before_any_decoding():
    with pytest.raises(DataError, match="ROADSWEEP_CACHE") as error:
        cached_array("huge", (10**9, 10**9), np.uint8, pytest.fail, "rows")
    assert str(cache_root()) in str(error.value)
