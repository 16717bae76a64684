import pytest

from roadsweep.cli.commands import parser


@pytest.mark.parametrize("command", ["evaluate", "inspect"])
@pytest.mark.parametrize("arguments", ["a=1 b=2 --out x", "a=1 --out x b=2", "--out x a=1 b=2"])
def test_settings_may_stand_on_either_side_of_an_option(command, arguments):
    options = parser().parse_args([command, "folder", *arguments.split()])
    assert (options.overrides, options.out.name) == (["a=1", "b=2"], "x")


@pytest.mark.parametrize("arguments", ["evaluate run --spilt val", "export run a=1"])
def test_other_arguments_are_refused(arguments, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(arguments.split())
    assert "unrecognized arguments" in capsys.readouterr().err
