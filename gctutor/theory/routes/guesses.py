"""First guesses at a leg that need no global search: the gradient flow, straight lines and arcs."""

import numpy as np
from scipy.spatial import KDTree

from gctutor.core.geometry import directions, norm
from gctutor.core.inputs import Array
from gctutor.theory.routes.polylines import measured, resampled, stacked
from gctutor.theory.routes.skeleton import Skeleton

_NUDGE = 0.03  # of a guess's length. A path on an axis of symmetry is stationary, and would never leave it
_CLOSE = 0.05  # of the local scale: a route this near a border is following it
_MEETINGS = np.linspace(-0.3, 0.3, 13)  # in local scales: where along the border a route may join it
_BORDER_POINTS = 20_000


def between(skeleton: Skeleton, i: int, j: int) -> list[Array]:
    """From one component to another."""
    if skeleton.joined[j, i]:
        flows = [orbit[::-1] for orbit in skeleton.orbits[j, i]]
    elif skeleton.flows_to[j, i]:
        flows = [skeleton.descent(j, i)[::-1]]
    elif skeleton.landscape.dim == 2:
        flows = []
    else:
        shared = np.flatnonzero(skeleton.flows_to[i] & skeleton.flows_to[j] & skeleton.is_minimum)
        flows = [rounded(skeleton.descent(i, bottom), skeleton.descent(j, bottom)) for bottom in shared[:2]]
    escape = skeleton.is_minimum[i] and skeleton.joined[j, i]  # these legs matter most, and get the most guesses
    return with_lines(skeleton.components[i].points, skeleton.components[j].points, flows, arcs=escape)


def with_lines(starts: Array, ends: Array, flows: list[Array], *, arcs: bool = True) -> list[Array]:
    """Guesses from one set of points to another: the flows given, and what the dimension calls for."""
    line = np.array(nearest_pair(starts, ends))
    if line.shape[1] == 1:
        return [line]
    if line.shape[1] == 2:  # the roadmap supplies the rest
        return flows
    if not arcs:
        return [*flows, line]
    t, chord = np.linspace(0, 1, 33)[:, None], line[1] - line[0]
    ways = directions(len(chord) - 1, 4) @ np.linalg.svd(chord[None])[2][1:]
    bowed = [line[0] + t * chord + 2 * t * (1 - t) * norm(chord) * way for way in ways]
    return [*flows, line, *bowed]


def nearest_pair(these: Array, those: Array) -> tuple[Array, Array]:
    """The closest pair of points, one from each set."""
    if len(these) == len(those) == 1:
        return these[0], those[0]
    distances, partners = KDTree(those).query(these)
    return these[distances.argmin()], those[partners[distances.argmin()]]


def rounded(first: Array, second: Array) -> Array:
    """Down one descent and up another, cutting the corner at the bottom where the action has a crease."""
    kept = []
    for descent in (first, second):
        distance = norm(descent - descent[-1])
        kept.append(descent[: np.argmax(distance <= distance[0] / 4) + 1])
    return np.vstack([kept[0], kept[1][::-1]])


def meetings(route: Array, border: Array, scales: Array) -> list[tuple[Array, Array]]:
    """Ways to cut a route short near where it first comes close to a border, each with the border's way back."""
    border = resampled(border[None], measured(border[None], 1.0), _BORDER_POINTS)[0]
    distances, nearest = KDTree(border).query(route)
    first = int(np.argmax(distances < _CLOSE * scales))
    if first == 0 or nearest[first] == 0:
        return []
    lengths = measured(border[None], 1.0)[0]
    ends = np.searchsorted(lengths, lengths[nearest[first]] + _MEETINGS * scales[first]).clip(1, len(border) - 1)
    return [(np.vstack([route[:first], border[end]]), border[end - 1 :: -1]) for end in np.unique(ends)]


def nudged(guess: Array) -> Array:
    """Bent a little to one side."""
    if guess.shape[1] == 1:
        return guess
    line = stacked([guess], 33)
    lengths = measured(line, 1.0)
    t, way = lengths[0, :, None] / (lengths[0, -1] or 1), directions(guess.shape[1], 2)[-1]
    return line[0] + 4 * t * (1 - t) * _NUDGE * norm(guess[-1] - guess[0]) * way
