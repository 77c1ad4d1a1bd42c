"""Relaxes many paths at once towards least action, with their ends held fixed.

The action is taken in its geometric form, already minimised over the speed along the path, so no time horizon is
needed. Paths are polylines under the midpoint rule. Their corners are doubled until the action stops changing.

A noise that cannot make some moves is given a little Gaussian help, which turns an infinite cost into a steep one that
a path can be steered out of. The help is withdrawn as the corners double. A path that still leans on it is impossible.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gctutor.core.geometry import dot, norm
from gctutor.core.inputs import Array, Mask
from gctutor.oracles.laws.local import SOFTENING
from gctutor.theory.routes.descent import descend, evened, moves
from gctutor.theory.routes.polylines import doubled, measured, resampled, stacked
from gctutor.theory.routes.skeleton import Skeleton

TOLERANCE = 5e-4  # on the relative change in action when the corners are doubled
FIRST_SOFTENING = 1e-4
_LEVELS = 6
_FIRST_ERROR = 0.1  # in the action at the first level, which has no earlier one to be compared with
_ROUGH, _FINE, _ON_A_LINE = 14, 24, 384  # segments at the first level. On a line they only have to be added up


class Leg(NamedTuple):
    """A path and its action. `low` is as low as more refinement might take that, and equals it after convergence."""

    points: Array
    action: float
    low: float


def relax(
    skeleton: Skeleton,
    guesses: Sequence[Array],
    groups: Array,
    ceilings: Array,
    *,
    tolerance: float = TOLERANCE,
    softening: float = FIRST_SOFTENING,
) -> list[Leg]:
    """A local minimum of the action near each guess.

    Guesses with one number in `groups` are rivals. A path is not refined further once it has plainly failed to get
    below its group's entry in `ceilings`, or below a rival.
    """
    law, results = skeleton.law, {}
    segments = _ROUGH if tolerance > TOLERANCE else _FINE if skeleton.landscape.dim > 1 else _ON_A_LINE
    active, previous, ceilings = np.arange(len(guesses)), np.full(len(guesses), np.inf), np.array(ceilings)

    def enough(action: Array) -> Array:
        """A path that is far behind is not worth settling to many digits."""
        best = ceilings.copy()
        np.minimum.at(best, groups[active], action)
        return np.maximum(0.05 * tolerance * (action + floor[active]), 0.05 * (action - 1.1 * best[groups[active]]))

    with np.errstate(all="ignore"):
        paths = stacked(guesses, 2 * _FINE)
        paths = resampled(paths, measured(paths, skeleton.scale(paths)), segments)
        # The way back, or the cost to beat, sets the scale on which an action near zero is judged.
        back = np.nansum(moves(law, paths[:, ::-1], skeleton.variance).cost, axis=1)
        floor = 0.01 * np.minimum(back, 10 * ceilings[groups])
        for level in range(_LEVELS):
            slack = max(softening / 100**level, SOFTENING) * skeleton.variance
            if level:
                paths = evened(skeleton, doubled(doubled(paths)), segments << level)
            paths, action, remaining = descend(skeleton, paths, slack, enough)
            move = moves(law, paths, slack)
            leaning = (move.time * move.aid * norm(move.momentum)).sum(axis=1) / 2  # how much of it the help saves
            error = np.nan_to_num(np.abs(action - previous), nan=np.inf) + remaining
            resolved = _is_resolved(skeleton, paths)
            converged = resolved & (error / 2 + leaning <= tolerance * (action + floor[active]))
            impossible = ~np.isfinite(action) | ((leaning > 0.5 * action) & (action > 20 * previous) & (level > 0))
            impossible |= (leaning > 0.1 * (action + floor[active])) & (level == _LEVELS - 1)

            sound = resolved & ~impossible & (leaning < 0.01 * action)
            np.minimum.at(ceilings, groups[active[sound]], (action + 2 * error + 2 * leaning)[sound])
            # Withdrawing the help can only raise the action, so a rise is no reason to hope for a fall.
            fall = np.where(leaning > 0.1 * action, np.maximum(previous - action, 0) + remaining, error)
            fall = fall if level else _FIRST_ERROR * action + floor[active] + remaining
            low = np.where(converged, action, np.maximum(action - 2 * fall, 0))
            beaten = low >= ceilings[groups[active]] * (1 - 2 * tolerance)
            low[~(resolved | beaten)] = 0
            for k, number in enumerate(active.tolist()):
                value, least = (np.inf, np.inf) if impossible[k] else (float(action[k]), float(low[k]))
                unproven = beaten[k] and not (converged[k] or sound[k])
                results[number] = Leg(paths[k], np.inf if unproven else value, least)
            going = ~(converged | impossible | beaten)
            active, paths, previous = active[going], paths[going], action[going]
            if len(active) == 0:
                break
    return [results[number] for number in range(len(guesses))]


def _is_resolved(skeleton: Skeleton, paths: Array) -> Mask:
    """Whether the slopes at the midpoints add up to the changes in f. If not, a segment has leapt a wall unseen."""
    if not skeleton.is_gradient:
        return np.ones(len(paths), bool)
    heights = skeleton.landscape(paths)
    seen = dot(skeleton.landscape.gradient((paths[:, 1:] + paths[:, :-1]) / 2), np.diff(paths, axis=1))
    rounding = 1e-13 * np.abs(heights).sum(axis=1)
    return np.abs(np.diff(heights) - seen).sum(axis=1) <= 0.02 * np.abs(np.diff(heights)).sum(axis=1) + rounding
