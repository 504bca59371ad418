import inspect

import pytest

import gpupairs as gp
from benchmarks.everything.cases import cases, plot_arguments
from benchmarks.everything.commands import lines
from benchmarks.everything.inputs import Inputs
from gpupairs.cli import COMMANDS


@pytest.mark.filterwarnings("ignore:no pair was selected")
def test_the_suite_times_every_function_plot_and_command(tmp_path):
    small = Inputs("small", tmp_path)
    functions = {name for name in gp.__all__ if inspect.isfunction(getattr(gp, name))} - {"resources"}
    assert functions <= {name.split()[0] for name in cases(small, "cpu")}
    assert set(plot_arguments(small, {"device": "cpu"})) == set(gp.plot.__all__)
    assert {each.__name__.rpartition(".")[2] for each in COMMANDS} <= set(lines(small, "cpu"))
