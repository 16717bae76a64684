import os

import pytest

from roadsweep.runs.targets import shipped_configs
from tests.training.runs import command


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("optimiser.lr=1", "Did you mean 'optimizer.lr'?"),
        ("+epochs=3", "Nothing reads the setting 'epochs'"),
        ("loss.alpha_lr=1", "not a setting of this model"),
        ("trainer.gradient_clip_val=1", "+trainer.gradient_clip_val="),
        ("model=pilot", "The choices are: frozen_depth, jnet,"),
        ("model=vgg_aspp data=udacity data.root=.", "This model is for depth, but data=udacity is for steering"),
        ("seed=0,1", "add -m"),
        ("experiment=st_lstm_bo data=synthetic_road", "add -m"),
        ("hydra/sweeper=gp", "add -m"),
        ("-m hydra.run.dir=here", "hydra.sweep.dir"),
        ("data=udacity", "add data.root=DIR"),
        ("data=udacity data.root=nowhere", "nowhere"),
        ("data.root=.", "takes no data.root"),
        ("optimizer.lr=fast", "optimizer.lr must be a number"),
        ("data.crop_top=106", "fractions of the height"),
        ("model.height=33", "Set data.height instead"),
    ],
)
def test_a_usual_mistake_gets_its_remedy_without_loading_torch(tmp_path, arguments, remedy):
    done = command("train", *arguments.split(), cwd=tmp_path, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    said = [line for line in done.stderr.splitlines() if not line.startswith("import time:")]
    assert done.returncode == 2
    assert len(said) <= 3 and remedy in said[0], said
    assert " torch\n" not in done.stderr
    assert not list(tmp_path.rglob("result.json"))


@pytest.mark.parametrize("name", ["Zoë's laps (2)", "2018.10", "a,b"])
def test_a_path_is_taken_as_typed(tmp_path, name):
    (tmp_path / name).mkdir()
    for typed in (name, f"~/{name}"):
        done = command(
            "train", "data=udacity", f"data.root={typed}", cwd=tmp_path, env={**os.environ, "HOME": str(tmp_path)}
        )
        assert str(tmp_path / name) in done.stderr


def test_help_lists_every_choice():
    text = command("train", "--help").stdout
    for group in ("model", "data", "experiment", "debug", "logger"):
        names = [path.stem for path in (shipped_configs() / group).iterdir() if not path.stem.startswith("base_")]
        assert [name for name in names if name not in text] == []


def test_a_users_config_wins_over_a_shipped_one(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/jnet.yaml").write_text("defaults: [pilotnet, _self_]\nframes: 5\n")
    said = command("train", "--config-dir", tmp_path, "model=jnet", "--cfg", "job").stdout
    assert f"Using {tmp_path}/model/jnet.yaml in place of roadsweep's own" in said
    assert "frames: 5" in said
