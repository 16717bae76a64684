import pytest
from omegaconf import OmegaConf

from roadsweep.errors import ConfigError
from roadsweep.sweeps.search_settings import SearchSettings
from tests.sweeps.commands import ROOT


def settings(**changes):
    shipped = OmegaConf.to_container(OmegaConf.load(ROOT / "conf/hydra/sweeper/gp.yaml"))
    del shipped["_target_"], shipped["params"]
    return SearchSettings.of(shipped | changes)


def test_a_study_for_each_acquisition_and_seed():
    assert [study.name for study in settings().studies(7, 5)] == ["lcb-s7"]
    studies = settings(acquisition=["ei", "mpi"], study_seeds=[0, 1]).studies(7, 5)
    assert [study.name for study in studies] == ["ei-s0", "mpi-s0", "ei-s1", "mpi-s1"]
    assert [study.name for study in settings(sampler=["gp", "tpe"]).studies(7, 5)] == ["lcb-s7", "tpe-s7"]


def test_a_timeout_is_a_clock_reading_or_seconds():
    assert [settings(timeout=given).timeout for given in ("01:02:03:04", 90, None)] == [93784, 90, None]


def test_pruning_is_on_unless_turned_off_or_there_are_several_objectives():
    assert settings().pruner
    assert settings(pruner="none").pruner is settings(pruner=None).pruner is None
    assert settings(objectives=["val/mse", "model/latency_ms"]).pruner is None


@pytest.mark.parametrize(
    "change",
    [
        {"limits": {"model/parameters": "many"}},
        {"limits": 5},
        {"acquisition": "ucb"},
        {"pruner": "hyperband"},
        {"n_trials": 0},
        {"n_jobs": 1.5},
        {"study_seeds": [-1]},
        {"n_trails": 5},
        {"sampler": "cmaes"},
        {"acquisition": "ei", "sampler": "tpe"},
        {"timeout": "8h"},
        {"timeout": 0},
        {"enqueue": [0.1]},
        {"asynchronous": "yes"},
    ],
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(ConfigError, match=next(iter(change))):
        settings(**change)


def test_a_limit_is_any_finite_number():
    assert settings(limits={"val/r2": -0.5, "val/drift": 0}).limits == {"val/r2": -0.5, "val/drift": 0}
    with pytest.raises(ConfigError, match="limits"):
        settings(limits={"val/r2": float("nan")})
