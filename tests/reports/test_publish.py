"""A sweep's summary run, uploaded by the real W&B client to a stand-in server on loopback."""

import json
import os
import shutil

import pytest

from roadsweep.reports.build import build_report
from roadsweep.reports.publish import publish
from roadsweep.runs.wandb_files import sync
from tests.reports.synthetic import grid
from tests.wandb_server import serving

WANDB = {"name": "wandb", "mode": "offline", "project": "roadsweep", "entity": None}
ONLINE = {**WANDB, "mode": "online"}

server = pytest.fixture(serving, name="server")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return build_report([grid(folder, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0])], folder)


@pytest.fixture
def winner(tmp_path):
    (tmp_path / "best.ckpt").write_bytes(b"weights")
    return tmp_path / "best.ckpt"


def test_the_verdict_tables_pictures_and_winner_upload_from_another_machine(server, report, winner, tmp_path):
    assert publish(report, {**WANDB, "upload_winner": True}, tmp_path / "here", "my sweep", winner) == []
    (tmp_path / "here").rename(tmp_path / "there")
    shutil.rmtree(os.environ["WANDB_DATA_DIR"])
    winner.unlink()
    sync(tmp_path / "there")

    (run,) = server.runs.values()
    assert (run.fields["groupName"], run.fields["jobType"]) == ("my sweep", "report")
    assert run.summary["verdict"] == "\n".join(report.verdict)
    assert [artifact["committed"] for artifact in server.artifacts] == [True] * (len(report.tables) + 1)
    tables = {
        table.name: json.loads(server.files[f"artifact/tables/{table.name}.table.json"]) for table in report.tables
    }
    assert [table["columns"] for table in tables.values()] == [list(table.frame) for table in report.tables]
    assert [row[:2] for row in tables["leaderboard"]["data"][:2]] == [[None, "Constant"], [1, "model=jnet"]]
    assert {file.read_bytes() for file in report.pictures} <= set(server.files.values())
    assert server.files["artifact/best.ckpt"] == b"weights"


def test_online_a_continued_sweep_updates_one_summary_and_keeps_its_weights_at_home(server, report, winner, tmp_path):
    lines = [publish(report, ONLINE, tmp_path, "my-sweep", winner) for _ in range(2)]
    (run_id,) = server.runs
    assert lines == [[f"W&B:    {server.url}/me/roadsweep/runs/{run_id}"]] * 2
    assert "artifact/best.ckpt" not in server.files


def test_faults_are_lines_and_not_errors(server, report, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    (line,) = publish(report, ONLINE, tmp_path, "my-sweep")
    assert "wandb login" in line
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    server.failing = "."
    (line,) = publish(report, ONLINE, tmp_path, "my-sweep")
    assert "logged offline" in line


@pytest.mark.parametrize("name", ["csv", "tensorboard"])
def test_nothing_is_published_without_wandb(report, tmp_path, name):
    assert publish(report, {"name": name}, tmp_path, "my-sweep") == []
    assert list(tmp_path.iterdir()) == []
