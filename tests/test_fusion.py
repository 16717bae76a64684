from functools import partial

import pytest
import torch
from functorch.compile import make_boxed_func
from torch._inductor import compile_fx
from torch._inductor import config as inductor

from roadsweep import fusion
from roadsweep.errors import ConfigError


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch):
    monkeypatch.setattr(fusion, "_failure", None)
    with inductor.patch(fx_graph_cache=False):
        yield


def cube(x):
    return x * x * x


def value_and_gradient(**options):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    with fusion.compiling(**options):
        total = fusion.fusable(cube)(x).sum()
    total.backward()
    return total.item(), x.grad.tolist()


def complaints(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "roadsweep.fusion"]


@pytest.fixture
def broken_compiler(tmp_path):
    script = tmp_path / "g++"
    script.write_text(
        "#!/bin/sh\n"
        "case $1 in --version|-v) echo 'g++ (GCC) 12.2.0'; exit;; esac\n"
        "echo 'kernel.cpp:1:10: fatal error: Python.h: No such file or directory'; exit 1\n"
    )
    script.chmod(0o755)
    with inductor.patch({"cpp.cxx": (str(script),), "cpp.vec_isa_ok": True}):
        yield


def test_a_failing_compiler_costs_one_line_and_no_random_numbers(broken_compiler, caplog):
    state = torch.get_rng_state()
    assert value_and_gradient() == value_and_gradient() == (9, [3, 12])
    assert torch.equal(torch.get_rng_state(), state)
    [line] = complaints(caplog)
    assert "Python.h: No such file" in line
    assert "\n" not in line
    with pytest.raises(ConfigError, match=r"Python\.h.*compile=false"):
        value_and_gradient(required=True)


def test_a_backward_pass_that_cannot_compile_falls_back_too(monkeypatch, caplog):
    def forward_only(graph, inputs, **options):
        if options.get("is_backward"):
            raise RuntimeError("no backward kernel")
        return make_boxed_func(graph)

    monkeypatch.setattr(compile_fx, "compile_fx", partial(compile_fx.compile_fx, inner_compile=forward_only))
    with pytest.raises(ConfigError, match="no backward kernel"):
        value_and_gradient(required=True)
    assert value_and_gradient() == (9, [3, 12])
    assert len(complaints(caplog)) == 1


def test_a_callers_mistake_is_not_blamed_on_the_compiler(caplog):
    with fusion.compiling(), pytest.raises(RuntimeError, match="size of tensor"):
        fusion.fusable(lambda a, b: a + b)(torch.ones(2), torch.ones(3))
    assert complaints(caplog) == []
