"""The throttle as a second target and the speed as an input, from a recording to a car."""

import math
import re

import numpy as np
import pytest
import torch

import roadsweep
from roadsweep import networks
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import read_image
from roadsweep.formats.synthetic_track import MPH
from roadsweep.inference.export import export
from roadsweep.inference.predict import predict
from roadsweep.reports.groups import groups_of
from roadsweep.reports.sources import read_sources
from roadsweep.runs.files import read_table
from roadsweep.runs.run import data_changes
from roadsweep.runs.targets import build
from roadsweep.steering.module import MirrorDrive, SteeringModule
from roadsweep.steering.pilot import STOP, DonkeyPart
from roadsweep.steering.report import steering_blocks
from roadsweep.training.composition import composed
from tests.formats import recordings
from tests.formats import stereo_files as files
from tests.steering import cars

BOTH = ["data.targets=[angle,throttle]", "data.inputs=[speed]"]
SMALL = {"height": 16, "width": 24, "frames": 2}
SPEEDS = np.random.default_rng(0).uniform(0, 10, 100).round(2)  # m/s
THROTTLES = (0.8 - 0.1 * SPEEDS).round(4)  # so only the speed tells


def write_log(folder):
    labels = recordings.write_udacity_sim(folder, recordings.some_angles(len(SPEEDS)))
    rows = zip(labels.read_text(encoding="utf-8").splitlines(), THROTTLES, SPEEDS, strict=True)
    lines = [row.replace("1, 0, 30.19", f"{max(gas, 0)}, {max(-gas, 0)}, {speed / MPH}") for row, gas, speed in rows]
    labels.write_text("\n".join(lines), encoding="utf-8")
    return labels


def opened(root, *overrides):
    return build(
        composed(["data=udacity_sim", f"data.root={root}", "data.height=8", "data.width=8", *overrides]), "data"
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("targets")
    write_log(folder / "log")
    data = ["data=udacity_sim", f"data.root={folder / 'log'}", "data.height=8", "data.width=8", "data.batch_size=8"]
    training = [
        "model=jnet",
        "augment=mirror",
        "optimizer.lr=0.01",
        "trainer.max_epochs=15",
        "monitor=val/throttle_mse",
    ]
    quick = ["logger=csv", "compile=false", "trainer.accelerator=cpu", "measure_latency=true", "patience=null"]
    return roadsweep.train([*data, *BOTH, *training, *quick, f"hydra.run.dir={folder / 'run'}"])


@pytest.mark.parametrize("name", ["PilotNet", "JNet", "StLstm", "MotionNet", "LaneNet", "ResnetSteering"])
def test_every_network_gives_both_and_listens_to_the_speed(name):
    options = {"encoder": "mobilenetv3_small_050", "pretrained": False} if name.startswith("Resnet") else SMALL
    torch.manual_seed(0)
    network = getattr(networks, name)(**options, targets=["angle", "throttle"], inputs=["speed"])
    speed = torch.tensor([0.5, 5, 20], requires_grad=True)
    output = network(torch.rand(3, 2, 3, 16, 24), speed)
    assert output.shape == (3, 2) and torch.autograd.grad(output[:, 1].sum(), speed)[0].all()


def test_the_defaults_leave_no_trace_in_a_config():
    config = composed(["data.targets=[angle]"])
    assert config == composed([]) and not {"targets", "inputs"} & {*config["data"], *config["model"]}
    with pytest.raises(ConfigError, match=r"must be \[angle\] or \[angle,throttle\]"):
        composed(["data.targets=[throttle]"])


def test_what_a_recording_lacks_is_refused_with_what_it_has(tmp_path):
    recordings.write_donkey(tmp_path, recordings.some_angles())
    with pytest.raises(DataError, match=r"records no speed\. It has: angle, throttle\."):
        opened(tmp_path, "data=donkey", *BOTH)


def test_side_cameras_and_mirroring_change_the_angle_alone(tmp_path):
    write_log(tmp_path)
    columns = opened(tmp_path, *BOTH, "data.source.side_cameras=true").samples("train").columns
    np.testing.assert_allclose([columns["throttle"], columns["speed"]], np.tile([THROTTLES[:64], SPEEDS[:64]], 3), 1e-5)

    seen = []

    def loss(_, true):
        seen.append(true)
        return true.sum()

    module = SteeringModule(lambda _, speed: torch.stack([speed] * 2, 1), loss, MirrorDrive(), None)
    batch = {name: torch.from_numpy(column) for name, column in columns.items()}
    module.training_step(batch | {"frames": torch.zeros(192, 1, 2, 2, 3, dtype=torch.uint8)})
    assert set((seen[0] / batch["angle_rad"]).tolist()) == {-1, 1} and seen[1].equal(batch["throttle"])


def test_a_blank_throttle_is_damage_only_when_it_is_wanted(tmp_path):
    labels = write_log(tmp_path)
    before = opened(tmp_path, *BOTH).identity()
    labels.write_text(labels.read_text(encoding="utf-8").replace(f" {THROTTLES[3]},", ",", 1), encoding="utf-8")
    assert opened(tmp_path).counts()["train"] == 64
    with pytest.raises(DataError, match=r"(?s)1 fault.*its throttle is blank"):
        opened(tmp_path, *BOTH).counts()
    data = opened(tmp_path, *BOTH, "data.skip_damaged=true")
    assert data.counts()["train"] == 63 and data.fingerprint == opened(tmp_path).fingerprint
    assert data_changes(before, data.identity())


def test_the_throttle_is_learnt_scored_and_reported_beside_its_constant(run):
    constant = np.mean((THROTTLES[80:] - THROTTLES[:64].mean()) ** 2)
    assert run.metrics["test/constant_throttle_mse"] == pytest.approx(constant, rel=1e-4)
    assert run.metrics["test/throttle_mse"] < constant / 4
    assert roadsweep.evaluate(run).metrics["test/throttle_mae"] == pytest.approx(run.metrics["test/throttle_mae"])
    assert roadsweep.load(run).network.head.offsets.tolist() == pytest.approx([0, THROTTLES[:64].mean()])
    [group] = groups_of(read_sources([run.path]))
    assert {"throttle_errors", "throttle"} <= {block.name for block in steering_blocks(group)}


def test_predict_takes_the_recordings_speed_or_the_users(run, tmp_path):
    recording, scored = run.path.parent / "log", read_table(run.path / "predictions/test.csv")
    table = read_table(predict(run.path, recording, tmp_path).path / "angles.csv")
    np.testing.assert_allclose(table["throttle"][80:], scored["predicted_throttle"], atol=1e-5)
    np.testing.assert_allclose(table["true_throttle"], THROTTLES)

    images, model = (
        np.stack([read_image(recording / "IMG" / re.sub(".*/", "", name)) for name in table["frame"]]),
        roadsweep.load(run),
    )
    np.testing.assert_allclose(model.predict(images, speed=SPEEDS)["throttle"], table["throttle"], atol=1e-5)
    with pytest.raises(DataError, match="--speed"):
        model.predict(images)
    with pytest.raises(ConfigError, match="one for each frame"):
        model.predict(images, speed=SPEEDS[1:])


def test_the_part_and_the_server_pass_the_speed_in_and_the_throttle_on(run):
    jpeg, model, exported = cars.as_jpeg(files.wall(0)[0]), roadsweep.load(run), export(run.path)
    assert "'enc/speed'" in exported.lines[-1] and "throttle=" not in "".join(exported.lines)
    outputs = model.predict([cars.from_jpeg(jpeg)], speed=3)
    expected = np.clip([outputs["angle_rad"][0] / math.radians(25), outputs["throttle"][0]], -1, 1)
    part = DonkeyPart(exported.path)
    assert part.run(cars.from_jpeg(jpeg), 3) == pytest.approx(expected, abs=2e-3)
    assert part.run(cars.from_jpeg(jpeg), None) == STOP
    with cars.serving(model) as server, cars.simulator(server.port) as simulator:
        assert simulator.send(jpeg, 3 / MPH) == pytest.approx(expected, abs=1e-4)
