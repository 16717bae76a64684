import pytest

from roadsweep.errors import ConfigError
from roadsweep.runs.settings import differences
from roadsweep.runs.targets import shipped_configs
from roadsweep.training.composition import composed

STEERING = ["sullychen", "udacity", "udacity_sim", "donkey", "synthetic_road"]
DEPTH = ["kitti", "stereo_folder", "stereo_video", "synthetic_stereo"]


@pytest.mark.parametrize("experiment", sorted(path.stem for path in (shipped_configs() / "experiment").iterdir()))
def test_each_preset_takes_any_data_of_its_task(experiment):
    for name in DEPTH if experiment.startswith("depth") else STEERING:
        root = [] if name.startswith("synthetic") else ["data.root=."]
        config = composed([f"experiment={experiment}", f"data={name}", *root])
        assert (config["data"]["name"], config["experiment_name"]) == (name, experiment)


def test_a_depth_model_brings_its_task():
    config = composed(["model=vgg"])
    assert (config["data"]["name"], config["optimizer"]["lr"]) == ("synthetic_stereo", 1e-4)
    assert config["loss"]["vertical_smoothness"] is True


def test_the_depth_paper_keeps_the_references_form():
    config = composed(["experiment=depth_grid", "data.root=."])
    assert (config["data"]["name"], config["data"]["height"], config["data"]["batch_size"]) == ("kitti", 256, 8)
    assert (config["loss"]["vertical_smoothness"], config["checkpoint"]["keep"]) == (False, "final")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=vgg_aspp augment=mirror", "this augment is for steering"),
        ("augment=stereo_zoom", "this augment is for depth"),
        ("loss=hinted", "this loss is for depth"),
        ("model=vgg_aspp loss=mse", "this loss is for steering"),
        ("model=vgg_aspp data.hints=true", "goes with loss=hinted"),
        ("experiment=depth_best data.hints=false", "goes with loss=hinted"),
        ("+checkpoint.evry=3", "Nothing reads the setting 'checkpoint.evry'"),
    ],
)
def test_parts_that_do_not_fit_are_refused(overrides, message):
    with pytest.raises(ConfigError, match=message):
        composed(overrides.split())


def test_only_settings_that_change_results_are_differences():
    before = composed(["data=udacity", "data.root=here"])
    after = composed(["data=udacity", "data.root=there", "logger=csv", "seed=1"])
    assert differences(before, after) == ["seed: 0 → 1"]
