"""The recipes in docs/extending.md and docs/tasks.md, followed from a user's own folder."""

import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import roadsweep
from roadsweep.runs.files import read_table
from roadsweep.sweeps.jobs import stop_worker
from roadsweep.training.composition import composed
from tests.formats.recordings import write_frame
from tests.sweeps.commands import finish, here, wait_for

DOCS = Path(__file__).parents[1] / "docs"
SMALL = ["data.height=16", "data.width=48"]


def follow(page, folder):
    """Write out a page's files, and return its commands."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", text, re.MULTILINE | re.DOTALL):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return [shlex.split(line)[1:] for line in re.findall(r"```sh\n(.*)\n```", text)]


def start(folder, *arguments):
    line = [Path(sys.executable).with_name("roadsweep"), *arguments]
    return subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_every_recipe_sweeps(tmp_path, monkeypatch, warm_worker):
    monkeypatch.chdir(tmp_path)
    network, experiment, logged = follow("extending.md", tmp_path)
    for index in range(40):
        write_frame(tmp_path / "laps" / f"{index:04}_{index % 7 - 3.5}.jpg", index)
    quick = [*SMALL, "trainer.max_epochs=1", "logger=csv"]
    for number, (command, trials) in enumerate([(network, 2), (experiment, 4), (logged, 2)]):
        here(*command, *quick, f"hydra.sweep.dir={number}")
        assert read_table(tmp_path / f"{number}/trials.csv").status.tolist() == ["complete"] * trials

    table = read_table(tmp_path / "2/trials.csv")
    best = table.loc[table["val/on_target"].idxmax()]
    assert f"lr: {best['optimizer.lr']}" in (tmp_path / "2/best.yaml").read_text()
    assert "val/on_target" in (tmp_path / "2/report.html").read_text()


@pytest.fixture
def bends(tmp_path):
    short = [*SMALL, "data.source.frames=600", "data.batch_size=32", "trainer.max_epochs=4"]
    yield [[*command, *short, "hydra.sweep.dir=sweep"] for command in follow("tasks.md", tmp_path)]
    sys.modules.pop("bends", None)


def test_a_third_task_has_a_grid_with_a_verdict_and_can_be_evaluated(tmp_path, bends, monkeypatch):
    output = finish(start(tmp_path, *bends[0]))
    assert "Winner: optimizer.lr=0.01" in output
    assert re.search(r"test/accuracy.*higher.*commonest bend[^\n]*better, beyond the noise", output, re.DOTALL)
    assert len(list(tmp_path.glob("sweep/*/wandb/offline-run-*"))) == 6

    elsewhere = roadsweep.report(tmp_path / "sweep", out=tmp_path / "elsewhere")  # where bends.py cannot be imported
    assert "optimizer.lr=0.01" in elsewhere.verdict[0]
    monkeypatch.chdir(tmp_path)
    winner = roadsweep.results("sweep").query("trial == 1 and seed == 0").iloc[0]
    assert roadsweep.evaluate("sweep").metrics["test/accuracy"] == pytest.approx(winner["test/accuracy"])

    model = roadsweep.load("sweep")
    frames = np.arange(5, dtype=np.uint8)[:, None, None, None] * np.ones((20, 60, 3), np.uint8)
    assert model.predict(frames)["probabilities"].sum(1) == pytest.approx([1] * 5)
    model.card.preprocessing.update(frames=3, frame_step=2)
    windows = np.stack(list(model.predictor().inputs(frames)))
    assert windows[:, :, 0, 0, 0].tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 2], [0, 1, 3], [0, 2, 4]]
    assert composed(["model=bend_net", "loss=l1"], tmp_path / "my_conf")["loss"] == {"_target_": "torch.nn.L1Loss"}


def test_a_third_task_has_a_search_that_survives_a_kill(tmp_path, bends):
    sizes = ["hydra.sweeper.n_trials=7", "hydra.sweeper.n_initial=4", "hydra.sweeper.confirm=0"]
    process = start(tmp_path, *bends[1], *sizes)
    wait_for(lambda: len(list(tmp_path.glob("sweep/*/checkpoints/last.ckpt"))) > 1, process)
    process.kill()
    finish(process, -signal.SIGKILL)
    stop_worker()  # another test's cannot import from this folder
    output = here("resume", tmp_path / "sweep")

    table = read_table(tmp_path / "sweep/trials.csv")
    complete = table[table["status"] == "complete"]
    assert (len(table), set(table["status"]) <= {"complete", "pruned"}) == (7, True)
    assert f"Winner: trial {complete['val/accuracy'].idxmax()} " in output
    assert table["optimizer.lr"][4:].median() > 1e-3  # where accuracy is high
