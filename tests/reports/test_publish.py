import json
import subprocess
import sys

import pytest

from roadsweep.reports.build import build_report
from roadsweep.reports.publish import publish
from tests.reports.synthetic import grid

WANDB = {"name": "wandb", "mode": "offline", "project": "roadsweep", "entity": None}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return build_report([grid(folder, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0])], folder)


def test_the_summary_run_holds_the_verdict_tables_and_pictures(report, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path))  # where tables wait for `wandb sync`
    for _ in range(2):
        publish(report, WANDB, tmp_path, "my-sweep")
    first, second = sorted(tmp_path.glob("wandb/offline-run-*/run-*.wandb"))
    assert first.name == second.name  # the run's id

    records = subprocess.check_output([sys.executable, "-m", "wandb", "leet", "inspect", second], text=True)
    assert all(words in records for words in ('run_group: "my-sweep"', 'job_type: "report"', report.verdict[0]))
    media = second.parent / "files/media"
    for table in report.tables:
        (file,) = media.glob(f"table/tables/{table.name}_0_*")
        assert json.loads(file.read_bytes())["columns"] == list(table.frame)
    leaders = json.loads(next(media.glob("table/tables/leaderboard_*")).read_bytes())["data"]
    assert [row[:2] for row in leaders[:2]] == [[None, "Constant"], [1, "model=jnet"]]
    assert {file.read_bytes() for file in media.rglob("*.png")} == {file.read_bytes() for file in report.pictures}


def test_nothing_is_published_without_wandb(report, tmp_path):
    publish(report, {"name": "csv"}, tmp_path, "my-sweep")
    assert list(tmp_path.iterdir()) == []
