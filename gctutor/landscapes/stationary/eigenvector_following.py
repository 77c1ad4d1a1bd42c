"""Walks in the eigenvectors of the Hessian, many at once: down to a minimum, and up to a saddle with one way down.

A step along each eigenvector is Newton's, but with the curvature's size in place of the curvature, so that it goes
downhill, and with some damping added, so that it stays within a trusted reach. To find a saddle, the step along one
eigenvector is turned round.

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

_DOWN_STEPS, _UP_STEPS = 250, 70  # after which a walk is given up. A typical one takes 20
_TRIES = 8  # of ever shorter steps with one Hessian, which is the costly part
_AT_REST = 1e-8  # of the box: a walk whose Newton step is this short has arrived
_FLAT = 1e-7  # of the largest curvature at a point: a walk treats less as none
_LONGEST = 0.25  # of the box: no step of a climb is longer
_CHANGE = 0.15  # a climber's step is sized to change the Hessian by about this share
_ASIDE = 1e-4  # a mode with less overlap than this with a climber's heading is across it by symmetry
_LENGTHS = 2.0 ** np.arange(-16, -1)  # of the box: the distances at which the Hessian's forecast is tested


def signs_of(modes: Modes) -> Array:
    """The signs of the curvatures, with 0 for a nearly flat direction."""
    return np.sign(modes.curvatures) * (np.abs(modes.curvatures) > _FLAT * modes.stiffest)


def minimise(field: Field, starts: Array) -> tuple[Array, Mask]:
    """Where each walk down ended, and whether it came to rest. It is given up a whole box outside the box."""
    u, values = starts.copy(), field.value(starts)
    reach = 0.1 * norm(u - field.center) + 1e-3 * field.size
    active, rested = np.arange(len(u)), np.zeros(len(u), bool)
    for _ in range(_DOWN_STEPS):
        if len(active) == 0:
            break
        modes = modes_at(field, u[active])
        rested[active] = _is_at_rest(field, modes)
        trying = ~rested[active]
        for _ in range(_TRIES):
            rows = active[trying]
            u[rows], values[rows], reach[rows], moved = _step_down(
                field, u[rows], values[rows], reach[rows], modes.take(trying)
            )
            trying[trying] = ~moved
            if not trying.any():
                break
        stuck = ~(reach[active] > 1e-12 * field.size)
        active = active[~rested[active] & ~stuck & field.inside(u[active], 1)]
    return u, rested


def _step_down(field: Field, u: Array, values: Array, reach: Array, modes: Modes) -> tuple[Array, Array, Array, Mask]:
    """The new points, values and reaches, and which points moved: those where f fell by a tenth of the forecast."""
    parts = -modes.slopes * _compliance(modes, norm(modes.slopes) / reach)
    forecast = dot(parts, modes.slopes + modes.curvatures * parts / 2)
    trials = u + modes.vectors(parts)
    trial_values = field.value(trials)
    change = trial_values - values
    unseen = np.abs(forecast) <= 1e-12 * np.abs(values)  # rounding hides so small a fall
    moved = unseen | (change <= 0.1 * forecast)
    as_forecast = unseen | (change <= 0.6 * forecast)
    longer = np.minimum(np.where(as_forecast, 2.5, 1) * reach, 100 * field.size)
    shorter = np.minimum(reach / 4, norm(parts))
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
            reach = np.minimum(reach * np.clip(_CHANGE / change, 0.4, 1.6), _LONGEST * field.size)
        rested = _is_at_rest(field, modes)
        found.append(u[rested])
        aims = modes.along(headings)
        bent = (signs_of(modes) < 0) & (np.abs(aims) > _ASIDE)
        followed = np.arange(field.dim) == bent.argmax(axis=1)[:, None]
        is_bent = bent.any(axis=1, keepdims=True)
        u = u + modes.vectors(np.where(is_bent, _following(modes, followed, reach), _dragged(modes, aims, reach)))
        going = ~rested & field.inside(u, _LONGEST)
        u, headings, reach, before = u[going], headings[going], reach[going], modes.hessians[going]
    return np.vstack(found)


def harmonic_range(field: Field, root: Array, hessian: Array, headings: Array) -> Array:
    """How far from a root, along each heading, the slope stays within 30% of what the Hessian foretells."""
    lengths = field.size * _LENGTHS
    slopes = dot(field.gradient(root + lengths[:, None, None] * headings), headings)
    forecast = lengths[:, None] * dot(headings @ hessian, headings)
    holds = np.logical_and.accumulate(np.abs(slopes - forecast) <= 0.3 * np.abs(forecast))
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
