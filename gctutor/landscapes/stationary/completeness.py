"""Evidence on whether a list of critical components is complete, and whether the box holds all that matters."""

import numpy as np

from gctutor.core.display import coordinates
from gctutor.core.inputs import Array
from gctutor.core.linalg import eigh
from gctutor.core.sampling import directions, spread
from gctutor.landscapes.components import Component
from gctutor.landscapes.field import Field
from gctutor.landscapes.flow import NOWHERE, Flow

_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
_LOOP = 0.05  # of the room: the half-width of the square on which a flat saddle's index is counted
_OUTER_STEPS = 400  # a flow from outside that takes longer is coming down a very steep wall


def index_mismatch(flow: Flow) -> tuple[int, int] | None:
    """The components' indices must add up to the degree of ∇f on the boundary (Poincaré–Hopf).

    Returns both numbers if they differ, and None if they agree or cannot be worked out.
    """
    indices = [_index(flow.field, *pair) for pair in zip(flow.components, flow.room, strict=True)]
    degree = _degree(flow.field, flow.field.box[:, 0], flow.field.widths)
    if degree is None or None in indices:
        return None
    total = sum(index or 0 for index in indices)
    return None if total == degree else (total, degree)


def _index(field: Field, component: Component, room: float) -> int | None:
    u = component.point / field.units
    if len(component.points) > 1 or np.abs(u[:, None] - field.box).min() < max(2 * component._spacing, 1e-6 * room):
        return None  # a set whose index depends on its shape, or a point on the boundary
    if not component.degenerate:
        return int(np.sign(eigh(field.hessian(u[None]))[0]).prod())
    if component.kind == "saddle":
        radius = max(_LOOP * room, 3 * component._spacing)
        return _degree(field, u - radius, np.full(field.dim, 2 * radius))
    return 1 if component.kind == "minimum" else (-1) ** field.dim


def _degree(field: Field, corner: Array, sides: Array) -> int | None:
    """How many times the gradient's direction wraps round the sphere over the boundary of a box."""
    if field.dim == 1:
        left, right = np.sign(field.gradient(np.array([corner, corner + sides]))[:, 0])
        return int(right - left) // 2 if left and right else None
    if field.dim > 2:
        points, normals = _boundary(field.dim, 512)
        return 1 if ((field.gradient(corner + sides * points) * normals).sum(axis=1) > 0).all() else None
    t = np.linspace(0, 4, 2049)
    for _ in range(40):  # count quadrants, which no difference in size between the two slopes can blur
        loop = np.stack([np.interp(t, range(5), column) for column in _SQUARE.T], axis=-1)
        gradient = field.gradient(corner + sides * loop)
        if np.isnan(gradient).any() or not gradient.any(axis=1).all() or len(t) > 100_000:
            return None
        east, north = (gradient >= 0).T
        turns = np.diff(np.where(north, 1 - east, 2 + east)) % 4
        unclear = turns == 2
        if not unclear.any():
            return int((turns == 1).sum() - (turns == 3).sum()) // 4
        t = np.sort(np.r_[t, (t[:-1] + t[1:])[unclear] / 2])
    return None


def _boundary(dim: int, per_face: int) -> tuple[Array, Array]:
    """Points on the faces of the unit cube, and the outward normals there."""
    normals = directions(dim, 0).repeat(per_face if dim > 1 else 1, axis=0)
    points = spread(np.tile([0.0, 1.0], (dim, 1)), len(normals))
    return np.where(normals == 0, points, normals > 0), normals


def beyond_the_box(flow: Flow, floor: float) -> str | None:
    """What, if anything, the box leaves out: values of f below `floor`, another well, or a way downhill."""
    f, box = flow.function, flow.field.bounds
    center, widths = box.mean(axis=1), np.ptp(box, axis=1)
    faces = (_boundary(f.dim, 128)[0] - 0.5) * widths
    shells = center + faces * np.array([1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 30, 1000])[:, None, None]
    values = np.nan_to_num(f(shells), nan=np.inf, posinf=np.inf, neginf=-np.inf)
    lowest = values.min(axis=1)
    with np.errstate(all="ignore"):
        falling = lowest[-1] < min(floor, lowest[:-1].min() - np.ptp(values[0]))
    if falling:
        return (
            "f seems to be unbounded below: it keeps falling far outside the box, so it has no global minimum "
            "and SGD can run off for good. The results describe the box alone."
        )
    starts = np.concatenate([shell[np.argsort(row)[:64:4]] for shell, row in zip(shells[:5], values, strict=False)])
    starts = np.vstack([starts, shells[0, ::16], shells[3, ::16], f.bumps[:, 2:]])
    starts = starts[np.isfinite(f(starts))]
    flows = flow.follow(starts, tolerance=1e-4, margin=3, steps=_OUTER_STEPS)
    stopped = flows.last[(flows.ends == NOWHERE) & ~flows.unsettled]
    outside = stopped[np.abs((stopped - center) / widths).max(axis=1) > 0.5]
    outside = outside[np.isfinite(f.hessian(outside)).all(axis=(1, 2))]  # an overflow stops a flow too
    outside = outside[~flow.field.on_plain(outside / flow.field.units)]  # a plain is no well
    candidates = np.vstack([shells.reshape(-1, f.dim), outside])
    heights = np.r_[values.ravel(), np.nan_to_num(f(outside), nan=np.inf)]
    if heights.min() < floor:
        return (
            f"The box cuts off the landscape: at {coordinates(candidates[heights.argmin()])}, f is lower than at any "
            "minimum in the box, so the global minimum lies outside it. Enlarge the box."
        )
    if len(outside):
        place = outside[np.abs((outside - center) / widths).max(axis=1).argmin()]
        return (
            f"The box cuts off the landscape: outside it, the gradient flow leads to {coordinates(place)}. "
            "SGD can be held up there, and the transition graph does not know. Enlarge the box."
        )
    return None
