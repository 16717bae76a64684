"""YAHPO Gym's surrogate of LCBench as tasks for a tuner, and the meter that charges it for each epoch."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

EPOCHS = 52
# name: (low, high, log), in the order of the surrogate's inputs. Whole bounds mean whole numbers.
SETTINGS: dict[str, tuple[Any, Any, bool]] = {
    "batch_size": (16, 512, True),
    "learning_rate": (1e-4, 0.1, True),
    "momentum": (0.1, 0.99, False),
    "weight_decay": (1e-5, 0.1, False),
    "num_layers": (1, 5, False),
    "max_units": (64, 1024, True),
    "max_dropout": (0.0, 1.0, False),
}
_REFERENCE_CONFIGS = 3000


class Spent(BaseException):
    """The budget is used up. Tuners would catch an Exception, and count a failed trial."""


class Meter:
    """Records each epoch's validation cost, in the order of training."""

    def __init__(self, epochs: int) -> None:
        self.epochs = epochs
        self.costs: list[float] = []

    def train(self, costs: Any) -> None:
        """Charge an epoch for each cost."""
        self.costs += list(costs)
        if len(self.costs) >= self.epochs:
            raise Spent


class Surrogate:
    """One task. Its cost is the validation error in percent."""

    epochs = EPOCHS

    def __init__(self, folder: Path, task: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self._code = json.loads((folder / "encoding.json").read_bytes())["OpenML_task_id"][task]

    def curve(self, point: dict[str, Any]) -> list[float]:
        """The cost after each epoch."""
        values = [round(point[name]) if isinstance(low, int) else point[name] for name, (low, _, _) in SETTINGS.items()]
        rows = np.array([[epoch, *values] for epoch in range(1, EPOCHS + 1)], np.float32)
        inputs = {"x_cat": np.full((EPOCHS, 1), self._code, np.int32), "x_cont": rows}
        return (100 - self._session.run(None, inputs)[0][:, 1]).tolist()

    def reference(self) -> list[float]:
        """The best cost of each of many random configs."""
        random = np.random.default_rng(0)

        def draw(low: Any, high: Any, log: bool) -> float:
            return np.exp(random.uniform(np.log(low), np.log(high))) if log else random.uniform(low, high)

        points = ({name: draw(*bounds) for name, bounds in SETTINGS.items()} for _ in range(_REFERENCE_CONFIGS))
        return [min(self.curve(point)) for point in points]


def tasks(folder: Path, half: str) -> list[str]:
    """Ten tasks, every third one, dealt in turn to the "tuning" half and the "reported" one."""
    names = json.loads((folder / "config_space.json").read_bytes())["hyperparameters"][0]["choices"]
    return list(names[:30:3][half == "reported" :: 2])
