"""Sorts the roots with a singular Hessian into flat points, curves and surfaces.

f is constant on a component, so the roots are first split by value. The length that matters for each group is its
room: the distance to the nearest root of another value.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gctutor.core.geometry import directions, norm, thin
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.components import Kind
from gctutor.landscapes.field import Field
from gctutor.landscapes.stationary.newton import settle, shape_at, valley_floor

_COARSE = 1 / 12  # of the room: the spacing at which sets are traced and told apart
_FINE = 1 / 300  # of its diameter: the spacing at which a set is sampled in the end
_MAX_TRACED, _MAX_SAMPLES = 10_000, 2500  # points for all sets of one value, and for one finished set
_STEPS = np.array([1.5, 2.4])  # spacings from a sample to the next trials; the longer gets past a crossing
_LEAPS = np.r_[_STEPS, 4, 8, 16, 32]  # to cross long gaps in few rounds
_COVER = 1.5  # spacings within which every point of a set has a sample
_LINK = 4  # spacings within which samples are connected
_PROBE = 0.25  # of the coarse spacing: how far from a component its kind is read
_KIND_SAMPLES, _KIND_WAYS = 12, 32  # points of a set, and directions from each
_SIDEWAYS = 0.3  # a set that spreads sideways by more than this share of its length is no curve, but a surface
_BETWEEN = np.array([[0.19], [0.38], [0.62], [0.81]])  # where two flat roots are tested for a barrier between them
_ZOOM, _ZOOMS = 16, 5  # the search for a set's left end; five zooms reach the square root of the rounding error


@dataclass
class Piece:
    """A component without its name, in the coordinates of a `Field`."""

    points: Array
    kind: Kind
    degenerate: bool = False
    spacing: float = 0.0
    is_surface: bool = False  # only one point of it is known


def kind_of(signs: Array) -> Kind:
    return "minimum" if (signs > 0).all() else "maximum" if (signs < 0).all() else "saddle"


def degenerate_pieces(field: Field, roots: Array, regular: Array) -> list[Piece]:
    pieces = []
    for group in groups_by_value(field, roots):
        others = np.vstack([regular, np.delete(roots, group, axis=0)])
        room = min(KDTree(others).query(roots[group])[0].min(), field.size)
        points, spacing = _fill(field, roots[group], _COARSE * room, _MAX_TRACED, _LEAPS)
        labels = _connected(points, _LINK * spacing)
        owners = labels[KDTree(points).query(roots[group])[1]]
        for label in range(labels.max() + 1):
            part, own = points[labels == label], roots[group][owners == label]
            if len(part) > 2:
                pieces.append(_from_left_end(field, _extended(field, part, spacing)))
            else:
                pieces.append(_flat_point(field, np.vstack([part, own]), spacing))
    return pieces


def piece_through(field: Field, root: Array, room: float, *, trace_curves: bool) -> Piece:
    """The component of one degenerate root, for a search. A surface in many dimensions is too large to sample."""
    spacing = _COARSE * room
    landed, found = settle(field, _neighbours(field, root[None], spacing * _STEPS), 2 * spacing)
    landed = landed[found]
    landed = landed[_has_value(field, landed, field.value(root), field.level_noise(root[None])[0])]
    away = landed[norm(landed - root) > spacing] - root
    if len(away) == 0:
        return _flat_point(field, np.vstack([root, landed]), spacing)
    extents = np.linalg.svd(away, compute_uv=False)
    if trace_curves and (extents[1:] < _SIDEWAYS * extents[0]).all():
        points, spacing = _fill(field, root[None], spacing, _MAX_SAMPLES, _LEAPS)
        labels = _connected(points, _LINK * spacing)
        points = points[labels == labels[0]]  # a leap may have landed on another curve
        return _extended(field, points, spacing) if len(points) > 2 else _flat_point(field, points, spacing)
    curvatures, _, flat, _ = shape_at(field, root[None])
    return Piece(root[None], "saddle" if (curvatures[~flat] < 0).any() else "minimum", True, is_surface=True)


def is_level_between(field: Field, first: Array, second: Array, curved: Array) -> bool:
    """Whether f keeps its value along the valley from one flat root to another. `curved` has the axes across it."""
    chord = first + _BETWEEN * (second - first)
    floor = valley_floor(field, chord, np.broadcast_to(curved, (len(chord), *curved.shape)))
    noise = field.level_noise(np.array([first, second])).sum()
    return bool((np.abs(field.value(floor) - field.value(first)) <= noise + field.value_noise(floor)).all())


def groups_by_value(field: Field, roots: Array) -> list[Indices]:
    """The roots' indices, split wherever their values differ by more than rounding."""
    if len(roots) == 0:
        return []
    values, noise = field.value(roots), field.level_noise(roots)
    order = np.argsort(values - noise)
    apart = (values - noise)[order][1:] > np.maximum.accumulate((values + noise)[order])[:-1]
    return [np.sort(group) for group in np.split(order, np.flatnonzero(apart) + 1)]


def _connected(points: Array, radius: float) -> Indices:
    pairs = KDTree(points).query_pairs(radius, output_type="ndarray")
    return connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2), directed=False)[1]


def _flat_point(field: Field, roots: Array, spacing: float) -> Piece:
    """One point for a cluster of roots that rounding has scattered."""
    middle = (roots.min(axis=0) + roots.max(axis=0)) / 2
    point = _tidied(field, np.vstack([middle, roots[np.argmin(norm(roots - middle))]]), spacing)
    scatter = float(norm(roots - point).max())
    return Piece(point[None], _kind(field, point[None], max(_PROBE * spacing, 3 * scatter)), True, scatter)


def _tidied(field: Field, choices: Array, tolerance: float) -> Array:
    """The first choice that is a root, or else the last. Small coordinates become zero if that is a root too."""
    choices = np.vstack([np.where(np.abs(choices[0]) < tolerance, 0, choices[0]), choices])
    landed, found = settle(field, choices, tolerance)
    stayed = found & (np.abs(landed - choices) <= field.grain(choices)).all(axis=1)
    return choices[np.argmax(stayed) if stayed.any() else -1]


def _extended(field: Field, points: Array, spacing: float) -> Piece:
    kind = _kind(field, points[outposts(points, _KIND_SAMPLES)], _PROBE * spacing, _LINK * spacing)
    goal = _FINE * np.ptp(points, axis=0).max()
    growth = 2.0  # how many times more samples half the spacing takes: two for a curve, four for a surface
    if len(points) > _MAX_SAMPLES:
        points, spacing = _fill(field, points, spacing, _MAX_SAMPLES)
    while spacing > goal and growth * len(points) <= _MAX_SAMPLES:
        finer, closer = _fill(field, points, max(spacing / 2.5, goal), _MAX_SAMPLES)
        if closer >= spacing:
            break
        points, spacing, growth = finer, closer, max(len(finer) / len(points), 2)
    return Piece(points, kind, True, _COVER * spacing)


def _from_left_end(field: Field, piece: Piece) -> Piece:
    spacing = piece.spacing / _COVER
    left = _left_end(field, piece.points, spacing)
    rest = piece.points[norm(piece.points - left) > spacing / 2]
    return replace(piece, points=np.vstack([left, rest]))


def outposts(points: Array, count: int) -> Indices:
    """About `count` of a set's samples, and those at its extremes, where a level stretch ends."""
    some = np.arange(0, len(points), len(points) // count + 1)
    return np.unique(np.r_[some, points.argmin(axis=0), points.argmax(axis=0)])


def _fill(field: Field, roots: Array, spacing: float, limit: int, steps: Array = _STEPS) -> tuple[Array, float]:
    """Sample the sets through these roots without gaps, as near to this spacing as the limit on samples allows."""
    value, noise = field.value(roots[0]), field.level_noise(roots).max()
    while True:
        points = frontier = thin(roots, spacing)
        while len(frontier) and len(points) <= limit:
            trials = _neighbours(field, frontier, spacing * steps)
            trials = trials[KDTree(points).query(trials)[0] > spacing]
            landed, found = settle(field, trials, 2 * spacing)
            landed = landed[found & field.inside(landed) & (norm(landed - trials) < 2 * spacing)]
            landed = landed[KDTree(points).query(landed)[0] > spacing]
            frontier = thin(landed[_has_value(field, landed, value, noise)], spacing)
            points = np.vstack([points, frontier])
        if len(points) <= limit:
            return points, spacing
        roots, spacing = points, spacing * 1.5


def _has_value(field: Field, roots: Array, value: Array, noise: float) -> Mask:
    return np.abs(field.value(roots) - value) <= field.level_noise(roots) + noise


def _neighbours(field: Field, points: Array, steps: Array) -> Array:
    """Steps of each length, both ways along each flat axis of the Hessian."""
    curvatures, axes, flat, _ = shape_at(field, points)
    flat[np.arange(len(points)), np.abs(curvatures).argmin(axis=1)] = True
    rows, columns = np.nonzero(flat)
    return (points[rows] + np.r_[steps, -steps][:, None, None] * axes[rows, :, columns]).reshape(-1, field.dim)


def _left_end(field: Field, points: Array, spacing: float) -> Array:
    """The point that stands for a set, so that its name does not depend on which samples were found."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    axis = int(np.argmax(np.ptp(points, axis=0) > spacing))
    if axis or field.dim == 1:  # the set is all at one x, so take its middle
        landed, found = settle(field, middle[None], spacing)
        if found[0] and norm(points - landed).min() < _LINK * spacing:
            return landed[0]
    best, width = points[np.argmin(points[:, axis])], 2 * spacing
    if np.abs(best[:, None] - field.box).min() < width:  # the box cuts the set off here
        return best
    pattern = (np.linspace(-1, 1, 2 * _ZOOM + 1)[:, None, None] * np.delete(np.eye(field.dim), axis, 0)).reshape(
        -1, field.dim
    )
    for zoom in np.repeat(np.arange(_ZOOMS), field.dim - 1):
        landed, found = settle(field, best + width / _ZOOM**zoom * pattern, spacing)
        landed = np.vstack([best, landed[found & field.inside(landed) & (norm(landed - best) < 2 * width)]])
        best = landed[np.argmin(landed[:, axis])]
    return _tidied(field, best[None], spacing / 100)


def _kind(field: Field, points: Array, *radii: float) -> Kind:
    """Read the kind off the Hessian where it is curved, and off f nearby where it is flat."""
    curvatures, axes, flat, _ = shape_at(field, points)
    signs, counts = [curvatures[~flat]], flat.sum(axis=1)
    axes = np.take_along_axis(axes, np.argsort(~flat, axis=1)[:, None], axis=2)  # the flat ones first
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        ways = np.vstack([radius * directions(count, _KIND_WAYS) for radius in radii])
        outward = np.einsum("nik,wk->nwi", axes[rows, :, :count], ways).reshape(-1, field.dim)
        origins = points[rows].repeat(len(ways), axis=0)
        probes = valley_floor(field, origins + outward, axes[rows, :, count:].repeat(len(ways), axis=0))
        rises = field.value(probes) - field.value(origins)
        clear = np.abs(rises) > field.value_noise(probes) + field.value_noise(origins)
        signs.append(rises[clear])
        if len(points) == 1:  # a slope shows where a rise is lost in the rounding of f
            slopes = np.einsum("ni,ni->n", field.gradient(probes), outward)
            noise = np.einsum("ni,ni->n", field.gradient_noise(probes), np.abs(outward))
            signs.append(slopes[~clear & (np.abs(slopes) > noise)])
    return kind_of(np.concatenate(signs))
