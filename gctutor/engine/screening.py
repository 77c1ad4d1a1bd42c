"""Finds the first step at which a mean over much data is low enough, without working it out at every step.

The runs go through a stretch untested, and f is then looked at in evenly spaced places. Between two looks that are both
far above the ceiling, beside how much f changed from look to look, the run is taken not to have arrived. Every other
gap is run again from its start, with closer looks, and in the end with a test at every step.
"""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from threading import Event

import numpy as np

from gctutor.core.geometry import flat
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.engine.state import ARRIVED, NO_RECORD, RUNNING, Loop, Record, Runs, Stretch
from gctutor.functions.function import Function
from gctutor.functions.program import NotCompilable
from gctutor.oracles.draw import Mean, value_mean, values

NOTE = (
    "f was tested at every step near the level, but only now and then while far above it, where a brief dip could "
    "be missed. gc.Below(level, exact=True) tests every step."
)
_LOOKS = 16  # gaps in a stretch: their mean change is then known to a quarter
_FAR_ABOVE = 8  # mean changes. For independent Gaussian looks that is nine standard deviations.
_FEW_ROWS = 64  # that give a cheap lower bound on f, if no term is negative
_AT_ONCE = 512  # runs, whose state is kept at every look


class _MeanLoss:
    """f at many points, in compiled code if it compiles."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._cost = len(function.rows) * function.calculus.value.cost
        self._mean: Mean | None = None
        with suppress(NotCompilable):
            self._mean = value_mean(function)

    def __call__(self, x: Array) -> Array:
        if self._mean is None:
            return self.function(x)
        return values(self._mean, self._cost, flat(x)).reshape(x.shape[:-1])


class ScreenedLoop:
    def __init__(self, untested: Loop, testing: Loop, function: Function, ceiling: float) -> None:
        self._untested, self._testing, self._ceiling = untested, testing, ceiling
        stride = math.ceil(len(function.rows) / _FEW_ROWS)
        self._all = _MeanLoss(function)
        self._few = _MeanLoss(replace(function, rows=function.rows[::stride]))

    def advance(self, stretch: Stretch, runs: Runs, active: Indices, record: Record, stop: Event | None) -> None:
        for first in range(0, len(active), _AT_ONCE):
            some = active[first : first + _AT_ONCE]
            after = self._screened(stretch, runs.select(some), stop)
            if record.every:
                self._untested.advance(stretch.part(0, after.taken.max() - stretch.taken), runs, some, record, stop)
            runs.put(some, after)

    def _screened(self, stretch: Stretch, runs: Runs, stop: Event | None) -> Runs:
        if len(stretch.etas) <= 2 * _LOOKS:
            self._testing.advance(stretch, runs, runs.active, NO_RECORD, stop)
            runs.tests[:] += runs.taken - stretch.taken
            return runs
        ends = [len(stretch.etas) * j // _LOOKS for j in range(_LOOKS + 1)]
        gaps = [stretch.part(first, last) for first, last in pairwise(ends)]
        looks = [runs]
        for gap in gaps:
            looks.append(looks[-1].copy())
            self._untested.advance(gap, looks[-1], looks[-1].active, NO_RECORD, stop)
        with np.errstate(all="ignore"):
            doubts, tests = self._doubtful_gaps(np.array([look.points for look in looks]))
        result = looks[-1]
        for gap, before, doubtful in zip(gaps, looks, doubts, strict=False):
            rows = np.flatnonzero(doubtful & (before.status == RUNNING) & (result.status != ARRIVED))
            if len(rows):
                again = self._screened(gap, before.select(rows), stop)
                tests[rows] += again.tests - before.tests[rows]
                arrived = again.status == ARRIVED
                result.put(rows[arrived], again.select(arrived))
        result.tests[:] = runs.tests + tests
        return result

    def _doubtful_gaps(self, points: Array) -> tuple[Mask, Indices]:
        """From points of shape (looks, runs, dim): whether each gap is in doubt, and how often f was worked out."""
        few = self._few.function
        terms = few.calculus.value.by_row(points[-1], few.constants, few.rows)
        positive: Mask = np.asarray((terms >= 0).all(axis=(1, 2)))
        positive &= not len(few.bumps)
        lower_bounds = self._few(points) * (len(few.rows) / len(self._all.function.rows))
        doubts = self._is_near(lower_bounds, positive) | ~positive
        doubts |= ~(self._all(points[-1]) > max(self._ceiling, 0))  # in case some other term is negative
        unsure = np.asarray(doubts.any(axis=0))
        doubts[:, unsure] = self._is_near(self._all(points[:, unsure]), positive[unsure])
        return doubts, np.where(unsure, 1 + len(points), 1)

    def _is_near(self, heights: Array, positive: Mask) -> Mask:
        """Losses that cannot be negative change by factors, and so are compared by their logarithms."""
        by_factors = positive & (heights > 0).all(axis=0)
        heights = np.where(by_factors, np.log(heights), heights)
        ceiling = np.where(by_factors, np.log(max(self._ceiling, 0)), self._ceiling)
        change = np.abs(np.diff(heights, axis=0)).mean(axis=0)
        return ~(np.minimum(heights[:-1], heights[1:]) - ceiling > _FAR_ABOVE * change)
