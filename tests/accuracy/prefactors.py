"""Seeded questions about a number of steps, which the Eyring–Kramers law and the solver answer independently."""

import warnings
from typing import NamedTuple

import numpy as np
from cases import make_case
from comparison import oracle_of

import gctutor as gc

# Half of the cases are on a line. Rings are left out, since the law needs isolated critical points.
KINDS = ["line", "anisotropic", "line", "variance", "line", "minibatch", "line", "symmetric", "line", "isotropic"]


class Question(NamedTuple):
    family: str
    oracle: gc.Oracle
    start: str
    eta: float
    delta: float
    barrier: float  # E/η


def question(number, seed=0):
    """From a random trap, with E/η from 5 to 14, on a landscape for which that is a short step."""
    rng, family = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)]
    while True:
        case = make_case(family, int(rng.integers(10**6)), seed)
        if len(set(case.problem.terms)) == 1 < len(case.problem.terms):  # its random errors were all zero
            continue
        oracle = oracle_of(case)
        f = oracle.landscape
        traps = [c.name for c in f.critical_components if c.kind == "minimum" and c not in f.global_minima]
        start = str(rng.choice(traps))
        with warnings.catch_warnings(action="ignore", category=gc.GCTutorWarning):
            exponent = gc.transition_graph(oracle).energy(start)
        barrier = rng.uniform(5, 14)
        curvature = np.linalg.eigvalsh(f.hessian([c.point for c in f.critical_components])).max()
        if exponent / barrier * curvature < 0.3:
            break
    others = [c.point for c in f.critical_components if c not in f.global_minima]
    room = min(np.linalg.norm(others - goal.point, axis=1).min() for goal in f.global_minima)
    return Question(family, oracle, start, exponent / barrier, 0.3 * room, barrier)


def by_the_law(asked):
    return gc.log_kramers_time(asked.oracle, asked.start, eta=asked.eta)


def by_the_solver(asked):
    return gc.log_mean_hitting_time(asked.oracle, asked.start, eta=asked.eta, delta=asked.delta)
