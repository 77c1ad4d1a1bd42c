"""Packs a built-in noise for compiled code, and draws from it whether or not its function compiles."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from gctutor.core.inputs import Array, Words
from gctutor.functions.function import Function
from gctutor.functions.program import STRIDE, NotCompilable, Program, with_rows
from gctutor.oracles import draw
from gctutor.oracles.draw import Mean, Recipe
from gctutor.oracles.lanes import DEVIATION, GRADIENT, POINT, VALUE, coordinate_rows, data_rows
from gctutor.oracles.noise import Batches, Noise
from gctutor.oracles.streams import WORDS

_PIECE = 1 << 18  # numbers in the gradients that NumPy works out at once
SLICE = 2e7  # nanoseconds in one call of compiled code, during which Ctrl-C goes unheard
VECTOR = 8  # lanes that cost no more than one

NO_MEAN = Mean(0, False, False, np.empty(0), np.empty((1, 0)), np.empty((0, 0)), 1, False, False)
NO_RECIPE = Recipe(NO_MEAN, draw.NOTHING, 0.0, 0.0, np.empty((0, 0)), 0)

# Addresses hold only in this process, so they are kept beside a noise and never in it.
_recipes: WeakKeyDictionary[Noise, Recipe] = WeakKeyDictionary()


def recipe_of(noise: Noise) -> Recipe:
    """May raise `NotCompilable`."""
    if noise not in _recipes:
        f, batches = noise.function, noise.batches
        if batches:
            mean = _mean(f, batches.term, batches.rows, has_gradient=True, has_value=False)
            mean = mean._replace(terms=batches.size, is_drawn=True, reshuffle=batches.reshuffle)
        else:
            program = f.calculus.gradient_and_value if noise.variance else f.calculus.gradient
            mean = _mean(f, program, f.rows, has_gradient=True, has_value=bool(noise.variance))
        _recipes[noise] = _added(noise)._replace(mean=mean)
    return _recipes[noise]


def value_mean(f: Function) -> Mean:
    """f itself. May raise `NotCompilable`."""
    return _mean(f, f.calculus.value, f.rows, has_gradient=False, has_value=True)


def gradients(noise: Noise, points: Array, streams: Words, step: int = 0) -> Array:
    """A stochastic gradient at each point, of shape (n, dim), from that point's stream. The streams move on."""
    try:
        recipe = recipe_of(noise)
    except NotCompilable:
        return _in_numpy(noise, points, streams, step)
    return _sample(recipe, noise.cost, points, streams, step)[0]


def values(mean: Mean, cost: float, points: Array) -> Array:
    return _sample(NO_RECIPE._replace(mean=mean), cost, points, np.zeros((len(points), WORDS), np.uint64), 0)[1]


def new_block(rows: int) -> Array:
    """Zeros that start on a cache line, so that no vector of lanes straddles two."""
    room = np.zeros(rows * STRIDE + VECTOR)
    return room[-room.ctypes.data // room.itemsize % VECTOR :]


def _mean(f: Function, program: Program, rows: Array, *, has_gradient: bool, has_value: bool) -> Mean:
    columns = data_rows(rows.shape[1])
    writes = [*(coordinate_rows(GRADIENT, f.dim) if has_gradient else ()), *([VALUE] if has_value else ())]
    address = program.compile([*coordinate_rows(POINT, f.dim), *columns], writes)
    constants, data, bumps = (np.array(a, float, order="C") for a in (f.constants, rows, f.bumps))
    return Mean(address, has_gradient, has_value, constants, data, bumps, len(data), False, False)


def _added(noise: Noise) -> Recipe:
    """The recipe of Z alone."""
    if noise.covariance is None:
        return NO_RECIPE
    if noise.variance:
        address = noise.variance.program.compile([*coordinate_rows(POINT, noise.function.dim), VALUE], [DEVIATION])
        return NO_RECIPE._replace(added=draw.VARYING, variance_address=address)
    if sigma := noise.sigma:
        kind = draw.TRUNCATED if noise.is_bounded else draw.ISOTROPIC
        return NO_RECIPE._replace(added=kind, sigma=sigma, radius=float(noise.radius))
    return NO_RECIPE._replace(added=draw.CORRELATED, cholesky=np.array(np.linalg.cholesky(noise.covariance), order="C"))


def _sample(recipe: Recipe, cost: float, points: Array, streams: Words, step: int) -> tuple[Array, Array]:
    points, (count, dim) = np.array(points, float, order="C"), points.shape
    block = new_block(data_rows(recipe.mean.data.shape[1]).stop)
    slopes, heights, width = np.empty((count, dim)), np.empty(count), max(int(SLICE / cost), VECTOR)
    for first in range(0, count, width):
        part = slice(first, first + width)
        draw.sample(recipe, block, _state(), step, points[part], streams[part], slopes[part], heights[part])
    return slopes, heights


def _state() -> Words:
    return np.zeros(WORDS * STRIDE, np.uint64)


def _in_numpy(noise: Noise, points: Array, streams: Words, step: int) -> Array:
    """From the same random numbers as compiled code would use."""
    if noise.batches:
        pieces = len(points) * noise.batches.size * points.shape[1] // _PIECE + 1
        parts = zip(np.array_split(points, pieces), np.array_split(streams, pieces), strict=True)
        return np.concatenate([_minibatch(noise.batches, *part, step) for part in parts])
    steady = replace(noise, variance=None)
    z = _sample(_added(steady), steady.draw_cost, points, streams, step)[0]
    if noise.variance:
        z *= np.sqrt(noise.variance(points))[:, None]
    return noise.function.gradient(points) + z


def _minibatch(batches: Batches, points: Array, streams: Words, step: int) -> Array:
    chosen = np.empty((len(points), batches.size), np.intp)
    draw.choose_rows(_state(), step, len(batches.rows), batches.reshuffle, streams, chosen)
    return batches.term(with_rows(points, batches.rows[chosen]), batches.constants).mean(axis=1)
