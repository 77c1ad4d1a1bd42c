"""A plane in a space of many dimensions, on which f is drawn and onto which paths are projected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.landscapes.components import Component, copy_nearest
from gctutor.landscapes.flow import NOWHERE
from gctutor.landscapes.landscape import Landscape, Place, locate, survey_of

_FLAT = 1e-3  # of the picture's width: a point this near to a line or a plane lies in it, to within a pixel
_MARGIN = 0.12  # of the picture's width, round what is drawn: room for a label
_LEAST_HEIGHT = 0.6  # of the width, so that a straight path still has contours on each side
_NUDGE = 0.05  # of a saddle's room: far enough from it for the flow to leave, and near enough to follow its orbit
_WILD = 3  # boxes from the centre: a diverging run is not followed further, or the wells would shrink to a dot


@dataclass(frozen=True, eq=False)
class Plane:
    """It stands in for a landscape of two dimensions. Its axes are orthonormal, so lengths in it are true."""

    landscape: Landscape
    origin: Array
    axes: Array  # (2, dim)
    box: Array  # (2, 2)
    labels: tuple[str, str]
    title: str
    critical_components: list[Component]  # the copies that lie in it
    dim = 2

    def __call__(self, places: Array) -> Array:
        return self.landscape(self.origin + places @ self.axes)

    def project(self, points: Array) -> Array:
        return (np.reshape(points, (-1, self.landscape.dim)) - self.origin) @ self.axes.T

    @property
    def barrier(self) -> tuple[Component, Component] | None:
        """The shallowest well that is shown, and the lowest saddle above it."""
        minima = [c for c in self.critical_components if c.kind == "minimum"]
        saddles = [c for c in self.critical_components if c.kind == "saddle"]
        climbs = [(low, high) for low in minima for high in saddles if low.value < high.value]
        return min(climbs, key=lambda climb: climb[1].value - climb[0].value, default=None)

    @property
    def global_minima(self) -> list[Component]:
        names = {c.name for c in self.landscape.global_minima}
        return [c for c in self.critical_components if c.name in names]


Ground = Landscape | Plane
Anchor = tuple[str, Array]  # a point that fixes the plane, and what to call it


def ground_for(landscape: Landscape, paths: Sequence[Array], through: Sequence[Place] | None) -> Ground:
    """What to draw the paths over. The first chooses the plane, or the copies of the places that it is `through`."""
    if landscape.dim <= 2:
        if through is not None:
            raise GCTutorError("plane= is for three dimensions or more. This landscape is drawn whole: leave it out.")
        return landscape
    paths = [tame for path in paths if len(tame := _tame(landscape, path))]
    leader = paths[0] if paths else _lowest_trap(landscape)[None]
    anchors = _trap_saddle_goal(landscape, leader) if through is None else _chosen(landscape, leader, through)
    return _plane(landscape, anchors, np.vstack([*paths, *(point for _, point in anchors)]))


def _tame(landscape: Landscape, path: Array) -> Array:
    offsets = np.abs(path - landscape.box.mean(axis=1))
    return path[(offsets <= _WILD * np.ptp(landscape.box, axis=1)).all(axis=1)]


def _lowest_trap(landscape: Landscape) -> Array:
    """Or, without one, a global minimum or the centre of the box."""
    minima = [c for c in landscape.critical_components if c.kind == "minimum"]
    minima.sort(key=lambda c: (c in landscape.global_minima, c.value))
    return minima[0].point if minima else landscape.box.mean(axis=1)


def _chosen(landscape: Landscape, path: Array, through: Sequence[Place]) -> list[Anchor]:
    if isinstance(through, str) or not isinstance(through, Sequence | np.ndarray) or len(through) != 3:
        raise GCTutorError('plane must be three points or names of critical points, such as ("p2", "p3", "p1").')
    anchors: list[Anchor] = []
    for ordinal, place in zip(["first", "second", "third"], through, strict=True):
        if isinstance(place, str | Component):
            component = landscape[place] if isinstance(place, str) else place
            anchors.append((component.name, copy_nearest(component, path)))
        else:
            anchors.append((f"the {ordinal} point", locate(landscape, place, f"The plane's {ordinal} point")))
    if not np.ptp([point for _, point in anchors], axis=0).any():
        raise GCTutorError("The three places of plane= are all the same point.")
    return anchors


def _trap_saddle_goal(landscape: Landscape, path: Array) -> list[Anchor]:
    """The well in which the path starts, the saddle by which it leaves, and the well in which it ends.

    If it gets to no other well, the goal is the one beyond that saddle.
    """
    trap = _below(landscape, path[0]) or ("the start", path[0])
    goal = _below(landscape, path[-1]) or ("the end", path[-1])
    lower = {
        c.name: {orbit.lower for orbit in landscape.orbits if orbit.upper == c.name}
        for c in landscape.critical_components
        if c.kind == "saddle"
    }
    ways_out = [name for name in lower if trap[0] in lower[name] or name == trap[0]]
    has_left = not np.allclose(trap[1], goal[1])
    direct = [name for name in ways_out if has_left and (goal[0] in lower[name] or name == goal[0])]
    onward = [name for name in ways_out if lower[name] != {trap[0]}]  # and not just to a copy of the trap
    saddles = [(name, copy_nearest(landscape[name], path)) for name in direct or onward or ways_out]
    if not saddles:
        return [trap, goal]
    if has_left:
        saddle = min(saddles, key=lambda anchor: norm(path - anchor[1]).min())
    else:
        saddle = min(saddles, key=lambda anchor: landscape[anchor[0]].value)
    if not has_left or goal[0] == saddle[0]:
        goal = _beyond(landscape, saddle, trap[1]) or goal
    return [trap, saddle, goal]


def _below(landscape: Landscape, point: Array) -> Anchor | None:
    """The copy of a critical component at which the flow from a point ends."""
    flows = survey_of(landscape).flow.follow(point[None], keep_paths=True)
    if flows.ends[0] == NOWHERE:
        return None
    return landscape.critical_components[flows.ends[0]].name, flows.paths[0][-1]


def _beyond(landscape: Landscape, saddle: Anchor, trap: Array) -> Anchor | None:
    name, point = saddle
    room = survey_of(landscape).flow.room[landscape.critical_components.index(landscape[name])]
    way_down = np.linalg.eigh(landscape.hessian(point))[1][:, 0]
    nudge = _NUDGE * room * way_down / norm(way_down / survey_of(landscape).flow.field.units)
    ends = filter(None, [_below(landscape, point + nudge), _below(landscape, point - nudge)])
    return max(ends, key=lambda anchor: norm(anchor[1] - trap), default=None)


def _plane(landscape: Landscape, anchors: list[Anchor], points: Array) -> Plane:
    """The first axis leads to the last anchor. If the anchors are on one line, the points' spread gives the second."""
    home, origin = anchors[0]
    size = float(norm(points - origin).max()) or float(np.ptp(landscape.box, axis=1).min()) / 2
    axes = np.empty((0, landscape.dim))
    labels: list[str] = []
    for name, point in anchors[:0:-1]:
        offset = _across(point - origin, axes)
        name = "its copy" if name == home else name
        if norm(offset) > _FLAT * size:
            labels.append(f"sideways, towards {name}" if labels else f"from {home} towards {name}")
            axes = np.vstack([axes, offset / norm(offset)])
    while len(axes) < 2:
        label, way = _widest(_across(points - origin, axes), axes, size)
        labels.append(f"sideways, {label}" if labels else label)
        axes = np.vstack([axes, way])

    box = _box_round((points - origin) @ axes.T, size)
    title = f"In the plane through {listing(dict.fromkeys(name for name, _ in anchors))}"
    inside = []
    for component in landscape.critical_components:
        copies = [copy_nearest(component, point[None]) for _, point in anchors]
        for copy in np.unique(copies, axis=0):
            place = (copy - origin) @ axes.T
            is_shown = (box[:, 0] <= place).all() and (place <= box[:, 1]).all()
            if is_shown and norm(_across(copy - origin, axes)) <= _FLAT * size:
                inside.append(replace(component, point=copy, points=copy[None]))
    return Plane(landscape, origin, axes, box, (labels[0], labels[1]), title, inside)


def _across(vectors: Array, axes: Array) -> Array:
    """The part at right angles to the axes."""
    return vectors - vectors @ axes.T @ axes


def _widest(offsets: Array, axes: Array, size: float) -> tuple[str, Array]:
    """The first principal direction of some offsets across the axes. If they vanish, the freest coordinate's."""
    if norm(offsets).max() > _FLAT * size:
        label, way = "where the points spread most", np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    else:
        ways = _across(np.eye(offsets.shape[1]), axes)
        freest = int(norm(ways).round(6).argmax())
        label, way = f"along coordinate {freest + 1}", ways[freest] / norm(ways[freest])
    return label, way * np.sign(way[np.abs(way).argmax()])


def _box_round(places: Array, size: float) -> Array:
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    sides = np.ptp(places, axis=0)
    longest = sides.max() or size
    sides = np.maximum(sides, _LEAST_HEIGHT * longest) + 2 * _MARGIN * longest
    return np.column_stack([middle - sides / 2, middle + sides / 2])
