"""The gradient flow, followed from many points at once until each reaches a critical component.

Steps, errors and what counts as arriving are all measured against the room round the nearest component.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gctutor.core.errors import warn
from gctutor.core.geometry import directions, dot, eigh, grid, norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.components import Component
from gctutor.landscapes.field import Field
from gctutor.landscapes.rosenbrock import ERROR, correct, judge, predict, strides

if TYPE_CHECKING:
    from gctutor.landscapes.stationary.symmetry import Symmetry

NOWHERE = -1  # the end of a flow that leaves the box for good, or stops at no known component
ROOM_PER_RANGE = 8  # a well is about this many times as wide as the distance over which its Hessian holds

_MAX_STEPS = 3000  # a flow takes some dozens, or some hundreds down a very steep wall
_BASIN_TOLERANCE = 1e-4  # for a map of basins, in which the error is then well under a pixel
_MAX_ENTRIES = 4_000_000  # of the Hessians of the flows that are followed together, which bounds their memory
_UPHILL_MARGIN = 0.02  # of the box: how far outside it a climb is followed, so that it is drawn up to the edge
# How near counts as arrived, as fractions of the room. Most flows only pass by a saddle, so they must come very near.
# After a search, which may have missed a component, the same goes for a minimum.
_SINK, _NEAR, _VERY_NEAR = 0.03, 3e-3, 1e-4
_PLODDING, _LEAP_EVERY = 100, 3  # a flow that has taken this many steps also tries leaps, at every third step
_LEAPS = 3.0 ** np.arange(-4, 1)  # their lengths, in strides
_RANGES = 2.0 ** -np.arange(24)  # of the distance to the next component: where a Hessian is compared with its own


class Flows(NamedTuple):
    """For each of some starts."""

    ends: Indices  # of the component that it reached, or NOWHERE
    last: Array  # the point at which it ended
    unsettled: Mask  # it was still under way when the steps ran out
    paths: list[Array]  # the points on the way, if they were kept


class Flow:
    """`room` is a length for each component: the distance to the next one, or less if its well is much narrower.

    A search gives its `symmetry`, and then a flow arrives at any copy of a component. A census gives none.
    """

    def __init__(
        self, field: Field, components: Sequence[Component], room: Array, symmetry: Symmetry | None = None
    ) -> None:
        self.field, self.function = field, field.function
        self.components, self.room, self.symmetry = components, room, symmetry
        self._samples, self._owner = _samples_of(components, field.dim)
        self._tree = KDTree(self._folded(self._samples / field.units))

    def _folded(self, u: Array) -> Array:
        return u if self.symmetry is None else self.symmetry.folded(u)

    def capture_radius(self, index: int, sink: str = "minimum") -> float:
        """How near to a component counts as arrived, for a flow that is drawn to components of the kind `sink`."""
        component = self.components[index]
        if len(component.points) > 1:
            return component._spacing
        if component.kind == sink:
            share = _SINK if self.symmetry is None or component.degenerate else _NEAR
        else:
            share = _NEAR if component.degenerate else _VERY_NEAR
        return max(float(self.room[index]) * share, 2 * component._spacing)

    @cached_property
    def _capture_radii(self) -> Array:
        """Of each sample: a row for descents, and one for climbs."""
        indices = range(len(self.components))
        radii = [[self.capture_radius(i, sink) for i in indices] for sink in ("minimum", "maximum")]
        return np.array(radii)[:, self._owner]

    def nearest(self, points: Array) -> Indices:
        """The index of the component that is nearest to each point."""
        return self._owner[self._tree.query(self._folded(points / self.field.units))[1]]

    def ends(self, starts: Array, tolerance: float = 1e-6) -> Indices:
        """The index of the component at which the flow from each start ends."""
        return self._checked(self.follow(starts, tolerance=tolerance)).ends

    def paths(self, starts: Array, *, uphill: bool | Mask = False) -> tuple[Indices, list[Array]]:
        """The ends, and the points on the way to them. `uphill` is for all the starts, or for each."""
        flows = self._checked(self.follow(starts, uphill=uphill, keep_paths=True))
        return flows.ends, flows.paths

    def _checked(self, flows: Flows) -> Flows:
        if flows.unsettled.any():
            warn(f"The gradient flow from {flows.unsettled.sum()} point(s) had not settled after {_MAX_STEPS} steps.")
        if self.symmetry is not None:
            stopped = flows.last[(flows.ends == NOWHERE) & ~flows.unsettled]
            if count := self.field.inside(stopped / self.field.units).sum():
                warn(
                    f"The gradient flow from {count} point(s) stops in the box, at no component that the search found."
                )
        return flows

    def follow(
        self,
        starts: Array,
        *,
        uphill: bool | Mask = False,
        tolerance: float = 1e-6,
        margin: float = 1.0,
        steps: int = _MAX_STEPS,
        keep_paths: bool = False,
    ) -> Flows:
        """It never warns. A flow is given up once it is more than `margin` boxes outside the box."""
        climbs = np.broadcast_to(uphill, len(starts)).astype(int)
        flows = Flows(np.full(len(starts), NOWHERE), starts.copy(), np.zeros(len(starts), bool), [])
        trail = [(np.arange(len(starts)), starts)] if keep_paths else None
        for batch in np.array_split(np.arange(len(starts)), starts.size * self.field.dim // _MAX_ENTRIES + 1):
            self._integrate(flows, batch, climbs, tolerance, margin, steps, trail)
        self._find_surfaces(flows)
        if trail is not None and len(starts):
            owners, points = (np.concatenate(parts) for parts in zip(*trail, strict=True))
            in_order = points[np.argsort(owners, kind="stable")]
            flows.paths.extend(np.split(in_order, np.cumsum(np.bincount(owners))[:-1]))
        return flows

    @np.errstate(all="ignore")
    def _integrate(
        self,
        flows: Flows,
        active: Indices,
        climbs: Indices,
        tolerance: float,
        margin: float,
        steps: int,
        trail: list[tuple[Indices, Array]] | None,
    ) -> None:
        """Fill in the `active` rows of `flows`, and add to the trail the rows and points of each step."""
        field, rooms = self.field, self.room[self._owner]
        signs = 1.0 - 2 * climbs[:, None]
        margins = np.where(climbs, _UPHILL_MARGIN, margin)[:, None]
        x, time = flows.last[active], np.full(len(active), np.inf)
        for step in range(steps):
            u = x / field.units
            going = field.inside(u, margins[active])
            if len(rooms):
                distance, nearest = self._tree.query(self._folded(np.where(going[:, None], u, 0)))
                near = np.flatnonzero(going & (distance <= self._capture_radii[climbs[active], nearest]))
                if len(near):
                    arrived, ends, points = self._arrivals(x, near, nearest[near])
                    flows.ends[active[arrived]] = ends
                    going[arrived] = False
                    if trail is not None:
                        trail.append((active[arrived], points))
                scale = distance + rooms[nearest]
            else:
                scale = distance = np.maximum(norm(u - field.center) / 2, field.size / 5)
            going &= time > 0
            active, x, time = active[going], x[going], time[going]
            if len(active) == 0:
                break
            before, scale, sign = x, scale[going], signs[active]
            x, time, moved = self._step(x, time, scale, sign, tolerance)
            if step >= _PLODDING and step % _LEAP_EVERY == 0 and moved.any():
                reach = np.minimum(self._stride(x, scale), distance[going] / 2)[moved]
                allowed = ERROR * tolerance * scale[moved]
                x[moved], slowing = self._leap(x[moved], (x - before)[moved], reach, allowed, sign[moved])
                time[moved] *= slowing
            flows.last[active] = x
            if trail is not None:
                trail.append((active[moved], x[moved]))
        flows.unsettled[active] = True

    def _arrivals(self, x: Array, near: Indices, samples: Indices) -> tuple[Indices, Indices, Array]:
        """Of the rows of x that seem to be at these samples, those that are; their components; and the points there.

        Points that are no copies of each other may look alike once they are folded, so each is checked.
        """
        if self.symmetry is None or self.symmetry.order == 1:
            return near, self._owner[samples], self._samples[samples]
        units, rows, ends, points = self.field.units, [], [], []
        radii = self._capture_radii[0, samples]
        lookalikes = self._tree.query_ball_point(self._folded(x[near] / units), radii)
        for row, radius, others in zip(near, radii, lookalikes, strict=True):
            for index in np.unique(self._owner[others]):
                copy = self.components[index]._points_near(x[row])
                distances = norm((copy - x[row]) / units)
                if distances.min() <= min(radius, self.capture_radius(index)):
                    rows.append(row)
                    ends.append(index)
                    points.append(copy[distances.argmin()])
                    break
        return np.array(rows, int), np.array(ends, int), np.reshape(points, (-1, self.field.dim))

    def _find_surfaces(self, flows: Flows) -> None:
        """A flow that has come to rest at the height of a surface, of which one point is known, is on it."""
        field = self.field
        for index, surface in enumerate(self.components):
            if surface._is_surface:
                stopped = np.flatnonzero((flows.ends == NOWHERE) & ~flows.unsettled)
                stopped = stopped[field.inside(flows.last[stopped] / field.units)]
                u = flows.last[stopped] / field.units
                noise = field.level_noise(u) + field.level_noise(surface.points / field.units)
                flows.ends[stopped[np.abs(field.value(u) - surface.value) <= noise]] = index

    def _step(self, x: Array, time: Array, scale: Array, sign: Array, tolerance: float) -> tuple[Array, Array, Mask]:
        """One adaptive exponential Rosenbrock step of order 3. It is exact for a quadratic f, however stiff.

        `scale` is the local length at each point, and the column `sign` is −1 for those that climb. Returns the new
        points, the next time steps (zero where the flow has stopped) and which points moved.
        """
        field, units = self.field, self.field.units
        gradient = sign * self.function.gradient(x)
        hessian = sign[..., None] * field.hessian_in_x(x)
        broken = ~np.isfinite(hessian.sum(axis=(1, 2)) + gradient.sum(axis=1))
        rates, axes = eigh(np.where(broken[:, None, None], 0, hessian))
        grain = norm(field.grain(x / units))
        gradient, hessian, rates, axes = map(np.ascontiguousarray, (gradient, hessian, rates, axes))
        along, move, weights = predict(gradient, rates, axes, grain, scale, units, time)
        change = np.ascontiguousarray(sign * self.function.gradient(x + move) - gradient)
        correction = correct(change, hessian, axes, move, weights)
        moved, idle, factors = judge(move, correction, self._stride(x, scale), grain, scale, units, tolerance)
        stopped = broken | ~np.isfinite(time)
        if idle.any():  # a short step is no sign of rest while some slope, however faint, is more than rounding
            noise = np.einsum("nik,ni->nk", np.abs(axes[idle]), field.gradient_noise(x[idle] / units) / units)
            noise += 4 * np.abs(rates[idle]) * grain[idle, None]
            stopped[idle] |= (np.abs(along[idle]) <= noise).all(axis=1)
        time = np.where(stopped, 0, time * factors)
        return np.where((moved & ~stopped)[:, None], x + move + correction, x), time, moved & ~idle

    def _leap(self, x: Array, heading: Array, reach: Array, allowed: Array, sign: Array) -> tuple[Array, Array]:
        """Go straight on for as far as the orbit does, up to `reach`.

        A step in time gains at most one e-fold of the slope, and a steep wall or a very flat point has hundreds.
        Returns the new points, and by what factor the flow is slower there.
        """
        units, rows = self.field.units, np.arange(len(x))
        way = heading / norm(heading)[:, None]
        lengths = (reach * norm(heading) / norm(heading / units))[:, None] * _LEAPS
        trials = x[:, None] + lengths[..., None] * way[:, None]
        pull = -sign[..., None] * self.function.gradient(trials)
        speed = dot(pull, way[:, None])
        drift = pull / speed[..., None] - way[:, None]
        curvature = (
            sign * np.einsum("nli,nlij,nlj->nl", drift, self.field.hessian_in_x(trials), drift) / norm(drift) ** 2
        )
        # The orbit is off to the side by the drift over the whole leap, or less where a valley's walls hold it.
        aside = norm(drift / units) * np.where(curvature > 0, np.minimum(lengths, speed / curvature), lengths)
        good = np.logical_and.accumulate((speed > 0) & (aside <= allowed[:, None]), axis=1)
        longest = good.sum(axis=1) - 1
        first_speed = -dot(sign * self.function.gradient(x), way)
        leaps = (longest >= 0) & (first_speed > 0)
        slowing = np.where(leaps, first_speed / speed[rows, longest], 1)
        return np.where(leaps[:, None], trials[rows, longest], x), slowing

    def _stride(self, x: Array, scale: Array) -> Array:
        return strides(np.ascontiguousarray(x), scale, np.array(self.function.bumps, order="C"))

    def basin_map(self, coarse: tuple[int, int], levels: int) -> Indices:
        """The ends from a 2-D grid, doubled `levels` times. New flows are followed only near a border."""
        box = self.field.bounds
        labels = self.ends(grid(box, coarse).reshape(-1, 2), _BASIN_TOLERANCE).reshape(coarse)
        for _ in range(levels):
            shape = (2 * labels.shape[0] - 1, 2 * labels.shape[1] - 1)
            labels = labels.repeat(2, axis=0).repeat(2, axis=1)[: shape[0], : shape[1]]
            unsure = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
            for component in self.components:  # a basin may be too small for the coarser grid to have seen it
                i, j = np.rint((component.point - box[:, 0]) / np.ptp(box, axis=1) * np.subtract(shape, 1)).astype(int)
                unsure[max(i - 2, 0) : i + 3, max(j - 2, 0) : j + 3] = True
            unsure[::2, ::2] = False
            labels[unsure] = self.ends(grid(box, shape)[unsure], _BASIN_TOLERANCE)
        return labels


def rooms_of(field: Field, components: Sequence[Component]) -> Array:
    """The room round each of a complete list of components."""
    if not components:
        return np.empty(0)
    samples, owner = _samples_of(components, field.dim)
    samples = samples / field.units
    points = np.array([c.point for c in components]) / field.units
    room = KDTree(samples).query(points, 2)[0][:, 1]
    for i, component in enumerate(components):
        if len(component.points) > 1:
            own, others = samples[owner == i], samples[owner != i]
            room[i] = min(KDTree(others).query(own)[0].min(), np.ptp(own, axis=0).max())
    room = np.where(np.isfinite(room), room, 2.0 ** np.floor(np.log2(field.size / 4)))
    radii = room[:, None] * _RANGES
    with np.errstate(all="ignore"):
        here = field.hessian(points)[:, None, None]
        around = field.hessian(points[:, None, None] + radii[..., None, None] * directions(field.dim, 0))
        changed = ~(np.abs(around - here).max(axis=(2, 3, 4)) <= np.abs(here).max(axis=(2, 3, 4)))
    changed[[c.degenerate for c in components]] = False
    return np.minimum(room, ROOM_PER_RANGE * np.where(changed, radii, np.inf).min(axis=1))


def _samples_of(components: Sequence[Component], dim: int) -> tuple[Array, Indices]:
    """The points of all the components, and the index of the component of each."""
    samples = np.vstack([np.empty((0, dim)), *(c.points for c in components)])
    return samples, np.repeat(np.arange(len(components)), [len(c.points) for c in components])
