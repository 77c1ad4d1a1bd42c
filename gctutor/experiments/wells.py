"""A rough Markov chain on the wells, which says where a job's runs spend their steps before they reach the goal.

A run hops from well i over the pass s at the Eyring–Kramers rate, with the barrier B of that climb:

    k = η |μ_s| / 2π × √(det ∇²f(i) / |det ∇²f(s)|) × exp(−B),

where μ_s is the curvature across the pass. A hop that meets the goal ends there. From a start on a slope, a run may
also swerve over a pass once, on its way down. The steps spent in each well are the chain's Green's function. Rates as
small as exp(−10⁸) occur, so all are kept as logarithms.

References
----------
Berglund (2013), Kramers' law: validity, derivations and generalisations, Markov Processes and Related Fields 19,
459–490.
Grassmann, Taksar and Heyman (1985), Regenerative analysis and steady state distributions for Markov chains,
Operations Research 33, 1107–1116.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from gctutor.core import inputs
from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array, Mask
from gctutor.engine.job import Job
from gctutor.engine.state import ARRIVED
from gctutor.experiments.climbs import PIECES, Climb, climbs_of, noise_along, passes_of
from gctutor.landscapes.flow import NOWHERE
from gctutor.landscapes.stationary import StationaryPoints

FOR_EVER = 1e12  # ln(steps) that stands for a wait without end: huge, and still leaving four decimals to its sums

_MOST_WELLS = 64  # the nearest to the start, whose elimination takes 10 ms. A run that gets farther counts as arrived
_MOST_STARTS = 16  # of an array of starts, which are followed downhill
_SHORT_CUT = 0.9  # of a climb's rise: a swerve that needs more is the same as a hop from the bottom
_LAUNCHES = np.array([1, 1.25, 1.5, 2, 3])  # in δ from the target: where a jump over it may begin
_TILTS = np.array([0.25, 0.5, 1, 2, 4, 64, 256])  # of a Gaussian's best tilt: those tried in a Chernoff bound
_UNBOUNDED = 2  # if that bound still grows so much between the last two, no step is long enough


class Hop(NamedTuple):
    climb: Climb
    sink: int  # the number of the well in which it ends, or that after the last for the goal
    log_rate: float


class Wells:
    """The wells of one job's landscape, near its start."""

    def __init__(self, job: Job, survey: StationaryPoints, eta: float, allowance: int) -> None:
        self._job, self._survey, self._eta, self._allowance = job, survey, eta, allowance
        self._landscape = job.oracle.landscape
        starts = np.atleast_2d(job.start)
        self._starts = starts[:: -(-len(starts) // _MOST_STARTS)]
        minima = [c for c in survey.components if c.kind == "minimum"]
        minima.sort(key=lambda c: norm(self._starts - c.point).min())
        self.minima = minima[:_MOST_WELLS]
        self._numbers = {c.name: number for number, c in enumerate(self.minima)}
        self._goal = len(self.minima)
        self._bottoms = np.reshape([c.point for c in self.minima], (-1, self._landscape.dim))
        self.in_goal = self._is_in_goal(self._bottoms)

    def _is_in_goal(self, points: Array) -> Mask:
        if not points.size:
            return np.zeros(0, bool)
        status = self._job.finish.status(points.reshape(-1, self._landscape.dim))
        return (status == ARRIVED).reshape(points.shape[:-1])

    def log_stays(self, arrivals: Array, mean: float) -> Array:
        """Entry (i, j) is ln of the mean steps spent in well j by a run from well i.

        If the goal lies off the orbits, the wells nearest to the points of the `arrivals` lead to it in `mean` steps.
        """
        rates = np.full((self._goal, self._goal + 1), -np.inf)
        rates[:, -1] = -FOR_EVER
        for hop in self._hops:
            source = self._numbers[hop.climb.well.name]
            rates[source, hop.sink] = np.logaddexp(rates[source, hop.sink], hop.log_rate)
            if self.in_goal[source]:  # a run reaches the bottom about as fast as the well relaxes
                rates[source, -1] = np.log(self._eta * self._curvatures(hop.climb)[0].min())
        if not (rates[:, -1] > -FOR_EVER).any():
            nearest = np.argmin([norm(arrivals - bottom) for bottom in self._bottoms], axis=0)
            rates[nearest, -1] = -np.log(mean)
        return _log_green(rates)

    def log_landings(self) -> Array:
        """ln of the share of runs that first come to rest in each well."""
        shares = np.full(self._goal + 1, -np.inf)
        ends, paths = self._descents()
        for end, path in zip(ends, paths, strict=True):
            home = self._numbers.get(self._survey.components[end].name) if end != NOWHERE else None
            if home is None:
                continue
            dense = np.linspace(path[:-1], path[1:], 4, endpoint=False, axis=1).reshape(-1, path.shape[1])
            arrived = np.flatnonzero(self._is_in_goal(dense))
            rest = self._goal if len(arrived) and not self.in_goal[home] else home
            shares[rest] = np.logaddexp(shares[rest], 0)
            for sink, log_chance in self._swerves(home, dense[: arrived[0]] if len(arrived) else dense):
                shares[sink] = np.logaddexp(shares[sink], log_chance)
        return shares[:-1] - np.log(len(ends))

    def _descents(self) -> tuple[inputs.Indices, list[Array]]:
        """The flow from each start. From a pass or a peak it goes nowhere, so there runs first take a step."""
        flow = self._survey.flow
        flows = flow.follow(self._starts, tolerance=1e-4, keep_paths=True)
        if any(end != NOWHERE and flow.components[end].kind != "minimum" for end in flows.ends):
            free = self._job.without_goal()
            starts = np.resize(self._starts, (_MOST_STARTS, self._landscape.dim))
            nudged = free.advance(free.begin(inputs.streams(0, _MOST_STARTS), starts), 1).points
            flows = flow.follow(nudged, tolerance=1e-4, keep_paths=True)
        return flows.ends, flows.paths

    def _swerves(self, home: int, path: Array) -> Iterator[tuple[int, float]]:
        """For each pass out of `home`, the chance of going straight to it from the best point of the descent.

        Under isotropic noise, a path is as costly as a plain rise of ∫ (‖∇f‖ ‖dx‖ + df) / 2. There is one chance, so
        the tail is a Gaussian's.
        """
        if not len(path):
            return
        path = path[:: len(path) // PIECES + 1]
        for climb, sink, _ in self._hops:
            if climb.well is not self.minima[home] or sink == self._goal:
                continue
            strides = (climb.points[-1] - path) / PIECES
            middles = path[:, None] + (np.arange(PIECES)[:, None] + 0.5) * strides[:, None]
            gradients = self._landscape.gradient(middles)
            rises = norm(gradients) * norm(strides)[:, None] + dot(gradients, strides[:, None])
            rise = rises.sum(axis=1).min() / 2
            if rise < _SHORT_CUT * np.ptp(climb.heights) and (cost := climb.cost_of_last(rise)) < FOR_EVER:
                yield sink, float(log_ndtr(-np.sqrt(2 * cost)))

    @cached_property
    def _hops(self) -> list[Hop]:
        passes = [orbits for orbits in passes_of(self._survey) if any(o.lower in self._numbers for o in orbits)]
        if not passes:
            return []
        orbits = [orbit for orbits in passes for orbit in orbits]
        climbs = climbs_of(self._job, self._survey, orbits, self._eta, self._allowance)
        meets_goal = dict(zip(climbs, self._is_in_goal(np.array([c.points for c in climbs])), strict=True))
        hops, remaining = [], iter(climbs)
        for orbits in passes:
            sides = [next(remaining) for _ in orbits]
            for up in sides:
                if up.well.name in self._numbers:
                    downs: dict[str, Climb | None] = {down.well.name: down for down in sides if down is not up}
                    hops += [self._hop(up, down, meets_goal) for down in list(downs.values()) or [None]]
        return hops

    def _hop(self, up: Climb, down: Climb | None, meets_goal: dict[Climb, Mask]) -> Hop:
        """Without a way `down`, it leaves the box, and nothing is known to hold the run there."""
        source = self._numbers[up.well.name]
        sink = self._numbers.get(down.well.name, self._goal) if down else self._goal
        barrier, met = up.barrier, meets_goal[up]
        if self.in_goal[source]:
            barrier = np.inf if met[-1] else self._barrier_past_goal(up)
        elif met.any():
            sink, barrier = self._goal, barrier - np.nan_to_num(up.costs[met.argmax()])
        elif down and sink != self._goal and not self.in_goal[sink] and meets_goal[down].any():
            sink = self._goal
        elif down is None and up.summit.degenerate:  # a ledge, which leads nowhere
            sink = source

        well, summit = self._curvatures(up)
        log_front = np.log(self._eta * summit[0] / (2 * np.pi)) + np.log(well / summit).sum() / 2
        log_copies = np.log(float(up.summit.copies) / float(up.well.copies))
        return Hop(up, sink, log_front + log_copies - barrier if barrier < FOR_EVER / 100 else -np.inf)

    def _curvatures(self, climb: Climb) -> tuple[Array, Array]:
        """Their sizes at the two ends, the way down first. A flat one is taken for a quartic's, at this temperature."""
        length = norm(climb.points[-1] - climb.points[0])
        least = max(np.ptp(climb.heights), 1e-150) / length**2 / np.sqrt(np.clip(climb.barrier, 1, 1e4))
        well, summit = (np.maximum(np.abs(self._spectra[c.name]), least) for c in (climb.well, climb.summit))
        return well, summit

    @cached_property
    def _spectra(self) -> dict[str, Array]:
        components = self._survey.components
        spectra = np.linalg.eigvalsh(self._landscape.hessian(np.array([c.point for c in components])))
        return {c.name: np.nan_to_num(spectrum) for c, spectrum in zip(components, spectra, strict=True)}

    def _barrier_past_goal(self, climb: Climb) -> float:
        """Out of a well whose bottom is in the goal. A run can go round the goal, but on a line it has to jump."""
        ball = self._job.finish.ball
        if self._landscape.dim > 1:
            return climb.barrier
        if ball is None:
            return np.inf
        way = np.sign(climb.points[-1] - climb.points[0])
        rim = climb.points[0] + ball.delta * way
        launches = climb.points[0] - ball.delta * _LAUNCHES[:, None] * way
        ways = np.tile(way, (len(launches), 1))
        variances, cumulant = noise_along(self._job, launches, ways, self._eta, self._allowance // PIECES)
        speeds = norm(rim - launches) / self._eta
        shortfalls = np.maximum(speeds + dot(self._landscape.gradient(launches), ways), 0)
        tilts = shortfalls / np.maximum(variances, 1e-150)
        costs = shortfalls * tilts / 2
        if cumulant:
            bounds = np.array([s * speeds - cumulant(s) for s in _TILTS[:, None] * tilts])
            is_too_far = bounds[-1] > _UNBOUNDED * bounds[-2].clip(1e-9)
            costs = np.where(is_too_far, np.inf, bounds.max(axis=0))
        jump = -log_ndtr(-np.sqrt(2 * max(costs.min(), 0)))
        return float(jump + climb.cost_of_last(climb.heights[-1] - self._landscape(rim)))


def _log_green(log_rates: Array) -> Array:
    """By GTH elimination, which never subtracts. The last column of the rates is the goal's."""
    count = len(log_rates)
    own = np.eye(count, dtype=bool)
    rows = np.c_[log_rates, np.where(own, 0, -np.inf)]  # the exits of each well, and then where it spends its steps
    for k in range(count):
        rows[:, :count][own] = -np.inf
        senders = np.flatnonzero(rows[:, k] > -np.inf)
        shares = rows[senders, k] - np.logaddexp.reduce(rows[k, : count + 1])
        rows[senders] = np.logaddexp(rows[senders], shares[:, None] + rows[k])
        rows[:, k] = -np.inf
    return rows[:, count + 1 :] - rows[:, [count]]
