"""`roadsweep serve`: a model at the wheel of the Udacity simulator.

The simulator says that it speaks Engine.IO 4, but speaks the older protocol, which current Socket.IO servers refuse.
The few packets that it uses are answered here.
"""

import base64
import io
import json
import logging
import math
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from PIL import Image
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from roadsweep.errors import ConfigError
from roadsweep.formats.images import MAX_PIXELS
from roadsweep.formats.label_text import METRES_A_SECOND, number_or_nan
from roadsweep.inference.model import Model
from roadsweep.inference.predictor import Predictor
from roadsweep.steering.pilot import STOP, Pilot, gives_throttle

log = logging.getLogger(__name__)

SPEED_MPH = 9.0  # held by default. The simulator's car reaches 30

_OPEN, _CLOSE, _PING, _PONG, _EVENT = "0", "1", "2", "3", "42"
_GAIN, _INTEGRAL_GAIN = 0.1, 0.002  # throttle for each mph too slow: now, and summed over the frames so far


class SimulatorServer:
    """Listens from the moment it is made. Each connection gets a window and a cruise control of its own.

    `speed_mph` is held in place of the model's throttle. `full_lock` (degrees) and `rate` are as for `Pilot`.
    """

    def __init__(
        self,
        model: Model,
        host: str = "127.0.0.1",
        port: int = 4567,
        speed_mph: float | None = None,
        full_lock: float | None = None,
        rate: float | None = None,
        crop: Sequence[float] | None = None,
    ) -> None:
        if speed_mph is not None and not 0 < speed_mph < math.inf:
            raise ConfigError(f"--speed-mph must be a positive number, not {speed_mph}.")
        self._predictor, self._full_lock, self._rate = model.predictor(crop=crop), full_lock, rate
        self._speed_mph = speed_mph or (None if gives_throttle(asdict(model.card)) else SPEED_MPH)
        try:
            self._pilot()
        except ValueError as error:
            raise ConfigError(f"{error} See --full-lock and --rate.") from error
        try:
            # The simulator pings in packets of its own, and loads a track for longer than the library would wait.
            self._server = serve(self._drive, host, port, ping_interval=None, compression=None)
        except (OSError, OverflowError) as error:
            raise ConfigError(f"Cannot listen on {host}, port {port}: {error}. See --host and --port.") from error
        self.host, self.port = self._server.socket.getsockname()[:2]

    @property
    def lines(self) -> list[str]:
        """What to tell the user."""
        throttle = f"It holds {self._speed_mph:g} mph." if self._speed_mph else "The model also sets the throttle."
        return [f"Waiting on {self.host}:{self.port} for the Udacity simulator, in Autonomous Mode. {throttle}"]

    def serve_forever(self) -> None:
        """Until `shutdown`, from another thread, or Ctrl-C."""
        with self._server:
            self._server.serve_forever()

    def shutdown(self) -> None:
        """Stop listening."""
        self._server.shutdown()

    def _pilot(self) -> Pilot:
        return _TorchPilot(self._predictor, 0.0 if self._speed_mph else None, self._full_lock, self._rate)

    def _drive(self, connection: ServerConnection) -> None:
        log.info("The simulator has connected.")
        pilot, cruise = self._pilot(), _CruiseControl(self._speed_mph) if self._speed_mph else None
        opening = {"sid": secrets.token_hex(8), "upgrades": [], "pingInterval": 25_000, "pingTimeout": 60_000}
        with suppress(ConnectionClosed):
            connection.send(_OPEN + json.dumps(opening))
            while (packet := connection.recv()) != _CLOSE:
                if isinstance(packet, str) and packet.startswith(_PING):
                    connection.send(_PONG + packet.removeprefix(_PING))
                elif isinstance(packet, str) and packet.startswith(_EVENT):
                    reply = _reply(packet.removeprefix(_EVENT), pilot, cruise)
                    connection.send(_EVENT + json.dumps(reply, separators=(",", ":")))
        log.info("The simulator has disconnected.")


class _TorchPilot(Pilot):
    def __init__(self, predictor: Predictor, *options: float | None) -> None:
        super().__init__(asdict(predictor.card), *options)
        self._predictor = predictor

    def shrink(self, image: np.ndarray) -> np.ndarray:
        return self._predictor.fitted(image)

    def answer(self, window: np.ndarray, speed: float | None) -> dict[str, np.ndarray]:
        return self._predictor.run(window, *([np.array([speed], np.float32)] if self.takes_speed else []))


class _CruiseControl:
    """A proportional and integral controller."""

    def __init__(self, mph: float) -> None:
        self._mph, self._integral = mph, 0.0

    def throttle(self, mph: float) -> float:
        """From −1 to 1, at this speed."""
        error = self._mph - mph
        throttle = _GAIN * error + self._integral
        if abs(throttle) < 1:  # or a car that is held up would race off afterwards
            self._integral += _INTEGRAL_GAIN * error
        return min(max(throttle, -1.0), 1.0)


def _reply(event: str, pilot: Pilot, cruise: _CruiseControl | None) -> list[Any]:
    """The event that answers one of the simulator's. It waits for one, even after a packet that cannot be read."""
    try:
        _, *arguments = json.loads(event)
        if not any(arguments):  # a person holds a key down
            return ["manual", {}]
        telemetry = dict(arguments[0])
    except (ValueError, TypeError, RecursionError):
        telemetry = {}
    mph = number_or_nan(str(telemetry.get("speed")))
    steering, throttle = pilot.run(_decoded(telemetry.get("image")), mph * METRES_A_SECOND["mph"])
    if cruise and not pilot.fault:
        steering, throttle = STOP if math.isnan(mph) else (steering, cruise.throttle(mph))

    # The simulator reads numbers as it writes them. Where that is with a comma, it would take 0.2 for 2.
    written = (str(telemetry.get(key)) for key in ("steering_angle", "throttle", "speed"))
    point = "," if any("," in number for number in written) else "."
    controls = {"steering_angle": steering, "throttle": throttle}
    return ["steer", {name: f"{value:.6f}".replace(".", point) for name, value in controls.items()}]


def _decoded(text: Any) -> np.ndarray | None:
    """RGB (H, W, 3) from a JPEG in Base64, or None if it is damaged."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["JPEG"]) as image:
            return np.asarray(image.convert("RGB")) if image.width * image.height <= MAX_PIXELS else None
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        return None
