"""Evidence on whether a list of critical components is complete, and whether the box holds all that matters."""

from collections.abc import Sequence

import numpy as np

from gctutor._display import coordinates
from gctutor._inputs import Array
from gctutor.landscapes.components import Component
from gctutor.landscapes.critical import RESOLUTION
from gctutor.landscapes.flow import NOWHERE, Flow
from gctutor.landscapes.newton import UnitLandscape
from gctutor.landscapes.sampling import directions, spread

_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def index_mismatch(unit: UnitLandscape, components: Sequence[Component]) -> tuple[int, int] | None:
    """The components' indices must add up to the degree of ∇f on the boundary (Poincaré–Hopf).

    Returns both numbers if they differ, and None if they agree or cannot be worked out.
    """
    indices = [_index(unit, component) for component in components]
    degree = _degree(unit, np.zeros(unit.dim), 1.0)
    if degree is None or None in indices:
        return None
    total = sum(index or 0 for index in indices)
    return None if total == degree else (total, degree)


def _index(unit: UnitLandscape, component: Component) -> int | None:
    u = unit.unit(component.points)
    if np.abs(u - 0.5).max() > 0.5 - max(2 * component._spacing, 1e-6) or len(u) > 1:
        return None  # on the boundary, or a set whose index depends on its shape
    if not component.degenerate:
        return int(np.sign(np.linalg.det(unit.hessian(u[0]))))
    if component.kind == "saddle":
        return _degree(unit, u[0] - 4 * RESOLUTION, 8 * RESOLUTION)
    return 1 if component.kind == "minimum" else (-1) ** unit.dim


def _degree(unit: UnitLandscape, corner: Array, side: float) -> int | None:
    """How many times the gradient's direction wraps round the sphere over the boundary of a cube."""
    if unit.dim == 1:
        left, right = np.sign(unit.gradient(corner + side * unit.cube.T)[:, 0])
        return int(right - left) // 2 if left and right else None
    if unit.dim > 2:
        points, normals = _boundary(unit.dim, 512)
        return 1 if ((unit.gradient(corner + side * points) * normals).sum(axis=1) > 0).all() else None
    t = np.linspace(0, 4, 2049)
    for _ in range(30):
        loop = np.stack([np.interp(t, range(5), column) for column in _SQUARE.T], axis=-1)
        gradient = unit.gradient(corner + side * loop)
        turns = np.diff(np.unwrap(np.arctan2(gradient[:, 1], gradient[:, 0])))
        sharp = np.abs(turns) > 1
        if not (np.isfinite(turns).all() and gradient.any(axis=1).all()) or len(t) > 100_000:
            return None
        if not sharp.any():
            return round(turns.sum() / (2 * np.pi))
        t = np.sort(np.r_[t, (t[:-1] + t[1:])[sharp] / 2])
    return None


def _boundary(dim: int, per_face: int) -> tuple[Array, Array]:
    """Points on the faces of the unit cube, and the outward normals there."""
    normals = directions(dim, 0).repeat(per_face if dim > 1 else 1, axis=0)
    points = spread(np.tile([0.0, 1.0], (dim, 1)), len(normals))
    return np.where(normals == 0, points, normals > 0), normals


def beyond_the_box(unit: UnitLandscape, flow: Flow, floor: float) -> str | None:
    """What, if anything, the box leaves out: values of f below `floor`, another well, or a way downhill."""
    landscape = unit.landscape
    faces = _boundary(unit.dim, 128)[0]
    shells = unit.point(0.5 + (faces - 0.5) * np.array([1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 30, 1000])[:, None, None])
    values = np.nan_to_num(landscape(shells), nan=np.inf, posinf=np.inf, neginf=-np.inf)
    lowest = values.min(axis=1)
    if lowest[-1] < min(floor, lowest[:-1].min() - np.ptp(values[0])):
        return (
            "f seems to be unbounded below: it keeps falling far outside the box, so it has no global minimum "
            "and SGD can run off for good. The results describe the box alone."
        )
    starts = np.concatenate([shell[np.argsort(row)[:64:4]] for shell, row in zip(shells[:5], values, strict=False)])
    starts = np.vstack([starts, shells[0, ::16], shells[3, ::16], landscape._bump_table[:, 2:]])
    starts = starts[np.isfinite(landscape(starts))]
    ends, last = flow.follow(starts, tolerance=1e-4, margin=3)
    outside = last[(ends == NOWHERE) & (np.abs(unit.unit(last) - 0.5).max(axis=1) > 0.5)]
    candidates = np.vstack([shells.reshape(-1, unit.dim), outside])
    heights = np.r_[values.ravel(), np.nan_to_num(landscape(outside), nan=np.inf)]
    if heights.min() < floor:
        return (
            f"The box cuts off the landscape: at {coordinates(candidates[heights.argmin()])}, f is lower than at any "
            "minimum in the box, so the global minimum lies outside it. Enlarge the box."
        )
    if len(outside):
        place = outside[np.abs(unit.unit(outside) - 0.5).max(axis=1).argmin()]
        return (
            f"The box cuts off the landscape: outside it, the gradient flow leads to {coordinates(place)}. "
            "SGD can be held up there, and the transition graph does not know. Enlarge the box."
        )
    return None
