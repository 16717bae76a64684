import shlex
from pathlib import Path

import pytest

from roadsweep.reports.groups import groups_of
from roadsweep.reports.leaderboard import leaderboard_blocks
from roadsweep.reports.overview import overview
from roadsweep.reports.sources import read_sources
from roadsweep.runs.files import write_record
from roadsweep.runs.sweep import SweepFolder, Trial
from roadsweep.training.command import Command
from tests.reports.synthetic import DAMAGES, search, steering_run
from tests.reports.test_verdict import judged

STORED = Path(__file__).parents[1] / "stored"


def facts_of(folder):
    (source,) = read_sources([folder])
    return overview(source).entries


@pytest.mark.parametrize("stored", ["format_1", "format_2"])
def test_a_stored_search_says_what_was_run(stored):
    facts = facts_of(STORED / stored / "study")
    assert facts["Model"] == "st_lstm"
    assert facts["Data"].startswith("sullychen in ")
    assert facts["Splits"] == "16 training, 4 validation, 5 test samples"
    assert facts["Search space"] == "optimizer.lr: 1e-4 to 1e-2, on a log scale"
    assert facts["Budget"].startswith("3 trials (3 complete), chosen by Bayesian optimisation")
    assert facts["Each run"].startswith("at most 2 epochs")
    assert facts["Seeds"] == "0"
    assert facts["Time"].endswith("summed over 3 runs")
    assert facts["Command"].text.startswith("roadsweep train -m data=sullychen ")


def test_the_command_survives_the_shell_and_holds_no_credentials(tmp_path):
    steering_run(tmp_path, 0.1)
    typed = ["data.root=/it's $HOME/é", "init_from=/plain/path", "optimizer.lr=tag(log,interval(1e-4,1e-2))"]
    private = ["+logger.tracking_uri=https://me:hush@here", "+callbacks.chat.token=hush", "+logger={name:a,auth:hush}"]
    Command.parse(typed + private).remember(tmp_path, tmp_path)
    text = facts_of(tmp_path)["Command"].text
    assert "hush" not in text
    assert Command.parse(shlex.split(text)[2:5]) == Command.parse(typed)


@pytest.mark.parametrize("damage", ["deleted", "zeroed", "cut in a line"])
def test_a_damaged_command_costs_only_its_line(tmp_path, damage):
    steering_run(tmp_path, 0.1)
    write_record(tmp_path / "command.json", {"directory": "/", "arguments": ["seed=0"]})
    DAMAGES[damage](tmp_path / "command.json")
    assert list(facts_of(tmp_path)) == ["Model", "Data", "Splits", "Objective", "Budget", "Seeds"]


def test_the_defaults_parameters_are_filled_in(tmp_path):
    folder = SweepFolder(search(tmp_path, n_trials=2))
    sweep = folder.read()
    sweep.trials.append(Trial(0, {}, ["default"], role="default", is_default=True))
    folder.write(sweep)
    steering_run(tmp_path / "default", 0.5, {"model.dropout": 0.25}, tested=False)
    (table,) = leaderboard_blocks(*groups_of(read_sources([tmp_path])), [])
    default = table.frame.set_index("Candidate").loc["untuned (default)"]
    assert (default["model.dropout"], default["optimizer.lr"]) == (0.25, 0.001)
    assert "The default config has model.dropout=0.25, optimizer.lr=0.001." in judged(tmp_path)[1]
