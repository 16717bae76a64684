from tests.inference.conftest import depth_run, scenes  # noqa: F401
