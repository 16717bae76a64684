from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from roadsweep.runs.settings import escaped, unescaped
from roadsweep.task import SPLITS, MetricName, constant_of, on_test

words = st.text("abc_1", min_size=1, max_size=5)


@given(st.lists(st.sampled_from(["${", "}", "\\", "$", "a", "/", "oc.env:HOME"]), max_size=8).map("".join))
@example("\\${a}\\\\${b}")
def test_any_text_passes_through_omegaconf_unchanged(text):
    config = {"paths": [text], "count": 1}
    assert OmegaConf.to_container(OmegaConf.create(escaped(config)), resolve=True) == config
    assert unescaped(escaped(config)) == config


@given(st.sampled_from(SPLITS), words, st.none() | words, st.booleans())
def test_a_metrics_name_is_parsed_as_it_was_made(split, metric, variant, constant):
    name = MetricName(split, metric, variant, constant)
    assert MetricName.parse(str(name)) == name
    assert constant_of(str(name)) == f"{split}/constant_{metric}"


def test_only_the_split_changes_on_test():
    assert on_test("val/interval/error") == "test/interval/error"
    assert str(MetricName.parse("lr-Adam/pg1")) == "lr-Adam/pg1"
