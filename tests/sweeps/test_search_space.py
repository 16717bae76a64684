import pytest

from roadsweep.errors import ConfigError
from roadsweep.sweeps.gp.space import Choice, Condition, Interval
from roadsweep.sweeps.request import Request
from roadsweep.sweeps.search_settings import space_of

WHEN = {"maps3": "layers >= 3"}


def space(*arguments, conditions=None, **fixed):
    return space_of(Request.parse({}, arguments, None).swept, conditions or {}, fixed)


@pytest.mark.parametrize(
    ("expression", "dimension"),
    [
        ("choice(16,4,8)", Choice([4, 8, 16])),
        ("relu,'a b',null", Choice(["relu", "a b", None])),
        ("range(2,9,3)", Choice([2, 5, 8])),
        ("interval(0,1)", Interval(0.0, 1.0)),
        ("int(interval(1,9))", Interval(1, 9)),
        ("tag(log,interval(1e-5,1e-2))", Interval(1e-5, 1e-2, log=True)),
        ("tag(log,range(1,65))", Interval(1, 64, log=True)),
    ],
)
def test_hydras_syntax(expression, dimension):
    assert repr(space(f"key={expression}").dimensions["key"]) == repr(dimension)  # tells 1 from 1.0


@pytest.mark.parametrize(
    "expression",
    ["3", "interval(1,1)", "tag(log,interval(0,1))", "tag(lgo,interval(1,2))", "int(interval(0,1e12))"],
)
def test_what_cannot_be_searched_is_refused(expression):
    with pytest.raises(ConfigError):
        space(f"key={expression}")


def test_a_condition_on_a_fixed_key_is_settled_at_once():
    assert space("layers=2,3", "maps3=4,8", conditions=WHEN).conditions == {"maps3": Condition("layers", ">=", 3)}
    assert list(space("lr=1,2", "maps3=4,8", conditions=WHEN, layers=2).dimensions) == ["lr"]
    deep = space("lr=1,2", "maps3=4,8", conditions=WHEN, layers=4)
    assert (list(deep.dimensions), deep.conditions) == (["lr", "maps3"], {})


@pytest.mark.parametrize("text", ["layer >= 3", "layers is 3", "layers >= three"])
def test_a_mistyped_condition_is_refused(text):
    with pytest.raises(ConfigError, match="layer"):
        space("layers=2,3", "maps3=4,8", conditions={"maps3": text})
