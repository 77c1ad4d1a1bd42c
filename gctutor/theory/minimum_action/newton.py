"""Newton's method on the action of polylines whose ends are held still.

A step solves (Hessian + λK) × step = −gradient. With λ = 0 that is the least of the action's quadratic model. K is the
stiffness of a stretched string, so a large *damping* λ gives a short, smooth and safe step. As in Levenberg and
Marquardt's method, λ falls after a step that gains what the model promised, and rises after one that does not. All the
polylines of a stack step together, each with its own damping.

On a smooth curve, sliding a corner along it changes only the error of the mesh. So each corner moves *across* the curve
alone, unless the curve may have kinks: a kink gets to a better place only if its corner can slide. When the moves have
spoilt their spacing, the corners are spread out afresh.

A segment's cost depends only on its own two corners, so the Hessian is *banded*: zero away from its diagonal. A step
thus takes a time in proportion to the number of segments.

References
----------
J. Nocedal and S. J. Wright, Numerical Optimization, second edition (2006), sections 4.1, 10.3 and 15.6.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs

from gctutor.core.geometry import TINY, dot, flat, norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.oracles.laws.law import Law
from gctutor.theory.minimum_action.action import Polylines, gradient, hessians, midpoints, priced, segments
from gctutor.theory.minimum_action.mesh import Scale

_ITERATIONS = 40  # few paths need over 10. Those that creep along a narrow valley go on in their next stage
_PATIENCE = 4  # accepted steps. If together they gain next to nothing, the path sits in a crease of the action
_CORRECTIONS = 2  # steps back to the bottom of a curved valley, made with the same matrix before a step is refused
_LONGEST = 0.3  # a step, in local scales, so that no corner leaps a ridge
_UNEVEN = 3  # how much more one segment may grow than another before the corners are spread out afresh
# A damping of 1 makes a segment that turns by one radian cost half the mean cost of a segment.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.1, 1e-3, 1e8
# A step is good if it gains this share of what was promised, and poor below the second. The damping is then multiplied
# by one of the factors. These four are tuned for speed alone, on the cases of benchmarks/accuracy.py.
_GOOD, _POOR = 0.6, 0.2
_AFTER_GOOD, _AFTER_POOR = 0.1, 6
_SLIGHT_DAMPING = 1  # up to here, a step that promises little shows that little is left to gain
# Corners that slid freely would zigzag to wherever the midpoint rule is kindest. So each segment resists a change in
# its length, as if with this damping. On the benchmark's hardest cases, 100 and 1000 give the same answers.
_SPRING = 100
# A kink then creeps, and each step gains little. So it is followed to gains this many times smaller, for so many steps.
_SLIDING_GAIN, _SLIDING_ITERATIONS = 30, 160


class Minima(NamedTuple):
    lines: Polylines
    remaining: Array  # how much further each action may fall. It is zero where the method has converged
    iterations: int  # in all


def minimise(
    law: Law,
    lines: Polylines,
    basis: Array,
    scale: Scale,
    respaced: Callable[[Array], Array],
    tolerances: Array,
    floors: Array,
    *,
    slides: bool = False,
) -> Minima:
    """A local minimum of the action near each polyline, whose corners move along the columns of `basis`.

    A path has converged when a step would gain less than its tolerance times the sum of its action and its floor,
    which is a small cost that keeps an action near zero from being sought to many digits. With `slides`, the corners
    may move along the curve too.
    """
    count = len(lines.points)
    if slides:
        tolerances = tolerances / _SLIDING_GAIN
    lines = lines.take(np.arange(count))  # a copy
    spacing = norm(segments(lines.points))
    scales = scale(lines.points)
    damping = np.full(count, _FIRST_DAMPING)
    history = np.full((count, _PATIENCE), np.inf)  # the actions before the latest accepted steps
    is_open = np.isfinite(lines.action) & (spacing > 0).all(axis=1) & (basis.shape[1] > 1)  # a line has no across
    corrects = np.ones(count, bool)  # until a correction makes things far worse
    iterations = 0

    for _ in range(_SLIDING_ITERATIONS if slides else _ITERATIONS):
        stretch = norm(segments(lines.points)) / spacing
        if len(rows := np.flatnonzero(is_open & (stretch.max(axis=1) > _UNEVEN * stretch.min(axis=1)))):
            even = priced(law, respaced(lines.points[rows]), lines.regularisation[rows])
            is_possible = np.isfinite(even.action)
            lines.put(rows[is_possible], even.take(is_possible))
            spacing[rows] = norm(segments(lines.points[rows]))
            scales[rows] = scale(lines.points[rows])
        if len(rows := np.flatnonzero(is_open)) == 0:
            break
        iterations += len(rows)

        before = lines.action[rows]
        negligible = tolerances[rows] * (before + floors[rows])
        model = _Model(law, lines.take(rows), basis, damping[rows], before + floors[rows], slides=slides)
        stepped, has_converged, corrects[rows] = _damped_step(model, scales[rows], negligible, corrects[rows])
        lines.put(rows, stepped)
        damping[rows] = model.damping

        history[rows] = np.column_stack([history[rows, 1:], before])
        has_stalled = np.abs(history[rows, 0] - stepped.action) <= negligible
        is_open[rows] = ~(has_converged | has_stalled)

    # A path that is still open may gain a few times what its latest steps did, though hardly half of its action.
    remaining = np.minimum(3 * np.abs(history[:, 0] - lines.action), lines.action / 2)
    return Minima(lines, np.where(is_open, remaining, 0), iterations)


class _Model:
    """The action near some polylines to second order, as a function of their inner corners' moves."""

    def __init__(self, law: Law, lines: Polylines, basis: Array, damping: Array, sizes: Array, *, slides: bool) -> None:
        self.law, self.lines, self.damping = law, lines, damping
        chords = segments(lines.points)
        lengths = norm(chords)
        tangents = chords / lengths[..., None]
        self._tension = sizes[:, None] / lengths.shape[1] / lengths**2
        along = (tangents[:, 1:] + tangents[:, :-1]) @ basis
        frames = _frames(along)
        self._ways = basis @ (frames if slides else frames[..., 1:])  # (paths, corners, dim, free)

        derivatives = law.derivatives(flat(midpoints(lines.points)), flat(lines.momenta))
        self.slope = gradient(lines, derivatives.x.reshape(lines.momenta.shape))
        blocks = hessians(lines, derivatives)
        if slides:
            blocks += _springs(tangents, self._tension)
        in_start, in_both, in_end = blocks
        transposed = self._ways.swapaxes(2, 3)
        own = in_end[:, :-1] + in_start[:, 1:]  # of a corner with itself
        shared = in_both[:, 1:-1]  # and with the next one
        self._hessian = _banded(transposed @ own @ self._ways, transposed[:, :-1] @ shared @ self._ways[:, 1:])

        # The damping is that of a stretched string: each segment resists a change in its direction.
        tension = self._tension[..., None, None]
        own = (tension[:, :-1] + tension[:, 1:]) * np.eye(self._ways.shape[-1])
        self._string = _banded(own, -tension[:, 1:-1] * (transposed[:, :-1] @ self._ways[:, 1:]))
        self._factors = np.zeros_like(self._hessian)

    def factorise(self, rows: Indices) -> None:
        """By Cholesky's method. Each damping is raised until its matrix is positive definite."""
        bands = self._damped(rows)
        first = 0
        while first < len(rows):
            # End to end, the paths' bands make one band, since none reaches beyond its own last corner.
            _, failure = dpbtrf(bands[first:].reshape(-1, bands.shape[2]).T, lower=1, overwrite_ab=True)
            if not failure:
                break
            first += (failure - 1) // bands.shape[1]
            self.damping[rows[first]] *= 4
            bands[first] = self._damped(rows[first])
            if self.damping[rows[first]] > _MOST_DAMPING:  # so that it takes no step
                bands[first] = 0
                bands[first, :, 0] = np.inf
                first += 1
        self._factors[rows] = bands

    def _damped(self, rows: Indices) -> Array:
        return self._hessian[rows] + self.damping[rows, None, None] * self._string[rows]

    def pull(self, rows: Indices, points: Array) -> Array:
        """The gradient of the damping's energy, for some of the paths once their corners have moved to `points`."""
        changes = segments(points - self.lines.points[rows])
        return -segments((self.damping[rows, None] * self._tension[rows])[..., None] * changes)

    def step(self, rows: Indices, slopes: Array) -> Array:
        """Newton's step for the inner corners of some of the paths."""
        ways = self._ways[rows]
        right = np.einsum("pci,pcij->pcj", slopes, ways)
        right[~np.isfinite(right)] = 0
        solution = dpbtrs(self._factors[rows].reshape(right.size, -1).T, right.ravel(), lower=1)[0]
        return -np.einsum("pcij,pcj->pci", ways, solution.reshape(right.shape))


def _damped_step(model: _Model, scales: Array, negligible: Array, corrects: Mask) -> tuple[Polylines, Mask, Mask]:
    """The polylines after a step that lowers the action, which have nothing left to gain, and which still correct."""
    rows = np.arange(len(negligible))
    result = model.lines.take(rows)
    has_converged = np.zeros(len(rows), bool)
    while len(rows):
        model.factorise(rows)
        step = model.step(rows, model.slope[rows])
        if (is_too_long := (norm(step) > _LONGEST * scales[rows, 1:-1]).any(axis=1)).any():
            model.damping[rows[is_too_long]] *= 4
            continue
        lines = model.lines.take(rows)
        promised = -dot(step, model.slope[rows]).sum(axis=1) / 2
        trial = _shifted(model.law, lines, step)

        # A straight step leaves the bottom of a curved valley. Another step, from where it lands, leads back.
        is_hopeful = corrects[rows] & np.isfinite(trial.action) & (promised > negligible[rows])
        for _ in range(_CORRECTIONS):
            if len(poor := np.flatnonzero(is_hopeful & (lines.action - trial.action < _GOOD * promised))) == 0:
                break
            landed = trial.take(poor)
            slopes = gradient(landed, model.law.force(midpoints(landed.points), landed.momenta))
            correction = model.step(rows[poor], slopes + model.pull(rows[poor], landed.points))
            corrected = _shifted(model.law, landed, correction)
            is_safe = (norm(correction) <= _LONGEST * scales[rows[poor], 1:-1]).all(axis=1)
            is_hopeful[poor] = is_better = is_safe & (corrected.action < landed.action)
            corrects[rows[poor]] = corrected.action - landed.action < promised[poor]
            trial.put(poor[is_better], corrected.take(is_better))

        kept = (lines.action - trial.action) / promised  # the share of the promise
        is_accepted = kept > 0
        result.put(rows[is_accepted], trial.take(is_accepted))
        damping = model.damping[rows]
        is_spent = promised <= negligible[rows]
        is_at_minimum = is_spent & (damping <= _SLIGHT_DAMPING)
        is_stuck = (is_spent & ~is_accepted) | (damping > _MOST_DAMPING)  # not even a tiny step gains anything
        has_converged[rows] = is_at_minimum | is_stuck
        factor = np.select([kept > _GOOD, kept > _POOR], [_AFTER_GOOD, 1], _AFTER_POOR)
        model.damping[rows] = np.maximum(factor * damping, _LEAST_DAMPING)
        rows = rows[~is_accepted & ~has_converged[rows]]
    return result, has_converged, corrects


def _shifted(law: Law, lines: Polylines, step: Array) -> Polylines:
    points = lines.points.copy()
    points[:, 1:-1] += step
    return priced(law, points, lines.regularisation, lines)


def _springs(tangents: Array, tension: Array) -> Array:
    """What `hessians` gains if each segment resists a change in its length."""
    spring = _SPRING * tension[..., None, None] * tangents[..., :, None] * tangents[..., None, :]
    return np.array([spring, -spring, spring])


def _banded(diagonal: Array, beside: Array) -> Array:
    """Block-tridiagonal matrices in LAPACK's lower band form: entry [path, j, i] is that of row j + i and column j."""
    paths, corners, free, _ = diagonal.shape
    bands = np.zeros((paths, corners, free, 2 * free))
    for j in range(free):
        bands[:, :, j, : free - j] = diagonal[:, :, j, j:]
        bands[:, :-1, j, free - j : 2 * free - j] = beside[:, :, j]
    return bands.reshape(paths, -1, 2 * free)


def _frames(tangents: Array) -> Array:
    """For each tangent, orthonormal columns of which the first lies along it, by a Householder reflection."""
    mirror = tangents / np.maximum(norm(tangents), TINY)[..., None]
    mirror[..., 0] += np.where(mirror[..., 0] < 0, -1, 1)
    mirror /= norm(mirror)[..., None]
    return np.eye(tangents.shape[-1]) - 2 * mirror[..., :, None] * mirror[..., None, :]
