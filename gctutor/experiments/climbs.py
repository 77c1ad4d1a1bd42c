"""How hard it is for the runs of a job to climb out of each well, roughly, along the orbits of the gradient flow.

A run gains the height df against the slope with a chance of about exp(−λ df / η), where λ(x) is Cramér's root:

    ln E exp(−λ ⟨∇f(x), G(x)⟩) = 0.

Under Gaussian noise λ = 2/σ², with σ² the variance along the slope. The sum of λ df / η up an orbit is the true barrier
in one dimension, and under isotropic noise in any. Otherwise the cheapest way up leaves the orbit, and it is a guess.
It serves only to tell when a sample cannot be trusted: no simulated number is worked out from it.

References
----------
Asmussen (2003), Applied Probability and Queues, 2nd edition, Springer, for the root and Lundberg's inequality.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from gctutor.core import inputs
from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array
from gctutor.engine.job import Job
from gctutor.landscapes.components import Component, Orbit
from gctutor.landscapes.stationary import StationaryPoints
from gctutor.oracles.base import is_builtin, is_reshuffled, noise_of

PIECES = 16  # of an orbit. λ varies slowly, and where it is constant any number is exact

_WIDEST, _HALVINGS = 16, 9  # λ is sought within this factor of a Gaussian's, to 1%. Past it, the slope is too steep
_DRAWS = (32, 1024)  # the least and most from a user's noise at each point: they give its variance to 25% and to 4%
_LIGHT = 2.3  # a kurtosis that shows a bounded noise: a Gaussian's is 3, and a uniform's 1.8
_FLAT = 1e-6  # of the sharpest curvature at a point: a smaller one is rounding
_GAUGES, _LOOKS = 32, 8  # runs, and looks at each, that measure a temperature to about 10%
_GAUGE_STEPS = (64, 2048)  # the least and most for each of them: the memories of the usual rules are 10 to 1,000 steps


@dataclass(frozen=True, eq=False)
class Climb:
    """An orbit, from the bottom of a well up to a pass. `costs` are the barriers, in ln(steps), from each point on."""

    well: Component
    summit: Component
    points: Array
    heights: Array
    costs: Array

    @property
    def barrier(self) -> float:
        return float(self.costs[0])

    def cost_of_last(self, rise: float) -> float:
        """The barrier that is left with only so much of f to gain."""
        finite = np.minimum(self.costs, 1e300)
        return float(np.interp(self.heights[-1] - rise, self.heights, finite))


def passes_of(survey: StationaryPoints) -> list[list[Orbit]]:
    """For each component with one way down, its orbits, each carried on past any flat ledge to a minimum."""
    components = {c.name: c for c in survey.components}
    leaving = defaultdict(list)
    for orbit in survey.orbits:
        leaving[orbit.upper].append(orbit)

    def to_the_bottom(orbit: Orbit) -> Orbit:
        for _ in components:
            if not leaving.get(orbit.lower):
                break
            onward = leaving[orbit.lower][0]
            orbit = Orbit(orbit.upper, onward.lower, np.vstack([orbit.points, onward.points]))
        return orbit

    uppers = list(leaving)
    if not uppers:
        return []
    curvatures = np.linalg.eigvalsh(survey.flow.function.hessian(np.array([components[n].point for n in uppers])))
    ways_down = (curvatures < -_FLAT * np.abs(curvatures).max(axis=1, keepdims=True)).sum(axis=1)
    passes = [[to_the_bottom(orbit) for orbit in leaving[name]] for name in np.array(uppers)[ways_down <= 1]]
    return [[orbit for orbit in orbits if components[orbit.lower].kind == "minimum"] for orbits in passes]


def climbs_of(job: Job, survey: StationaryPoints, orbits: Sequence[Orbit], eta: float, allowance: int) -> list[Climb]:
    """One for each orbit. About `allowance` steps may go on measuring the noise and the rule."""
    landscape = job.oracle.landscape
    components = {c.name: c for c in survey.components}
    points = np.array([_evenly(orbit.points[::-1]) for orbit in orbits])
    heights = np.maximum.accumulate(landscape(points), axis=1)
    middles = (points[:, 1:] + points[:, :-1]) / 2
    roots = _cramer_roots(job, middles.reshape(-1, landscape.dim), eta, allowance).reshape(len(orbits), PIECES)
    rises = np.diff(heights, axis=1)

    if job.rule or is_reshuffled(job.oracle):
        deepest = np.argmax(rises.sum(axis=1) * np.median(roots, axis=1))
        measured = _temperature(job, points[deepest], allowance)
        roots = roots * (eta / roots[deepest, 0]) / measured

    pieces = np.where(rises > 0, roots * rises / eta, 0)
    costs = np.cumsum(np.c_[pieces, np.zeros(len(orbits))][:, ::-1], axis=1)[:, ::-1]
    return [
        Climb(components[orbit.lower], components[orbit.upper], *arrays)
        for orbit, *arrays in zip(orbits, points, heights, costs, strict=True)
    ]


def _evenly(path: Array) -> Array:
    lengths = np.r_[0, np.cumsum(norm(np.diff(path, axis=0)))]
    places = np.linspace(0, lengths[-1], PIECES + 1)
    return np.column_stack([np.interp(places, lengths, column) for column in path.T])


def _cramer_roots(job: Job, points: Array, eta: float, allowance: int) -> Array:
    """λ at each point. It is infinite where the noise cannot outweigh the slope."""
    gradients = job.oracle.landscape.gradient(points)
    slopes = np.maximum(norm(gradients), 1e-150)
    variances, cumulant = noise_along(job, points, gradients / slopes[:, None], eta, allowance)
    gaussian = 2 / np.maximum(variances, 1e-150)
    if cumulant is None:
        return gaussian

    low, high = gaussian / _WIDEST, gaussian * _WIDEST
    is_too_steep = (cumulant(high * slopes) < 0) & (high * slopes**2 > 1e-9)  # a smaller H is lost in rounding
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        is_past = ~(cumulant(middle * slopes) < 0)
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return np.where(is_too_steep, np.inf, np.sqrt(low * high))


def noise_along(
    job: Job, points: Array, ways: Array, eta: float, allowance: int
) -> tuple[Array, Callable[[Array], Array] | None]:
    """The variance of ⟨way, G⟩ at each point and, unless that is taken for Gaussian, s ↦ ln E exp(−s ⟨way, G⟩).

    A user's noise is known by its samples alone, as in the runs. They cannot show a far tail, so they stand for the
    whole law only if it is plainly lighter than a Gaussian.
    """
    oracle, noise = job.oracle, noise_of(job.oracle)
    if noise and is_builtin(oracle):
        variances = np.einsum("ni,nij,nj->n", ways, oracle.covariance(points), ways)
        return variances, (lambda s: oracle.hamiltonian(points, s[:, None] * ways)) if noise.is_bounded else None

    count = int(np.clip(allowance // len(points), *_DRAWS))
    plain = replace(job.without_goal(), rule=None, eta=eta).with_shared_generator()
    starts = points.repeat(count, axis=0)
    ends = plain.advance(plain.begin(inputs.streams(0, len(starts)), starts), 1).points
    velocities = dot((ends - starts).reshape(len(points), count, -1), ways[:, None]) / eta
    deviations = velocities - velocities.mean(axis=1, keepdims=True)
    variances = np.mean(deviations**2, axis=1)
    if not np.median(np.mean(deviations**4, axis=1) / variances**2) < _LIGHT:
        return variances, None
    velocities = deviations - dot(oracle.landscape.gradient(points), ways)[:, None]
    return variances, lambda s: logsumexp(s[:, None] * velocities, axis=1) - np.log(count)


def _temperature(job: Job, climb: Array, allowance: int) -> float:
    """By equipartition: the curvature at the foot of a climb, times the variance of real runs along it."""
    bottom = climb[0]
    way = (climb[1] - bottom) / norm(climb[1] - bottom)
    steps = int(np.clip(allowance // _GAUGES, *_GAUGE_STEPS)) // (2 * _LOOKS)
    free = job.without_goal()
    runs = free.advance(free.begin(inputs.streams(0, _GAUGES), bottom), _LOOKS * steps)
    offsets = []
    for _ in range(_LOOKS):
        runs = free.advance(runs, steps)
        offsets.append((runs.points - bottom) @ way)
    curvature = way @ job.oracle.landscape.hessian(bottom) @ way
    stride = norm(climb[1] - bottom)
    chord = way @ job.oracle.landscape.gradient(climb[1]) / stride  # which a flat bottom has too
    temperature = max(curvature, chord) * np.mean(np.square(offsets))
    return float(np.nan_to_num(temperature, nan=1e150).clip(1e-150, 1e150))
