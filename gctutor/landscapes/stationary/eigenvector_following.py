"""Walks in the eigenvectors of the Hessian, many at once: down to a minimum, and up to a saddle with one way down.

A step along each eigenvector is Newton's, but with the curvature's size in place of the curvature, so that it goes
downhill, and with some damping added, so that it stays within a trusted reach. To find a saddle, the step along one
eigenvector is turned round. The eigenvectors cost ten times what a gradient does, so each set serves for two steps.

References
----------
C. J. Cerjan and W. H. Miller (1981), On finding transition states, J. Chem. Phys. 75, 2800-2806.
D. J. Wales (2003), Energy Landscapes, section 6.2.
J. Nocedal and S. J. Wright (2006), Numerical Optimization, chapter 4, for the trust region.
"""

import numpy as np

from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array, Mask
from gctutor.landscapes.field import Field
from gctutor.landscapes.stationary.newton import Modes, modes_at

_DOWN_STEPS, _UP_STEPS = 250, 70  # Hessians after which a walk is given up. A typical one takes 10 to 25
_TRIES = 8  # of ever shorter steps with one Hessian, which is the costly part
_AT_REST = 1e-8  # of the box: a walk whose Newton step is this short has arrived
_FLAT = 1e-7  # of the largest curvature at a point: a walk treats less as none
_LONGEST = 0.25  # of the box: no step of a climb is longer
_CHANGE = 0.3  # a climber's two steps are sized to change the Hessian by about this share, so that it is still of use
_RESIZING = 0.4, 1.6  # the least and the greatest factor by which they are resized at once
_FIRST_REACH = 0.1  # of the distance from the centre of the box, which is the scale on which a start was drawn
_ACCEPTED, _TRUSTED = 0.1, 0.6  # shares of the forecast fall: a step down is taken, and the next may be longer
_GROWTH, _SHRINKAGE = 2.5, 0.25  # of the reach, after a trusted step and after a failed one; all four are customary
_UNSEEN = 1e-12  # of f: rounding may hide so small a fall, and the step is taken on trust
_STUCK = 1e-12  # of the box: a walk whose reach has shrunk to this is given up
_HARMONIC = 0.3  # f counts as quadratic while its slope is within this share of the Hessian's forecast
_ASIDE = 1e-4  # a mode with less overlap than this with a climber's heading is across it by symmetry
_LENGTHS = 2.0 ** np.arange(-16, -1)  # of the box: the distances at which the Hessian's forecast is tested


def signs_of(modes: Modes) -> Array:
    """The signs of the curvatures, with 0 for a nearly flat direction."""
    return np.sign(modes.curvatures) * (np.abs(modes.curvatures) > _FLAT * modes.stiffest)


def minimise(field: Field, starts: Array) -> tuple[Array, Mask]:
    """Where each walk down ended, and whether it came to rest. It is given up a whole box outside the box."""
    u, values = starts.copy(), field.value(starts)
    reach = _FIRST_REACH * (norm(u - field.center) + field.size / 100)
    active, rested = np.arange(len(u)), np.zeros(len(u), bool)
    for _ in range(_DOWN_STEPS):
        if len(active) == 0:
            break
        modes = modes_at(field, u[active])
        rested[active] = _is_at_rest(field, modes)
        active, modes = active[~rested[active]], modes.take(~rested[active])
        u[active], values[active], reach[active] = _steps_down(field, u[active], values[active], reach[active], modes)
        is_free = reach[active] > _STUCK * field.size
        active = active[is_free & field.inside(u[active], 1)]
    return u, rested


def _steps_down(field: Field, u: Array, values: Array, reach: Array, modes: Modes) -> tuple[Array, Array, Array]:
    """The points, values and reaches after two steps with one Hessian. The first is shortened until it succeeds."""
    trying = np.ones(len(u), bool)
    for _ in range(_TRIES):
        rows = np.flatnonzero(trying)
        u[rows], values[rows], reach[rows], moved = _step_down(
            field, u[rows], values[rows], reach[rows], modes.take(rows)
        )
        trying[rows] = ~moved
        if not trying.any():
            break
    u, values, next_reach, moved = _step_down(field, u, values, reach, _with_new_slopes(field, u, modes))
    return u, values, np.where(moved, next_reach, reach)  # a failure may be due to the old Hessian, not to the reach


def _step_down(field: Field, u: Array, values: Array, reach: Array, modes: Modes) -> tuple[Array, Array, Array, Mask]:
    """The new points, values and reaches, and which points moved: those where f fell by enough of the forecast."""
    parts = -modes.slopes * _compliance(modes, norm(modes.slopes) / reach)
    forecast = dot(parts, modes.slopes + modes.curvatures * parts / 2)
    trials = u + modes.vectors(parts)
    trial_values = field.value(trials)
    change = trial_values - values
    unseen = np.abs(forecast) <= _UNSEEN * np.abs(values)
    moved = unseen | (change <= _ACCEPTED * forecast)
    as_forecast = unseen | (change <= _TRUSTED * forecast)
    longer = np.minimum(np.where(as_forecast, _GROWTH, 1) * reach, 100 * field.size)
    shorter = np.minimum(_SHRINKAGE * reach, norm(parts))
    u = np.where(moved[:, None], trials, u)
    return u, np.where(moved, trial_values, values), np.where(moved, longer, shorter), moved


def climb(field: Field, starts: Array, headings: Array, reach: Array) -> Array:
    """The stationary points that eigenvector following finds from these starts, with first steps of length `reach`.

    While f is convex a walker is dragged along its heading, and relaxes across it. Once a mode bends down, it climbs
    that mode and descends all the others.
    """
    u, before, found = starts, None, [starts[:0]]
    for _ in range(_UP_STEPS):
        if len(u) == 0:
            break
        modes = modes_at(field, u)
        if before is not None:
            change = np.linalg.norm(modes.hessians - before, axis=(1, 2)) / norm(modes.curvatures)
            reach = np.minimum(reach * np.clip(_CHANGE / change, *_RESIZING), _LONGEST * field.size)
        rested = _is_at_rest(field, modes)
        found.append(u[rested])
        aims = modes.along(headings)
        bent = (signs_of(modes) < 0) & (np.abs(aims) > _ASIDE)
        followed = bent & (bent.cumsum(axis=1) == 1)  # the lowest of them, if there is any
        u = u + _step_up(modes, followed, aims, reach)
        u = u + _step_up(_with_new_slopes(field, u, modes), followed, aims, reach)
        going = ~rested & field.inside(u, _LONGEST)
        u, headings, reach, before = u[going], headings[going], reach[going], modes.hessians[going]
    return np.vstack(found)


def _step_up(modes: Modes, followed: Mask, aims: Array, reach: Array) -> Array:
    is_bent = followed.any(axis=1, keepdims=True)
    return modes.vectors(np.where(is_bent, _following(modes, followed, reach), _dragged(modes, aims, reach)))


def _with_new_slopes(field: Field, u: Array, modes: Modes) -> Modes:
    """The same Hessians, with the gradient at points nearby."""
    return modes._replace(slopes=modes.along(field.gradient(u)))


def harmonic_range(field: Field, root: Array, hessian: Array, headings: Array) -> Array:
    """How far from a root, along each heading, the slope stays close to what the Hessian foretells."""
    lengths = field.size * _LENGTHS
    slopes = dot(field.gradient(root + lengths[:, None, None] * headings), headings)
    forecast = lengths[:, None] * dot(headings @ hessian, headings)
    holds = np.logical_and.accumulate(np.abs(slopes - forecast) <= _HARMONIC * np.abs(forecast))
    return lengths[np.maximum(holds.sum(axis=0) - 1, 0)]


def _is_at_rest(field: Field, modes: Modes) -> Mask:
    steps = modes.slopes / (np.abs(modes.curvatures) + 10 * _FLAT * modes.stiffest)
    return norm(steps) <= _AT_REST * field.size


def _compliance(modes: Modes, damping: Array) -> Array:
    """How far each mode gives way to a unit of slope. Even a flat one gives way only so far."""
    return 1 / (np.abs(modes.curvatures) + _FLAT / 100 * modes.stiffest + damping[:, None])


def _following(modes: Modes, followed: Mask, reach: Array) -> Array:
    """A step up the followed mode, and down all the others."""
    up, down = modes.slopes * followed, modes.slopes * ~followed
    return up * _compliance(modes, norm(up) / reach) - down * _compliance(modes, norm(down) / reach)


def _dragged(modes: Modes, aims: Array, reach: Array) -> Array:
    """A step to where a pull along the heading balances the slope, and then on by `reach` as the pull grows."""
    across = modes.slopes - dot(modes.slopes, aims)[:, None] * aims
    compliance = _compliance(modes, norm(across) / reach) * (signs_of(modes) != 0)
    way = compliance * aims  # in which the walker gives way to the pull
    pull = dot(way, modes.slopes) / dot(way, aims)
    relaxation = pull[:, None] * way - compliance * modes.slopes
    advance = (np.copysign(reach, pull) / norm(way))[:, None] * way
    return relaxation + advance
