"""Checks on the parts of a landscape, and on the function that they make."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.display import coordinates
from gctutor.core.errors import FormulaError, GCTutorError
from gctutor.core.inputs import Array
from gctutor.core.sampling import spread
from gctutor.functions.bumps import MAX_BUMPS, Bump
from gctutor.functions.data import probe_rows
from gctutor.functions.function import Function
from gctutor.functions.names import MAX_DIM
from gctutor.landscapes.field import Field
from gctutor.landscapes.stationary.starts import SCALES, clouds, landmarks
from gctutor.landscapes.survey import MAX_CENSUS_DIM

_ALL_ROWS_WORK = 100_000  # numbers of data read, over all the points at which every row is tried


def checked_params(params: Mapping[str, float] | None) -> dict[str, float]:
    if not isinstance(params, Mapping | None):
        raise GCTutorError("params must map names to values, as in {'a': 0.25}.")
    return {name: inputs.finite(value, f"The parameter {name}") for name, value in (params or {}).items()}


def checked_box(box: ArrayLike) -> Array:
    sides = np.atleast_2d(inputs.array(box, "The box"))
    if sides.ndim != 2 or sides.shape[1] != 2 or not 1 <= len(sides) <= MAX_DIM:
        raise GCTutorError(f"The box must be 1 to {MAX_DIM} pairs (low, high), as in [(-2, 2), (-1, 1)].")
    if not ((np.abs(sides) < 1e100).all() and (sides[:, 0] < sides[:, 1]).all()):
        raise GCTutorError(f"Each side of the box must be finite, with low < high, not {sides.tolist()}.")
    return inputs.frozen(sides)


def checked_bumps(bumps: tuple[Bump, ...], box: Array) -> tuple[Bump, ...]:
    if len(bumps) > MAX_BUMPS:
        raise GCTutorError(f"A landscape can have at most {MAX_BUMPS} wells and hills.")
    if not all(isinstance(bump, Bump) and len(bump.center) == len(box) for bump in bumps):
        raise GCTutorError(f"Each bump must be a Bump whose center has dimension {len(box)}.")
    if any(bump.radius < 1e-6 * np.ptp(box, axis=1).max() for bump in bumps):
        raise GCTutorError("A bump's radius must be at least a millionth of the box.")
    return bumps


def require_finite(function: Function, box: Array) -> None:
    """Many points are tried on a few rows of data, and a few points on every row."""
    calculus, constants, rows, probes = function.calculus, function.constants, function.rows, probe_rows(function.rows)
    calculus.require_finite(box, constants, probes)
    if len(probes) == len(rows):
        return
    points = spread(box, max(_ALL_ROWS_WORK // rows.size, 1), skip=1)
    for point, row in np.argwhere(~np.isfinite(calculus.value.by_row(points, constants, rows)[..., 0]))[:1]:
        raise FormulaError(f"The loss on row {row} is not a finite number at {coordinates(points[point])}.")


def require_slopes(function: Function, box: Array) -> None:
    points = np.vstack([spread(box, 256, skip=1), function.bumps[:, 2:] + function.bumps[:, 1:2] / 9])
    sampled = replace(function, rows=probe_rows(function.rows))
    slopes = sampled.gradient(points)
    if not np.isfinite(slopes).all():
        place = coordinates(points[np.argmin(np.isfinite(slopes).all(axis=1))])
        raise FormulaError(f"The gradient overflows at {place}. Change the formula or the box.")
    if slopes.any() or function.gradient(points[:4]).any():
        return
    if function.dim <= MAX_CENSUS_DIM:  # a landscape that looks level may have a narrow well or hill somewhere
        field = Field(sampled, box)
        if field.gradient(clouds(landmarks(field), SCALES * field.size)[0]).any():
            return
    raise FormulaError("f is constant, so every point is a global minimum and there is nothing to find.")
