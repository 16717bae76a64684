import pytest

from roadsweep.formats.synthetic_track import write_track_drive


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """Three synthetic drives in the simulator's layout: `a` and `b` to train on, and `held`."""
    folder = tmp_path_factory.mktemp("track")
    for seed, (name, frames) in enumerate([("a", 130), ("b", 130), ("held", 150)]):
        write_track_drive(folder / name, seed, frames)
    return folder
