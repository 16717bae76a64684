from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from roadsweep.data.samples import Samples
from roadsweep.depth.gallery import DISTANCES, band_sums, kept_size, read_gallery, worth_picturing
from roadsweep.depth.pictures import gallery_blocks
from roadsweep.depth.scene_scores import SceneScores
from roadsweep.depth.scenes import MatchedScene
from roadsweep.formats.camera import Camera
from roadsweep.runs.files import write_arrays
from roadsweep.runs.run import RunFolder
from roadsweep.stereo.metrics import Depths

TRUE = np.repeat(np.float32([0.5 / 25, 0.5 / 6]), 4)[:, None] * np.ones(16, np.float32)  # 25 m above, 6 m below


def stored(path, factors, true=TRUE):
    """A run whose depth in each scene is the truth times that scene's factor."""
    scenes = [MatchedScene(f"s{index}", "a", Path(), Path(), Camera(1, 0.5), true) for index in range(len(factors))]
    frames = np.arange(len(scenes), dtype=np.uint8)[:, None, None, None] + np.zeros((8, 16, 3), np.uint8)
    scores = SceneScores(scenes, Samples(frames, np.arange(len(scenes))[:, None], {}), [0.05] * 8)
    rows = [row for index, factor in enumerate(factors) for row in scores.rows(index, {"none": true / factor})]
    folder = RunFolder(path)
    write_arrays(folder.gallery_file("test"), vars(scores.gallery(pd.DataFrame(rows).set_index("index"))))
    return folder


def test_the_rival_is_shown_on_the_winners_worst_scenes_in_the_same_colours(tmp_path):
    factors = 1 + np.arange(9) / 20
    methods = {"winner": [stored(tmp_path / "a", factors)], "rival": [stored(tmp_path / "b", factors[::-1])]}
    worst, typical, *_ = gallery_blocks(methods, "test")
    worst.draw(figure := Figure())
    titles = [text.get_text() for text in figure.axes[0].texts]
    assert titles[:6] == ["s8", "Stereo matching", "winner", "Error: abs_rel 0.400", "rival", "Error: abs_rel 0.000"]
    assert titles[::6] == ["s8", "s7", "s6"]
    image, truth, ours, _, theirs, _ = (each.get_array().astype(int) for each in figure.axes[0].images[:6])
    assert (image == 8).all()
    assert np.abs(theirs - truth).max() <= 6 < np.abs(ours - truth).max()

    typical.draw(figure := Figure())
    assert [text.get_text() for text in figure.axes[0].texts][::6] == ["s2", "s4"]


def test_the_error_by_distance_is_a_mean_over_seeds(tmp_path):
    seeds = [stored(tmp_path / str(factor), [factor] * 2) for factor in (1.1, 0.7)]
    table = gallery_blocks({"ours": seeds}, "test")[-1].frame
    assert list(table["Distance (metres)"]) == ["5–7", "20–30"]
    expected = [[0.5, 0.2, 10 / 6 - 1], [0.5, 0.2, 1 - 10 / 25]]
    np.testing.assert_allclose(table[["Share of pixels", "ours", "Row baseline"]], expected, rtol=1e-5)


def test_a_run_without_a_gallery_costs_only_its_own_panels(tmp_path):
    *shown, note = gallery_blocks({"old": [RunFolder(tmp_path)], "new": [stored(tmp_path / "new", [1.1])]}, "test")
    assert [block.name for block in shown] == ["worst_scenes", "error_by_distance", "abs_rel_by_distance"]
    assert "not shown for old" in note.text


def test_maps_of_another_crop_are_not_drawn_over_the_ground_truth(tmp_path):
    methods = {"cropped": [stored(tmp_path / "a", [1.1], TRUE[:6])], "whole": [stored(tmp_path / "b", [1.1])]}
    picture, note, _, table = gallery_blocks(methods, "test")
    picture.draw(figure := Figure())
    assert len(figure.axes[0].images) == 4
    assert "leave out whole" in note.text
    assert "whole" in table.frame


def test_a_kept_map_is_within_its_step_and_a_diverged_one_is_the_worst(tmp_path):
    gallery = read_gallery(stored(tmp_path, [1, np.nan, 2]).gallery_file("test"))
    np.testing.assert_allclose(gallery.disparity(2, 8, 16), TRUE / 2, rtol=0.013)
    assert list(gallery.pictured) == [1, 2, 0]


@given(st.lists(st.tuples(st.floats(0.01, 200), st.floats(0.01, 200)), min_size=1))
def test_the_bands_add_up_to_abs_rel(pixels):
    depths = Depths(*np.array(pixels).T, cap=80)
    shares, errors, _ = band_sums(depths)
    assert len(shares) == len(DISTANCES) + 1
    assert (shares.sum(), errors.sum()) == pytest.approx((1, depths.metrics()["abs_rel"]), rel=1e-5, abs=1e-9)


@given(st.integers(1, 30_000))
def test_what_is_kept_stays_small_for_any_number_of_scenes(scenes):
    assert scenes * np.prod(kept_size(375, 1242, scenes)) <= 4_000_000
    pictured = worth_picturing(np.arange(scenes))
    assert len(set(pictured)) == len(pictured) <= 5
