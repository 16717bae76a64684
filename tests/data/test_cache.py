import errno
import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from roadsweep.data.cache import (
    cache_root,
    cached_array,
    cached_digests,
    cached_folder,
    cached_frames,
    cached_sketches,
    content_hash,
    sketch,
    stamp,
)
from roadsweep.errors import DataError
from roadsweep.formats.images import read_image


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


def test_a_lasting_problem_is_reported_each_time(paths):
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


def counted(key, calls, rows=4):
    return cached_array(key, (rows,), np.int32, lambda row: calls.append(row) or row + 1, "rows")


@pytest.mark.parametrize("suffix", [".npy", ".json"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: b"\xff" * len(data), None])
def test_a_damaged_entry_is_built_again(suffix, damage):
    file = Path(counted("damaged", [])[0].filename).with_suffix(suffix)
    if damage:
        file.write_bytes(damage(file.read_bytes()))
    else:
        file.unlink()
    array, problems = counted("damaged", [])
    assert (array.tolist(), problems) == ([1, 2, 3, 4], {})


def write_note(folder):
    (folder / "inner").mkdir()
    (folder / "inner" / "note").write_text("whole")


@pytest.mark.parametrize("damage", [Path.unlink, lambda note: note.write_text("who"), None])
def test_a_damaged_folder_is_written_again(damage):
    folder = cached_folder("notes", write_note)
    assert cached_folder("notes", pytest.fail) == folder
    if damage:
        damage(folder / "inner" / "note")
    else:
        shutil.rmtree(folder)
    assert (cached_folder("notes", write_note) / "inner" / "note").read_text() == "whole"


def test_only_the_rows_that_failed_are_tried_again():
    def flaky(row):
        if row in (1, 3):
            raise DataError("the disk was away")
        return row + 1

    earlier, problems = cached_array("flaky", (4,), np.int32, flaky, "rows")
    assert (earlier.tolist(), list(problems)) == ([1, 0, 3, 0], [1, 3])
    calls = []
    for _ in range(2):
        array, problems = counted("flaky", calls)
        assert (array.tolist(), problems, sorted(calls)) == ([1, 2, 3, 4], {}, [1, 3])
    assert earlier[[0, 2]].tolist() == [1, 3]


def test_the_content_hash_follows_bytes_and_order_alone(paths, tmp_path_factory):
    copies = sorted(shutil.copytree(paths[0].parent, tmp_path_factory.mktemp("copy") / "data").iterdir())
    load(paths)  # which hashes them on the way
    before, hashed = stamp(paths), content_hash(paths, stamp(paths))
    assert content_hash(copies, stamp(copies)) == hashed != content_hash(paths[::-1], stamp(paths[::-1]))

    status = paths[1].stat()
    while paths[1].stat().st_ctime_ns == status.st_ctime_ns:  # until the file system's clock has ticked
        shutil.copyfile(paths[0], paths[1])
        os.utime(paths[1], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert stamp(paths).fingerprint == before.fingerprint
    assert content_hash(paths, stamp(paths)) != hashed


def test_a_file_that_was_away_is_hashed_when_it_is_back(paths):
    files, away = stamp(paths), paths[1].rename(paths[1].with_suffix(".away"))
    without = content_hash(paths, files)
    away.rename(paths[1])
    assert content_hash(paths, files) == content_hash(paths, stamp(paths)) != without


def test_one_decoding_gives_frames_sketches_and_hashes(paths):
    files, expected = stamp(paths), [sketch(read_image(path)) for path in paths]
    digest = hashlib.sha256(paths[2].read_bytes()).digest()
    cached_frames(paths, files, 3, 4, (0.5, 0))
    for path in paths:
        path.unlink()
    assert np.array_equal(cached_sketches(paths, files), expected)
    assert cached_digests(paths, files)[2].tobytes() == digest


def test_the_fingerprint_is_the_one_that_stored_runs_hold(paths):
    assert stamp(paths).fingerprint == hashlib.sha256(b"0.bmp 198\n1.bmp 198\n2.bmp 198\n").hexdigest()[:16]


def test_a_disk_that_fills_meanwhile_is_explained():
    def full(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(DataError, match="roadsweep cache --clear"):
        cached_folder("full", full)
