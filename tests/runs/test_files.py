import csv

import pandas as pd
import pytest

from roadsweep.errors import FolderError
from roadsweep.runs.files import atomic, is_live, locked, read_record, read_table, write_table, write_text


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "result.json"
    write_text(path, "old")
    with pytest.raises(OSError, match="full"), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "@x", "'quoted", "NA"], "angle": [-0.1, 1 / 3, 2.0, -3.0]})
    write_table(tmp_path / "table.csv", table)
    with (tmp_path / "table.csv").open() as file:
        assert list(csv.reader(file))[1] == ["'=1+1", "-0.1"]
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv"), table, check_exact=True)


@pytest.mark.parametrize(("text", "message"), [('{"format": 99}', "upgrade"), ('{"form', "damaged")])
def test_a_record_that_cannot_be_read_says_why(tmp_path, text, message):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(FolderError, match=message):
        read_record(tmp_path / "result.json")


def test_a_folder_has_one_owner(tmp_path):
    with locked(tmp_path):
        assert is_live(tmp_path)
        with pytest.raises(FolderError, match="Another process"), locked(tmp_path):
            pass
    assert not is_live(tmp_path)
