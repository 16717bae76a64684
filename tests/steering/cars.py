"""Stand-ins for what calls a model: the Udacity simulator, and a DonkeyCar's manage.py."""

import base64
import io
import json
import pickle
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
from PIL import Image
from websockets.sync.client import connect

from roadsweep.formats.synthetic_track import FULL_LOCK, MPH

# Only the Vehicle loop runs. The camera and the wheels are a pipe to the test.
MANAGE = """
import os, pickle, sys, types
pipe, sys.stdout = sys.stdout.buffer, sys.stderr  # DonkeyCar prints a banner
import numpy as np
import donkeycar

class Camera:
    def run(self):
        message = pickle.load(sys.stdin.buffer)
        V.on = message is not None
        pixels, shape, speed = message or (None, None, None)
        return pixels and np.frombuffer(pixels, np.uint8).reshape(shape), speed, V.on

class Wheels:
    def run(self, angle, throttle):
        pickle.dump((angle, throttle), pipe)
        pipe.flush()

def drive(cfg):
    V.add(Camera(), outputs=['cam/image_array', 'enc/speed', 'run_pilot'])
{lines}
    V.add(Wheels(), inputs=['pilot/angle', 'pilot/throttle'], run_condition='run_pilot')
    V.start(rate_hz=1000)

V = donkeycar.Vehicle()
drive(types.SimpleNamespace(CAR_PATH=os.getcwd()))
assert not {{'torch', 'roadsweep', 'cv2'}} & set(sys.modules)
"""


@contextmanager
def donkey_car(python, folder, lines):
    """Yield a function from a frame and a speed to the steering and throttle that a real Vehicle's memory then has."""
    (folder / "manage.py").write_text(MANAGE.format(lines="\n".join(line for line in lines if line.startswith(" "))))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-E", "manage.py"], cwd=folder, **pipes) as car:

        def step(image, speed=None):
            pickle.dump((None, None, speed) if image is None else (image.tobytes(), image.shape, speed), car.stdin)
            car.stdin.flush()
            return pickle.load(car.stdout)

        yield step
        pickle.dump(None, car.stdin)
    assert car.returncode == 0


@contextmanager
def serving(model, **options):
    """A server on a free loopback port."""
    server = model.task.server(model, port=0, **options)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()


class Simulator:
    """The simulator's side of its protocol. `point` is its locale's decimal point."""

    def __init__(self, connection, point):
        self.connection, self.point = connection, point
        opening = connection.recv(10)
        assert opening[0] == "0" and json.loads(opening[1:])["sid"]

    def ask(self, packet):
        self.connection.send(packet)
        return self.connection.recv(10)

    def send(self, jpeg, mph):
        """The steering and throttle that answer one frame, read as the simulator's locale would."""
        numbers = {"steering_angle": 0, "throttle": 0, "speed": mph}
        telemetry = {name: f"{number:.4f}".replace(".", self.point) for name, number in numbers.items()}
        reply = self.ask("42" + json.dumps(["telemetry", telemetry | {"image": base64.b64encode(jpeg).decode()}]))
        event, controls = json.loads(reply.removeprefix("42"))
        assert event == "steer"
        thousands = "," if self.point == "." else "."
        texts = (controls[name].replace(thousands, "") for name in ("steering_angle", "throttle"))
        return tuple(float(text.replace(",", ".")) for text in texts)

    def step(self, image, speed):
        return self.send(as_jpeg(image), speed / MPH)


@contextmanager
def simulator(port, point="."):
    with connect(f"ws://127.0.0.1:{port}/socket.io/?EIO=4&transport=websocket", proxy=None) as connection:
        yield Simulator(connection, point)


def as_jpeg(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def from_jpeg(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)))


def drive(car, step, frames):
    """Steer a car of the synthetic track by `step`, and yield each frame with the controls that answered it."""
    for _ in range(frames):
        image = car.view()
        steering, throttle = step(image, car.speed)
        yield image, steering, throttle
        car.steer(steering * FULL_LOCK)
