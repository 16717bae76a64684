"""Driving scores in runs, sweeps and reports, and `roadsweep drive`."""

import shutil

import pytest

import roadsweep
from roadsweep.cli.commands import parser
from roadsweep.errors import ConfigError, DataError
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.steering import SteeringTask
from roadsweep.steering.driving.command import drive
from tests.steering.driving.tracks import changed_copy, opened, overrides
from tests.training.runs import TINY, run

pytestmark = pytest.mark.xdist_group("driving")

RECIPE = ["experiment=steering_drive", "data.batch_size=24", "trainer.check_val_every_n_epoch=100"]
SMALL_TRACK = ["data=synthetic_track", "data.source.tracks=4", "data.source.frames=2"]


@pytest.fixture(scope="module")
def trained(recording, tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "run"
    run(path, *overrides(recording), *RECIPE, "trainer.max_steps=150")
    return path


def test_the_recipe_learns_to_steer_back_and_its_run_says_so(trained):
    result = RunFolder(trained).read()
    metrics = result.metrics
    assert result.samples["train"] == 3 * 260  # with the side cameras
    assert metrics["val/interventions_per_km"] == 0
    assert metrics["val/constant_interventions_per_km"] > 15
    assert metrics["val/side_recoveries"] > 0.9
    assert metrics["val/side_response"] > 0.6 * metrics["val/redrawn_response"] > 0
    table = read_table(RunFolder(trained).predictions_file("val"))
    shares = SteeringTask().sample_scores(table, "interventions_per_km")
    assert shares["constant"].mean() == pytest.approx(metrics["val/constant_interventions_per_km"])


def test_side_cameras_are_used_only_where_they_exist(recording, tmp_path):
    centre_only = changed_copy(recording, tmp_path / "copy", sides=False)
    assert len(opened(centre_only, "data.recovery.side_cameras=true").paths) == 410


def test_drive_repeats_the_runs_replay_and_a_browser_plays_its_video(trained, tmp_path, capsys):
    options = parser().parse_args(["drive", str(trained), "--split=val", "--video-seconds=1", f"--out={tmp_path}"])
    options.run(options)
    assert "interventions_per_km" in capsys.readouterr().out
    stored = read_table(RunFolder(trained).predictions_file("val"))
    assert read_table(tmp_path / "trace.csv")["offset_m"].to_numpy() == pytest.approx(stored["offset_m"], abs=1e-5)

    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    (tmp_path / "page.html").write_text('<video src="driving.mp4" muted autoplay></video>')
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_function("document.querySelector('video').currentTime > 0.2")
        assert page.eval_on_selector("video", "video => [video.videoWidth, video.duration]") == [640, 1]


def test_it_drives_an_unseen_track(trained):
    driving = drive(trained, SMALL_TRACK, km=0.2, video_seconds=0.2)
    assert driving.metrics["test/km"] == pytest.approx(0.2, abs=0.002)
    assert driving.metrics["test/interventions_per_km"] < 0.5 * driving.metrics["test/constant_interventions_per_km"]
    assert {path.name for path in driving.path.iterdir()} == {"driving.json", "driving.mp4", "trace.csv"}


def test_a_stored_runs_geometry_can_be_overridden(trained):
    strict = drive(trained, ["data.driving.max_offset_m=0.02"], split="val", video_seconds=0)
    assert strict.metrics["val/interventions_per_km"] > 0


def test_a_recording_that_does_not_fit_gets_the_reason_and_no_score(recording, tmp_path):
    def mirror(fields):
        fields[3] = str(-float(fields[3]))

    settings = overrides(changed_copy(recording, tmp_path / "copy", row=mirror, sides=False))
    result = run(tmp_path / "run", *settings, "trainer.max_steps=1")
    assert "val/interventions_per_km" not in result.metrics
    assert any("no driving scores" in warning and "labels' sign" in warning for warning in result.warnings)
    with pytest.raises(DataError, match=r"cannot be replayed: .*labels' sign"):
        drive(tmp_path / "run", split="val")
    with pytest.raises(ConfigError, match="no driving scores to choose by"):
        run(tmp_path / "road", *TINY, "monitor=val/interventions_per_km")


@pytest.mark.usefixtures("warm_worker")
def test_a_grid_chooses_by_driving_with_ties_broken_by_offset(recording, trained, tmp_path):
    settings = [*overrides(recording), *RECIPE, f"init_from={trained}", "trainer.max_steps=1", "optimizer.lr=0"]
    settings += ["data.recovery.side_cameras=false", "trainer.limit_train_batches=1"]
    cells = ["model.margins=[0.15,0.35],[0.16,0.37]", "seed=0,1", "monitor=val/interventions_per_km"]
    sweep = roadsweep.sweep([*settings, *cells, f"hydra.sweep.dir={tmp_path}"])
    table = roadsweep.results(sweep.path)
    assert set(table["val/interventions_per_km"]) == {0}
    offsets = table.groupby("trial")["val/rms_offset_m"].mean()
    assert offsets.nunique() == 2
    assert sweep.best.metrics["val/rms_offset_m"] == pytest.approx(offsets.min())
    verdict = " ".join(roadsweep.report(sweep.path).verdict)
    assert "its val/interventions_per_km is 100.0% lower" in verdict
    assert "interval of the gain" in verdict
    assert "Driving, replayed" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("ours", "words"), [(31, "drives no better"), (29, "drives hardly better"), (3, None)])
def test_the_verdict_leads_with_a_winner_that_cannot_drive(ours, words):
    lead = SteeringTask().lead({"test/interventions_per_km": ours, "test/constant_interventions_per_km": 30})
    assert (words in lead[0]) if words else lead == []
