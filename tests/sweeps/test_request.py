import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import ConfigError
from roadsweep.sweeps.request import Request, as_override, values_of

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("ab ,'\"\\=[é", max_size=6)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("key"), inner))


def parsed(line):
    return OverridesParser.create().parse_override(line)


@given(VALUES)
def test_a_value_survives_hydras_grammar(value):
    assert parsed(f"key={as_override(value)}").value() == value


def test_the_command_line_replaces_or_fixes_a_presets_parameter():
    params = {"optimizer.lr": "choice(0.1, 0.2)", "model": {"dense": "5, 10", "dropout": "interval(0, 0.5)"}}
    request = Request.parse(params, ["model.dense=25", "optimizer.lr=1,2", "+extra=a,b", "seed=2,0,2"], None)
    assert request.expressions == {"optimizer.lr": "1,2", "model.dropout": "interval(0, 0.5)", "extra": "a,b"}
    assert request.seeds == [2, 0]
    assert request.overrides({"extra": "a"}) == ["model.dense=25", "+extra='a'"]


def test_a_range_of_fractions_reads_as_typed():
    assert values_of(parsed("key=range(0.1,0.35,0.1)")) == [0.1, 0.2, 0.3]


def test_a_value_that_json_cannot_store_is_refused():
    with pytest.raises(ConfigError, match="finite"):
        values_of(parsed("key=1,inf"))


@pytest.mark.parametrize("line", ["seed=interval(0,9)", "seed=0,0.5", "seed=range(0,1000000000)", "seed=range(3,3)"])
def test_seeds_are_a_list_of_whole_numbers(line):
    with pytest.raises(ConfigError):
        Request.parse({}, [line], None)
