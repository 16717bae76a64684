import numpy as np
import pandas as pd
import pytest

from roadsweep.depth.loss_weights import grid_findings
from roadsweep.reports.candidates import shared_start_caveats
from roadsweep.reports.groups import groups_of
from roadsweep.reports.sources import read_sources
from roadsweep.runs.files import write_table
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder, Trial
from tests.reports.synthetic import depth_grid, depth_run


def group_in(path):
    [group] = groups_of(read_sources([path]))
    return group


def rescore(path, error):
    """Give each run of a grid the test abs_rel `error(α_lr, α_ds, seed)`, with a little noise."""
    rng = np.random.default_rng(0)
    for run in map(RunFolder, sorted(path.glob("*-*"))):
        result = run.read()
        level = error(result.config["loss"]["alpha_lr"], result.config["loss"]["alpha_ds"], result.seed)
        own = pd.DataFrame({"abs_rel": level + rng.normal(0, 0.001, 40), "scene": range(40), "clip": "a"})
        tables = [own.assign(post_processing="none"), own.assign(post_processing="constant", abs_rel=0.4)]
        write_table(run.predictions_file("test"), pd.concat(tables))
        result.metrics |= {"test/abs_rel": own["abs_rel"].mean(), "test/constant_abs_rel": 0.4}
        run.write(result)
    return path


def test_pairing_by_seed_finds_an_effect_that_the_seeds_spread_hides(tmp_path):
    rescore(depth_grid(tmp_path, seeds=(0, 1, 2)), lambda lr, ds, seed: 0.1 + 0.02 * lr + 0.02 * seed)
    on_val, on_test, lr, ds, cells, table = grid_findings(group_in(tmp_path))
    assert on_val.startswith("All 4 complete cells beat the row baseline on val/abs_rel")
    assert on_test.endswith("against its 0.4. The gain exceeds the noise for 4 of the 4.")
    assert "Better, beyond the noise: α_lr 0.5 (-0.0" in lr
    assert "Within the noise: α_ds 1 (" in ds
    assert "no difference exceeds the noise, allowing for 3 comparisons" in cells
    assert list(table.frame["Gain"]) == pytest.approx([0.01, 0], abs=3e-4)
    assert table.frame["From"][0] < 0.01 < table.frame["To"][0]


def test_an_effect_that_the_seeds_disagree_on_is_noise_and_weak_cells_are_counted(tmp_path):
    rescore(depth_grid(tmp_path, seeds=(0, 1, 2)), lambda lr, ds, seed: 0.2 + 0.3 * ds + 0.01 * lr * seed)
    _, on_test, lr, ds, cells, _ = grid_findings(group_in(tmp_path))
    assert on_test.startswith("Only 2 of the 4 complete cells beat the row baseline")
    assert "Within the noise: α_lr 0.5" in lr
    assert "Worse, beyond the noise: α_ds 1 (+0.15)" in ds
    assert cells.endswith("Within the noise: 1 other cell.")


def test_one_seed_cannot_tell(tmp_path):
    *sentences, table = grid_findings(group_in(depth_grid(tmp_path, seeds=[0])))
    assert all("cannot tell what exceeds the noise: with one seed" in sentence for sentence in sentences)
    assert set(table.frame["Finding"]) == {"cannot tell"}


def test_a_missing_cell_takes_its_partner_out_and_a_confirmation_changes_nothing(tmp_path):
    rescore(depth_grid(tmp_path), lambda lr, ds, seed: 0.02 * lr + 0.2 * ds)
    (tmp_path / "1-0/result.json").unlink()  # α_lr 0.5, α_ds 1
    sweep = SweepFolder(tmp_path).read()
    sweep.trials.append(Trial(0, sweep.trials[0].params, ["fresh7", "fresh8"], role="confirmation"))
    for seed in (7, 8):
        depth_run(tmp_path / f"fresh{seed}", 0.3, sweep.trials[0].params, seed)
    SweepFolder(tmp_path).write(sweep)
    table = grid_findings(group_in(tmp_path))[-1].frame
    assert list(table["Gain"]) == pytest.approx([0.01, -0.1], abs=1e-3)
    assert "cannot tell" not in set(table["Finding"])


def test_a_shared_start_is_named_with_the_setting_that_it_may_favour(tmp_path):
    assert not shared_start_caveats(group_in(depth_grid(tmp_path / "scratch", seeds=[0])).complete)
    path = depth_grid(tmp_path / "tuned", seeds=[0], shared={"init_from": "/runs/start"})
    [unread] = shared_start_caveats(group_in(path).complete)
    assert unread.startswith("All 4 complete runs start from the same weights, those of /runs/start. So they compare")
    assert "may suit some settings" in unread
    depth_run(SweepFolder(path).start_of("/runs/start").path, 0.2, {"loss.alpha_lr": 1, "loss.alpha_ds": 0.5})
    assert "with loss.alpha_lr=1, loss.alpha_ds=0.5, and may" in shared_start_caveats(group_in(path).complete)[0]
