from roadsweep.steering.data import synthetic_road
from roadsweep.steering.inspection import inspect_steering
from roadsweep.training.composition import composed
from tests.formats import recordings


def inspected(name, root, *overrides):
    return inspect_steering(composed([f"data={name}", f"data.root={root}", *overrides])["data"])


def test_pauses_are_no_driving_and_without_a_clock_are_not_denied(tmp_path):
    recordings.write_steering_csv(tmp_path, recordings.some_angles(60), gaps=[30])
    options = [f"data.source.{key}={value}" for key, value in recordings.CSV_OPTIONS.items()]
    assert inspected("steering_csv", tmp_path, *options).facts[0].endswith("0:00:03 of driving, 1 gap.")
    facts = inspected("steering_csv", tmp_path, *options[:4], "data.max_rows=50").facts
    assert facts[0].endswith("no time stamps, so pauses cannot be found.")
    assert "Left out: 10 frames beyond data.max_rows." in facts


def test_a_clock_that_cannot_be_a_cameras_is_questioned(tmp_path):
    labels = recordings.write_steering_csv(tmp_path, recordings.some_angles(20))
    options = [f"data.source.{key}={value}" for key, value in recordings.CSV_OPTIONS.items()]
    assert inspected("steering_csv", labels, *options).warnings == []
    fast = inspected("steering_csv", labels, *options, "data.source.time_unit=ms")
    assert "really have 20,000 frames a second?" in fast.warnings[0] and "of driving" not in fast.facts[0]


def test_a_copy_in_the_test_split_is_refused_as_training_would(tmp_path):
    drive = recordings.copy_frames(synthetic_road(100, seed=3)[0], tmp_path / "drive", [*range(40), *range(10)])
    [refusal] = inspected("sullychen", drive).refusals
    assert "test split holds a copy" in str(refusal)
