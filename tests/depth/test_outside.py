"""Another method's maps, from the files to the report. The scenes are synthetic."""

import shutil
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import roadsweep
from roadsweep.cli.commands import parser
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.predicted_maps import filled, find_maps
from roadsweep.reports.groups import groups_of
from roadsweep.reports.outside import outside_findings
from roadsweep.reports.sources import read_outside_methods, read_sources
from roadsweep.reports.tables import Table
from tests.formats import stereo_files as files
from tests.reports.synthetic import depth_run

NAMES = [f"{index:06}_10" for index in range(6)]
# A road from 20 m to 4 m. Its depths and its disparities in pixels are much the same numbers.
PIXELS = np.linspace(4, 20, files.HEIGHT)[:, None] * np.ones(files.WIDTH)
DEPTH = files.FOCAL_PX * files.BASELINE_M / PIXELS
HALF = PIXELS[:, ::2]


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    root = files.calibrate_kitti2015(files.write_kitti2015(tmp_path_factory.mktemp("road"), len(NAMES)))
    for name in NAMES:
        files.save(root / f"disp_noc_0/{name}.png", (256 * PIXELS).round().astype(np.uint16))
    return root


def write_maps(folder, values, suffix=".npy", names=NAMES):
    folder.mkdir(exist_ok=True)
    for name in names:
        if suffix.endswith(".png"):
            files.save(folder / f"{name}{suffix}", (256 * values).round().astype(np.uint16))
        else:
            np.save(folder / f"{name}{suffix}", values)
    return folder


def scored(folder, road, *overrides, **options):
    out = folder.with_name(f"scores-{folder.name}")
    overrides = [f"data.eval_root={road}", *overrides]
    return roadsweep.evaluate(predictions=folder, overrides=overrides, out=out, pictures=False, **options)


@pytest.mark.parametrize(
    ("values", "suffix", "words"),
    [
        (1.1 * DEPTH, ".png", "depth in metres"),
        (1.1 * DEPTH[..., None], "_depth.npy", "depth in metres"),
        (PIXELS / 1.1, ".png", "the map's own pixels"),
        (HALF[None, None] / 2.2, "_disp.npy", "the map's own pixels"),
        (HALF / 1.1, ".npy", "full-size image"),
        ((HALF / 1.1 / files.WIDTH).astype(np.float16), ".npy", "fraction of the width"),
        (1 / 1.1 / DEPTH, ".npy", "inverse depth"),
    ],
)
def test_every_form_of_one_prediction_gets_the_same_score(tmp_path, road, values, suffix, words):
    found = scored(write_maps(tmp_path / "maps", values, suffix), road)
    assert found.metrics["test/abs_rel"] == pytest.approx(0.1, abs=1e-3)
    assert words in found.title
    assert not found.warnings


@pytest.mark.parametrize(
    "values", [1000 * DEPTH, 1.4 * DEPTH, np.full((8, 8), 9.0), cv2.resize(PIXELS, (140, 64)), 5 * PIXELS]
)
def test_what_the_ground_truth_leaves_in_doubt_is_not_guessed(tmp_path, road, values):
    with pytest.raises(DataError, match=r"(?s)Say which:.*--values .* times the true depth.*--median-scaling"):
        scored(write_maps(tmp_path / "maps", values), road)


def test_a_given_reading_is_checked_against_the_ground_truth(tmp_path, road):
    maps = write_maps(tmp_path / "maps", 2 * DEPTH)
    with pytest.raises(DataError, match="their values rise with distance"):
        scored(maps, road, values="pixels")
    found = scored(maps, road, values="depth")
    assert found.metrics["test/abs_rel"] == pytest.approx(1, abs=1e-3)
    assert "2 times the true depth" in found.warnings[0]


@pytest.mark.parametrize("values", [1e4 * DEPTH, 1e-5 * DEPTH, 1e6 * PIXELS])
def test_median_scaling_takes_any_scale_and_is_in_every_name(tmp_path, road, values):
    found = scored(write_maps(tmp_path / "maps", values), road, median_scaling=True)
    assert found.metrics["test/median_scaled/abs_rel"] < 1e-3
    assert all("median_scaled" in name for name in found.metrics)
    assert found.title.startswith("maps (median-scaled)")
    assert (found.path / "predictions/test.csv").read_text().count("median_scaled") == len(NAMES)


def test_missing_and_extra_files_are_named(tmp_path, road):
    maps = write_maps(tmp_path / "maps", DEPTH, names=[*NAMES[1:], "000000_11", "._000001_10"])
    with pytest.raises(DataError, match="no map for 1 of the 6 scenes: 000000_10"):
        scored(maps, road)
    found = scored(maps, road, "data.skip_damaged=true")
    assert found.samples == 5
    assert found.warnings[1].endswith("not scored: 000000_11.npy.")
    write_maps(maps / "again", DEPTH)
    with pytest.raises(DataError, match="are of the same scene"):
        scored(maps, road)
    with pytest.raises(DataError, match=r"as 000000_10\.npy would be\. It holds 0\.npy"):
        scored(write_maps(tmp_path / "numbered", DEPTH, names=["0"]), road)
    with pytest.raises(ConfigError, match=r"data\.height has no bearing"):
        scored(maps, road, "data.height=32")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.ones((4, 4, 3)), r"float64 \(4, 4, 3\)"),
        (np.array([{}]), "not a whole array of numbers"),
        (-PIXELS, "no value is finite and above zero"),
        (np.ones((352, 1216), np.uint8), "benchmark crop"),
    ],
)
def test_a_file_that_is_no_map_is_named(tmp_path, road, values, words):
    write_maps(write_maps(tmp_path / "maps", DEPTH), values, names=NAMES[3:4])
    with pytest.raises(DataError, match=rf"000003_10\.npy.*{words}"):
        scored(tmp_path / "maps", road)


def test_frames_of_two_drives_are_told_apart(tmp_path):
    names = [f"{drive}/{frame:010}" for drive, frame in product([files.EIGEN_TEST, files.BOTH_PROTOCOLS], [0, 1])]
    for name in names:
        files.save(tmp_path / f"{name.replace('/', '/image_02/data/')}.png", np.ones((2, 2), np.uint16))
    found = find_maps(tmp_path, names).files
    assert [f"{found[name].parents[2].name}/{found[name].stem}" for name in names] == names


@given(arrays(float, (4, 5), elements=st.sampled_from([np.nan, 1.0, 2.0, 3.0])).filter(lambda a: (a > 0).any()))
def test_filling_leaves_no_gap_and_changes_no_value(disparity):
    whole = filled(disparity)
    assert set(whole.flat) <= set(disparity[disparity > 0])
    assert (whole == disparity)[disparity > 0].all()


def test_a_gap_is_background():
    assert filled(np.array([[np.nan, 5, np.nan, np.nan, 2, np.nan]])).tolist() == [[5, 5, 2, 2, 2, 2]]


def our_run(path, road, seed=0):
    """A run with the stored scenes of maps that are 20% too far."""
    path.parent.mkdir(exist_ok=True)
    scores = scored(write_maps(path.parent.with_name(f"own{seed}"), 1.2 * DEPTH), road)
    run = depth_run(path, 0.2, {}, seed)
    shutil.copytree(scores.path / "predictions", path / "predictions", dirs_exist_ok=True)
    shutil.rmtree(scores.path)
    result = run.read()
    result.metrics |= scores.metrics
    run.write(result)
    return run


def findings(folder):
    found = outside_findings(read_outside_methods([folder]), groups_of(read_sources([folder])))
    blocks = [block for section in found.sections for block in section.blocks]
    return found.verdict, {block.name: block for block in blocks if isinstance(block, Table)}


def test_the_verdict_compares_scene_by_scene_but_never_with_scaled_scores(tmp_path, road):
    for seed in (0, 1):
        our_run(tmp_path / f"runs/{seed}", road, seed)
    scored(write_maps(tmp_path / "rival", 1.1 * DEPTH), road)
    scored(write_maps(tmp_path / "video", 7 * DEPTH), road, median_scaling=True)
    (compared, scaled), tables = findings(tmp_path)
    assert "The winner is the better on 0 of the 6 samples. rival is better, beyond the noise" in compared
    assert scaled.startswith("video (median-scaled) has test/median_scaled/abs_rel")
    assert list(tables["other_methods"].frame["abs_rel"]) == pytest.approx([0.2, 0.1], abs=1e-3)
    assert list(tables["other_methods_median-scaled"].frame["Method"]) == ["video (median-scaled)"]
    assert "video (median-scaled)" in tables["abs_rel_by_distance"].frame


@pytest.mark.parametrize(
    ("names", "overrides", "words"),
    [
        (NAMES[1:], ["data.skip_damaged=true"], "not scored on the same scenes"),
        (NAMES, ["data.focal_px=100", "data.baseline_m=0.7"], "another ground truth, camera, cap or crop"),
    ],
)
def test_scores_of_another_test_are_not_compared(tmp_path, road, names, overrides, words):
    run = our_run(tmp_path / "runs/0", road)
    scored(write_maps(tmp_path / "rival", PIXELS, names=names), road, *overrides)
    assert words in findings(tmp_path)[0][0]
    run.gallery_file("test").unlink()
    assert "not compared with the runs: they were scored with another data." in findings(tmp_path)[0][0]


def test_the_command_needs_no_run_and_neither_does_the_report(tmp_path, road, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_maps(tmp_path / "maps", DEPTH, names=NAMES[:1])
    arguments = ["--predictions", "maps", f"data.eval_root={road}", "--name", "<b>", "data.skip_damaged=true"]
    options = parser().parse_args(["evaluate", *arguments])
    options.run(options)
    assert capsys.readouterr().out.startswith("<b>, read as depth in metres")
    report = roadsweep.report("outputs/evaluate")
    assert report.verdict[0].startswith("<b> has test/abs_rel")
    assert "<b>" not in report.path.read_text()
    assert parser().parse_args(["evaluate", "--split", "val", "run"]).model == "run"
