"""Critical components, and the orbits between them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gctutor.core.display import Tabular, number
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.functions.names import coordinate_names

Kind = Literal["minimum", "saddle", "maximum"]

_TRIED = 40  # points of a path at which a nearer copy is looked for. Each look may take a millisecond


@dataclass(frozen=True, eq=False)
class Component:
    """A connected piece of the set where ∇f = 0: usually one point, sometimes a curve or a surface.

    Attributes
    ----------
    name : str
        "p1", "p2", ... in the order of `Landscape.critical_components`.
    point : ndarray, shape (dim,)
        The point itself, or one point of a curve or surface.
    value : float
        f on the component.
    kind : str
        "minimum", "saddle" or "maximum". A flat inflection counts as a saddle.
    points : ndarray, shape (n, dim)
        The one point, or a close sample of a curve or surface.
    degenerate : bool
        Whether the Hessian is singular, as at a flat minimum or along a ring.
    copies : int
        How many components this one stands for, by symmetry. A census lists every copy, and there it is 1.
        For a surface of which a search knows one point, it counts the copies of that point.
    copy_of : str
        Its own name. Where copies are told apart, because the noise lacks a symmetry of f, "p2b" is a copy of "p2".

    Examples
    --------
    >>> import gctutor as gc
    >>> trap = gc.landscapes.double_well()["p3"]
    >>> trap.kind, trap.point.round(3), round(trap.value, 3)
    ('minimum', array([0.967]), 0.246)
    """

    name: str
    point: Array
    value: float
    kind: Kind
    points: Array = field(repr=False)
    degenerate: bool = field(repr=False)
    _spacing: float = field(repr=False)  # no part of the component is further than this from `points`, in a Field
    copies: int = field(default=1, repr=False)
    copy_of: str = field(default="", repr=False)
    _is_surface: bool = field(default=False, repr=False)  # only one point of it is known, and so is its value

    def __post_init__(self) -> None:
        object.__setattr__(self, "copy_of", self.copy_of or self.name)

    def _all_points(self) -> Array:
        """Those of every copy."""
        return self.points

    def _points_near(self, x: Array) -> Array:
        """Those of the copy that is nearest to x."""
        return self.points


def copy_nearest(component: Component, path: Array) -> Array:
    """Of all the points of all the component's copies, the one that a path passes nearest."""
    tried = path[np.unique(np.linspace(0, len(path) - 1, _TRIED).astype(int))]
    nearby = [component._points_near(x) for x in tried]
    closest = np.array([points[norm(points - x).argmin()] for points, x in zip(nearby, tried, strict=True)])
    return closest[norm(closest - tried).argmin()]


class Components(Tabular, tuple[Component, ...]):
    """A tuple of `Component` objects that shows as a table.

    Examples
    --------
    >>> import gctutor as gc
    >>> landscape = gc.landscapes.double_well()
    >>> [c.name for c in landscape.critical_components if c.kind == "minimum"]
    ['p1', 'p3']
    """

    def _table(self) -> tuple[list[str], list[list[str]]]:
        axes = coordinate_names(len(self[0].point)) if self else []
        rows = [
            [c.name, c.kind + " (not a point)" * (len(c.points) > 1), *map(number, c.point), number(c.value)]
            for c in self
        ]
        return ["name", "kind", *axes, "f"], rows


@dataclass(frozen=True, eq=False)
class Orbit:
    """An orbit of the gradient flow between two critical components. An item of `Landscape.orbits`.

    Attributes
    ----------
    upper, lower : str
        The names of the components that it leads from and down to.
    points : ndarray, shape (n, dim)
        Points along it, from the top.

    Examples
    --------
    >>> import gctutor as gc
    >>> landscape = gc.landscapes.double_well()
    >>> sorted((orbit.upper, orbit.lower) for orbit in landscape.orbits)
    [('p2', 'p1'), ('p2', 'p3')]
    """

    upper: str
    lower: str
    points: Array = field(repr=False)
