"""Calls whose seeded results must never change. `seeded_0_1_0.json` holds what version 0.1.0 gave for each."""

import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
from noises import ORACLES

import gctutor as gc
from gctutor.experiments import escapes, hitting

NOISES = {name: oracle for name, oracle in ORACLES.items() if name != "own"}
NOISES["every row"] = gc.GaussianOracle(NOISES["data"].landscape, variance="20 + f")
PLANE, METHODS = NOISES["isotropic"], [gc.HeavyBall(0.5), gc.Adam(), gc.CyclicStep(7, 0.3)]
SETTING = {"eta": 0.06, "delta": 0.2, "rng": 1}


def times(oracle, **options):
    runs = gc.hitting_times(oracle, (1, 0), runs=150, max_steps=3000, **SETTING, **options)
    return np.nan_to_num(runs.times[::10], posinf=-1)


def last_point(oracle, **options):
    return gc.trajectory(oracle, (1, 0), eta=0.02, steps=300, rng=2, **options).points[-1]


def end_of_budget(oracle):
    with patch.object(hitting, "BUDGET", 3_000_000), patch.object(hitting, "_ROUND", 400_000):
        runs = gc.hitting_times(oracle, (1, 0), eta=0.001, delta=0.1, runs=30, rng=3)
    return runs.censored, runs.trajectory(0).steps[-1]


def escape_lengths():
    with patch.object(escapes, "_STRETCH", 200):
        return [len(path) + path[0, 0] for path in gc.escape_paths(PLANE, (1, 0), runs=12, **SETTING)]


def hops():
    result = gc.count_hops(PLANE, runs=50, max_steps=500, **SETTING)
    return [*result.counts.ravel(), *result.steps]


CALLS = {
    **{f"sample, {name}": partial(oracle.sample, [[1, 0], [0.2, 0.3]], 0) for name, oracle in NOISES.items()},
    **{f"times, {name}": partial(times, oracle) for name, oracle in NOISES.items()},
    **{f"last point, {name}": partial(last_point, oracle) for name, oracle in NOISES.items()},
    **{f"budget, {name}": partial(end_of_budget, oracle) for name, oracle in NOISES.items()},
    **{f"times, {method}": partial(times, PLANE, method=method) for method in METHODS},
    **{f"last point, {method}": partial(last_point, PLANE, method=method) for method in METHODS},
    "sweep": lambda: gc.sweep(PLANE, (1, 0), etas=[0.06, 0.08], delta=0.2, runs=40, rng=4).means,
    "escape_paths": escape_lengths,
    "count_hops": hops,
}


def result(name):
    with warnings.catch_warnings(action="ignore", category=gc.GCTutorWarning):
        return np.array(CALLS[name](), float).ravel().tolist()
