"""One least-action path, worked out in stages, so that a path which no answer needs can be left rough.

It starts as a guess under the noise with much Gaussian help, where the reversed flow is nearly right. Each stage
withdraws some help or doubles the corners. Withdrawing help only raises the action, so each stage bounds the next.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array
from gctutor.core.progress import progress_bar
from gctutor.oracles.laws.law import Law
from gctutor.theory.routes.explored.newton import Line, Newton
from gctutor.theory.routes.polylines import measured, resampled

TOLERANCE = 2e-3  # on the relative error of the action
ALLOWANCE = 20.0  # of work for one path, in the rough seconds of `Newton`
_SIDES = (10, 20, 40, 80, 160)
_FIRST_SLACK = 0.3  # of the variance in one direction
_LEAST_SLACKS = (1e-3, 1e-5, 1e-7, 1e-8, 1e-8)  # for each number of sides. Few sides cannot follow a noise of low rank
_LEANINGS = (0.05, 0.01, 0.003, 0.003, 0.003)  # the share of the action that the help may save, for the same
_RETREATS = (1, 3, 10, 30, 100, 1000)  # factors on the help. The least that serves keeps a path on its own branch
_NUDGE = 0.01  # of the length: how far a guess is bent off any axis of symmetry
_TRUST = 0.6  # the share of an action that serves as a lower bound, until it has been compared with a coarser one
_HOPELESS = 0.3  # a path that still owes this share of its action to the least help is given up


class Ascent:
    """Until it is `done`, `action` is a lower bound. Then `low` is as low as the action might be, if it is in doubt."""

    def __init__(self, law: Law, basis: Array, guesses: Sequence[Array], bound: float = 0.0) -> None:
        self.newton, self._guesses = Newton(law, basis, ALLOWANCE), guesses
        self.action, self.low, self.done = bound, bound, False
        self.points, self._stages, self._floor = guesses[0], self._run(), 0.0

    def advance(self) -> None:
        with np.errstate(all="ignore"):
            self.done = next(self._stages, True)

    def finish(self, ceiling: float) -> "Ascent":
        """The action is given as infinite once it is sure to be above the ceiling."""
        with progress_bar(100, "% of the longest search") as bar:
            while not self.done:
                self.advance()
                if self.low > ceiling:
                    self.action, self.low, self.done = np.inf, np.inf, True
                bar.update(min(int(100 * self.newton.work / ALLOWANCE), 99) - bar.n)
        return self

    def _run(self) -> Iterator[bool]:
        newton, previous = self.newton, np.inf
        line, falling, variance = self._first()
        for sides, least, leaning in zip(_SIDES, _LEAST_SLACKS, _LEANINGS, strict=True):
            if sides > _SIDES[0]:
                line, falling = self._refined(line, sides)
            change = abs(line.action + line.leaning - previous)
            # Once the corners are enough, only the help keeps the path from being finished.
            leaning = min(leaning, _LEANINGS[-1]) if change <= 4 * TOLERANCE * line.action else leaning
            while line.leaning > leaning * (line.action + self._floor) and line.slack > 1.01 * least * variance:
                self.action = self.low = max(self.action, _TRUST * (line.action + line.leaning - falling))
                yield False
                if newton.work > newton.allowance or (stricter := self._stricter(line, least * variance)) is None:
                    break
                line, falling = stricter
            if not np.isfinite(line.action):
                break
            self.points, self._line, previous = line.points, line, line.action + line.leaning
            error = change / 3 + line.leaning / 4 + falling  # both the corners' error and the help's are extrapolated
            if error <= TOLERANCE * (line.action + self._floor) and _is_resolved(newton.law, line):
                self.action = self.low = previous
                return
            self.action = self.low = max(line.action - min(change, (1 - _TRUST) * line.action) - falling, 0)
            if line.leaning > _HOPELESS * line.action and least <= _LEAST_SLACKS[2]:
                break
            yield False
            if newton.work > newton.allowance:
                break
        if not np.isfinite(previous) or self._line.leaning > _HOPELESS * self._line.action:
            self.action = np.inf
        else:
            self.action = previous + self._line.leaning

    def _first(self) -> tuple[Line, float, float]:
        """The best of the guesses under much help, how far it may still fall, and the noise's variance along it."""
        newton, starts = self.newton, [_nudged(guess, self.newton.basis) for guess in self._guesses]
        variance = float(np.trace(newton.law.moments(starts[0])[1], axis1=1, axis2=2).mean()) / newton.basis.shape[1]
        back = newton.priced(starts[0][::-1], variance).action  # the scale on which an action near zero is judged
        self._floor = 1e-3 * back if np.isfinite(back) else 0.0
        lines = (newton.settled(newton.priced(start, _FIRST_SLACK * variance), 1e-2, self._floor) for start in starts)
        return *min(lines, key=lambda pair: pair[0].action), variance

    def _refined(self, line: Line, sides: int) -> tuple[Line, float]:
        """With more corners, and with more help again if the new sides are far from what the noise can do."""
        points = _respaced(line.points, sides)
        near = line._replace(momenta=line.momenta.repeat(2, axis=0), times=line.times.repeat(2) / 2)
        for factor in _RETREATS:
            if (
                finer := self.newton.priced(points, factor * line.slack, near if factor == 1 else None)
            ).action < 3 * line.action:
                break
        return self.newton.settled(finer, TOLERANCE / 10, self._floor)

    def _stricter(self, line: Line, least: float) -> tuple[Line, float] | None:
        share = line.leaning / line.action
        for factor in (5 if 0.03 < share < 0.8 else 15, 2):
            if np.isfinite((stricter := self.newton.priced(line.points, max(line.slack / factor, least), line)).action):
                return self.newton.settled(stricter, max(share / 30, TOLERANCE / 10), self._floor)
        return None

    def tilt(self) -> tuple[Array, Array, Array]:
        """The midpoints of the sides, the momenta there, and the times."""
        return self._line.middles, self._line.momenta @ self.newton.basis.T, self._line.times


def _nudged(guess: Array, basis: Array) -> Array:
    lengths = measured(guess[None], 1.0)
    way = basis @ np.random.default_rng(0).normal(size=basis.shape[1])
    t = np.linspace(0, 1, _SIDES[0] + 1)[:, None]
    return resampled(guess[None], lengths, _SIDES[0])[0] + 4 * t * (1 - t) * _NUDGE * lengths[0, -1] * way / norm(way)


def _respaced(points: Array, sides: int) -> Array:
    """Equal sides on a spline through the midpoints, where the action is measured and the line follows the valley."""
    lengths = measured(points[None], 1.0)[0]
    knots = np.vstack([points[0], (points[1:] + points[:-1]) / 2, points[-1]])
    spline = CubicSpline(np.r_[0, (lengths[1:] + lengths[:-1]) / 2, lengths[-1]], knots)
    return np.vstack([points[0], spline(np.linspace(0, lengths[-1], sides + 1)[1:-1]), points[-1]])


def _is_resolved(law: Law, line: Line) -> bool:
    """Whether the slopes at the midpoints add up to the changes in f. If not, a side has leapt a wall unseen."""
    heights = law.landscape(line.points)
    seen = dot(law.landscape.gradient(line.middles), np.diff(line.points, axis=0))
    return bool(abs(heights[-1] - heights[0] - seen.sum()) <= 0.05 * np.abs(seen).sum() + 1e-13 * np.abs(heights).sum())
