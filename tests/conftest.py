"""Settings and fixtures that every test shares."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", ORT_DISABLE_TELEMETRY="1")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")  # test processes run side by side

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    for name in ("ROADSWEEP_CACHE", "XDG_STATE_HOME", "WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))


@pytest.fixture(scope="session")
def samples():
    """The folder of real recordings, which the project may not carry."""
    if "ROADSWEEP_SAMPLES" not in os.environ:
        pytest.skip("ROADSWEEP_SAMPLES does not name a folder of real recordings")
    return Path(os.environ["ROADSWEEP_SAMPLES"]).resolve()


@pytest.fixture(scope="session")
def golden():
    """The folder of synthetic inputs with the reference implementations' outputs."""
    return Path(__file__).parent / "golden"


@pytest.fixture(scope="module")
def warm_worker():
    """A module's sweeps in this process share one worker, which spares each the 8 s of importing Lightning."""
    from roadsweep.sweeps import jobs, launching

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launching, "stop_worker", lambda: None)
        yield
    jobs.stop_worker()
