"""The console's few lines must lead to no other conclusion than the page does."""

from dataclasses import replace

from roadsweep.reports.brief import brief_verdict, next_commands
from roadsweep.reports.comparisons import comparisons_of
from roadsweep.reports.groups import groups_of
from roadsweep.reports.run_warnings import warning_blocks, warning_lines
from roadsweep.reports.sources import read_sources
from roadsweep.runs.run import RunFolder
from tests.reports.synthetic import grid


def briefly(folder):
    (group,) = groups_of(read_sources([folder]))
    comparisons = comparisons_of(group)
    return brief_verdict(group, comparisons), next_commands(group, comparisons)


def warn(path, *warnings):
    RunFolder(path).write(replace(RunFolder(path).read(), warnings=list(warnings)))


def test_each_rival_gets_a_line_with_its_finding(tmp_path):
    lines, commands = briefly(grid(tmp_path, "model", {"pilotnet": 0.9, "jnet": 0.6}, frames=600))
    winner, score, default, constant, synthetic = lines
    assert winner.startswith("Winner: model=jnet, with val/mse 0.3")
    assert score.startswith("Its test/mse is 0.3")
    assert "lower than the default config" in default and default.endswith(": better, beyond the noise")
    assert "higher than the trivial baseline" in constant and constant.endswith(": worse, beyond the noise")
    assert "synthetic" in synthetic
    assert commands == []


def test_a_gain_within_the_noise_asks_for_more_seeds(tmp_path):
    lines, commands = briefly(grid(tmp_path, "model", {"pilotnet": 0.2, "st_lstm": 0.2}))
    assert lines[2].endswith(": could be noise")
    assert "does not show that it can drive" in lines[-1]
    assert commands == [f"To check it with more seeds: roadsweep confirm {tmp_path} --seeds 5"]


def test_one_seed_and_no_test_split_are_each_said_once(tmp_path):
    lines, commands = briefly(grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0], tested=False))
    text = "\n".join(lines)
    assert [text.count(words) for words in ("With one seed", "chosen on validation", "beyond the noise")] == [1, 1, 0]
    assert commands == [f"To check it with more seeds: roadsweep confirm {tmp_path}"]


def test_an_interval_from_the_seeds_alone_is_owned_up_to(tmp_path):
    grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0, 1])
    (file := RunFolder(tmp_path / "0-1").predictions_file("test")).unlink()
    assert any("The noise is understated" in line and str(file) in line for line in briefly(tmp_path)[0])


def test_warnings_name_their_runs_and_none_of_the_winners_is_cut(tmp_path):
    grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0, 1])
    warn(tmp_path / "1-0", "Flat on the val split.", "Flat on the test split.", *"abcd")
    warn(tmp_path / "0-1", "a", "z")
    (group,) = groups_of(read_sources([tmp_path]))
    lines = warning_lines(group)
    assert lines[:2] == [
        "1 run warned (the winner): Flat on the val and test split.",
        "2 runs warned (the winner; model=pilotnet): a",
    ]
    assert lines[4:] == ["1 run warned (the winner): d", "The report's table of warnings has 1 more."]
    assert list(warning_blocks(group)[0].frame.iloc[-1]) == ["model=pilotnet", "0-1", "z"]
