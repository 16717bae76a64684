import pytest

from tests.formats import stereo_files as files
from tests.inference.conftest import depth_run, scenes  # noqa: F401


@pytest.fixture
def root(tmp_path):
    return files.write_stereo_folder(tmp_path / "pairs")


@pytest.fixture
def eval_root(tmp_path):
    return files.write_kitti2015(tmp_path / "evaluation")
