"""A wrong kind of argument gets gctutor's own error, and never one from the depths of another library."""

import inspect

import matplotlib.pyplot as plt
import pytest

import gctutor as gc

WRONG = [None, object(), [["a"], 2], {"a": "b"}]
FREE = {"label", "xlabel", "ylabel", "answer"}  # anything can be printed, or be a wrong answer


@pytest.fixture(scope="module")
def calls():
    """Each function, with arguments that suit it."""
    landscape = gc.landscapes.double_well()
    oracle = gc.GaussianOracle(landscape, 5)
    setting = {"delta": 0.1, "rng": 0}
    run = {"landscape": landscape, "run": gc.trajectory(oracle, "p3", eta=0.05, **setting)}
    graph, sweep = gc.transition_graph(oracle), gc.sweep(oracle, "p3", etas=[0.05, 0.04], runs=20, **setting)
    hops = gc.count_hops(oracle, eta=0.05, runs=50, **setting)
    return {
        gc.plots.animation: {"trajectory": run["run"]},
        gc.plots.curves: {"x": [1, 2], "lines": {"a": [1, 2]}},
        gc.plots.hitting_times: {"runs": sweep.results[0]},
        gc.plots.hops: {"counted": [hops], "graph": graph, "pairs": [("p3", "p1")]},
        gc.plots.landscape: {"landscape": landscape},
        gc.plots.over_box: {"landscape": landscape, "function": landscape},
        gc.plots.panels: {},
        gc.plots.paths: {"landscape": landscape, "paths": {"a": [0, 1]}},
        gc.plots.surface: {"landscape": gc.landscapes.double_well(2)},
        gc.plots.sweep: {"sweep": sweep},
        gc.plots.trace: run,
        gc.plots.trajectory: run,
        gc.plots.transition_graph: {"graph": graph},
        gc.plots.tree: {"graph": graph},
        gc.compare: {"answer": 1, "right": 1},
        gc.Landscape: {"formula": "x^2", "box": [(-1, 1)]},
        gc.Landscape.load: {},
        gc.Sweep.load: {},
        landscape.save: {},
        sweep.save: {},
    }


def test_every_plot_is_tried(calls):
    assert {getattr(gc.plots, name) for name in gc.plots.__all__} <= set(calls)


def test_each_argument_is_checked(calls):
    unchecked = []
    for function, arguments in calls.items():
        for name, parameter in inspect.signature(function).parameters.items():
            if name in FREE or isinstance(parameter.default, bool):
                continue
            for wrong in WRONG[parameter.default is None :]:
                try:
                    function(**arguments | {name: wrong})
                except gc.GCTutorError:
                    continue
                except Exception as error:
                    unchecked.append((function.__name__, name, wrong, error))
                plt.close("all")
    assert unchecked == []


def test_a_number_is_not_taken_for_an_open_file():
    with pytest.raises(gc.GCTutorError, match="name of a file"):
        gc.Landscape.load(10**6)


def test_one_bump_is_not_a_list():
    with pytest.raises(gc.GCTutorError, match="bumps must be a list"):
        gc.Landscape("x^2", [(-1, 1)], bumps=gc.Bump([0], -1, 0.5))
