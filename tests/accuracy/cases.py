"""Seeded cases: a random problem, a box, and a question about it. Nothing here looks at gctutor's answers."""

import re
import zlib
from dataclasses import dataclass, replace

import numpy as np
from families import FAMILIES, one_of, scaled
from independent.critical import MINIMUM, SADDLE, critical_points, lowest
from independent.model import Model, Problem, read, vectorised
from scipy.linalg import block_diag
from scipy.spatial.distance import pdist

MOST_MINIMA = 8
CLOSEST = 0.03  # of their spread: nearer critical points are about to merge, and the lattices cannot tell them apart


@dataclass(frozen=True)
class Case:
    """Asks for the least action from `start` to `end`, or if there is no end for the energy from `start`."""

    problem: Problem
    box: tuple
    start: tuple
    end: tuple | None


def _suitable(model, points, kinds):
    """Whether there is a spurious minimum, and the critical points are distinct and pass a count by their indices."""
    minima = points[kinds == MINIMUM]
    if not 2 <= len(minima) <= MOST_MINIMA or lowest(model, minima).all():
        return False
    complete = model.problem.rings or len(points) - 2 * (kinds == SADDLE).sum() == 1
    return complete and pdist(points).min() > CLOSEST * pdist(points).max()


def _around(rings, points, angles):
    """Points on the same rings as the given ones, at the given angles."""
    level, centre = vectorised([read(rings.level)]), np.array(rings.centre)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return centre + directions * np.sqrt(level(points) / level(centre + directions))


def _rounded(point, digits):
    return tuple((np.round(point, digits) + 0.0).tolist())


def make_case(family, number, seed=0):
    rng = np.random.default_rng([seed, zlib.crc32(family.encode()), number])
    while True:
        problem = FAMILIES[family][0](rng)
        model = Model(problem)
        points, kinds = critical_points(model)
        if _suitable(model, points, kinds):
            break
    spurious, minima, extent = ~lowest(model, points), kinds == MINIMUM, points
    if problem.rings:
        extent = _around(problem.rings, points[-1], np.arange(4) * np.pi / 2)
        points = _around(problem.rings, points, rng.uniform(0, 2 * np.pi, len(points)))
    points, extent = points[:, : problem.dim], extent[:, : problem.dim]

    spread = np.ptp(extent, axis=0)
    pads = rng.uniform(0.04, 0.15, (2, problem.dim)) * spread.max() + np.maximum(0.4 * spread.max() - spread, 0) / 2
    low, high = extent.min(axis=0) - pads[0], extent.max(axis=0) + pads[1]
    widening = one_of(rng, 1, 1, scaled(rng, 1.2, 3), scaled(rng, 1.2, 3), scaled(rng, 3, 50), scaled(rng, 20, 50))
    extra, share = (widening - 1) * (high - low), one_of(rng, 0.5, rng.uniform(0.2, 0.8))
    box = tuple(_rounded(side, 2) for side in zip(low - share * extra, high + (1 - share) * extra, strict=True))

    ends = rng.permutation(points[minima])
    wants_path, ordinary = rng.random() < 0.3, rng.random() < 0.45
    if ordinary and not (problem.rings and problem.cov):  # the ray is the cheapest way only from a ring or the centre
        near = rng.choice(points[spurious]) + rng.normal(size=problem.dim) * 0.15 * spread.max()
        start = _rounded(one_of(rng, rng.uniform(low, high), np.clip(near, low + 0.02, high - 0.02)), 2)
    else:
        start = _rounded(ends[1] if wants_path else rng.choice(points[minima & spurious]), 10)
    return Case(problem, box, start, _rounded(ends[0], 10) if wants_path else None)


def nudged(case, size):
    """With its start moved by about `size`, which moves no answer by as much as the tests can see."""
    return replace(case, start=tuple((np.array(case.start) + size * np.array([1, -0.7])[: len(case.start)]).tolist()))


def can_be_padded(case):
    """Whether idle coordinates leave the answer as it is.

    They take a share of a truncated noise, they offer a way to raise a variance that depends on f, and they let a run
    go round a target that on a line would stop it.
    """
    problem = case.problem
    return not (problem.radius or "f" in (problem.variance or "") or (problem.dim == 1 and case.end is None))


def padded(case, dim, rotate=True):
    """The same question with a quadratic well in each further coordinate, and then in rotated coordinates."""
    problem, rng = case.problem, np.random.default_rng(dim)
    rotation = np.linalg.qr(rng.normal(size=(dim, dim)))[0] if rotate else np.eye(dim)
    forms = ["(" + "".join(f"{c:+.17g}*x{j}" for j, c in enumerate(row, 1) if c) + ")" for row in rotation]
    idle = "".join(f"+{1 + k / 2}*{form}^2" for k, form in enumerate(forms[problem.dim :]))

    def rewritten(formula):
        return re.sub(r"\b[xy]\b", lambda name: forms["xy".index(name[0])], formula)

    def placed(point):
        return tuple((np.array(point) @ rotation[: problem.dim]).tolist())

    changes = {"dim": dim, "terms": tuple(rewritten(term) + idle for term in problem.terms)}
    if problem.variance:
        changes["variance"] = rewritten(problem.variance)
    if problem.cov:
        cov = rotation.T @ block_diag(problem.cov, np.trace(problem.cov) / 2 * np.eye(dim - 2)) @ rotation
        changes["cov"] = tuple(map(tuple, ((cov + cov.T) / 2).tolist()))
    # The box holds the whole of the old one, and a little of each idle coordinate.
    old = np.vstack([case.box, np.tile([-1, 1], (dim - problem.dim, 1))])
    centre, reach = old.mean(axis=1) @ rotation, np.ptp(old, axis=1) @ np.abs(rotation) / 2
    box = tuple(zip((centre - reach).tolist(), (centre + reach).tolist(), strict=True))
    return Case(replace(problem, **changes), box, placed(case.start), case.end and placed(case.end))
