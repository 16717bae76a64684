import math
import signal
import subprocess
import sys

import numpy as np
import pytest

import roadsweep
from roadsweep.errors import ConfigError
from roadsweep.formats.synthetic_track import Car, Track
from tests.steering import cars


@pytest.fixture(scope="module")
def model(windowed_checkpoint):
    return roadsweep.load(windowed_checkpoint)


@pytest.fixture(scope="module")
def server(model):
    with cars.serving(model, rate=20) as server:
        yield server


@pytest.fixture(scope="module")
def jpeg():
    return cars.as_jpeg(Track(0, 10).view(0))


@pytest.mark.parametrize("point", ".,")
def test_it_drives_the_track_as_predict_would_in_any_locale(server, model, point):
    with cars.simulator(server.port, point) as simulator:
        images, steering, _ = zip(*cars.drive(Car(Track(1, 50)), simulator.step, 20), strict=True)
    angles = model.predict([cars.from_jpeg(cars.as_jpeg(image)) for image in images])["angle_rad"]
    np.testing.assert_allclose(steering, angles / math.radians(20), atol=2e-6)
    assert np.ptp(steering) > 1e-4


def test_pings_and_manual_driving_are_answered(server):
    with cars.simulator(server.port) as simulator:
        assert simulator.ask("2") == "3"
        for empty in ('42["telemetry",{}]', '42["telemetry",null]', '42["telemetry"]'):
            assert simulator.ask(empty) == '42["manual",{}]'


def test_the_set_speed_is_held_without_racing_off_after_a_hold_up(server, jpeg):
    speeds = [0.0]
    with cars.simulator(server.port) as simulator:
        for frame in range(300):
            _, throttle = simulator.send(jpeg, speeds[-1])
            speeds.append(0.0 if frame < 100 else speeds[-1] + 1.5 * throttle - 0.05 * speeds[-1])
    assert speeds[-1] == pytest.approx(9, abs=0.2) and max(speeds) < 10


def test_damaged_telemetry_stops_the_car_and_not_the_server(server, jpeg):
    with cars.simulator(server.port) as simulator:
        assert simulator.send(jpeg[:300], 5) == simulator.send(jpeg, math.nan) == (0, 0)
        for packet in ('42["telemetry",{"speed":"5"}]', '42["telemetry",{"spe', '42["telemetry",7]'):
            assert simulator.ask(packet) == '42["steer",{"steering_angle":"0.000000","throttle":"0.000000"}]'
        assert simulator.send(jpeg, 5)[1] > 0


def test_mistakes_name_their_option(server, model):
    for options, named in (({"port": server.port}, "--port"), ({"full_lock": -1}, "--full-lock")):
        with pytest.raises(ConfigError, match=named):
            model.task.server(model, **{"port": 0} | options)


def test_the_command_listens_on_loopback_until_ctrl_c(windowed_checkpoint, jpeg):
    command = [sys.executable, "-m", "roadsweep", "serve", windowed_checkpoint, "--port=0", "--speed-mph=20"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            host, port = process.stdout.readline().split()[2].split(":")
            with cars.simulator(port) as simulator:
                assert (host, simulator.send(jpeg, 15)[1]) == ("127.0.0.1", 0.5)
                process.send_signal(signal.SIGINT)
                assert process.wait(20) == 0
        finally:
            process.kill()
