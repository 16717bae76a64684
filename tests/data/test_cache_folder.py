import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from roadsweep.data import cache_folder
from roadsweep.data.cache import cached_array, cached_folder, clear, entries
from roadsweep.errors import ConfigError, DataError


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ROADSWEEP_CACHE", str(tmp_path))
    monkeypatch.delenv("ROADSWEEP_CACHE_GB", raising=False)
    return tmp_path


def use(name, size=100_000):
    return cached_array(name, (1, size), np.uint8, lambda row: np.ones(size), name)[0]


def use_in_turn(names):
    for second, name in enumerate(names):
        array_file = Path(use(name).filename)
        for file in (array_file, array_file.with_suffix(".json")):
            os.utime(file, (second, second))


def labels():
    return sorted(entry.label for entry in entries())


def test_the_least_recently_used_entry_goes(monkeypatch):
    monkeypatch.setenv("ROADSWEEP_CACHE_GB", "0.00035")
    use_in_turn("abc")
    use("a")
    use("d")
    assert labels() == ["a", "c", "d"]


def test_the_default_bound_has_room_for_three_of_the_largest_entry(monkeypatch):
    monkeypatch.setattr(cache_folder, "DEFAULT_BOUND", 1000)
    use_in_turn("abcde")
    assert labels() == ["c", "d", "e"]


def test_a_short_disk_evicts_only_where_that_helps(root, monkeypatch):
    use_in_turn("ab")
    usage = shutil.disk_usage(root)._replace(total=300_000, free=50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(DataError, match="larger disk"):
        use("vast", 260_000)
    use("c")
    assert [label for label in labels() if label != "unfinished"] == ["b", "c"]


def test_an_entry_is_in_use_while_a_view_of_it_lives(root, monkeypatch):
    monkeypatch.setenv("ROADSWEEP_CACHE_GB", "0")
    view = np.asarray(use("a"))[0, :5]
    use("b")
    assert {entry.label: entry.in_use for entry in entries()} == {"a": True, "b": False}
    assert clear() == pytest.approx(100_000, abs=300)
    assert labels() == ["a"]
    del view
    clear()
    assert list(root.iterdir()) == []


def test_another_process_holds_its_entries_until_it_is_killed():
    script = (
        "import sys; from roadsweep.data.cache import *\n"
        "held = cached_array('a', (1,), 'u1', int, 'a'), cached_folder('b', lambda folder: None)\n"
        "print('torch' in sys.modules, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"False\n"
        assert (clear(), labels()) == (0, ["a", "b"])
        holder.kill()
    assert clear() > 0
    assert entries() == []


def test_an_entry_that_is_being_built_stays():
    array, _ = cached_array("a", (1,), np.int64, lambda row: clear() + 7, "a")
    assert array.tolist() == [7]


def test_open_files_do_not_pile_up():
    before = psutil.Process().num_fds()
    for name in range(40):
        use(str(name), 1)
        cached_folder(str(name), lambda folder: None)
    assert psutil.Process().num_fds() <= before + 16


def test_entries_of_the_first_release_go_and_strangers_stay(root):
    a, b, c, d, e, f = (digit * 24 for digit in "abcdef")
    ours = {f"{a}.npy": "x", f"{a}.json": '{"3": "cut"}', f"{a}.lock": "", f"{b}/synthetic_road/0.jpg": "x"}
    ours |= {f"{b}.lock": "", f".partial-{c}.npy": "x", f"{c}.lock": ""}
    theirs = {"notes.npy": "x", f"{d}.npy": "x", f"{d}.json": "{}", f"{e}/thesis.tex": "x", f"{e}.lock": ""}
    theirs |= {f"{f}.npy": "x", f"{f}.json": '{"label": "cat"}', f"{f}.lock": "", "roadsweep-runs/result.json": "{}"}
    for name, text in (ours | theirs).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assert labels() == ["left by roadsweep 0.1"] * 3
    assert clear() == sum(map(len, ours.values()))
    assert {str(file.relative_to(root)) for file in root.rglob("*") if file.is_file()} == set(theirs)


@pytest.mark.parametrize("bound", ["20GB", "-1", "nan"])
def test_a_bound_that_is_no_size_is_refused(bound, monkeypatch):
    monkeypatch.setenv("ROADSWEEP_CACHE_GB", bound)
    with pytest.raises(ConfigError, match="ROADSWEEP_CACHE_GB"):
        use("a")
