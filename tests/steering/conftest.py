import pytest

from tests.inference.models import write_untrained


@pytest.fixture(scope="session")
def windowed_checkpoint(tmp_path_factory):
    """An untrained model of three frames, two apart at 20 a second, whose labels had a full lock of 20°."""
    network = {"_target_": "roadsweep.networks.JNet", "height": 16, "width": 48, "frames": 3}
    data = {"frame_rate": 20.0, "full_lock_degrees": 20}
    return write_untrained(tmp_path_factory.mktemp("car") / "model.ckpt", network, 16, 48, 3, data, frame_step=2)
