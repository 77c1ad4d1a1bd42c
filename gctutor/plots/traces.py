"""Scenes of f, of a coordinate or of any function along a run or a path."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.experiments.trajectories import Trajectory
from gctutor.functions.names import coordinate_names
from gctutor.landscapes.components import copy_nearest
from gctutor.landscapes.landscape import Landscape
from gctutor.plots.scene import BLUE, GREEN, PURPLE, Line, Scene, Text, span, xy
from gctutor.theory.paths import Path

Quantity = int | str | Callable[[Array], ArrayLike]

_MOST_POINTS = 6000  # a few for each pixel
_MOST_LEVELS = 12  # minima that get a line; more would hide the run


def trace(landscape: Landscape, run: Trajectory | Path, of: Quantity = 0, color: str = PURPLE) -> Scene:
    """Against the step number, or the distance along a path, with a line at each minimum."""
    name, read, limits = _quantity(landscape, of)
    if isinstance(run, Path):
        across, xlabel, width = np.r_[0, np.cumsum(norm(np.diff(run.points, axis=0)))], "distance along the path", 2.2
    else:
        across, xlabel, width = run.steps.astype(float), "step n", 0.8
    kept = np.unique(np.linspace(0, len(run.points) - 1, _MOST_POINTS).round().astype(int))
    with np.errstate(all="ignore"):  # a run may have diverged
        values = read(run.points[kept])
    finite = run.points[np.isfinite(run.points).all(axis=1)]
    minima = [c for c in landscape.critical_components if c.kind == "minimum"][:_MOST_LEVELS]
    levels = [float(read(copy_nearest(c, finite)[None])[0]) for c in minima]

    end = float(across[-1]) or 1.0
    limits = limits or (span(values) if isinstance(run, Path) else span(values, levels))
    scene = Scene((0, end), limits, xlabel, name)
    scene.about = f"{name} against {xlabel}, with a dashed line at each minimum"
    scene.add(Line(xy(across[kept], values), color, width))
    names: dict[float, list[str]] = {}
    for minimum, level in zip(minima, levels, strict=True):
        if not limits[0] <= level <= limits[1]:
            continue
        scene.add(Line(xy([0, end], level), GREEN if minimum in landscape.global_minima else BLUE, 1.2, dashed=True))
        shared = next((y for y in names if abs(y - level) < np.ptp(scene.ylim) / 100), level)
        names.setdefault(shared, []).append(minimum.name)
    scene.xlim = (0, end * (1.02 + 0.08 * min(max(map(len, names.values()), default=0), 3)))
    return scene.add(*(Text((end, y), ", ".join(some), offset=(6, 0), anchor="start") for y, some in names.items()))


def _quantity(landscape: Landscape, of: Quantity) -> tuple[str, Callable[[Array], Array], tuple[float, float] | None]:
    """Its name, its values at an array of points, and the limits of its axis if they are fixed."""
    if of is landscape or (isinstance(of, str) and of == "f"):
        return "f", landscape, None
    if callable(of):
        name = getattr(of, "__name__", "")
        return name if name.isidentifier() else "value", lambda points: _one_by_one(of, points), None
    names = list(coordinate_names(landscape.dim))
    axis = names.index(of) if isinstance(of, str) and of in names else of
    if not isinstance(axis, int | np.integer) or not 0 <= axis < landscape.dim:
        raise GCTutorError(
            f'of must be "f", a function of a point, or a coordinate: one of {listing(names)}, or its index from 0. '
            f"It is {of!r}."
        )
    low, high = landscape.box[axis]
    return names[axis], lambda points: points[:, axis], (low, high) if landscape.dim <= 2 else None


def _one_by_one(function: Callable[[Array], ArrayLike], points: Array) -> Array:
    values = np.array([function(point.copy()) for point in points], float)
    if values.size != len(points):
        raise GCTutorError(f"of must give one number for a point, and it gave {values[0].size}.")
    return values.ravel()
