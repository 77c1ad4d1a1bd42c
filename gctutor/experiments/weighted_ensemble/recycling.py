"""Recycling: where a walker counts as having left its well.

The well is the source, and the other traps and the goal are the sinks. Each trap is the source of one ensemble. Where
the goal is a ball and every well is known, a sink is a ball of radius δ round a well. Otherwise it is the far end of a
string of bins, or the goal itself.

References
----------
Bhatt, Zhang and Zuckerman (2010), Steady-state simulations using weighted ensemble path sampling, Journal of Chemical
Physics 133, 014110.
"""

from typing import Any

import numpy as np

from gctutor.core.errors import warn
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.engine.goals import Until
from gctutor.engine.job import Job
from gctutor.engine.state import ARRIVED
from gctutor.experiments.weighted_ensemble.bins import HeightBins, StringBins
from gctutor.experiments.weighted_ensemble.walkers import NO_SINK, UNCOUNTED, Ensemble, Flux
from gctutor.landscapes.components import Component
from gctutor.landscapes.landscape import survey_of
from gctutor.landscapes.target import Target, Targets, targets_of
from gctutor.oracles.base import Oracle

_FOLLOWED = 32  # stray walkers are followed downhill, which is slow, so only this many of the heaviest
_MOST_MISSED = 0.1  # of the weight that was recycled: if more than this left unseen, it outweighs the sampling error
_MOST_DIVERGED = 0.01  # of the weight that was recycled: the same share as a plain mean may leave out


class Sinks:
    """`traps` are the minima outside the goal, the start first. Sink i is trap i, and the last sink is the goal."""

    def __init__(
        self, oracle: Oracle, start: Component, eta: float, delta: float | None, targets: Targets, until: Until
    ) -> None:
        self._oracle, self._eta = oracle, eta
        self._goal: dict[str, Any] = {"delta": delta, "targets": targets, "until": until}
        job = self._job(start)
        others = [c for c in oracle.landscape.critical_components if c.kind == "minimum" and c is not start]
        self.traps = [start, *(c for c in others if job.finish.status(c.point[None])[0] != ARRIVED)]
        self._are_balls = until is None and survey_of(oracle.landscape).is_census

    def ensemble(self, source: Component) -> Ensemble:
        return self._ending_in_balls(source) if self._are_balls else self._ending_on_strings(source)

    def warn_of_leaks(self, source: Component, ensemble: Ensemble, flux: Flux) -> None:
        """Say so if much weight left by no sink: it diverged, or slipped over a pass that has no string."""
        recycled = flux.recycled.sum()
        if isinstance(ensemble.bins, StringBins):
            strays = np.flatnonzero(ensemble.bins.is_astray(flux.points))
            heaviest = strays[np.argsort(-flux.weights[strays])[:_FOLLOWED]]
            basins = self._oracle.landscape.basin(flux.points[heaviest]) if len(heaviest) else []
            elsewhere = ["", *(trap.name for trap in self.traps if trap is not source)]
            missed = flux.weights[heaviest[np.isin(basins, elsewhere)]].sum()
            if missed > _MOST_MISSED * recycled:
                warn(f"Runs leave {source.name} by a way that splitting does not follow: it may be far off.")
        if flux.diverged > _MOST_DIVERGED * recycled:
            warn(f"Runs from {source.name} diverge often enough to bias the estimate. Use a smaller step size.")

    def _ending_in_balls(self, source: Component) -> Ensemble:
        goals = targets_of(self._oracle.landscape, self._goal["targets"])
        job = self._job(source, targets=[c for c in (*self.traps, *goals) if c is not source])
        balls = [*(Target.of([trap]) for trap in self.traps), Target.of(goals)]

        def sink_of(x: Array, arrived: Mask) -> Indices:
            sink = np.full(len(x), NO_SINK)
            sink[arrived] = np.argmin([ball.distance(x[arrived]) for ball in balls], axis=0)
            return sink

        return Ensemble(source.name, job, HeightBins(self._oracle, source, self._eta), len(balls), sink_of)

    def _ending_on_strings(self, source: Component) -> Ensemble:
        job = self._job(source)
        bins = StringBins(self._oracle, source, self._eta)
        goal = len(self.traps)
        numbers = {trap.name: number for number, trap in enumerate(self.traps)}
        numbers[source.name] = UNCOUNTED  # a mirror image of the source
        # A goal below this well's floor is met only after the escape, so its dear test can wait for each round's end.
        test_can_wait = job.finish.ceiling < source.value

        def sink_of(x: Array, arrived: Mask) -> Indices:
            sink = np.full(len(x), NO_SINK)
            for well, settled in bins.arrivals(np.nan_to_num(x)):
                sink[settled] = numbers.get(well, NO_SINK)
            if test_can_wait:
                arrived = job.finish.status(x) == ARRIVED
            sink[arrived] = goal
            return sink

        return Ensemble(source.name, job.without_goal() if test_can_wait else job, bins, goal + 1, sink_of)

    def _job(self, source: Component, **changes: Any) -> Job:
        return Job.of(self._oracle, source, self._eta, **self._goal | changes).with_shared_generator()
