"""Two ways to a cheaper path that Newton's method cannot find, since it moves each corner only a little."""

import numpy as np
from scipy.spatial.distance import cdist

from gctutor.core.geometry import TINY, dot, norm
from gctutor.core.inputs import Array, Indices
from gctutor.oracles.laws.law import Law
from gctutor.theory.minimum_action.action import Polylines, midpoints, priced, segments
from gctutor.theory.minimum_action.mesh import resampled

_MEETING = 0.01  # of a segment's length. Above two dimensions, segments that pass this near each other cross
_AT_REST = 1e-4  # of the way to the nearest join: an end this near to where the drift vanishes is at rest
_JOINS = 4  # corners at which a new end may join the path, from the second to the middle one. A turn can be of any size
_SEGMENTS = 24  # of a new end, when it is priced
_WORTHWHILE = 2e-4  # of the action: a smaller saving may be only an error of the mesh


def without_loops(paths: Array) -> Array:
    """Where a path crosses itself, the part in between only adds to the action. But small steps cannot undo a loop."""
    tangents = segments(paths) / (norm(segments(paths))[..., None] + TINY)
    turns = np.arccos(dot(tangents[:, 1:], tangents[:, :-1]).clip(-1, 1))
    result = paths.copy()
    for row in np.flatnonzero(turns.sum(axis=1) > np.pi):  # a loop turns by more than that
        if crossing := _first_crossing(paths[row]):
            first, last, point = crossing
            kept = np.vstack([paths[row, : first + 1], point, paths[row, last + 1 :]])
            result[row] = resampled(kept[None], np.ones((1, len(kept) - 1)), paths.shape[1] - 1)[0]
    return result


def _first_crossing(path: Array) -> tuple[int, int, Array] | None:
    """Two segments that meet, though they are no neighbours, and the point where they do."""
    chords, middles = segments(path), midpoints(path)
    lengths = norm(chords)
    are_near = cdist(middles, middles) < np.add.outer(lengths, lengths) / 2
    for i, j in np.argwhere(np.triu(are_near, 2)).tolist():
        # The places on the two segments' lines that come nearest to each other, as shares of the segments.
        shares = np.linalg.lstsq(np.column_stack([chords[i], -chords[j]]), path[j] - path[i])[0]
        here, there = path[[i, j]] + shares[:, None] * chords[[i, j]]
        if ((shares >= 0) & (shares <= 1)).all() and norm(here - there) <= _MEETING * lengths[i]:
            return i, j, here
    return None


def with_linear_ends(law: Law, lines: Polylines, basis: Array) -> Array:
    """The paths' corners, with either end replaced by the instanton of the linearised drift where that is cheaper.

    A path leaves a rest point, or comes to one, along that point's slowest direction. So it may have to turn sharply
    just there, and a mesh that lacks the turn has no small step towards it.
    """
    points = lines.points.copy()
    joins = np.geomspace(2, lines.costs.shape[1] // 2, _JOINS).round().astype(int)
    for sign in (1, -1):  # the start, and then the end, seen with time running backwards
        paths, costs = points[:, ::sign], lines.costs[:, ::sign]
        rows, rates, modes = _growing_modes(law, paths[:, 0], basis, lines.regularisation, sign)
        distances = norm(paths[rows][:, joins] - paths[rows, :1]).min(axis=1)
        is_at_rest = norm(law.drift(paths[:, 0]))[rows] < _AT_REST * rates.real.min(axis=1) * distances
        rows, rates, modes = rows[is_at_rest], rates[is_at_rest], modes[is_at_rest]
        if len(rows) == 0:
            continue
        ways = _linear_instantons(paths[rows, 0], paths[rows][:, joins], basis, rates, modes)
        prices = priced(law, ways[:, ::sign], lines.regularisation[rows].repeat(len(joins))).action
        savings = costs[rows].cumsum(axis=1)[:, joins - 1] - prices.reshape(len(rows), -1)
        for row, saving, choices in zip(rows, savings, np.split(ways, len(rows)), strict=True):
            if saving[best := saving.argmax()] > _WORTHWHILE * costs[row].sum():
                way = choices[[best]]
                paths[row, : joins[best] + 1] = resampled(way, norm(segments(way)), joins[best])[0]
    return points


def _growing_modes(
    law: Law, ends: Array, basis: Array, regularisation: Array, sign: int
) -> tuple[Indices, Array, Array]:
    """Near a rest point, Hamilton's equations are linear. The paths that leave it are made of the modes that grow.

    These are the ends where the equations are finite, and the rates and modes there. A sign of −1 reverses time.
    """
    dim = basis.shape[1]
    derivatives = law.derivatives(ends, 0 * ends)
    jacobian = basis.T @ derivatives.px @ basis
    covariance = basis.T @ derivatives.pp @ basis + regularisation[:, None, None] * np.eye(dim)
    hamilton = sign * np.block([[jacobian, covariance], [0 * jacobian, -jacobian.mT]])
    rows = np.flatnonzero(np.isfinite(hamilton).all(axis=(1, 2)))
    rates, modes = np.linalg.eig(hamilton[rows])
    growing = np.argsort(rates.real)[:, dim:]
    return rows, np.take_along_axis(rates, growing, 1), np.take_along_axis(modes[:, :dim], growing[:, None], 2)


def _linear_instantons(rests: Array, others: Array, basis: Array, rates: Array, modes: Array) -> Array:
    """From each rest point to each of its others, as one stack of paths."""
    times = np.geomspace(8 / rates.real.min(axis=1), 0.01 / np.abs(rates).max(axis=1), 200, axis=1)
    times = np.pad(times, [(0, 0), (0, 1)])  # before it gets there
    amounts = (others - rests[:, None]) @ basis @ np.linalg.pinv(modes).mT
    growth = np.exp(-times[:, :, None] * rates[:, None])
    offsets = (amounts[:, :, None] * growth[:, None]) @ modes.mT[:, None]
    ways = rests[:, None, None] + offsets.real @ basis.T
    ways[:, :, 0], ways[:, :, -1] = rests[:, None], others
    ways = np.concatenate(ways)
    return resampled(ways, norm(segments(ways)), _SEGMENTS)
