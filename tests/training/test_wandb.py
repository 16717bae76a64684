"""The real W&B client, uploading to a stand-in server on loopback."""

import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import ConfigError, FolderError, UserError
from roadsweep.runs import logger_guard, wandb_run
from roadsweep.runs.wandb_files import decode, encode, logs_under, sync
from roadsweep.runs.wandb_run import check_logger, sync_hint
from tests.training.logged import CURVE, ROWS, WANDB, opened, picture
from tests.wandb_server import serving

ONLINE = {**WANDB, "mode": "online"}
UNSET = {"name": "wandb", "mode": None, "project": None, "entity": None}

server = pytest.fixture(serving, name="server")
pytestmark = pytest.mark.usefixtures("server")


def log_run(settings, folder, rows=ROWS, run_id="abc"):
    with opened(settings, folder, run_id) as logger:
        logger.log_rows(rows)
        logger.log_summary({"val/mse": 7, "rows": len(rows)})
    return logger.warnings


def assert_whole(run):
    assert run.curve("val/mse") == CURVE
    assert [row["_step"] for row in run.history] == list(range(len(run.history)))
    assert (run.summary["val/mse"], run.summary["rows"], run.exit_code) == (7, 4, 0)


def core():
    (found,) = [child for child in psutil.Process().children() if child.name() == "wandb-core"]
    return found


def kill_core(how=signal.SIGKILL):
    process = core()
    process.send_signal(how)
    process.wait()


def upload_with_find(folder):
    """The line that needs only W&B's own command."""
    line = ["find", folder, "-name", "offline-run-*", "-exec", sys.executable, "-m", "wandb", "sync", "{}", "+"]
    subprocess.run(line, cwd=folder, check=True, capture_output=True, env={**os.environ, "WANDB_MODE": "online"})


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(wandb_run, "SERVER_SECONDS", 1.0)
    monkeypatch.setattr(logger_guard, "LONG_SECONDS", 0.5)


def test_by_default_nothing_is_sent_until_sync(server, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    environment = dict(os.environ)
    with opened(UNSET, tmp_path) as logger:
        logger.log_metrics({"lr": 0.5, "epoch": 0}, 3)
        logger.log_rows(ROWS, picture(tmp_path))
        logger.experiment.log({"own": 1, "step": 41})
        logger.log_summary({"val/mse": 7, "rows": 4})
        assert sync(tmp_path).running == ["abc"]
    assert (server.requests, logger.warnings, dict(os.environ)) == ([], [], environment)
    assert sync_hint(UNSET, tmp_path).endswith(f"roadsweep sync {tmp_path}")
    assert sync_hint({"name": "csv"}, tmp_path) == sync_hint(UNSET, tmp_path)

    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert (sync(tmp_path).uploaded, list(Path().iterdir())) == (["abc"], [])
    run = server.runs["abc"]
    assert_whole(run)
    assert (run.curve("lr"), run.curve("own")) == ([(3, 0.5)], [(41, 1)])
    named = [run.fields[key] for key in ("project", "displayName", "groupName", "jobType")]
    assert named == ["roadsweep", "trial", "sweep", "train"]
    assert server.files[run.curve("preview")[0][1]["path"]] == picture(tmp_path).read_bytes()
    assert (sync(tmp_path).uploaded, sync_hint(UNSET, tmp_path)) == ([], None)


def test_the_environment_chooses_what_the_config_leaves_open(server, tmp_path, monkeypatch, caplog):
    for name, value in {"MODE": "online", "PROJECT": "cars", "ENTITY": "team", "DIR": tmp_path / "logs"}.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    monkeypatch.setattr(wandb_run.log, "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, wandb_run.__name__), ThreadPoolExecutor() as thread:
        assert thread.submit(log_run, UNSET, tmp_path / "open").result() == []
    assert_whole(server.runs["abc"])
    assert f"{server.url}/team/cars/runs/abc" in caplog.text
    assert sync_hint(UNSET, tmp_path / "open") is None

    log_run({**WANDB, "entity": "mine"}, tmp_path / "set", run_id="set")
    assert ("set" not in server.runs, len(logs_under(tmp_path / "logs"))) == (True, 2)
    assert sync(tmp_path / "set").uploaded == ["set"]
    assert [server.runs["set"].fields[key] for key in ("entity", "project")] == ["mine", "roadsweep"]


def test_wandb_mode_can_switch_logging_off(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert (log_run(UNSET, tmp_path), list(tmp_path.iterdir())) == ([], [])
    monkeypatch.setenv("WANDB_MODE", "of")
    with pytest.raises(ConfigError, match="WANDB_MODE must be"):
        check_logger(UNSET)


def test_going_online_without_a_key_is_an_error_and_not_a_prompt(server, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    with pytest.raises(ConfigError, match="wandb login"):
        log_run(ONLINE, tmp_path)
    assert server.requests == []


@pytest.mark.parametrize("upload", [sync, upload_with_find])
def test_runs_whose_logs_were_cut_anywhere_continue_as_one_whole_run(server, tmp_path, upload):
    shares = {"empty": 0, "early": 0.5, "middle": 0.8, "late": 0.99}
    for name, share in shares.items():
        log_run(WANDB, tmp_path / name, ROWS[:3], name)
        (file,) = logs_under(tmp_path / name)
        os.truncate(file, max(7, int(share * file.stat().st_size)))
        with opened(WANDB, tmp_path / name, name) as logger:
            for count in (2, 3, 4):  # its checkpoint was an epoch behind
                logger.log_rows(ROWS[:count])
            logger.log_summary({"val/mse": 7, "rows": 4})
    upload(tmp_path)
    for name in shares:
        assert_whole(server.runs[name])


def test_killed_runs_that_were_never_continued_do_not_hold_up_the_others(server, tmp_path):
    for name in ("empty", "torn", "whole"):
        log_run(WANDB, tmp_path / name, run_id=name)
    empty, torn, _ = logs_under(tmp_path)
    os.truncate(empty, 7)
    os.truncate(torn, torn.stat().st_size - 3)
    assert sync(tmp_path).uploaded == ["torn", "whole"]
    assert server.runs["torn"].curve("val/mse") == CURVE
    assert_whole(server.runs["whole"])


def test_a_run_that_is_continued_online_first_uploads_its_offline_part(server, tmp_path):
    log_run(WANDB, tmp_path, ROWS[:2])
    assert log_run(ONLINE, tmp_path) == []
    assert_whole(server.runs["abc"])
    assert sync_hint(ONLINE, tmp_path) is None


@pytest.mark.parametrize("settings", [WANDB, ONLINE], ids=["offline", "online"])
def test_a_run_outlives_wandb_core_and_so_does_the_next(server, tmp_path, settings):
    with opened(settings, tmp_path / "abc") as logger:
        logger.log_rows(ROWS[:2])
        kill_core()
        logger.experiment.log({"own": 1, "step": 21})
        logger.log_rows(ROWS)
        logger.log_summary({"val/mse": 7, "rows": 4})
    assert logger.warnings == ["W&B failed (wandb-core has died), and was started again."]
    assert log_run(settings, tmp_path / "next", run_id="next") == []
    kill_core()  # between two trials
    log_run(settings, tmp_path / "last", run_id="last")
    assert len(sync(tmp_path).uploaded) == (0 if settings is ONLINE else 3)
    for name in ("abc", "next", "last"):
        assert_whole(server.runs[name])


def test_a_frozen_wandb_core_is_replaced(server, tmp_path, monkeypatch):
    with opened(WANDB, tmp_path) as logger:
        logger.log_rows(ROWS)
        logger.log_summary({"val/mse": 7, "rows": 4})
        limits = chain([0.2], repeat(30))  # short only for the call that freezes
        monkeypatch.setattr(wandb_run.WandbRun, "patience", property(lambda _: next(limits)))
        core().suspend()
    assert "no answer" in logger.warnings[0]
    sync(tmp_path)
    assert_whole(server.runs["abc"])


def test_a_shutdown_that_takes_wandb_core_first_stays_an_interrupt(server, tmp_path):
    with pytest.raises(KeyboardInterrupt), opened(WANDB, tmp_path) as logger:
        logger.log_rows(ROWS[:2])
        kill_core(signal.SIGTERM)
        raise KeyboardInterrupt
    assert log_run(WANDB, tmp_path) == []
    sync(tmp_path)
    assert_whole(server.runs["abc"])


def test_a_run_goes_offline_while_the_server_answers_503_and_the_next_is_online_again(server, tmp_path):
    server.failing = "."
    assert log_run(ONLINE, tmp_path / "abc") == [f"W&B logged offline, because {server.url} answers 503."]
    with pytest.raises(UserError, match="answers 503"):
        sync(tmp_path)
    server.failing = None
    assert log_run(ONLINE, tmp_path / "next", run_id="next") == []
    assert sync(tmp_path).uploaded == ["abc"]
    assert_whole(server.runs["abc"])
    assert_whole(server.runs["next"])


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(("failing", "hangs"), [(".", True), ("UpsertBucket", False), ("file_stream", True)])
def test_a_server_that_keeps_one_run_waiting_is_not_asked_by_the_next(server, tmp_path, failing, hangs):
    server.failing, server.hangs = failing, hangs
    assert log_run(ONLINE, tmp_path / "abc")
    assert "failed a moment ago" in log_run(ONLINE, tmp_path / "next", run_id="next")[0]
    assert "next" not in server.runs
    server.failing = None
    assert sync(tmp_path).uploaded == ["abc", "next"]
    assert_whole(server.runs["abc"])


def test_sync_names_a_folder_without_runs(tmp_path):
    with pytest.raises(FolderError, match="no W&B runs"):
        sync(tmp_path)


def test_logs_are_written_as_wandb_writes_them(tmp_path):
    with opened(WANDB, tmp_path) as logger:
        logger.log_rows([{"step": step, "val/mse": 1 / step} for step in range(1, 400)])
        logger.log_summary({"long": "x" * 70_000})
    data = logs_under(tmp_path)[0].read_bytes()
    assert encode(list(decode(data))) == data


@given(st.lists(st.integers(0, 20) | st.integers(32730, 32770) | st.just(70_000), max_size=5), st.floats(0, 1))
def test_a_cut_log_gives_the_records_before_the_cut(lengths, share):
    records = [bytes([index]) * length for index, length in enumerate(lengths)]
    data = encode(records)
    assert list(decode(data)) == records
    size = int(share * len(data))
    whole = [record for count, record in enumerate(records, 1) if len(encode(records[:count])) <= size]
    assert list(decode(data[:size])) == whole
