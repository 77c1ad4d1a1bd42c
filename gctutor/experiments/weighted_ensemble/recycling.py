"""Recycling: where a walker counts as having left its well.

Each trap in turn is the source, and the other traps and the goal are the sinks. A walker has reached a trap once it is
in its core: as near to the bottom as SGD often is while it waits there.

References
----------
Bhatt, Zhang and Zuckerman (2010), Steady-state simulations using weighted ensemble path sampling, Journal of Chemical
Physics 133, 014110.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import norm
from gctutor.core.inputs import Indices, Mask
from gctutor.engine.job import Job
from gctutor.engine.state import ARRIVED, DIVERGED, Runs
from gctutor.experiments.weighted_ensemble.cells import Slabs
from gctutor.experiments.weighted_ensemble.valleys import relaxation_steps, round_steps, valleys_of
from gctutor.landscapes.components import Component

NO_SINK = -1  # in place of the number of a sink: the walker goes on

_IN_CORE = 0.25  # SGD waits in a trap's core for this share of the time: it gets there soon, and has forgotten its way
_CORE_RUNS, _MOST_CORE_STEPS = 64, 20_000  # to find that radius, to about a fifth and in some milliseconds
_LEAST_CORE = 0.02  # of the distance to the next critical point, for a trap at which the noise vanishes

_IN_BULK = 0.3  # of a job's cost for a step, as measured with thousands of runs side by side
_OVERHEAD, _PER_COORDINATE = 200, 15  # nanoseconds to bin and resample a walker, on a typical core
_DEEPEST = 1400  # a valley's rough cost over η: weights underflow at e⁻⁷⁰⁰, and that cost may be twice too high
_MAX_ROUNDS, _MAX_STEPS = 1500, 50_000  # in one relaxation time. At these limits a well takes about a minute


class Trap(NamedTuple):
    """A minimum outside the goal."""

    component: Component
    core: float  # the radius


def traps_of(job: Job, start: Component) -> list[Component]:
    """The minima outside the goal, the start first."""
    minima = [c for c in job.oracle.landscape.critical_components if c.kind == "minimum" and c is not start]
    return [start, *(c for c in minima if job.finish.status(c.point[None])[0] != ARRIVED)]


def core_radius(job: Job, eta: float, trap: Component, rng: np.random.Generator) -> float:
    """From plain runs that start at the bottom, after one relaxation time."""
    landscape = job.oracle.landscape
    rate = eta * np.linalg.eigvalsh(landscape.hessian(trap.point))[0]
    steps = math.ceil(1 / max(rate, 1 / _MOST_CORE_STEPS))
    runs = job.advance(job.begin(inputs.streams(rng, _CORE_RUNS), trap.point), steps)
    usual = np.quantile(np.nan_to_num(norm(runs.points - trap.point)), _IN_CORE)
    room = min((norm(c.point - trap.point) for c in landscape.critical_components if c is not trap), default=0)
    return float(max(usual, _LEAST_CORE * room))


class Well:
    """One trap as a source: its SGD, its slabs, its sinks and its scales of time.

    Sink i is trap i; a walker reaches the source's own by going to a mirror image of it. Then come the goal, the
    valleys that leave the box, and divergence.
    """

    def __init__(self, job: Job, eta: float, traps: list[Trap], source: int, rng: np.random.Generator) -> None:
        landscape, well = job.oracle.landscape, traps[source].component
        job = replace(job, start=well.point)
        self.name = well.name
        self.goal, self.outside, self.diverged = range(len(traps), len(traps) + 3)
        self.sinks = len(traps) + 3

        # A goal below this well's floor is met only after the escape, so its dear test can wait for each round's end.
        self._late_test = job.finish if job.finish.ceiling < well.value else None
        self.job = job.without_goal() if self._late_test else job

        valleys = valleys_of(job.without_goal(), eta, well, rng)
        relaxation = relaxation_steps(landscape, well, valleys, eta)
        self.round_steps = round_steps(valleys, relaxation)
        self.relaxation = math.ceil(relaxation / self.round_steps)  # in rounds
        self.round_cost = self.round_steps * _IN_BULK * self.job.cost + _OVERHEAD + _PER_COORDINATE * landscape.dim
        if self.relaxation > _MAX_ROUNDS or relaxation > _MAX_STEPS:
            raise GCTutorError(
                f"SGD takes {relaxation:.2g} steps to settle in {well.name}, or {self.relaxation:.2g} rounds of "
                f"resampling. Splitting allows {_MAX_STEPS:,} and {_MAX_ROUNDS:,}. Use a larger step size."
            )

        if min(valley.cost for valley in valleys) > _DEEPEST * eta:
            raise GCTutorError(
                f"The chance to leave {well.name} is too small for a float. The noise may be too weak to leave it "
                "(Assumption 3), or the step size too small."
            )

        self._eta, self._valleys, self._traps = eta, valleys, traps
        self._doublings = np.zeros(len(valleys), int)  # of each valley's nodes
        self._lay_nodes()

    def refine(self, valleys: Mask) -> None:
        """Double the nodes in these valleys."""
        self._doublings += valleys
        self._lay_nodes()

    def _lay_nodes(self) -> None:
        """The last node of a string may be a sink. Each trap to which no string leads gets a node of its own."""
        strings = [valley.string(self._eta, n) for valley, n in zip(self._valleys, self._doublings, strict=True)]
        neighbours = [valley.next_well for valley in self._valleys]
        others = [trap.component for trap in self._traps if trap.component.name not in (self.name, *neighbours)]
        self.slabs = Slabs(self.job.start, strings, [other.point for other in others])

        sinks = {trap.component.name: (number, trap.core) for number, trap in enumerate(self._traps)}
        sinks[""] = self.outside, np.inf
        names = [*neighbours, *(other.name for other in others)]
        self._sink_at = np.full(len(self.slabs.nodes), NO_SINK)
        self._core_at = np.zeros(len(self.slabs.nodes))
        for node, name in zip(self.slabs.far_wells, names, strict=True):
            self._sink_at[node], self._core_at[node] = sinks.get(name, (NO_SINK, 0))

    def locate(self, runs: Runs) -> tuple[Indices, Indices]:
        """The slab that each run is in, and the sink."""
        points, has_diverged = runs.points, runs.status == DIVERGED
        points[has_diverged] = self.job.start
        slab = self.slabs(points)

        sink = self._sink_at[slab]
        near = np.flatnonzero(sink != NO_SINK)
        distance = norm(points[near] - self.slabs.nodes[slab[near]])
        sink[near[distance > self._core_at[slab[near]]]] = NO_SINK

        status = self._late_test.status(points) if self._late_test else runs.status
        sink[status == ARRIVED] = self.goal
        sink[has_diverged] = self.diverged
        return slab, sink
